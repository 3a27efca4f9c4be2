"""Bringing a volume onto another grid."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from gliomakit.core.progress import in_parallel
from gliomakit.core.volume import Grid, Volume

_NEGLIGIBLE = 1e-4  # voxels: the rounding of a file's header
_SLAB_VOXELS = 2**19  # resampled at a time, so that the steps between stay in the processor's cache


def resample(volume: Volume, grid: Grid, *, nearest: bool = False, outside: float | None = None) -> Volume:
    """A 3D volume on `grid`: linear and float32, or by nearest voxel in its own type (always so for a bool mask).

    Places outside the volume get `outside`: by default NaN in floats, otherwise 0. NaN spreads to what it touches.
    """
    dtype = volume.array.dtype if nearest or volume.array.dtype == bool else np.dtype(np.float32)
    if outside is None:
        outside = np.nan if dtype.kind == "f" else 0
    reach = volume.grid.to_index(grid.corners_ras)
    low = np.maximum(np.floor(reach.min(axis=0)), 0).astype(int)
    high = np.minimum(np.ceil(reach.max(axis=0)) + 1, volume.grid.shape).astype(int)
    if (low >= high).any():
        return Volume(_blank(grid, outside, dtype), grid.affine)
    source = volume.crop(tuple(map(slice, low, high)))
    source = source.transposed(_memory_order(source))
    to_source = np.linalg.inv(source.affine) @ grid.affine
    nearest = nearest or dtype.kind == "b"
    stepping = np.abs(to_source[:3, :3]) * grid.shape > _NEGLIGIBLE
    if (stepping.sum(axis=0) == 1).all() and (stepping.sum(axis=1) == 1).all():
        _axis_by_axis(source.array, to_source, result := _blank(grid, outside, dtype), nearest)
    else:
        result = _obliquely(source.array.astype(dtype, copy=False), to_source, grid.shape, nearest, outside)
    return Volume(result, grid.affine)


def resample_like(volume: Volume, like: Volume, *, nearest: bool = False, outside: float | None = None) -> Volume:
    """`resample` onto another volume's grid and in its memory order, in which it is quick to combine and to write."""
    order = _memory_order(like)
    return resample(volume, like.transposed(order).grid, nearest=nearest, outside=outside).transposed(np.argsort(order))


def _memory_order(volume: Volume) -> np.ndarray:
    return np.argsort(-np.abs(volume.array.strides[:3]))


def _blank(grid: Grid, value: float, dtype: np.dtype) -> np.ndarray:
    """Zeros take no memory until they are written to."""
    return np.zeros(grid.shape, dtype) if value == 0 else np.full(grid.shape, value, dtype)


def _obliquely(
    array: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...], nearest: bool, outside: float
) -> np.ndarray:
    # Both images have ITK's default geometry, so the transform maps indices, which ITK counts from the last axis.
    resampled = sitk.Resample(
        sitk.GetImageFromArray(np.ascontiguousarray(array, np.uint8 if array.dtype == bool else None)),
        size=[int(size) for size in shape[::-1]],
        transform=sitk.AffineTransform(to_source[2::-1, 2::-1].ravel().tolist(), to_source[2::-1, 3].tolist()),
        interpolator=sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
        defaultPixelValue=float(outside),
    )
    return sitk.GetArrayFromImage(resampled).view(array.dtype)


def _axis_by_axis(array: np.ndarray, to_source: np.ndarray, result: np.ndarray, nearest: bool) -> None:
    """Fill what the array covers of a result with parallel axes. Where voxel centers coincide, values stay exact."""
    targets = np.abs(to_source[:3, :3] * result.shape).argmax(axis=1)
    result, places = result.transpose(targets), []
    for axis, size in enumerate(array.shape):
        place = to_source[axis, targets[axis]] * np.arange(result.shape[axis]) + to_source[axis, 3]
        covered = np.flatnonzero((place >= -0.5) & (place < size - 0.5))
        if not covered.size:
            return
        result = result[(slice(None),) * axis + (slice(covered[0], covered[-1] + 1),)]
        place = np.clip(place[covered], 0, size - 1)
        closest = np.floor(place + 0.5)
        places.append(np.where(nearest | (np.abs(place - closest) < _NEGLIGIBLE), closest, place))
    shrinking_first = sorted(range(3), key=lambda axis: result.shape[axis] / array.shape[axis])
    thickness = 1 + _SLAB_VOXELS * result.shape[1] // max(array.size, result.size)
    for start in range(0, result.shape[1], thickness):
        across = places[1][start : start + thickness]
        first = int(across.min())
        slab = array[:, first : int(across.max()) + 2]
        for axis in shrinking_first:
            slab = _interpolated(slab, across - first if axis == 1 else places[axis], axis)
        result[:, start : start + thickness] = slab


def _interpolated(array: np.ndarray, places: np.ndarray, axis: int) -> np.ndarray:
    def taken(indices: np.ndarray) -> np.ndarray:
        steps = np.diff(indices)
        if steps.size and steps[0] and (steps == steps[0]).all():  # a view costs nothing
            return array.swapaxes(0, axis)[indices[0] :: steps[0]][: len(indices)].swapaxes(0, axis)
        return array.take(indices, axis)

    lower = taken(np.floor(places).astype(int))
    if not (share := (places % 1).astype(np.float32)).any():
        return lower
    with np.errstate(invalid="ignore"):
        rise = np.subtract(taken(np.ceil(places).astype(int)), lower, dtype=np.float32)
        rise *= share.reshape(-1, *(1,) * (2 - axis))
        rise += lower
    return rise


def average_onto(volume: Volume, grid: Grid, step_mm: float = 1.0) -> Volume:
    """The mean of a volume over each voxel of a coarser grid, from samples at most `step_mm` apart.

    A thick voxel then holds what a scanner would have measured in it, however finely the source was sampled.
    """
    fine, counts = _subdivided(grid, step_mm)
    return Volume(block_means(resample(volume, fine).array, counts), grid.affine)


def average_within(mask: Volume, volumes: Sequence[Volume], grid: Grid) -> tuple[np.ndarray, list[np.ndarray]]:
    """As `average_onto`, of what lies inside a mask: its share of each voxel, and each volume's mean there (else 0)."""
    fine, counts = _subdivided(grid, 1.0)
    inside = resample(mask, fine).array
    share = block_means(inside, counts)
    divisor, beyond = np.where(share > 0, share, 1), ~inside

    def mean_of(volume: Volume) -> np.ndarray:
        values = resample(volume, fine).array
        np.copyto(values, 0, where=beyond)
        return block_means(values, counts) / divisor

    return share, in_parallel(mean_of, volumes)


def _subdivided(grid: Grid, step_mm: float) -> tuple[Grid, np.ndarray]:
    counts = np.ceil(grid.spacing_mm / step_mm - 1e-3).astype(int)
    to_coarse = np.diag([*(1 / counts), 1])
    to_coarse[:3, 3] = (1 / counts - 1) / 2
    return Grid(tuple(counts * grid.shape), grid.affine @ to_coarse), counts


def block_means(array: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Means over blocks of so many voxels along each axis, as float32. Incomplete blocks are left out."""
    for axis in np.argsort(-np.abs(array.strides)):  # the slowest axis first: it sums whole planes
        factor, lines = int(factors[axis]), np.moveaxis(array, axis, 0)
        end = len(lines) - len(lines) % factor
        total = lines[:end:factor].astype(np.float32)
        for start in range(1, factor):
            total += lines[start:end:factor]
        array = np.moveaxis(total, 0, axis)
    return np.ascontiguousarray(array / np.float32(factors.prod()))
