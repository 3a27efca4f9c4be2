"""sRANO's four components in the scene: anatomy, labelmap and segmentation, under a `group` of roles."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import slicer

from gliomakit.core.components import Component, component_named
from gliomakit.core.stamp import Stamp
from gliomakit.core.volume import Volume
from gliomakit.scene import display
from gliomakit.scene.fingerprints import node_fingerprint
from gliomakit.scene.overlays import color_table, title_legend
from gliomakit.scene.segments import SegmentStyle, paint, segment_masks, segment_names, update_segmentation_node
from gliomakit.scene.volumes import Node, update_volume_node, volume_from_node
from gliomakit.scene.workspace import Workspace

UNLIKE = SegmentStyle("unlike_training", "Unlike the training regions", (1.0, 1.0, 1.0))
_FILL_OPACITY = 0.25
_measured: dict[str, dict[str, float]] = {}  # the last volumes, by the segmentation's fingerprint


def style_of(component: Component, fill_opacity: float = _FILL_OPACITY) -> SegmentStyle:
    red, green, blue = (part / 255 for part in component.color)
    return SegmentStyle(component.key, component.title, (red, green, blue), fill_opacity)


def load_components(workspace: Workspace, group: str, folder: Path, name: str, to_scene: np.ndarray) -> None:
    """Load what `srano classify` wrote, or a visit of `srano follow`, moved by the rigid matrix `to_scene`."""
    from gliomakit.io.components import read_record
    from gliomakit.io.images import read_volume

    record = read_record(folder)  # all is read before the scene changes, since a file may be damaged
    labels, anatomy = (read_volume(folder / f"{part}.nii.gz").moved(to_scene) for part in ("components", "anatomy"))
    masks = {style_of(one): labels.array == one.value for one in Component}
    if (path := folder / "unlike_training.nii.gz").exists() and (unlike := read_volume(path).array > 0).any():
        masks[UNLIKE] = unlike
    load_anatomy(workspace, f"{group}.anatomy", anatomy, name)
    labelmap = workspace.output(f"{group}.labels", "vtkMRMLLabelMapVolumeNode", f"{name} labels")
    update_volume_node(labelmap, labels)
    labelmap.SetDescription(record.stamp.text)
    named = {"None": (0, 0, 0)} | {one.title: one.color for one in Component}
    colors = color_table(workspace, "component_colors", "Component colors", named)
    colors.SetColorDefined(0, False)  # keeps it out of the legend
    labelmap.GetDisplayNode().SetAndObserveColorNodeID(colors.GetID())
    segments = workspace.output(f"{group}.segments", "vtkMRMLSegmentationNode", f"{name} components")
    update_segmentation_node(segments, masks, labels.grid)
    segments.GetDisplayNode().SetSliceIntersectionThickness(1)
    segments.GetDisplayNode().SetAndObserveColorNodeID(colors.GetID())  # only for the legend
    _add_legend(segments)
    for part in ("labels", "segments"):
        workspace.hand_over(f"{group}.{part}")
    workspace.set(f"{group}.record", asdict(record) | {"name": name, "to_scene": to_scene.tolist()})


def load_anatomy(workspace: Workspace, role: str, anatomy: Volume, name: str) -> None:
    node = workspace.output(role, "vtkMRMLScalarVolumeNode", f"{name} {role.partition('.')[2]}")
    update_volume_node(node, anatomy)
    display.style_anatomy(node, anatomy)
    workspace.hand_over(role)


def discard_components(workspace: Workspace, group: str) -> None:
    for part in ("anatomy", "labels", "segments"):
        workspace.discard(f"{group}.{part}")
    workspace.set(f"{group}.record", None)


def stamp_of(workspace: Workspace, group: str) -> Stamp:
    return Stamp(**workspace.get(f"{group}.record")["stamp"])


def mark_legend(workspace: Workspace, group: str, stale: bool) -> None:
    if segments := workspace.node(f"{group}.segments"):
        title_legend(segments, stamp_of(workspace, group), stale, workspace.get(f"{group}.record")["name"])


def components_problem(workspace: Workspace, group: str) -> str:
    """Why the group's nodes are no longer four components on their anatomy; empty if they are."""
    segments = workspace.node(f"{group}.segments")
    if not (segments and workspace.node(f"{group}.anatomy")) or workspace.edited(f"{group}.anatomy"):
        return "The components were deleted, or their anatomy was deleted, moved or changed."
    names = [name for key, name in segment_names(segments).items() if key != UNLIKE.key and not component_named(name)]
    return f'The segment "{names[0]}" is none of the four components. Rename or delete it.' if names else ""


def edited_labels(workspace: Workspace, group: str) -> Volume:
    """The segments as they are now, by their names, on the anatomy's grid. Where two overlap, tumor wins."""
    node, anatomy = workspace.node(f"{group}.segments"), volume_from_node(workspace.node(f"{group}.anatomy"))
    labels, names = anatomy.with_array(np.zeros(anatomy.grid.shape, np.uint8, order="F")), segment_names(node)
    masks = [(one, mask) for key, mask in segment_masks(node).items() if (one := component_named(names[key]))]
    for component, mask in sorted(masks, key=lambda pair: (pair[0].is_tumor, -pair[0])):
        paint(labels, mask, component)
    return labels


def volumes_ml(workspace: Workspace, group: str) -> dict[str, float]:
    """Of the segments as they are now, by `Component.key`."""
    key = node_fingerprint(workspace.node(f"{group}.segments"))
    if key not in _measured:
        labels = edited_labels(workspace, group)
        values = labels.array.ravel(order="K")
        counts = np.bincount(values[values > 0], minlength=len(Component) + 1)
        _measured.clear()
        _measured[key] = {one.key: round(float(counts[one] * labels.grid.voxel_ml), 3) for one in Component}
    return _measured[key]


def write_components(workspace: Workspace, group: str, folder: Path) -> Path:
    """A folder as `srano classify` writes it, in the scan's own frame, with the segments as edited."""
    from gliomakit.io.components import ComponentRecord, write_record
    from gliomakit.io.images import write_volume

    record = workspace.get(f"{group}.record")
    anatomy = volume_from_node(workspace.node(f"{group}.anatomy"))
    folder.mkdir()
    for name, volume in {"anatomy": anatomy, "components": edited_labels(workspace, group)}.items():
        write_volume(volume.moved(np.linalg.inv(record["to_scene"])), folder / f"{name}.nii.gz")
    record["warnings"] += ["The components were edited by hand."] * workspace.edited(f"{group}.segments")
    write_record(ComponentRecord.from_json(record), folder)
    return folder


def _add_legend(node: Node) -> None:
    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(node)
    legend.SetUseColorNamesForLabels(True)
    legend.SetLabelFormat("%s")
    legend.SetPosition(0.98, 0.03)
    legend.SetSize(0.27, 0.2)  # its text is scaled to fit
    for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
        text.SetFontFamilyToArial()
    legend.SetVisibility(True)
