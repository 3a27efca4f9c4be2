"""Short digests of what a node or file holds, to tell when a result is out of date.

They depend on content alone, so they stay the same when a scene is saved and opened again.
"""

import zlib
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
import slicer

from gliomakit.core.volume import Grid, bounding_box
from gliomakit.scene.markups import points_from_node
from gliomakit.scene.segments import segment_masks, segment_names
from gliomakit.scene.volumes import Node, ijk_to_ras, world_transform

_known: dict[str, tuple[object, str]] = {}  # by node ID: VTK's modification times, and the digest at those times


def node_fingerprint(node: Node) -> str:
    """Of a volume, segmentation or point list, in world space. Display settings and the node's name do not count."""
    if node is None:
        return ""
    if node.IsA("vtkMRMLMarkupsNode"):
        points = points_from_node(node)
        return _digest(points.labels, _micrometers(points.ras))
    times = _modification_times(node)
    if _known.get(node.GetID(), (None,))[0] != times:
        _known[node.GetID()] = times, _of_volume(node) if node.IsA("vtkMRMLVolumeNode") else _of_segments(node)
    return _known[node.GetID()][1]


def file_fingerprint(path: Path | None) -> str:
    """Of a small file's content, such as a model or a sheet. Empty if there is none."""
    return _of_file(path, path.stat().st_size, path.stat().st_mtime_ns) if path and path.is_file() else ""


def cohort_fingerprint(folder: Path) -> str:
    """Of the names, sizes and dates of the files in a cohort's cases, which are too large to read for this."""
    cases = [case for case in folder.glob("*/") if not case.name.startswith((".", "gliomakit-"))]
    cases = [case for case in cases if not (case / "timeline.json").exists()]  # results, kept among the scans
    files = sorted(file for case in cases for file in (*case.glob("*"), *case.glob("*/*")) if file.is_file())
    return _digest([(str(file.relative_to(folder)), file.stat().st_size, file.stat().st_mtime) for file in files])


@lru_cache(maxsize=16)
def _of_file(path: Path, size: int, modified_ns: int) -> str:
    return _digest(np.fromfile(path, np.uint8, count=min(size, 10**8)))


def _modification_times(node: Node) -> list[object]:
    names = segment_names(node)
    if node.IsA("vtkMRMLVolumeNode"):
        parts = [node, node.GetImageData()]
    else:
        segmentation = node.GetSegmentation()
        source = segmentation.GetSourceRepresentationName()
        parts = [segmentation.GetSegment(key).GetRepresentation(source) for key in names]
    while node := node.GetParentTransformNode():
        parts += [node, node.GetTransformToParent()]
    return [names, *(part.GetMTime() for part in parts if part is not None)]


def _of_volume(node: Node) -> str:
    if node.GetImageData() is None or node.GetImageData().GetNumberOfPoints() == 0:
        return "empty"
    grid, transform = Grid(node.GetImageData().GetDimensions(), ijk_to_ras(node)), world_transform(node)
    lattice = grid.to_ras(list(product(*[np.linspace(0, size, 12) for size in grid.shape])))  # a warp shows here too
    return _digest(slicer.util.arrayFromVolume(node), _micrometers([transform.TransformPoint(at) for at in lattice]))


def _of_segments(node: Node) -> str:
    names = segment_names(node)
    tight = {key: mask.crop(bounding_box(mask.array)) for key, mask in segment_masks(node).items()}
    return _digest(
        [_digest(names[key], mask.array, _micrometers(mask.grid.corners_ras)) for key, mask in tight.items()]
    )


def _micrometers(positions_mm: object) -> np.ndarray:
    """Rounded at an odd fraction, since scanners' numbers often lie exactly on a half."""
    return np.floor(np.asarray(positions_mm) * 1000 + 1 / np.pi).astype(np.int64)


def _digest(*parts: object) -> str:
    value = 0
    for part in parts:
        value = zlib.crc32(part.ravel().data if isinstance(part, np.ndarray) else repr(part).encode(), value)
    return f"{value:08x}"
