"""Maps in color, and their legends."""

from collections.abc import Mapping, Sequence

import numpy as np
import slicer

from gliomakit.core.stamp import Stamp
from gliomakit.core.volume import Volume
from gliomakit.scene.volumes import Node, update_volume_node
from gliomakit.scene.workspace import OUT_OF_DATE, Workspace

Rgb = Sequence[int]

_NO_PROBABILITY = ((50, 10, 110), (160, 40, 130), (240, 110, 60), (255, 245, 150))  # colors not to be taken for one


def load_overlay(
    workspace: Workspace, role: str, name: str, volume: Volume, window: tuple[float, float] | None = None
) -> None:
    """A map that is NaN where it is not mapped, and has values somewhere."""
    node, stored = workspace.output(role, "vtkMRMLScalarVolumeNode", name), volume.array.ravel(order="K")
    values = stored[np.isfinite(stored)]
    update_volume_node(node, volume)
    colors = color_ramp(workspace, "overlay_colors", "Feature colors", _NO_PROBABILITY)
    low, high = window or np.percentile(values, (1, 99))
    style_overlay(node, colors, (low, high), (values.min() - 1, values.max() + 1))


def color_ramp(workspace: Workspace, role: str, name: str, stops: Sequence[Rgb]) -> Node:
    """A color table that runs evenly through `stops`."""
    ramp = [np.interp(np.linspace(0, len(stops) - 1, 256), range(len(stops)), part) for part in np.transpose(stops)]
    return color_table(workspace, role, name, {str(index): rgb for index, rgb in enumerate(np.transpose(ramp))}, 1)


def color_table(workspace: Workspace, role: str, name: str, named: Mapping[str, Rgb], first_opacity: float = 0) -> Node:
    colors = workspace.output(role, "vtkMRMLColorTableNode", name)
    with slicer.util.NodeModify(colors):
        colors.SetHideFromEditors(False)  # the Save dialog skips hidden nodes
        colors.SetTypeToUser()
        colors.SetNumberOfColors(len(named))
        colors.GetLookupTable().SetTableRange(0, len(named) - 1)
        for index, (title, rgb) in enumerate(named.items()):
            colors.SetColor(index, title, *(part / 255 for part in rgb), 1 if index else first_opacity)
    return colors


def style_overlay(node: Node, colors: Node, window: tuple[float, float], shown: tuple[float, float]) -> None:
    """Spread the colors over `window`, with a legend. Values outside `shown` are clear."""
    display = node.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetAndObserveColorNodeID(colors.GetID())
        display.SetWindowLevelMinMax(*window)
        display.SetThreshold(*shown)
        display.SetApplyThreshold(True)
        display.SetInterpolate(False)  # or the rim would blend with the empty voxels around it into a false low
    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(node)
    legend.SetLabelFormat("%.4g")
    legend.SetPosition(0.98, 0.6)
    legend.SetSize(0.12, 0.45)
    for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
        text.SetFontSize(7)
    legend.SetVisibility(True)
    title_legend(node)


def title_legend(node: Node, stamp: Stamp | None = None, stale: bool = False, name: str = "") -> None:
    """The node's name, under what anyone who sees only the views must know about it."""
    if legend := slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(node):
        flags = stamp.flags if stamp else []
        legend.SetTitleText("\n".join([*[OUT_OF_DATE] * stale, *flags, name or node.GetName()]))
