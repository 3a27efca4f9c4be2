"""A tumor map in the scene: probability, labelmap, region and targets."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from gliomakit.core.errors import InputError
from gliomakit.core.labels import PROBABILITY_COLORS, RICH_FROM, MapLabel
from gliomakit.core.points import NO_POINTS, Points
from gliomakit.core.stamp import Stamp
from gliomakit.core.volume import Box, Volume, bounding_box
from gliomakit.scene import display
from gliomakit.scene.biopsies import has_values
from gliomakit.scene.markups import points_from_node, update_points_node
from gliomakit.scene.overlays import color_ramp, color_table, load_overlay, style_overlay, title_legend
from gliomakit.scene.segments import SegmentStyle, segment_masks, update_segmentation_node
from gliomakit.scene.selection import reference_node
from gliomakit.scene.volumes import update_volume_node, volume_from_node
from gliomakit.scene.workspace import Workspace

RICH = SegmentStyle("tumor_rich", "Tumor-rich", (1.0, 1.0, 1.0))
UNLIKE = SegmentStyle("outside_training_range", "Outside the training range", (0.55, 0.55, 0.55), fill_opacity=0.85)
VOLUMES = {"probability": "Tumor probability", "labels": "Tumor labels", "anatomy": "Anatomy of the map"}
_FURTHER = {"tumor_percent": ("Tumor percent", (0.0, 100.0)), "uncertainty": ("Uncertainty", (0.0, 0.5))}
_LABEL_COLORS = {
    "Not mapped": (0, 0, 0),
    "Tumor-poor": PROBABILITY_COLORS[0],
    RICH.name: PROBABILITY_COLORS[-1],
    UNLIKE.name: (140, 140, 140),
}


def load_map(workspace: Workspace, folder: Path, inputs: dict[str, Any], summary: dict[str, Any]) -> None:
    """Show what `map` wrote and returned. `inputs` are the fingerprints of what it was made from."""
    from gliomakit.io.images import read_volume
    from gliomakit.io.results import read_result

    result = read_result(folder)
    box = bounding_box(result.labels.array, margin=1)  # of what is mapped, which is little of a large image
    mapped = result.labels.crop(box)
    for role, name in VOLUMES.items():
        kind = "vtkMRMLLabelMapVolumeNode" if role == "labels" else "vtkMRMLScalarVolumeNode"
        update_volume_node(workspace.output(role, kind, name), getattr(result, role))
        workspace.node(role).SetDescription(result.stamp.text)
        workspace.hand_over(role)
    for role, (name, window) in _FURTHER.items():
        if (path := folder / f"{role}.nii.gz").exists():
            values = np.where(mapped.array, read_volume(path).array[box], np.nan)
            load_overlay(workspace, role, name, mapped.with_array(values), window)
        else:
            workspace.discard(role)
    display.style_anatomy(workspace.node("anatomy"), result.anatomy)
    ramp = color_ramp(workspace, "probability_colors", "Tumor probability colors", PROBABILITY_COLORS)
    style_overlay(workspace.node("probability"), ramp, (0, 1), (float(np.finfo(np.float32).tiny), 1))
    colors = color_table(workspace, "label_colors", "Tumor label colors", _LABEL_COLORS)
    workspace.node("labels").GetDisplayNode().SetAndObserveColorNodeID(colors.GetID())
    _update_region(workspace, result.labels, box)
    _update_targets(workspace, result.targets)
    workspace.keep_page("map_report", "Map report", folder / "report.html")
    workspace.set("threshold", RICH_FROM)
    record: dict[str, Any] = {
        "case": result.case,
        "stamp": asdict(result.stamp),
        "origin": asdict(result.origin),
        "inputs": inputs,
    }
    record["is_lesion_undetected"] = summary["volumes_ml"]["tumor_rich"] is None
    notes = [*summary["warnings"], *summary["notes"]]
    workspace.set(
        "map",
        record | {"notes": notes, "warnings": summary["warnings"], "lowest_threshold": summary["lowest_threshold"]},
    )
    mark_legends(workspace, stale=False)
    show_overlay(workspace, "probability")
    middle = mapped.grid.to_ras(np.array(mapped.grid.shape) // 2)
    display.jump_to(result.targets.ras[0] if len(result.targets.ras) else middle)


def overlays(workspace: Workspace) -> dict[str, str]:
    """The names of the maps that can be shown, by role."""
    roles = ("probability", *_FURTHER, "feature_map")
    return {"": "None"} | {role: node.GetName() for role in roles if (node := workspace.node(role))}


def show_overlay(workspace: Workspace, role: str) -> None:
    """Lay a map, or none, over the anatomy that it was made on. A model's maps come with the region and targets."""
    of_model = role not in ("", "feature_map")
    anatomy = workspace.node("anatomy") if of_model else reference_node(workspace)
    display.show_overlay(anatomy, workspace.node(role) if role else None)
    for part, visible in {"region": of_model, "targets": of_model, "lesion": not role}.items():
        if (node := workspace.node(part)) and not node.IsA("vtkMRMLVolumeNode"):
            node.SetDisplayVisibility(visible)
    workspace.set("overlay", role)


