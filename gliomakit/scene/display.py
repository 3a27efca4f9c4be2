"""What the slice views show."""

from collections.abc import Sequence

import numpy as np
import slicer

from gliomakit.core.volume import Volume
from gliomakit.scene.volumes import Node

LESION_COLORS = ((0.55, 0.75, 1.0), (0.45, 0.9, 0.5), (1.0, 0.85, 0.3), (0.9, 0.55, 0.9))
_OVERLAY_OPACITY = 0.55


def show_anatomy(image: Node, outline: Node = None) -> None:
    """Fill the slice views with an image, without overlay. A labelmap `outline` is drawn as lines."""
    labelmap = outline if outline and outline.IsA("vtkMRMLLabelMapVolumeNode") else None
    _set_layers(background=image, foreground=None, label=labelmap)
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        view.SetUseLabelOutline(True)
    slicer.app.applicationLogic().FitSliceToAll()


def show_overlay(image: Node, overlay: Node) -> None:
    _set_layers(background=image, foreground=overlay, label=None, foregroundOpacity=_OVERLAY_OPACITY)


def style_anatomy(node: Node, image: Volume) -> None:
    """Slicer's automatic window goes by the whole image, most of it air, and burns out the enhancing tumor."""
    from gliomakit.report.slices import display_window

    low, high = display_window(image)
    node.GetDisplayNode().SetWindowLevelMinMax(low, high + 0.2 * (high - low))


def jump_to(ras: Sequence[float] | np.ndarray) -> None:
    """Move each slice to pass through a point, and pan only those views that do not show it."""
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        view.JumpSliceByOffsetting(*ras)
        x, y, _, _ = np.linalg.solve(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS()), [*ras, 1])
        if not (0 <= x < view.GetDimensions()[0] and 0 <= y < view.GetDimensions()[1]):
            view.JumpSliceByCentering(*ras)


def style_points(node: Node, color: tuple[float, float, float]) -> None:
    """Crosses, which leave the tissue around a point in sight."""
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSelectedColor(color)
    display.SetGlyphType(display.ThickCross2D)
    display.SetGlyphScale(3)
    display.SetTextScale(2.8)
    style_labels(node)


def style_labels(node: Node) -> None:
    """On black, since no one color can be read over both anatomy and a rainbow."""
    text = node.GetDisplayNode().GetTextProperty()
    text.SetBackgroundColor(0, 0, 0)
    text.SetBackgroundOpacity(0.85)


def _set_layers(**layers: object) -> None:
    slicer.util.setSliceViewerLayers(**layers)
    for legend in slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode"):
        legend.Modified()  # a legend follows its volume by itself only when the user changes the layers
