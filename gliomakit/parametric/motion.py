"""Rigid motion between the frames of a series, whose contrast may change from frame to frame.

Each frame is explained as a smooth function of the target's intensity (the correlation ratio, Roche 1998), and moved
by robust Gauss-Newton steps until that explains it best.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume, transform_points

_COARSE_MM = 3.0
_SAMPLES = 4000
_INTENSITY_KNOTS = 8
_FEWEST_SLICES = 6  # thinner slabs are corrected within their plane only
_MOST_STEPS = 80
_MOST_MOTION_MM = 20
_STILL_VOXELS = 0.2  # smaller motion harms less than the blur of resampling
_LEAST_EXPLAINED = 0.6
_MOST_UNEXPLAINED_TRIMMED = 0.05  # a first pass lights up the vessels, but the rest still resembles the target
_LEAST_GAIN = 0.2  # enhancing scalp alone can look like a small move that explains a tenth
_NEGLIGIBLE = 1e-4  # of the variance


@dataclass(frozen=True, eq=False)
class Corrected:
    """`matrices[t]` takes a place in the target frame to where it lay in frame t, in RAS.

    `largest_mm` is the largest RMS displacement of any frame.
    """

    volume: Volume
    matrices: np.ndarray
    largest_mm: float


@dataclass(frozen=True, eq=False)
class _Target:
    """Sample points in RAS, functions of the target's intensity at them, and the motions that can be measured."""

    points: np.ndarray
    basis: np.ndarray
    freedoms: np.ndarray


def correct_motion(
    series: Volume, target: int = 0, dark: Collection[int] = (), progress: Progress = SILENT
) -> Corrected:
    """Bring each frame onto the frame `target`, as float32 with NaN where it has moved out of view.

    Still frames keep their values. The frames listed as `dark`, and those that do not resemble the target, are taken
    to lie where the frame before them did.
    """
    frames = np.array(series.array, np.float32, order="F")
    matrices = np.tile(np.eye(4), (frames.shape[3], 1, 1))
    largest_mm = 0.0
    samples = _sample(_coarse(series.with_array(frames[..., target])))
    if samples is None:
        return Corrected(series.with_array(frames), matrices, largest_mm)
    latest = np.eye(4)
    for number in np.delete(np.arange(frames.shape[3]), target):
        progress(number / frames.shape[3], "Correcting motion")
        frame = series.with_array(frames[..., number])
        if number not in dark:
            latest = _position(samples, _coarse(frame), latest)
        moved_mm = _displacement_mm(latest, samples.points)
        if moved_mm > _STILL_VOXELS * series.grid.spacing_mm.min():
            frames[..., number] = _moved_back(frame, latest)
            matrices[number], largest_mm = latest, max(largest_mm, moved_mm)
    if largest_mm > _MOST_MOTION_MM:
        raise InputError(
            f"shows the head moving by {largest_mm:.0f} mm. Beyond {_MOST_MOTION_MM} mm the frames are "
            "distorted differently, and no map of them can be trusted. Leave out those frames, or the series."
        )
    return Corrected(series.with_array(frames), matrices, largest_mm)


def _moved_back(frame: Volume, matrix: np.ndarray) -> np.ndarray:
    """Resample without the blur of linear interpolation, which is ½·f·(1 − f)·S″ at a share f between two voxels.

    Left in, it brightens a ventricle's edge from the moved frame on, and that looks like a leak.
    """
    frame = frame.transposed((2, 1, 0))  # the order in memory
    grid = Grid(frame.grid.shape, matrix @ frame.affine)
    array, indices = resample(frame, grid).array, np.ogrid[tuple(map(slice, grid.shape))]
    blur = np.zeros_like(array)
    for axis, row in enumerate((np.linalg.inv(frame.affine) @ grid.affine - np.eye(4))[:3]):
        share = sum((np.float32(step * index) for step, index in zip(row, indices, strict=False)), np.float32(row[3]))
        share -= np.floor(share)
        share -= share**2
        values, inner = array.swapaxes(0, axis), share.swapaxes(0, axis)[1:-1]
        with np.errstate(invalid="ignore"):
            inner *= (values[2:] + values[:-2]) / 2 - values[1:-1]
        blur.swapaxes(0, axis)[1:-1] += inner
    blur[~np.isfinite(blur)] = 0
    return np.asarray(array - np.minimum(blur, np.abs(array) / 2)).T  # no signal turns negative beside a bright edge


def _coarse(frame: Volume) -> Volume:
    """Smoothed and thinned out, by one matrix for each axis."""
    array, spacing = np.where(np.isfinite(frame.array), frame.array, 0).T, frame.grid.spacing_mm
    steps = np.maximum(1, np.floor(_COARSE_MM / spacing + 0.4)).astype(int)
    for size, step, width in zip(frame.grid.shape, steps, 0.8 * _COARSE_MM / spacing, strict=True):
        array = np.tensordot(_smoothing(size, step, width), array, (1, 2))
    return Volume(array.T, frame.affine @ np.diag([*steps, 1]))


