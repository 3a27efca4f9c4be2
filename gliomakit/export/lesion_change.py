"""Whether the reference shows the lesion that the map was made on, or that lesion resected, gone or grown.

The brain away from the lesion calibrates what the anatomy predicts about the reference. In the same contrast it
predicts each voxel's intensity; in another contrast, only that solid tissue is neither fluid nor air. The lesion has
changed if too large a volume contradicts the prediction. Intensities are relative to the level of normal tissue.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from gliomakit.core.errors import InputError
from gliomakit.core.resample import average_onto, resample
from gliomakit.core.volume import Volume, bounding_box
from gliomakit.export.likeness import head_of
from gliomakit.export.plan import Plan

_MARGIN_MM = 10  # around the regions, where growth shows
_MIN_CALIBRATION_ML = 40
_MIN_THICKNESS_MM = 4  # thinner differences come from misregistration and partial volume
_LIMIT_ML, _LIMIT_FRACTION = 0.5, 0.01  # the limit is the sum of a constant and a fraction of the lesion's volume
_INTENSITY_TOLERANCE = 0.3
_MIN_RANK_CORRELATION, _MIN_BRIGHTEST_RANK = 0.7, 0.8
_MAX_DARK_FLUID, _MIN_BRIGHT_FLUID = 0.62, 3.0  # bounds for a head whose ventricles are too small to calibrate on


@dataclass(frozen=True)
class LesionChange:
    """`changed_ml` is the volume that contradicts the anatomy, and `limit_ml` the most that an unchanged lesion has."""

    changed_ml: float
    limit_ml: float
    same_contrast: bool

    @property
    def exceeds_limit(self) -> bool:
        return self.changed_ml > self.limit_ml


def check_lesion(plan: Plan, reference: Volume, directory: Path, changed_lesion: bool) -> list[str]:
    """Refuse a `reference`, aligned with `plan`, whose lesion differs, unless `changed_lesion`. Returns warnings."""
    if not plan.regions or _has_identical_voxels(plan, reference):
        return []
    change = measure_lesion_change(plan, reference)
    if change is None:
        return ["The lesion could not be compared with the reference. Check that it has not changed since the map."]
    if not change.exceeds_limit:
        return []
    finding = (
        f"{change.changed_ml:.1f} mL in and around the map's regions do not match the image that the map was made on "
        f"(limit {change.limit_ml:.1f} mL), as after resection, treatment or growth"
    )
    if not changed_lesion:
        raise InputError(
            f"The lesion differs in {directory}: {finding}. Give the series that the map was made on, or make a new "
            "map from this study. If you have compared both images and the map still applies, pass --changed-lesion."
        )
    return [f"The lesion differs in the reference: {finding}. The regions and targets may no longer apply."]


def measure_lesion_change(plan: Plan, reference: Volume) -> LesionChange | None:
    """Compare `plan.anatomy` with the aligned `reference`. None if they share no lesion or too little other brain."""
    heads = head_of(plan.anatomy), head_of(reference)
    grid = max((head.image.grid for head in heads), key=lambda grid: grid.spacing_mm.max())
    images = [_remove_offset(average_onto(head.image, grid, step_mm=2.5).array) for head in heads]
    known = np.isfinite(images[0]) & np.isfinite(images[1])
    lesion = known & ndimage.binary_fill_holes(np.any([resample(one.mask, grid).array for one in plan.regions], axis=0))
    if not lesion.any():
        return None
    box = bounding_box(lesion, _MARGIN_MM / grid.spacing_mm)
    near = np.zeros_like(lesion)
    near[box] = ndimage.distance_transform_edt(~lesion[box], grid.spacing_mm) <= _MARGIN_MM
    interior = known & resample(heads[0].interior, grid).array & resample(heads[1].interior, grid).array
    brain = _find_brain(images[0], interior, lesion, grid.spacing_mm)
    normal, compared = brain & ~near, lesion | (brain & near)
    if normal.sum() * grid.voxel_ml < _MIN_CALIBRATION_ML:
        return None
    before, after = (_normalize_intensity(image, normal) for image in images)
    changed = np.zeros_like(lesion)
    if same_contrast := _is_same_contrast(before[normal], after[normal]):
        changed[compared] = _find_intensity_changes(before[compared], after[compared], before[normal], after[normal])
    else:
        changed[lesion] = _find_solid(before[lesion], before[normal]) & _find_fluid(after[lesion], after[normal])
    element = np.ones(np.maximum(1, np.rint(_MIN_THICKNESS_MM / grid.spacing_mm)).astype(int), bool)
    return LesionChange(
        changed_ml=int(ndimage.binary_opening(changed[box], element).sum()) * grid.voxel_ml,
        limit_ml=_LIMIT_ML + _LIMIT_FRACTION * int(lesion.sum()) * grid.voxel_ml,
        same_contrast=same_contrast,
    )


def _has_identical_voxels(plan: Plan, reference: Volume) -> bool:
    """Whether every voxel in and around the regions is equal, except where the anatomy is skull-stripped."""
    grid = plan.anatomy.grid
    corners = grid.nearest_voxel(np.vstack([region.mask.grid.corners_ras for region in plan.regions]))
    margin = np.ceil(_MARGIN_MM / grid.spacing_mm).astype(int)
    start, stop = np.clip([corners.min(axis=0) - margin, corners.max(axis=0) + margin + 1], 0, grid.shape)
    anatomy = plan.anatomy.crop(tuple(map(slice, start, stop)))
    inside = anatomy.array != 0
    return bool(inside.any()) and np.array_equal(
        anatomy.array[inside], resample(reference, anatomy.grid, nearest=True).array[inside]
    )


def _remove_offset(image: np.ndarray) -> np.ndarray:
    """`image` with a negative background, such as that of z-scores, moved to 0."""
    return image - np.percentile(np.nan_to_num(image[::2, ::2, ::2]), 1).clip(max=0)


def _find_brain(anatomy: np.ndarray, interior: np.ndarray, lesion: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """The part of `interior` without skull, orbits and neck: its largest thick body of tissue, closed over the CSF."""

    def get_box_size(radius_mm: float) -> np.ndarray:
        return 2 * np.rint(radius_mm / spacing_mm).astype(int) + 1

    if not interior.any():
        return interior
    level = np.median(anatomy[interior])
    tissue = lesion | ((anatomy > 0.6 * level) & (anatomy < 1.6 * level))
    components, _ = ndimage.label(ndimage.minimum_filter(tissue, get_box_size(4)) & interior)
    largest = components == np.bincount(components[components > 0], minlength=2)[1:].argmax() + 1
    dilated = ndimage.maximum_filter(largest, get_box_size(20))
    return interior & ndimage.minimum_filter(dilated, get_box_size(16), mode="constant")


def _normalize_intensity(image: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """`image` divided by a linear shading field, fitted to the 70% of the `normal` voxels that lie nearest to it."""
    axes = np.meshgrid(*(np.linspace(-1, 1, size) for size in image.shape), indexing="ij", sparse=True)
    values = image[normal][::5]
    design = np.column_stack([np.ones(len(values)), *(np.broadcast_to(x, image.shape)[normal][::5] for x in axes)])
    level = max(float(np.median(values)), 1e-30)
    residual = np.abs(values - level)
    for _ in range(3):
        inliers = residual <= np.percentile(residual, 70)
        weights = np.linalg.lstsq(design[inliers], values[inliers], rcond=None)[0]
        residual = np.abs(values - design @ weights)
    shading = weights[0] + sum(weight * x for weight, x in zip(weights[1:], axes, strict=True))
    return image / np.clip(shading, 0.75 * level, level / 0.75)  # under a large lesion the field is extrapolated


def _is_same_contrast(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two samples of normal brain rank their voxels alike, including the brightest 0.5%.

    Those are the vessels in T1+C, which distinguish it from a native T1.
    """
    step = 1 + len(first) // 40_000
    ranks = np.array([values[::step].argsort().argsort() for values in (first, second)]) / len(first[::step])
    brightest_rank = min(np.median(one[other >= 0.995]) for one, other in (ranks, ranks[::-1]))
    return bool(np.corrcoef(ranks)[0, 1] > _MIN_RANK_CORRELATION and brightest_rank > _MIN_BRIGHTEST_RANK)


