"""Smaller, smoother copies of an image, on which alignment and masks are worked out quickly."""

import numpy as np
from scipy import ndimage

from gliomakit.core.resample import block_means, resample
from gliomakit.core.volume import Volume, bounding_box
from gliomakit.prepare.coverage import has_data, padding_of

_SHADING_MM = 20


def trimmed(volume: Volume, margin_mm: float = 0) -> Volume:
    """A view without the empty planes around the data, in canonical voxel order."""
    data = has_data(volume, padding_of(volume)).array
    if data.any():
        volume = volume.crop(bounding_box(data, margin_mm / volume.grid.spacing_mm - 1e-3))
    return volume.canonical()


def coarsened(volume: Volume, spacing_mm: float) -> Volume:
    """Means over blocks of voxels about `spacing_mm` wide, as float32. A block that is mostly NaN is NaN."""
    shape = np.array(volume.grid.shape)
    factors = np.clip(np.floor(spacing_mm / volume.grid.spacing_mm + 0.26), 1, shape).astype(int)
    to_fine = np.diag([*factors, 1.0])
    to_fine[:3, 3] = (factors - 1) / 2
    with np.errstate(invalid="ignore"):
        means = block_means(volume.array, factors)
    if not np.isfinite(means).all():
        known = np.isfinite(volume.array)
        means = _ratio(block_means(np.where(known, volume.array, 0), factors), block_means(known, factors))
    return Volume(means, volume.affine @ to_fine)


def smoothed(volume: Volume, sigma_mm: float) -> Volume:
    """A Gaussian mean over the voxels that have data, as float32. NaN stays where most neighbors are NaN."""

    def blur(array: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(array, sigma, output=np.float32, mode="nearest", truncate=2.5)

    sigma = sigma_mm / volume.grid.spacing_mm
    known = np.isfinite(volume.array)
    if known.all():
        return volume.with_array(blur(volume.array))
    return volume.with_array(_ratio(blur(np.where(known, volume.array, 0)), blur(known)))


def local_level(volume: Volume, where: np.ndarray, default: float) -> np.ndarray:
    """The mean of the voxels `where` on the scale of a coil's shading. Far from them it is `default`."""
    where = where & np.isfinite(volume.array)
    parts = (np.where(where, volume.array - np.float32(default), np.float32(0)), where)
    total, weight = (smoothed(coarsened(volume.with_array(part), _SHADING_MM / 3), _SHADING_MM) for part in parts)
    return default + resample(total.with_array(total.array / (weight.array + 1e-3)), volume.grid, outside=0).array


def _ratio(total: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return np.divide(total, weight, out=np.full_like(total, np.nan), where=weight >= 0.5)
