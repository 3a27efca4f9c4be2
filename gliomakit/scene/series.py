"""A Sequence or MultiVolume node as a 4D series, with what it states about its acquisition."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from gliomakit.core.errors import InputError
from gliomakit.core.volume import Volume
from gliomakit.scene.volumes import Node, frames_of, to_world, world_transform

_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 0.001, "min": 60.0}
# The importer's other labels are counts, multiples of TR ("Time"), or a NIfTI header's step, which is often TR.
_CLOCKS = ("AcquisitionTime", "ContentTime", "SeriesTime", "TriggerTime", "DeltaStartTime")
_LEAST_STEP_S = 0.2  # no volume is acquired faster: a shorter step is the time between pulses
_DAY_S = 86400


@dataclass(frozen=True, eq=False)
class NodeSeries:
    """`frames` are views of the node's voxels. `shown` is the volume in the scene, whose transforms count.

    What the node does not state is None. `flip_deg` is one angle, or one for each frame.
    """

    shown: Node
    frames: list[Volume]
    times_s: list[float] | None
    tr_ms: float | None
    flip_deg: float | list[float] | None

    @property
    def fingerprint(self) -> str:
        """From a sample of the voxels, since a series is large and a panel asks at every change."""
        corners = [world_transform(self.shown).TransformPoint(at) for at in self.frames[0].grid.corners_ras]
        value = zlib.crc32(repr((np.rint(np.multiply(corners, 100) + 1 / np.pi).tolist(), self.times_s)).encode())
        for frame in self.frames:
            value = zlib.crc32(frame.array[1::5, 2::5].tobytes(), value)
        return f"{value:08x}"


def series_of(node: Node) -> NodeSeries:
    """From a sequence of volumes, the volume that shows one, or a volume with a component for each frame."""
    sequence, shown = _sequence_and_proxy(node)
    volumes = [sequence.GetNthDataNode(n) for n in range(sequence.GetNumberOfDataNodes())] if sequence else [node]
    frames = [frame for volume in volumes for frame in _components(volume)]
    if len(frames) < 2 or (sequence and len(frames) != len(volumes)):
        raise InputError(
            f'"{node.GetName()}" is not a series of volumes. If its frames were loaded as one 3D stack, load them '
            "again as a Volume Sequence or MultiVolume, or choose the 4D file."
        )
    if not all(frame.grid.matches(frames[0].grid) for frame in frames):
        raise InputError(f'The frames of "{node.GetName()}" lie on different grids. Resample them onto the first.')
    source = sequence or node
    labels, name, unit = _labels(source, len(frames))
    times_s = labels * _SECONDS[unit] if name in (*_CLOCKS, "index") and unit in _SECONDS and len(labels) else None
    if times_s is not None:
        # The importer sorts by time of day, which puts the frames after midnight first.
        after_midnight = int(np.argmax(np.diff(times_s, prepend=times_s[0]) > _DAY_S / 2))
        frames, times_s = frames[after_midnight:] + frames[:after_midnight], np.roll(times_s, -after_midnight)
        times_s = np.round((times_s - times_s[0]) % _DAY_S, 4)
    timed = times_s is not None and np.median(np.diff(times_s)) >= _LEAST_STEP_S
    flip_deg = labels.tolist() if name == "FlipAngle" and len(labels) else _stated(source, "FlipAngle")
    stated_times = times_s.tolist() if times_s is not None and timed else None
    return NodeSeries(shown or source, frames, stated_times, _stated(source, "RepetitionTime"), flip_deg)


def write_series(series: NodeSeries, sidecar: dict[str, Any], path: Path) -> Path:
    """A 4D NIfTI file in world space, and its sidecar."""
    from gliomakit.io.images import write_volume
    from gliomakit.io.text import write_json

    placed = series.shown.IsA("vtkMRMLTransformableNode")
    frames = [to_world(frame, series.shown, is_mask=False) if placed else frame for frame in series.frames]
    write_volume(Volume(np.stack([frame.array.T for frame in frames]).T, frames[0].affine), path)
    write_json(sidecar, path.with_suffix(".json"))
    return path


def _sequence_and_proxy(node: Node) -> tuple[Node, Node]:
    is_sequence = node.IsA("vtkMRMLSequenceNode")
    for browser in slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode"):
        if is_sequence and browser.IsSynchronizedSequenceNode(node, True):
            return node, browser.GetProxyNode(node)
        if not is_sequence and browser.IsProxyNodeID(node.GetID()):
            return browser.GetSequenceNode(node), node
    return (node, None) if is_sequence else (None, node)


def _components(node: Node) -> list[Volume]:
    image = node.GetImageData() if node and node.IsA("vtkMRMLScalarVolumeNode") else None
    return frames_of(node) if image and image.GetPointData().GetScalars() else []


def _labels(node: Node, count: int) -> tuple[np.ndarray, str, str]:
    """A number for each frame, or none at all; what they are; and their unit."""
    name, unit = (node.GetAttribute(f"MultiVolume.FrameIdentifyingDICOMTag{part}") or "" for part in ("Name", "Units"))
    texts = (node.GetAttribute("MultiVolume.FrameLabels") or "").replace(",", " ").split()
    if not texts and node.IsA("vtkMRMLSequenceNode"):
        name, unit, texts = "index", node.GetIndexUnit(), [node.GetNthIndexValue(n) for n in range(count)]
    try:
        labels = np.array(texts, float)
    except ValueError:
        labels = np.empty(0)
    counted = (np.diff(labels) == 1).all()  # Slicer numbers frames 0, 1, 2 and calls that "time" in "s"
    return labels if len(labels) == count and np.isfinite(labels).all() and not counted else np.empty(0), name, unit


def _stated(node: Node, tag: str) -> float | None:
    try:
        return float(node.GetAttribute(f"MultiVolume.DICOM.{tag}") or 0) or None
    except ValueError:
        return None
