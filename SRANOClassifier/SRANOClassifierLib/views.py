"""What the slice views show: one result at a time, over the anatomy that it belongs to."""

import numpy as np
import slicer

from gliomakit.core.labels import PROBABILITY_COLORS
from gliomakit.core.volume import Volume
from gliomakit.features.radiomics_settings import APTW_DISPLAY_PERCENT
from gliomakit.scene import display
from gliomakit.scene.diameters import diameter_nodes
from gliomakit.scene.overlays import color_ramp, style_overlay
from gliomakit.scene.selection import reference_node
from gliomakit.scene.volumes import Node, update_volume_node
from gliomakit.scene.workspace import Workspace

# The role of each view's own node, and its title.
_VIEWS = {
    "visit.segments": "Visit: components and diameters",
    "visit.anatomy": "Visit: diameters alone",
    "visit.flair": "Visit: FLAIR and diameters",
    "visit.aptw": "Visit: APTw",
    "scan.segments": "This scan: components",
    "scan.probability": "This scan: probability of tumor",
    "aptw_map": "This scan: APTw",
    "fitted.ktrans": "DCE: Ktrans",
    **{f"fitted.{role}": f"DCE: {role}" for role in ("vp", "ve", "kep")},
    "fitted.bat": "DCE: bolus arrival",
    "fitted.fit_r2": "DCE: goodness of fit",
    "fitted.aif_voxels": "DCE: voxels of the input function",
}
WITH_DIAMETERS = ("visit.segments", "visit.anatomy", "visit.flair")
_APTW_OPACITY = 0.85  # its colors are read as numbers


def choices(workspace: Workspace) -> dict[str, str]:
    return {"": "This scan: images"} | {role: title for role, title in _VIEWS.items() if workspace.node(role)}


def show(workspace: Workspace, view: str) -> None:
    node, group = workspace.node(view) if view else None, view.partition(".")[0]
    own = {"visit": "visit.anatomy", "scan": "scan.anatomy", "fitted": "fitted.baseline"}
    anatomy = workspace.node(own[group]) if group in own else reference_node(workspace)
    anatomy = node if view == "visit.flair" else anatomy
    overlay = node if node and node.IsA("vtkMRMLScalarVolumeNode") and node is not anatomy else None
    display.show_overlay(anatomy, overlay)
    if "aptw" in view:
        slicer.util.setSliceViewerLayers(foregroundOpacity=_APTW_OPACITY)
    drawn = [node, *(diameter_nodes(workspace).values() if view in WITH_DIAMETERS else ())]
    drawn += [workspace.node(role) for role in ("lesion", "tissues") if not view]
    _draw_only(workspace, drawn)
    workspace.set("overlay", view)


def hide_stray_visit(workspace: Workspace) -> None:
    """A visit's lines and segments must not lie over another scan that has just been put in the views."""
    composite = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode")
    image = composite and slicer.mrmlScene.GetNodeByID(composite.GetBackgroundVolumeID() or "")
    own = [workspace.node(role) for role in _VIEWS if role.startswith("visit")]
    if not (workspace.get("overlay") or "").startswith("visit") or not image or image in own:
        return
    if image is reference_node(workspace):
        show(workspace, "")
    else:
        display.show_overlay(image, None)
        _draw_only(workspace, [])
        workspace.set("overlay", "")


def _draw_only(workspace: Workspace, drawn: list[Node]) -> None:
    for node in workspace.nodes():
        if node.IsA("vtkMRMLSegmentationNode") or node.IsA("vtkMRMLMarkupsNode"):
            node.SetDisplayVisibility(node in drawn)


def load_aptw(workspace: Workspace, role: str, aptw: Volume) -> None:
    """On its usual scale: a rainbow from -5% to +5%."""
    node = workspace.output(role, "vtkMRMLScalarVolumeNode", "APTw (%)")
    update_volume_node(node, aptw.with_array(np.where(aptw.array == 0, np.nan, aptw.array)))  # exactly 0 is masked air
    colors = color_ramp(workspace, "aptw_colors", "APTw colors", PROBABILITY_COLORS)
    style_overlay(node, colors, APTW_DISPLAY_PERCENT, (-100, 100))