def _find_intensity_changes(
    before: np.ndarray, after: np.ndarray, normal_before: np.ndarray, normal_after: np.ndarray
) -> np.ndarray:
    """Where `after`, histogram-matched on normal brain, departs from `before`. Both saturate at that brain's range."""
    percentiles = np.linspace(0.5, 99.5, 34)
    levels = np.percentile(normal_before, percentiles)
    expected = np.clip(before, levels[0], levels[-1])
    actual = np.interp(after, np.percentile(normal_after, percentiles), levels)
    return np.abs(actual - expected) > _INTENSITY_TOLERANCE * np.maximum(1, np.maximum(actual, expected))


def _find_solid(lesion: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The `lesion` voxels at least as bright as normal tissue in a T1-weighted image.

    In T2 and FLAIR, where most of a lesion is hyperintense, no intensity rules out a cyst or necrosis.
    """
    is_t1_weighted = not _has_bright_fluid(normal) and np.percentile(lesion, 25) < 1.1
    return (lesion > 1) & is_t1_weighted


def _find_fluid(values: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The `values` as extreme as the CSF in `normal`, or as dark as air."""
    low, high = np.percentile(normal, (1, 99.8))
    if _has_bright_fluid(normal):
        return (values > max(_MIN_BRIGHT_FLUID, 0.85 * high)) | (values < low / 2)
    return values < min(_MAX_DARK_FLUID, low + 0.2 * (1 - low))


def _has_bright_fluid(normal: np.ndarray) -> bool:
    low, median, high = np.percentile(normal, (3, 50, 97))
    return bool(high - median > 2 * (median - low))
