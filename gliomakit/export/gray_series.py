"""The forms that are plain MR series: the anatomy, the burn-in and the probability."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from gliomakit.core.volume import Volume
from gliomakit.export.bundle import Bundle
from gliomakit.export.plan import ANATOMY_GRAY, TARGET_GRAY
from gliomakit.io.dicom_encoding import Tags
from gliomakit.io.dicom_mr import write_mr_series
from gliomakit.io.dicom_series import Slice

PROBABILITY_SCALE = 1000

_IN_PLANE = ndimage.generate_binary_structure(2, 2)[..., None]


def write_anatomy(bundle: Bundle, folder: Path) -> list[Slice]:
    return _write(bundle, bundle.destination.anatomy, folder, 9001, "anatomy", {})


def copy_reference(bundle: Bundle, folder: Path) -> None:
    """The scanner's files, byte for byte: they keep their UIDs, so nothing in them may change."""
    folder.mkdir()
    for number, path in enumerate(dict.fromkeys(image.path for image in bundle.destination.slices), 1):
        shutil.copyfile(path, folder / f"IM{number:05}.dcm")


def write_probability(bundle: Bundle, folder: Path) -> None:
    stored = np.zeros(bundle.grid.shape, np.uint16, order="F")
    if bundle.probability:
        stored[bundle.box_of(bundle.probability)] = np.rint(PROBABILITY_SCALE * bundle.probability.array.clip(0, 1))
    window = {"WindowCenter": PROBABILITY_SCALE / 2, "WindowWidth": PROBABILITY_SCALE}
    _write(bundle, Volume(stored, bundle.grid.affine), folder, 9003, f"tumor probability 0-{PROBABILITY_SCALE}", window)


def write_burn_in(bundle: Bundle, folder: Path) -> None:
    """The anatomy, skull and all, squeezed below the gray values of the regions and the targets."""
    anatomy = bundle.destination.anatomy.array
    sample = anatomy[::3, ::3, ::2]
    sample = sample[np.isfinite(sample)]
    low = float(sample.min())
    high = float(np.percentile(sample[sample > low], 99.9)) if (sample > low).any() else low + 1
    stored = np.empty(anatomy.shape, np.uint16, order="F")
    for k in range(anatomy.shape[2]):  # a slice stays in the processor's cache
        gray = (anatomy[:, :, k].astype(np.float32) - low) * (ANATOMY_GRAY / (high - low)) + 0.5
        stored[:, :, k] = np.fmin(np.fmax(gray, 0), ANATOMY_GRAY)  # NaN becomes 0
    for region in bundle.objects:
        if region.gray:
            stored[bundle.box_of(region.mask)][region.mask.array] = region.gray
    legend = "".join(f"{region.name} {region.gray}, " for region in bundle.regions if region.gray)
    tags = {
        "WindowCenter": TARGET_GRAY / 2,
        "WindowWidth": TARGET_GRAY,
        "DerivationDescription": f"Anatomy 0-{ANATOMY_GRAY}, {legend}targets {TARGET_GRAY}",
    }
    _write(bundle, Volume(stored, bundle.grid.affine), folder, 9004, "burn-in", tags)


def outlined(bundle: Bundle) -> Bundle:
    """The bundle with only the border of each region in each slice, which leaves the anatomy inside it visible."""
    borders = [region.mask.array & ~ndimage.binary_erosion(region.mask.array, _IN_PLANE) for region in bundle.regions]
    regions = [replace(r, mask=r.mask.with_array(border)) for r, border in zip(bundle.regions, borders, strict=True)]
    return replace(bundle, regions=regions)


def _write(bundle: Bundle, volume: Volume, folder: Path, number: int, content: str, tags: Tags) -> list[Slice]:
    tags = {"ImageComments": bundle.notice, **tags}
    return write_mr_series(volume, folder, bundle.destination.study, number, bundle.description(content), tags)
