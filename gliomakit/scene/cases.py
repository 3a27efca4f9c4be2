"""The selected nodes as a case folder, and a case folder as nodes."""

import re
from pathlib import Path

import numpy as np

from gliomakit.core.case import CONFIRMABLE_CHECKS, Outline
from gliomakit.core.roles import CONTRASTS, MAPS_OF_SERIES, MASKS, role_of
from gliomakit.core.volume import Volume, bounding_box
from gliomakit.scene.dependencies import ensure_dependencies
from gliomakit.scene.display import LESION_COLORS, jump_to, show_anatomy, style_anatomy
from gliomakit.scene.origins import file_of, set_origin
from gliomakit.scene.segments import SegmentStyle, outline_from_node, union_of, update_segmentation_node
from gliomakit.scene.selection import (
    SEGMENT,
    case_origin,
    choose,
    is_confirmed,
    reference_node,
    selected,
    set_confirmed,
)
from gliomakit.scene.volumes import Node, update_volume_node, volume_from_node
from gliomakit.scene.workspace import Workspace, is_edited

_BASELINE = "GliomaKit.Baseline"  # on a DCE map: the image by which the library aligns it, and knows its units
_COMMENT = "GliomaKit.HeaderComment"


def write_case(workspace: Workspace, folder: Path, without: tuple[str, ...] = ()) -> Path:
    """Write the selected nodes, in world space and each on its own grid, into a new folder."""
    from gliomakit.io.cases import write_origin
    from gliomakit.io.images import write_volume
    from gliomakit.io.segmentations import write_outline

    folder.mkdir(parents=True)
    write_origin(case_origin(workspace), folder, CONFIRMABLE_CHECKS if is_confirmed(workspace) else ())
    for role, node in selected(workspace).items():
        if role in without:
            continue
        if node.IsA("vtkMRMLSegmentationNode"):
            outline = outline_from_node(node, (workspace.get(SEGMENT) or "") if role == "lesion" else "")
            if role == "lesion":
                write_outline(outline, folder / "lesion.seg.nrrd")
                continue
            volume = union_of(outline)
        else:
            volume = volume_from_node(node)
        write_volume(volume, folder / f"{role}.nii", comment=_comment_of(node))  # the window waits: no compression
    baselines = (node.GetNodeReference(_BASELINE) for node in selected(workspace, MAPS_OF_SERIES["dce"]).values())
    if baseline := next(filter(None, baselines), None):
        write_volume(volume_from_node(baseline), folder / "baseline.nii")
    return folder


def _comment_of(node: Node) -> bytes:
    """`prepare` notes in an image's header the shading that N4 took out, so that a model can do without N4."""
    from gliomakit.io.images import read_comments

    if (noted := node.GetAttribute(_COMMENT)) is not None:
        return b"" if is_edited(node) else bytes.fromhex(noted)
    file = file_of(node) if node.IsA("vtkMRMLScalarVolumeNode") else None
    changed = node.GetModifiedSinceRead() or node.GetParentTransformNode()
    return b"".join(read_comments(file)[:1]) if file and file.is_file() and not changed else b""