@lru_cache(maxsize=12)
def _smoothing(size: int, step: int, width: float) -> np.ndarray:
    return ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), width, 0, mode="nearest", truncate=3)[::step]


def _sample(target: Volume) -> _Target | None:
    """Points in and around the head, clear of the image's faces. None for an image too small or flat to show a head."""
    shape = np.array(target.grid.shape)
    thin = shape < _FEWEST_SLICES
    if np.sort(shape)[1] < 16 or np.ptp(target.array) == 0:
        return None
    head = ndimage.binary_dilation(target.array > target.array.mean(), iterations=2)
    voxels = np.argwhere(head)
    voxels = voxels[(thin | ((voxels > 0) & (voxels < shape - 1))).all(axis=1)]
    if len(voxels) < 200:
        return None
    rng = np.random.default_rng(0)
    # Off the voxel centers, so that interpolation smooths alike at every position and favors none.
    places = rng.permutation(voxels)[:_SAMPLES] + rng.uniform(-0.5, 0.5, (min(len(voxels), _SAMPLES), 3)) * ~thin
    values = ndimage.map_coordinates(target.array, places.T, order=1, mode="nearest")
    darkest, brightest = np.percentile(values, (0.5, 99.5))
    knots = np.linspace(darkest, brightest, _INTENSITY_KNOTS)
    basis = np.column_stack([np.interp(values, knots, unit) for unit in np.eye(_INTENSITY_KNOTS)])
    axes, nothing = target.grid.axes.T, np.zeros((3, 3))
    turns = np.hstack([axes, nothing])[thin if thin.any() else slice(None)]
    return _Target(target.grid.to_ras(places), basis, np.vstack([turns, np.hstack([nothing, axes])[~thin]]))


def _position(target: _Target, frame: Volume, latest: np.ndarray) -> np.ndarray:
    found = _register(target, frame, latest)
    before, after = (_unexplained(target, frame, matrix) for matrix in (np.eye(4), found))
    if after[0] > 1 - _LEAST_EXPLAINED and after[1] > _MOST_UNEXPLAINED_TRIMMED:
        return latest
    least_gain = _LEAST_GAIN / (1 if np.array_equal(latest, np.eye(4)) else 2)  # a head that has moved tends to stay
    return found if after[1] < (1 - least_gain) * before[1] - _NEGLIGIBLE else np.eye(4)


def _register(target: _Target, frame: Volume, start: np.ndarray) -> np.ndarray:
    matrix, weights = start, np.ones(len(target.points))
    to_index, array = np.linalg.inv(frame.affine), frame.array
    # Each rise lies between two voxels, and is 0 beyond the faces.
    rises = [np.diff(array, 1, axis, array.take([0], axis), array.take([-1], axis)) for axis in range(3)]
    read = partial(ndimage.map_coordinates, order=1, mode="nearest")
    for _ in range(_MOST_STEPS):
        points = transform_points(matrix, target.points)
        center = points.mean(axis=0)
        index = transform_points(to_index, points)
        values = read(array, index.T)
        along_axes = [read(rise, (index + half).T) for rise, half in zip(rises, np.eye(3) / 2, strict=True)]
        gradient = np.transpose(along_axes) @ to_index[:3, :3]
        slopes = np.hstack([np.cross(points - center, gradient), gradient]) @ target.freedoms.T
        design = np.hstack([-slopes, target.basis])
        weighted = design.T * (weights * frame.grid.contains(points))
        solution = np.linalg.lstsq(weighted @ design, weighted @ values, rcond=None)[0]
        residuals = values - design @ solution
        weights = 1 / (1 + (residuals / (3.5 * np.median(np.abs(residuals)) + 1e-30)) ** 2)  # Cauchy's
        turn, shift = (solution[: slopes.shape[1]] @ target.freedoms).reshape(2, 3)
        step = np.eye(4)
        step[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
        step[:3, 3] = center + shift - step[:3, :3] @ center
        matrix = step @ matrix
        if _displacement_mm(step, points) < 0.03:
            break
    return matrix


def _unexplained(target: _Target, frame: Volume, matrix: np.ndarray) -> tuple[float, float]:
    """The share of the frame's variance that the target's intensities leave unexplained: at all points, and at the
    85% that fit best. The second does not fall when a move merely hides a lesion that has begun to enhance.
    """
    index = frame.grid.to_index(transform_points(matrix, target.points))
    values = ndimage.map_coordinates(frame.array, index.T, output=float, order=1, mode="nearest")
    if not np.ptp(values):
        return 1.0, 1.0
    kept, shares = np.ones(len(values), bool), []
    for _ in range(4):
        basis = target.basis[kept]
        squares = (values - target.basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ values[kept])[0]) ** 2
        shares.append(float(squares[kept].mean() / np.var(values)))
        kept = squares <= np.quantile(squares, 0.85)
    return shares[0], shares[-1]


def _displacement_mm(matrix: np.ndarray, points: np.ndarray) -> float:
    return float(np.sqrt(np.mean((transform_points(matrix, points) - points) ** 2) * 3))
