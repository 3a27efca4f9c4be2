"""Whether two images show one head in one place.

All heads share an outline, ventricles and gray values, so a score over the whole image cannot tell two patients
apart, least of all in an atlas frame. Their folds differ. So each of many patches inside the head is slid over the
other image, and votes for the shift that fits it best. In one head the votes go to no shift. In two they scatter.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume, bounding_box
from gliomakit.prepare.coarse import coarsened, smoothed, trimmed

LEAST_AGREEMENT = 0.5

_VOXEL_MM = 2.0
_PATCH, _REACH = 16, 3  # in voxels: cubes of 32 mm, slid up to 6 mm along each axis
_WIDTH = _PATCH + 2 * _REACH
_PATCHES = 100
_DISTINCT = 1.25  # an edge that any head has, such as the midline, fits about as well 6 mm further along
_LEAST_SHARED_ML = 40
_DEPTH_MM = 12.0  # of a patch's center under the surface, whose shape says little


@dataclass(frozen=True, eq=False)
class Likeness:
    """`agreement` is the share of patches that fit distinctly best within one voxel of where they lie.

    `fit` is their correlation where they lie, and `offset_mm` the RAS shift of the first head that suits them best.
    """

    agreement: float
    fit: float
    offset_mm: np.ndarray


@dataclass(frozen=True, eq=False)
class Head:
    """An image with voxels of about 2 mm, and where it lies well inside the head."""

    image: Volume
    interior: Volume

    def moved(self, matrix: np.ndarray) -> "Head":
        return Head(self.image.moved(matrix), self.interior.moved(matrix))


def head_of(volume: Volume) -> Head:
    image = coarsened(trimmed(volume, margin_mm=6), _VOXEL_MM)
    coarse = smoothed(coarsened(image, 4), 3)
    values = np.nan_to_num(coarse.array)
    low, high = np.percentile(values, (1, 99))
    solid = values > low + 0.12 * (high - low)
    for axis in range(3):  # plane by plane, since a slab leaves dark fluid and bone open at its faces
        in_plane = ndimage.generate_binary_structure(3, 1)
        np.moveaxis(in_plane, axis, 0)[::2] = False
        solid |= ndimage.binary_fill_holes(solid, in_plane)
    return Head(image, coarse.with_array(ndimage.distance_transform_edt(solid, coarse.grid.spacing_mm) > _DEPTH_MM))


def likeness(one: Head, other: Head) -> Likeness:
    """How alike two heads are where both have brain. Too little in common counts as no likeness."""
    grid = one.image.grid.with_spacing(_VOXEL_MM)
    shared = resample(one.interior, grid).array & resample(other.interior, grid).array
    if shared.sum() * grid.voxel_ml < _LEAST_SHARED_ML:
        return Likeness(0.0, 0.0, np.zeros(3))
    box = bounding_box(shared, _PATCH // 2 + _REACH)
    grid, shared = grid.crop(box), shared[box]
    centers = np.random.default_rng(0).choice(np.argwhere(shared), _PATCHES, replace=False)
    margins = [(0, 0), *[(_WIDTH // 2, _WIDTH // 2)] * 3]
    own, others = (np.pad(_edges(head.image, grid, shared), margins) for head in (one, other))
    fits, *energies = map(np.array, zip(*(_slid(own, others, center) for center in centers), strict=True))
    distance = np.abs(np.indices(fits.shape[1:]) - _REACH).max(axis=0)
    near, between, far = (fits[:, ring].max(axis=1) for ring in (distance <= 1, distance == 2, distance > 2))
    scale = np.sqrt(energies[0].sum() * energies[1].sum()) + 1e-12
    return Likeness(
        agreement=float(np.mean((near > between) & (near > _DISTINCT * far))),
        fit=float(fits[:, distance == 0].sum() / scale),
        offset_mm=grid.affine[:3, :3] @ (_peak(fits.sum(axis=0)) - _REACH),
    )


def is_same_image(anatomy: Volume, reference: Volume) -> bool:
    """Whether the anatomy is this very image in this very place, which spares a registration.

    It is if its values are the same, or if the differences between neighboring voxels leave ten times less
    unexplained where it lies than 1 mm away in any direction. That residual grows with the square of a shift, so
    it is then within about 0.25 mm along each axis.
    """
    rng, grid = np.random.default_rng(0), reference.grid
    first = rng.integers(np.array(grid.shape) - 1, size=(20_000, 3))
    pairs = np.stack([first, first + np.eye(3, dtype=int)[rng.integers(3, size=len(first))]])
    values, own = reference.array[tuple(np.moveaxis(pairs, -1, 0))].astype(float), _sampled(anatomy, grid.to_ras(pairs))
    if _unexplained(values.ravel(), own.ravel()) < 1e-6:
        return True
    kept = np.flatnonzero((np.nan_to_num(own) != 0).all(axis=0))[:4000]  # the anatomy may be skull-stripped
    ras, wanted = grid.to_ras(pairs[:, kept]), np.diff(values[:, kept], axis=0)[0]
    here, *around = (
        _unexplained(wanted, np.diff(_sampled(anatomy, ras + shift_mm), axis=0)[0])
        for shift_mm in np.vstack([np.zeros(3), grid.axes.T, -grid.axes.T])
    )
    return 10 * here + 1e-6 < min(around)


def _unexplained(one: np.ndarray, other: np.ndarray) -> float:
    """1 − r² of the values that both have, or 1 where they are too few to tell."""
    known = np.isfinite(one) & np.isfinite(other)
    if known.sum() < 200:
        return 1.0
    a, b = one[known] - one[known].mean(), other[known] - other[known].mean()
    return float(1 - (a @ b) ** 2 / ((a @ a) * (b @ b) + 1e-30))


def _sampled(volume: Volume, ras: np.ndarray) -> np.ndarray:
    index = np.moveaxis(volume.grid.to_index(ras), -1, 0)
    values = ndimage.map_coordinates(volume.array, index, float, order=1, mode="nearest")
    return np.where(volume.grid.contains(ras), values, np.nan)


def _edges(image: Volume, grid: Grid, inside: np.ndarray) -> np.ndarray:
    """The direction of the edge at each voxel, whichever side is the brighter, so that any two contrasts compare.

    These are the five free parts of (ggᵀ − I|g|²/3) / (|g|² + η²) for the gradient g, with η its median size:
    normalized gradient fields (Haber and Modersitzki 2006), less what any two edges have in common.
    """
    x, y, z = np.nan_to_num(np.gradient(resample(image, grid).array), posinf=0, neginf=0)
    squared = x * x + y * y + z * z
    weight = 1 / (squared + max(np.median(squared[inside]), 1e-3 * squared.mean(), 1e-30))
    parts = np.empty((5, *grid.shape), np.float32)
    for part, (a, b) in zip(
        parts, ((x, y), (x, z), (y, z), (x - y, (x + y) / 2), (3 * z * z - squared, 12**-0.5)), strict=True
    ):
        np.multiply(a * b, weight, out=part)
    return parts


def _slid(one: np.ndarray, other: np.ndarray, corner: np.ndarray) -> tuple[np.ndarray, float, float]:
    """A patch's covariance with the other image at each shift, and the sums of squares of the two where they lie."""
    cube, core = (slice(None), *(slice(start, start + _WIDTH) for start in corner)), slice(_REACH, -_REACH)
    patch, around = one[cube][:, core, core, core], other[cube]
    patch = patch - patch.mean(axis=(1, 2, 3), keepdims=True)
    spectrum = (fft.rfftn(around, (_WIDTH,) * 3) * fft.rfftn(patch, (_WIDTH,) * 3).conj()).sum(axis=0)
    fits = fft.irfftn(spectrum, (_WIDTH,) * 3)[(slice(2 * _REACH + 1),) * 3]
    return fits, float(np.square(patch).sum()), float(np.square(around[:, core, core, core]).sum())


def _peak(values: np.ndarray) -> np.ndarray:
    """The index of the highest value that is not at a border, refined along each axis by a parabola."""
    inner = values[1:-1, 1:-1, 1:-1]
    top = np.array(np.unravel_index(inner.argmax(), inner.shape)) + 1
    before, after = (values[tuple((top + sign * np.eye(3, dtype=int)).T)] for sign in (-1, 1))
    return top + np.clip((after - before) / np.maximum(4 * inner.max() - 2 * (before + after), 1e-12), -0.5, 0.5)
