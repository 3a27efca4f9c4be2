"""Labelmaps, and Slicer's `.seg.nrrd`, which Segment Editor opens with its names and colors."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from gliomakit.core.case import Outline
from gliomakit.core.errors import InputError
from gliomakit.core.itk import to_itk
from gliomakit.core.volume import Volume
from gliomakit.io.images import read_image, write_itk

SEGMENTATION_SUFFIX = ".seg.nrrd"

_MOST_LABELS = 32


def read_outline(path: Path) -> Outline:
    """A labelmap, or a Slicer segmentation with its segment names and overlapping layers."""
    volume, fields = read_image(path)
    layers = volume.array.reshape(*volume.grid.shape, -1, order="A")
    segments: dict[str | int, np.ndarray] = {}
    for number in (match[1] for key in fields if (match := re.fullmatch(r"Segment(\d+)_Name", key))):
        layer = layers[..., int(fields.get(f"Segment{number}_Layer", number))]
        name = fields[f"Segment{number}_Name"]
        segments[name] = segments.get(name, False) | (layer == int(fields.get(f"Segment{number}_LabelValue", 1)))
    if segments:
        return Outline(segments, volume.grid)
    if layers.shape[3] > 1:
        raise InputError(f"{path} holds {layers.shape[3]} unnamed volumes. Save one labelmap, or a .seg.nrrd.")
    stored = volume.array.ravel(order="K")
    values = np.unique(stored[stored > 1e-3])
    labels = np.rint(values)
    if len(values) > _MOST_LABELS or not np.allclose(values, labels, atol=1e-2):
        raise InputError(f"{path} holds gray values, not labels. Save the outline as a labelmap.")
    numbers = np.rint(volume.array) if volume.array.dtype.kind == "f" else volume.array
    return Outline({int(label): numbers == int(label) for label in np.unique(labels)}, volume.grid)


def write_outline(outline: Outline, path: Path) -> None:
    """With a layer for each segment, so that names and overlaps are kept."""
    layers = [to_itk(Volume(mask, outline.grid.affine)) for mask in outline.segments.values()]
    image = sitk.Compose(layers) if len(layers) > 1 else layers[0]
    for number, name in enumerate(outline.segments):
        _describe(image, number, ID=f"Segment_{number + 1}", Name=name, Layer=number, LabelValue=1)
    write_itk(image, path)


def write_segmentation(labels: Volume, segments: Mapping[int, tuple[str, tuple[int, int, int]]], path: Path) -> None:
    """A labelmap, with the name and RGB color of each label value."""
    image = to_itk(labels)
    extent = " ".join(f"0 {size - 1}" for size in labels.grid.shape)
    for number, (value, (name, color)) in enumerate(segments.items()):
        rgb = " ".join(f"{part / 255:.3f}" for part in color)
        _describe(
            image, number, ID=f"Segment_{value}", Name=name, Layer=0, LabelValue=int(value), Color=rgb, Extent=extent
        )
    write_itk(image, path)


def _describe(image: sitk.Image, number: int, **fields: object) -> None:
    for field, value in fields.items():
        image.SetMetaData(f"Segment{number}_{field}", str(value))
