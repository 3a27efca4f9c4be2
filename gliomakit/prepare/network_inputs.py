"""The intensity scales of the networks' inputs, which training and inference share."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from gliomakit.core.resample import average_onto, resample
from gliomakit.core.roles import ANATOMY
from gliomakit.core.volume import Grid, Volume
from gliomakit.prepare.coarse import coarsened, trimmed
from gliomakit.prepare.coverage import has_data, padding_of
from gliomakit.prepare.tissue import FEWEST_SAMPLES, STEP_MM, Survey

FINE_SPACING_MM = 1.0
LESION_OUTPUTS = ("lesion", "enhancing", "necrosis", "cavity")

_MAX_FIT_SAMPLES = 6000
_LEVEL_SPACING_MM, _LEVEL_MARGIN_VOXELS = 10, 12
_OUTLIER_SPREADS = 1.3  # about 1.75 SD: lesions and fluid lie beyond, and do not pull the fit


@dataclass(frozen=True, eq=False)
class IntensityScale:
    """The `level` of normal brain, which follows the coil's shading, and the interquartile range about it."""

    level: Volume
    spread: float

    def standardize(self, values: np.ndarray, grid: Grid) -> np.ndarray:
        return (values - resample(self.level, grid).array) / np.float32(self.spread)


IntensityScales = dict[str, IntensityScale]


def scale_head(image: Volume) -> Volume:
    """Return `image` with isotropic voxels of `STEP_MM`: 0 for no signal, and 1 for the mean of its bright voxels."""
    padding, image = padding_of(image), trimmed(image)
    is_data = has_data(image, padding).array & np.isfinite(image.array)
    samples = image.array[::3, ::3, ::3][is_data[::3, ::3, ::3]]
    black = min(0.0, float(np.percentile(samples, 1))) if samples.size else 0.0
    signal = image.with_array(np.where(is_data, image.array - np.float32(black), np.float32(0)))
    coarse = average_onto(coarsened(signal, STEP_MM / 2), image.grid.with_spacing(STEP_MM), STEP_MM / 2)
    values = np.nan_to_num(coarse.array).clip(0)
    bright_values = values[values > values.mean()]
    return coarse.with_array(values / bright_values.mean() if bright_values.size else values * 0)


def compute_intensity_scales(survey: Survey) -> IntensityScales:
    """Return the scale of each anatomical contrast that has data. Its level is a robust quadratic fit to the brain."""
    grid = survey.brain.grid
    level_grid = grid.widened(_LEVEL_MARGIN_VOXELS, _LEVEL_MARGIN_VOXELS).with_spacing(_LEVEL_SPACING_MM)
    level_terms = _build_quadratic_terms(level_grid.to_ras(np.moveaxis(np.indices(level_grid.shape), 0, -1)), grid)
    scales = {}
    for role in (role for role in ANATOMY if role in survey.values):
        indices = np.flatnonzero(survey.inner & np.isfinite(survey.values[role]))
        if len(indices) < FEWEST_SAMPLES:
            continue
        indices = indices[:: 1 + len(indices) // _MAX_FIT_SAMPLES]
        values = survey.values[role].ravel()[indices].astype(float)
        design = _build_quadratic_terms(grid.to_ras(np.column_stack(np.unravel_index(indices, grid.shape))), grid)
        weights = np.eye(10)[0] * np.median(values)
        for _ in range(5):
            low, median, high = np.percentile(residuals := values - design @ weights, (25, 50, 75))
            is_inlier = np.abs(residuals - median) <= _OUTLIER_SPREADS * (high - low)
            weights = np.linalg.lstsq(design[is_inlier], values[is_inlier], rcond=1e-4)[0]
        low, median, high = np.percentile(values - design @ weights, (25, 50, 75)).tolist()
        if high - low > 1e-6 * np.abs(values).max():
            level = Volume((level_terms @ weights + median).astype(np.float32), level_grid.affine)
            scales[role] = IntensityScale(level, high - low)
    return scales


def _build_quadratic_terms(ras: np.ndarray, grid: Grid) -> np.ndarray:
    """Return the 10 monomials of degree 2 or less, of `(..., 3)` positions in dm from the center of `grid`."""
    coordinates = np.moveaxis((ras - grid.corners_ras.mean(axis=0)) / 100, -1, 0)
    factors = [np.ones_like(coordinates[0]), *coordinates]
    return np.stack([first * second for first, second in combinations_with_replacement(factors, 2)], axis=-1)


def standardize_contrasts(values: dict[str, np.ndarray], scales: IntensityScales, grid: Grid) -> np.ndarray:
    """Return `ANATOMY` as channels of (value − level) / spread on `grid`; NaN for an absent contrast."""
    channels = np.full((len(ANATOMY), *grid.shape), np.nan, np.float32)
    for role, scale in scales.items():
        channels[ANATOMY.index(role)] = scale.standardize(values[role], grid)
    return channels
