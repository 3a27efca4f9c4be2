"""Segmentation and labelmap nodes to and from masks."""

from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import slicer

from gliomakit.core.case import Outline
from gliomakit.core.errors import InputError
from gliomakit.core.volume import Box, Grid, Volume, bounding_box
from gliomakit.scene.volumes import Node, from_oriented, oriented_grid, to_oriented, to_world, volume_from_node

LABELMAP = "Binary labelmap"


@dataclass(frozen=True)
class SegmentStyle:
    """How a segment is named and drawn. `key` is its ID, which stays when a user renames it."""

    key: str
    name: str
    color: tuple[float, float, float]
    fill_opacity: float = 0.0


def segment_names(node: Node) -> dict[str, str]:
    """Names by segment ID. A labelmap, or no node, has none."""
    if node is None or not node.IsA("vtkMRMLSegmentationNode"):
        return {}
    segmentation = node.GetSegmentation()
    return {key: segmentation.GetSegment(key).GetName() for key in segmentation.GetSegmentIDs()}


def segment_masks(node: Node) -> dict[str, Volume]:
    """The segments that are not empty, by ID, on one grid in world RAS. They may overlap."""
    from gliomakit.core.resample import resample

    segmentation = node.GetSegmentation()
    if segmentation.GetNumberOfSegments() == 0:
        return {}
    if not segmentation.ContainsRepresentation(LABELMAP):
        segmentation = slicer.vtkSegmentation()  # surfaces are converted in a copy, to leave the user's node alone
        segmentation.DeepCopy(node.GetSegmentation())
        segmentation.CreateRepresentation(LABELMAP)
    grid = _common_grid(segmentation)
    if grid is None:
        return {}
    masks = {}
    for key in segmentation.GetSegmentIDs():
        segment = segmentation.GetSegment(key)
        if (image := segment.GetRepresentation(LABELMAP)) and not image.IsEmpty():
            layer = from_oriented(image)  # which other segments may share
            mask = to_world(
                resample(layer.with_array(layer.array == segment.GetLabelValue()), grid), node, is_mask=True
            )
            if mask.array.any():
                masks[key] = mask.with_array(mask.array > 0)
    return masks


def outline_from_node(node: Node, segment_id: str = "") -> Outline:
    """A labelmap by its numbers; a segmentation, or one segment of it, by the segments' names."""
    segments: dict[str | int, np.ndarray] = {}
    if node.IsA("vtkMRMLSegmentationNode"):
        names = segment_names(node)
        for key, volume in segment_masks(node).items():
            if segment_id in ("", key):
                segments[names[key]] = volume.array | segments.get(names[key], False)
    else:
        volume = volume_from_node(node)
        values = volume.array.ravel(order="K")
        segments = {int(value): volume.array == value for value in np.unique(values[values != 0])}
    if not segments:
        raise InputError(
            f'The selected part of "{node.GetName()}" is empty. Draw it in Segment Editor, or select None.'
        )
    return Outline(segments, volume.grid)


def union_of(outline: Outline) -> Volume:
    return Volume(reduce(np.logical_or, outline.segments.values()), outline.grid.affine)


def paint(labels: Volume, mask: Volume, value: int) -> None:
    """Write a segment's mask into a labelmap, which may lie on another grid and be far larger."""
    from gliomakit.core.resample import resample

    reach = labels.grid.to_index(mask.grid.to_ras(list(product(*[(-1, size) for size in mask.grid.shape]))))
    low, high = np.floor(reach.min(axis=0)).clip(0).astype(int), np.ceil(reach.max(axis=0)).clip(-1).astype(int) + 1
    if (part := labels.crop(tuple(map(slice, low, high)))).array.size:
        part.array[resample(mask, part.grid).array] = value


def update_segmentation_node(node: Node, masks: dict[SegmentStyle, np.ndarray], grid: Grid, part: Box = ()) -> None:
    """Make these masks the node's only segments, to be edited on `grid`. They cover that, or only a `part` of it."""
    starts = [int(span.start) for span in part] or [0, 0, 0]
    node.CreateDefaultDisplayNodes()
    segmentation, display = node.GetSegmentation(), node.GetDisplayNode()
    whole = slicer.vtkOrientedImageData()
    whole.SetDimensions(grid.shape)
    whole.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(grid.affine))
    converter = slicer.vtkSegmentationConverter
    node.SetAndObserveTransformNodeID(None)
    in_3d = segmentation.ContainsRepresentation("Closed surface")
    segmentation.RemoveAllSegments()
    segmentation.SetConversionParameter(
        converter.GetReferenceImageGeometryParameterName(), converter.SerializeImageGeometry(whole)
    )
    for style, mask in masks.items():
        box = bounding_box(mask) if mask.any() else (slice(0, 2),) * 3  # one voxel would fail in "Show 3D"
        image = to_oriented(Volume(mask[box], grid.affine))
        spans = zip(starts, box, mask[box].shape, strict=True)
        image.SetExtent([start + int(span.start) + end for start, span, size in spans for end in (0, size - 1)])
        segment = slicer.vtkSegment()
        segment.SetName(style.name)
        segment.SetColor(style.color)
        segment.AddRepresentation(LABELMAP, image)
        segmentation.AddSegment(segment, style.key)
        display.SetSegmentOpacity2DFill(style.key, style.fill_opacity)
    display.SetOpacity2DFill(1)
    display.SetSliceIntersectionThickness(2)
    if in_3d:
        node.CreateClosedSurfaceRepresentation()


def edit_segments(node: Node, image: Node, segment_id: str = "") -> None:
    """Open Segment Editor on a segmentation, over an image."""
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(node)
    editor.setSourceVolumeNode(image)
    if segment_id in segment_names(node):
        editor.setCurrentSegmentID(segment_id)
    node.SetDisplayVisibility(True)


def _common_grid(segmentation: Any) -> Grid | None:
    """The grid that just holds all segments, if any has voxels."""
    extent = segmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_PADDED
    text = segmentation.DetermineCommonLabelmapGeometry(extent, None)
    geometry = slicer.vtkOrientedImageData()
    if not text or not slicer.vtkSegmentationConverter.DeserializeImageGeometry(text, geometry, False):
        return None
    return None if geometry.IsEmpty() else oriented_grid(geometry)
