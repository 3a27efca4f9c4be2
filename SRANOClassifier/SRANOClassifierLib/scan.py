"""The scan that is selected under Images, as sRANO needs it."""

from pathlib import Path

import numpy as np

from gliomakit.core.roles import title_of
from gliomakit.scene.cases import write_case
from gliomakit.scene.origins import origin_of
from gliomakit.scene.segments import segment_masks
from gliomakit.scene.selection import case_problem, reference_node, selected
from gliomakit.scene.volumes import volume_from_node
from gliomakit.scene.workspace import Workspace
from SRANOClassifierLib import perfusion


def scan_problem(workspace: Workspace) -> str:
    """Follow-up puts several days of one patient into a scene. Their images and outlines must not be mixed."""
    if problem := case_problem(workspace):
        return problem
    days = {origin_of(node).study_date: node.GetName() for node in selected(workspace).values()}
    days.pop(None, None)
    if len(days) > 1:
        return '"{}" and "{}" are of different days. Select the images of one scan.'.format(*days.values())
    return perfusion.fit_stale(workspace)


def absent(workspace: Workspace, roles: tuple[str, ...]) -> str:
    return ", ".join(title_of(role) for role in roles if not workspace.node(role))


def srano_missing(workspace: Workspace) -> str:
    if problem := scan_problem(workspace):
        return problem
    if images := absent(workspace, ("t1c", "flair")):
        return f"Select {images} under Images."
    maps = absent(workspace, ("vp", "ktrans", "bat"))
    return f"Fit the DCE series, or select {maps} under Images." if maps else ""


def lesion_is_empty(workspace: Workspace) -> bool:
    """An empty outline says that no lesion is left, as after a complete response."""
    node = workspace.node("lesion")
    if node and node.IsA("vtkMRMLSegmentationNode"):
        return not segment_masks(node)
    return bool(node and node.GetImageData() and node.GetImageData().GetScalarRange() == (0, 0))


def write_scan(workspace: Workspace, folder: Path) -> Path:
    """A case folder, in which the outline may be empty."""
    from gliomakit.io.images import write_volume

    empty = lesion_is_empty(workspace)
    write_case(workspace, folder, without=("lesion",) if empty else ())
    if empty:
        reference = volume_from_node(reference_node(workspace))
        write_volume(reference.with_array(np.zeros(reference.grid.shape, np.uint8)), folder / "lesion.nii")
    return folder
