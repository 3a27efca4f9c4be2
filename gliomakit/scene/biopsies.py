"""Biopsies in the scene: a point list whose points carry their tumor percent.

The value is part of each point's description, so it follows the point when the list is reordered, saved or copied.
"""

import re
from pathlib import Path

import numpy as np
import vtk

from gliomakit.core.errors import InputError
from gliomakit.features.texture import WINDOW
from gliomakit.io.numbers import parse_number
from gliomakit.mapping.catalog import HU_SPACING_MM
from gliomakit.scene.cases import case_name
from gliomakit.scene.fingerprints import node_fingerprint
from gliomakit.scene.markups import placed_indices, position
from gliomakit.scene.origins import origin_of
from gliomakit.scene.selection import reference_node
from gliomakit.scene.volumes import Node, volume_from_node
from gliomakit.scene.workspace import Workspace

_VALUE = re.compile(r" ?\[tumor (\d+(?:\.\d+)?)%\]")
_PATIENT = "GliomaKit.BiopsiesOf"  # on a point list: whose images were selected when its values were typed or used


def tumor_percent(node: Node, index: int) -> float | None:
    found = _VALUE.search(node.GetNthControlPointDescription(index))
    return float(found[1]) if found else None


def has_values(node: Node) -> bool:
    return any(tumor_percent(node, index) is not None for index in range(node.GetNumberOfControlPoints()))


def set_tumor_percent(node: Node, index: int, typed: str | float) -> None:
    """Take `85`, `85%` or `12,5`. Nothing clears the value. The rest of the description is kept."""
    text, description = str(typed).strip().removesuffix("%"), _VALUE.sub("", node.GetNthControlPointDescription(index))
    if text:
        try:
            description += f" [tumor {round(abs(parse_number(text, 0, 100, None)), 3):g}%]"
        except ValueError as problem:
            label = node.GetNthControlPointLabel(index)
            raise InputError(f'The tumor percent of {label}, "{typed}", {problem}. Type one from 0 to 100.') from None
    node.SetNthControlPointDescription(index, description.strip())


def note_patient(workspace: Workspace) -> None:
    """Tie the selected points to the selected images, so that they do not pass to the next patient unnoticed."""
    if patient := _patient(workspace):
        workspace.node("biopsies").SetAttribute(_PATIENT, patient)


def _patient(workspace: Workspace) -> str:
    reference = reference_node(workspace)
    return (origin_of(reference).patient_id or case_name(workspace)) if reference else ""


def biopsy_problem(workspace: Workspace) -> str:
    """What keeps the selected points from being this patient's biopsies, as a sentence; empty if nothing does."""
    node = workspace.node("biopsies")
    if node is None or node.GetNumberOfControlPoints() == 0:
        return "Select or create a point list, and place a point at each biopsy."
    if (patient := node.GetAttribute(_PATIENT)) and patient != _patient(workspace):
        return (
            f'"{node.GetName()}" holds the biopsies of "{patient}", but the images are of "{_patient(workspace)}". '
            "Select this patient's points or, if it is the same patient, clear a value and type it again."
        )
    labels = [node.GetNthControlPointLabel(index).strip() for index in range(node.GetNumberOfControlPoints())]
    placed = placed_indices(node)
    for index, label in enumerate(labels):
        if not label or labels.count(label) > 1:
            return f"Give point {index + 1} a name of its own."
        if index not in placed:
            return f"Place {label}, or delete it."
        if tumor_percent(node, index) is None:
            return f"Type the tumor percent of {label}."
    return ""


def biopsy_rows(node: Node) -> list[list[object]]:
    """Name, world R, A and S in mm, and tumor percent."""
    return [
        [node.GetNthControlPointLabel(index).strip(), *position(node, index), tumor_percent(node, index)]
        for index in placed_indices(node)
    ]


def write_biopsies(node: Node, path: Path) -> Path:
    """One patient's biopsy sheet."""
    from gliomakit.io.sheets import write_sheet

    write_sheet(path, ("biopsy", "r", "a", "s", "tumor_percent"), biopsy_rows(node))
    return path


def biopsies_fingerprint(node: Node) -> list[object]:
    return [node_fingerprint(node), *(row[-1] for row in biopsy_rows(node))] if node else []


def outline_window(workspace: Workspace, center_ras: tuple[float, ...]) -> None:
    """Draw Hu's window around a point, along the reference's axes. The method's own lies within half a cell of it."""
    matrix, reference = np.eye(4), reference_node(workspace)
    axes = volume_from_node(reference).canonical().grid.axes if reference else np.eye(3)
    matrix[:3] = np.column_stack([axes * HU_SPACING_MM * (WINDOW, WINDOW, 1), center_ras])
    transform, cube, box = vtk.vtkTransform(), vtk.vtkCubeSource(), vtk.vtkTransformPolyDataFilter()
    transform.SetMatrix(matrix.ravel())
    box.SetTransform(transform)
    box.SetInputConnection(cube.GetOutputPort())
    box.Update()
    node = workspace.output("window", "vtkMRMLModelNode", "Biopsy window")
    node.SetSaveWithScene(False)
    node.SetAndObservePolyData(box.GetOutput())
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSaveWithScene(False)
    display.SetColor(1, 0.9, 0)
    display.SetSliceIntersectionThickness(2)
    display.SetVisibility(True)
    display.SetVisibility2D(True)