def load_case(workspace: Workspace, folder: Path, name: str = "", group: str = "case") -> None:
    """Select and show a folder's images and masks, and nothing else. They replace the last case of this `group`."""
    ensure_dependencies()
    from gliomakit.io.cases import find_case, read_case
    from gliomakit.io.images import read_comments, read_volume
    from gliomakit.workflows.loading import dce_baseline

    case = read_case(files := find_case(folder, name))
    baseline, nodes = read_volume(path) if (path := dce_baseline(files)) else None, {}
    for role, volume in (case.images | {"brain_mask": case.brain_mask, "nawm": case.nawm}).items():
        if volume is not None:
            kind = "vtkMRMLLabelMapVolumeNode" if role in MASKS else "vtkMRMLScalarVolumeNode"
            nodes[role] = workspace.output(f"{group}.{role}", kind, f"{case.name}_{role}")
            update_volume_node(nodes[role], volume)
            if role in CONTRASTS:
                style_anatomy(nodes[role], volume)
                nodes[role].SetAttribute(_COMMENT, b"".join(read_comments(files.paths[role])[:1]).hex())
    if case.lesion and any(mask.any() for mask in case.lesion.segments.values()):
        nodes["lesion"] = load_outline(workspace, case.lesion, f"{group}.lesion", f"{case.name}_lesion")
    for node in workspace.nodes():  # what was drawn on the last patient must not lie over this one
        if node.IsA("vtkMRMLDisplayableNode") and not node.IsA("vtkMRMLVolumeNode"):
            node.SetDisplayVisibility(node in (nodes.get("lesion"), group != "case" and workspace.node("biopsies")))
    for role in CONTRASTS + MASKS:
        choose(workspace, role, nodes.get(role))
        if role in nodes:
            set_origin(nodes[role], case.origin)
            workspace.hand_over(f"{group}.{role}")
        else:
            workspace.discard(f"{group}.{role}")
    load_baseline(workspace, group, baseline)
    workspace.set(SEGMENT, "")
    workspace.set("overlay", "")
    if group == "case":  # another patient, to whom the last one's points, name and DICOM series must not pass
        workspace.select("biopsies", None)
        for key in ("patient", "prepared", "segmented", "series", "series_number", "reference"):
            workspace.set(key, "")
        for key in workspace.personal:
            workspace.select(key, None)
            workspace.set(key, workspace.defaults.get(key))
    set_confirmed(workspace, set(case.confirmed) == set(CONFIRMABLE_CHECKS))
    show_anatomy(reference_node(workspace), nodes.get("lesion"))
    if case.lesion and "lesion" in nodes:
        jump_to_outline(case.lesion)


def load_baseline(workspace: Workspace, group: str, baseline: Volume | None) -> None:
    """Give the group's DCE maps their image before contrast, or none."""
    if baseline is None:
        workspace.discard(f"{group}.baseline")
        return
    node = workspace.output(f"{group}.baseline", "vtkMRMLScalarVolumeNode", "DCE before contrast")
    update_volume_node(node, baseline)
    style_anatomy(node, baseline)
    for one in filter(None, (workspace.node(f"{group}.{role}") for role in MAPS_OF_SERIES["dce"])):
        one.SetNodeReferenceID(_BASELINE, node.GetID())


def case_name(workspace: Workspace) -> str:
    """The reference image's name without its role, for reports and the names of results."""
    name = reference_node(workspace).GetName()
    return re.sub(r"(_prepared)?[-_ ][^-_ ]+$", "", name) if role_of(name) else str(name)


def case_folder_name(workspace: Workspace) -> str:
    """The library names a case after its folder."""
    return re.sub(r"[^\w+-]+", " ", case_name(workspace)).strip()[:80] or "case"


def jump_to_outline(outline: Outline) -> None:
    box = bounding_box(union_of(outline).array)
    jump_to(outline.grid.to_ras([(part.start + part.stop) // 2 for part in box]))


def load_outline(workspace: Workspace, outline: Outline, role: str, name: str) -> Node:
    """Named segments become a segmentation. Numbers stay a labelmap, for the library to judge what they mean."""
    if all(isinstance(key, str) for key in outline.segments):
        node = workspace.output(role, "vtkMRMLSegmentationNode", name)
        masks = {
            SegmentStyle(f"Segment_{n + 1}", str(key), LESION_COLORS[n % len(LESION_COLORS)]): mask
            for n, (key, mask) in enumerate(outline.segments.items())
        }
        update_segmentation_node(node, masks, outline.grid)
    else:
        node = workspace.output(role, "vtkMRMLLabelMapVolumeNode", name)
        labels = np.zeros(outline.grid.shape, np.min_scalar_type(max(map(int, outline.segments))), order="F")
        for number, mask in outline.segments.items():
            labels.T[mask.T] = number  # in memory order
        update_volume_node(node, Volume(labels, outline.grid.affine))
    return node
