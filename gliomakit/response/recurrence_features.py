"""From a prepared case to its radiomic features: the one path that training and prediction share."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from gliomakit.core.errors import InputError
from gliomakit.core.resample import average_onto, resample
from gliomakit.core.roles import WEIGHTED, title_of
from gliomakit.core.volume import Grid, Volume, bounding_box
from gliomakit.features.radiomics import MARGIN_VOXELS, intensity_features, shape_features
from gliomakit.features.radiomics_settings import RadiomicsSettings

FEWEST_VOXELS = 50
_THINNEST_VOXELS = 3
_LEAST_COVERED = 0.5


@dataclass(frozen=True, eq=False)
class Region:
    """What is measured, on one grid: a bool `mask` where all `images` have data, and the lesion's `outline` there."""

    images: dict[str, Volume]
    mask: Volume
    outline: Volume
    notes: list[str]

    @property
    def center_ras(self) -> np.ndarray:
        return self.mask.grid.to_ras(np.argwhere(self.mask.array).mean(axis=0))


def lesion_region(lesion: Volume | None, images: dict[str, Volume], settings: RadiomicsSettings) -> Region:
    """The lesion's largest axial slice, or all of it in 3D, on a grid that does not depend on the scanner's.

    `lesion` is a bool mask in RAS order. Where a contrast covers only part of it, as an APTw slab may, the largest
    slice is sought within that part.
    """
    if lesion is None or not lesion.array.any():
        raise InputError("there is no lesion to measure. Outline it, and save that as lesion.nii.gz.")
    if settings.dimensions == 2:
        grid = _grid_around(lesion, 1.0)
        outline = resample(lesion, grid).array
        arrays = {role: _slab_means(image, grid, settings.slice_mm) for role, image in images.items()}
    else:
        grid = _grid_around(lesion, settings.voxel_mm)
        outline = average_onto(lesion, grid).array >= 0.5
        arrays = {role: average_onto(image, grid).array for role, image in images.items()}
    mask = np.logical_and.reduce([outline, *map(np.isfinite, arrays.values())])
    whole, box = outline.sum(), (slice(None),) * 3
    if settings.dimensions == 2:
        whole, box = outline.sum(axis=(0, 1)).max(), (*box[:2], _largest_slice(mask))
    gaps = [title_of(role) for role, array in arrays.items() if not np.isfinite(array[outline]).all()]
    notes = _check_coverage(mask[box].sum() / whole, gaps, settings) if whole else []
    _check_size(mask[box], grid, settings)
    affine = grid.crop(box).affine
    images = {role: Volume(_filled(array[box]), affine) for role, array in arrays.items()}
    return Region(images, Volume(mask[box], affine), Volume(outline[box], affine), notes)


def region_features(region: Region, settings: RadiomicsSettings) -> dict[str, float]:
    """Features named `<role> <pyradiomics' name>`. Shape is the same in all contrasts: it comes once, as `lesion`.

    The few that are undefined in a band of one gray level are 0.
    """
    features = {f"lesion {name}": value for name, value in shape_features(region.outline).items()}
    for role, image in region.images.items():
        kind = "weighted" if role in WEIGHTED else role
        clipped = np.clip(image.array, -settings.limits[kind], settings.limits[kind])
        if np.ptp(clipped[region.mask.array]) < 1e-4:
            raise InputError(f"{role} has one value throughout the lesion. Is it the right image?")
        found = intensity_features(
            image.with_array(clipped), region.mask, settings.wavelet, binWidth=settings.bin_widths[kind]
        )
        features |= {f"{role} {name}": value for name, value in found.items()}
    return {name: value if np.isfinite(value) else 0.0 for name, value in features.items()}


def _grid_around(lesion: Volume, spacing_mm: float) -> Grid:
    tight = lesion.grid.crop(bounding_box(lesion.array)).with_spacing(spacing_mm)
    return tight.widened(MARGIN_VOXELS, MARGIN_VOXELS)


def _slab_means(image: Volume, grid: Grid, planes: int) -> np.ndarray:
    """The image as a scanner would show it in a slice of this many planes, centered on each plane of the grid."""
    return ndimage.convolve1d(resample(image, grid).array, np.full(planes, 1 / planes), axis=2, mode="nearest")


def _largest_slice(mask: np.ndarray) -> slice:
    """An outline drawn on thick slices fills several planes alike: of those, the middle one."""
    areas = mask.sum(axis=(0, 1))
    largest = np.flatnonzero(areas == areas.max())
    return slice(middle := largest[len(largest) // 2], middle + 1)


def _check_coverage(share: float, gaps: list[str], settings: RadiomicsSettings) -> list[str]:
    whole = "the lesion's largest slice" if settings.dimensions == 2 else "the lesion"
    problem = f"{', '.join(gaps)} covers only part of the lesion: the region with data is {share:.0%} of {whole}."
    if share < _LEAST_COVERED:
        raise InputError(f"{problem} At least {_LEAST_COVERED:.0%} is needed.")
    return [problem] if share < 0.95 else []


def _check_size(mask: np.ndarray, grid: Grid, settings: RadiomicsSettings) -> None:
    count = int(mask.sum())
    if count < FEWEST_VOXELS:
        size = f"its largest slice has {count} mm², and {FEWEST_VOXELS} mm² are needed"
        if settings.dimensions == 3:
            size = f"it has {count * grid.voxel_ml:.2f} mL, and {FEWEST_VOXELS * grid.voxel_ml:.2f} mL are needed"
        raise InputError(f"the lesion is too small for texture: {size}. Check its outline.")
    if min(mask[bounding_box(mask)].shape[: settings.dimensions]) < _THINNEST_VOXELS:
        raise InputError(f"the lesion is too thin for texture in {settings.dimensions}D. Check its outline.")


def _filled(array: np.ndarray) -> np.ndarray:
    """Gaps take the nearest value, since the wavelet filters reach beyond the mask."""
    gaps = ~np.isfinite(array)
    if not gaps.any():
        return array
    return array[tuple(ndimage.distance_transform_edt(gaps, return_distances=False, return_indices=True))]
