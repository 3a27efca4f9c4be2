"""Diameters as line markups, which a reader may drag."""

from collections.abc import Mapping

import numpy as np
import slicer

from gliomakit.core.points import Points
from gliomakit.scene.display import jump_to, style_labels
from gliomakit.scene.markups import points_from_node, update_points_node
from gliomakit.scene.volumes import Node
from gliomakit.scene.workspace import Workspace

_NAMES = "diameter_names"
_COLOR = (1.0, 0.3, 1.0)  # no component has it, and it shows on bright enhancement


def draw_diameters(workspace: Workspace, lines: Mapping[str, np.ndarray], visible: bool = True) -> None:
    """Make these the only lines. Each has its two end points in RAS."""
    for number in range(len(lines), len(workspace.get(_NAMES) or [])):
        workspace.discard(f"diameter.{number}")
    for number, (name, ends) in enumerate(lines.items()):
        node = workspace.output(f"diameter.{number}", "vtkMRMLMarkupsLineNode", name)
        if node.GetDisplayNode():  # a new one is drawn over the segments, not under them
            slicer.mrmlScene.RemoveNode(node.GetDisplayNode())
        node.SetFixedNumberOfControlPoints(False)
        update_points_node(node, Points(["", ""], ends))
        node.SetFixedNumberOfControlPoints(True)
        display = node.GetDisplayNode()
        display.SetSelectedColor(_COLOR)
        display.SetGlyphScale(1.3)
        display.SetLineThickness(0.35)
        display.SetTextScale(2.3)
        style_labels(node)
        display.SetVisibility(visible)
        display.SetPointLabelsVisibility(True)
        display.SetPropertiesLabelVisibility(False)  # two lines cross just where Slicer would write their lengths
    workspace.set(_NAMES, list(lines))
    label_diameters(workspace)


def jump_to_line(ras: np.ndarray) -> None:
    """Diameters lie in a plane of constant S. Slicer tilts its views to an oblique scan, and so out of that plane."""
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        view.SetOrientationToDefault()
    jump_to(ras)


def diameter_nodes(workspace: Workspace) -> dict[str, Node]:
    """By name. A deleted line is left out."""
    names = enumerate(workspace.get(_NAMES) or [])
    return {name: node for number, name in names if (node := workspace.node(f"diameter.{number}"))}


def drawn_diameters(workspace: Workspace) -> dict[str, np.ndarray]:
    """The end points in world RAS of each line that has both."""
    ends = {name: points_from_node(node).ras for name, node in diameter_nodes(workspace).items()}
    return {name: ras for name, ras in ends.items() if len(ras) == 2}


def label_diameters(workspace: Workspace) -> None:
    """Write each line's length at its upper or left-hand end, from which Slicer's label points away."""
    nodes = diameter_nodes(workspace)
    for name, ends in drawn_diameters(workspace).items():
        outer = int(np.argmax(ends[:, 1] - ends[:, 0]))
        for index in range(2):
            label = f"{np.linalg.norm(ends[1] - ends[0]):.1f} mm" if index == outer else ""
            if nodes[name].GetNthControlPointLabel(index) != label:
                nodes[name].SetNthControlPointLabel(index, label)
