"""Where an image has data."""

import numpy as np
from scipy import ndimage

from gliomakit.core.resample import resample
from gliomakit.core.roles import MAPS_OF_SERIES
from gliomakit.core.volume import Volume, packed
from gliomakit.prepare.morphology import filled, pieces_touching

_ZERO_IS_A_VALUE = MAPS_OF_SERIES["dce"]
_LEAST_PADDED = 0.02  # of the brain, for an image to count as a slab
_RIM_MM = 4  # skull stripping ends this far apart in two contrasts


def padding_of(image: Volume) -> float:
    """The value that fills the image around its data: the one in all eight corners, or else 0."""
    corners = image.array[tuple(slice(None, None, max(1, size - 1)) for size in image.grid.shape)]
    return float(corners.flat[0]) if np.isfinite(corners).all() and (corners == corners.flat[0]).all() else 0.0


def has_data(image: Volume, padding: float) -> Volume:
    """The voxels that are neither NaN nor, within the rounding that interpolation leaves, `padding`."""
    return image.with_array(_are_data(image.array, image, padding))


def _are_data(values: np.ndarray, image: Volume, padding: float) -> np.ndarray:
    if values.dtype.kind != "f":
        return values != round(padding)
    sample = np.abs(image.array[::4, ::4, ::4].astype(np.float32) - padding)
    level = 1e-4 * float(np.median(sample[sample > 0])) if (sample > 0).any() else 0.0
    data = values > padding + level
    data |= values < padding - level
    return data


def as_slab(image: Volume, probes_ras: np.ndarray) -> Volume | None:
    """If padding fills part of the brain, the image with NaN beyond its slab, whose faces are no edges to align by."""
    padding, probed = padding_of(image), image.at(probes_ras[image.grid.contains(probes_ras)])
    if np.count_nonzero(~_are_data(probed, image, padding) & ~np.isnan(probed)) < _LEAST_PADDED * len(probes_ras):
        return None
    from scipy.spatial import ConvexHull, QhullError  # slow to import, and seldom needed

    data = has_data(image, padding).array
    j, k = np.nonzero(data.any(axis=0))
    ends = (data.argmax(axis=0), len(data) - 1 - data[::-1].argmax(axis=0))  # of each line; no other voxel is a corner
    surface = image.grid.to_ras(np.vstack([np.column_stack([end[j, k], j, k]) for end in ends]))
    try:
        hull = ConvexHull(surface)
    except (QhullError, ValueError):  # empty or flat
        return None
    heights = hull.equations[:, :3] @ surface[hull.vertices].T
    across = np.ptp(heights, axis=1).argmin()
    steps = np.append(hull.equations[across, :3], 0) @ image.affine
    blurred_mm = np.abs(steps[:3]).sum()  # the voxels that a face cuts through
    low, high = heights[across].min() + blurred_mm, heights[across].max() - blurred_mm
    array = image.array.astype(np.float32)
    rows, columns = np.indices((array.shape[0], array.shape[2]), sparse=True)
    for plane in range(array.shape[1]):
        height = steps[0] * rows + steps[1] * plane + steps[2] * columns + steps[3]
        array[:, plane][(height <= low) | (height >= high)] = np.nan
    return image.with_array(array)


def with_gaps_as_nan(image: Volume, role: str, brain: Volume, inner_ras: np.ndarray) -> Volume:
    """The image around the brain as float32, NaN for Inf and for padding inside the brain, such as beyond a slab.

    `inner_ras` are points spread through the brain, clear of its surface. Padding at none of them means no gap.
    """
    padding = padding_of(image)
    reach = image.grid.to_index(brain.grid.corners_ras).round(3)
    low = np.clip(np.floor(reach.min(axis=0)), 0, np.array(image.grid.shape) - 1).astype(int)
    image = image.crop(tuple(map(slice, low, np.maximum(np.ceil(reach.max(axis=0)).astype(int), low) + 1)))
    array = packed(image.array, np.float32)
    if image.array.dtype.kind == "f":
        array[np.isinf(array)] = np.nan
    image = image.with_array(array)
    probed = image.at(inner_ras[image.grid.contains(inner_ras)])
    if role in _ZERO_IS_A_VALUE or _are_data(probed, image, padding).all():
        return image
    data, inside = has_data(image, padding), resample(brain, image.grid).array
    deep = ndimage.minimum_filter(inside, 2 * np.ceil(_RIM_MM / image.grid.spacing_mm).astype(int) + 1)
    array[pieces_touching(image.with_array(inside & ~filled(data).array), deep).array] = np.nan
    return image
