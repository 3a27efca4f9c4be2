"""A user's edited copy of a map's labels."""

from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.labels import MapLabel
from gliomakit.core.resample import resample
from gliomakit.core.volume import Volume
from gliomakit.export.plan import MAP_LEGEND, meanings_of
from gliomakit.io.headings import name_key
from gliomakit.io.segmentations import read_outline

_NAMES = ", ".join(name for name, _, _ in MAP_LEGEND.values())


def read_edited_labels(path: Path, own: Volume) -> Volume:
    """Segments count by name. Editors renumber them on saving, so bare numbers count only where the map agrees."""
    outline = read_outline(path)
    labels = np.zeros(outline.grid.shape, np.uint8)
    masks = [(_label_of(segment, path), mask) for segment, mask in outline.segments.items()]
    for label, mask in sorted(masks, key=lambda pair: pair[0] == MapLabel.TUMOR_RICH):  # which wins an overlap
        labels[mask] = label
    edited, mapped = Volume(labels, outline.grid.affine), own.array > 0
    before, after = own.array[mapped], resample(edited, own.grid, nearest=True).array[mapped]
    if labels.any() and mapped.any() and not after.any():
        raise InputError(f"{path} does not touch the mapped lesion. Is it this patient's, and in the map's frame?")
    if all(isinstance(segment, int) for segment in outline.segments) and _renumbered(before, after):
        raise InputError(
            f"{path} seems renumbered: its label {MapLabel.TUMOR_RICH} is not where the map is tumor-rich. "
            f"Save it as a .seg.nrrd whose segments have these names: {_NAMES}."
        )
    return edited


def _label_of(segment: str | int, path: Path) -> int:
    for label, (name, _, _) in MAP_LEGEND.items():
        if segment == label or name_key(str(segment)) == name_key(name):
            return label
    if isinstance(segment, str):
        raise InputError(f"{path} has a segment {segment!r}. Delete it, or give it one of these names: {_NAMES}.")
    raise InputError(f"{path} holds the value {segment}. Save a labelmap with only these: {meanings_of(MAP_LEGEND)}.")


def _renumbered(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether most of the tumor-rich region has another number now, or its number has gone to unfamiliar tissue."""
    demoted = after[(before == MapLabel.TUMOR_RICH) & (after > 0)] != MapLabel.TUMOR_RICH
    promoted = before[after == MapLabel.TUMOR_RICH] == MapLabel.OUTSIDE_TRAINING_RANGE
    return any(2 * changed.sum() > changed.size for changed in (demoted, promoted))
