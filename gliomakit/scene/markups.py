"""Point list nodes to and from `Points`."""

import numpy as np
import slicer

from gliomakit.core.points import Points
from gliomakit.scene.volumes import Node


def placed_indices(node: Node) -> list[int]:
    """The control points that have a position."""
    indices = range(node.GetNumberOfControlPoints())
    return [index for index in indices if node.GetNthControlPointPositionStatus(index) == node.PositionDefined]


def position(node: Node, index: int) -> tuple[float, ...]:
    """World RAS, in mm."""
    return tuple(node.GetNthControlPointPositionWorld(index))


def points_from_node(node: Node) -> Points:
    labels = [node.GetNthControlPointLabel(index) for index in range(node.GetNumberOfControlPoints())]
    placed = placed_indices(node)
    return Points(
        labels=[labels[index] for index in placed],
        ras=np.array([position(node, index) for index in placed]).reshape(-1, 3),
        unplaced=tuple(label for index, label in enumerate(labels) if index not in placed),
    )


def update_points_node(node: Node, points: Points) -> None:
    """Make these the node's only points."""
    node.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(node):
        node.SetAndObserveTransformNodeID(None)
        node.RemoveAllControlPoints()
        for label, ras in zip(points.labels, points.ras, strict=True):
            node.AddControlPoint(ras.tolist(), label)