def mark_legends(workspace: Workspace, stale: bool) -> None:
    for node in filter(None, map(workspace.node, ("probability", *_FURTHER))):
        title_legend(node, stamp_of(workspace), stale)


def stamp_of(workspace: Workspace) -> Stamp:
    return Stamp(**workspace.get("map")["stamp"])


def map_problem(workspace: Workspace) -> str:
    """Why there is no whole map in the scene, as a sentence; empty if there is one."""
    if not workspace.get("map"):
        return "Make a map first."
    for role, name in VOLUMES.items():
        if not workspace.node(role) or workspace.edited(role):
            return f'"{name}" was deleted, moved or changed. Map again.'
    return ""


def lowest_threshold(workspace: Workspace) -> float:
    return float((workspace.get("map") or {}).get("lowest_threshold", 0))


def set_threshold(workspace: Workspace, threshold: float) -> None:
    """Redraw the labelmap and the region. Voxels that are not mapped, or outside the training range, stay so."""
    if problem := map_problem(workspace):
        raise InputError(problem)
    if threshold < (lowest := lowest_threshold(workspace)):
        raise InputError(
            f"Below {lowest:g}, brain outside the lesion would count as tumor-rich, and this model has seen no biopsy "
            "from there. Map only the lesion to go lower."
        )
    workspace.node("labels").SetAndObserveTransformNodeID(None)
    probability, labels = (volume_from_node(workspace.node(role)) for role in ("probability", "labels"))
    box = bounding_box(labels.array, margin=1)
    mapped = labels.array[box]  # the node's own voxels, since it is as it was made
    judged = (mapped == MapLabel.TUMOR_POOR) | (mapped == MapLabel.TUMOR_RICH)
    np.copyto(mapped, MapLabel.TUMOR_POOR.value, where=judged)
    np.copyto(mapped, MapLabel.TUMOR_RICH.value, where=judged & (probability.array[box] >= threshold))
    slicer.util.arrayFromVolumeModified(workspace.node("labels"))
    workspace.hand_over("labels")
    _update_region(workspace, labels, box)
    workspace.set("threshold", threshold)


def rich_region(workspace: Workspace) -> Volume | None:
    """The tumor-rich segment as it is now, with the user's edits. None if it is empty or gone."""
    return segment_masks(workspace.node("region")).get(RICH.key) if workspace.node("region") else None


def rich_volume_ml(workspace: Workspace) -> float:
    region = rich_region(workspace)
    return int(region.array.sum()) * region.grid.voxel_ml if region else 0.0


def targets(workspace: Workspace) -> Points:
    return points_from_node(workspace.node("targets")) if workspace.node("targets") else NO_POINTS


def _update_region(workspace: Workspace, labels: Volume, box: Box) -> None:
    node = workspace.output("region", "vtkMRMLSegmentationNode", "Tumor region")
    kinds = {UNLIKE: MapLabel.OUTSIDE_TRAINING_RANGE, RICH: MapLabel.TUMOR_RICH}
    update_segmentation_node(
        node, {style: labels.array[box] == kind.value for style, kind in kinds.items()}, labels.grid, box
    )
    workspace.hand_over("region")


def _update_targets(workspace: Workspace, points: Points) -> None:
    """Targets that were sampled, and so serve as biopsies, are the user's from then on."""
    if (last := workspace.node("targets")) and (last is workspace.node("biopsies") or has_values(last)):
        last.SetName(slicer.mrmlScene.GenerateUniqueName("Biopsies at targets"))
        last.SetDisplayVisibility(last is workspace.node("biopsies"))
        workspace.select("targets", None)
    node = workspace.output("targets", "vtkMRMLMarkupsFiducialNode", "Targets")
    update_points_node(node, points)
    display.style_points(node, (1.0, 0.35, 1.0))
    workspace.hand_over("targets")
