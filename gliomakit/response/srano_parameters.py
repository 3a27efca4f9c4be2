"""The parameters that sRANO classifies by, at each voxel of a lesion. Training and classification share this path."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from gliomakit.core.errors import InputError
from gliomakit.core.labels import Zone
from gliomakit.core.resample import average_onto
from gliomakit.core.volume import Grid, Volume, bounding_box
from gliomakit.prepare.pipeline import PreparedCase

PARAMETERS = {
    "t1c": "nT1+Gd",
    "flair": "nFLAIR",
    "vp": "vp",
    "ktrans": "Ktrans",
    "bat": "BAT",
    "ve": "ve",
    "kep": "kep",
}
CANDIDATES = ("t1c", "flair", "vp", "ktrans", "bat")  # ve and kep are unknown wherever there is little leak

_LEAST_NAWM_ML = 1.0


@dataclass(frozen=True)
class Convention:
    """A model stores this, so that classification measures as training did."""

    nawm_vp: float = 0.01
    smoothing_mm: float = 1.0


@dataclass(frozen=True, eq=False)
class LesionParameters:
    """One row of `values`, in the order of `PARAMETERS`, for each of the `(n, 3)` `voxels` of `grid`."""

    grid: Grid
    voxels: np.ndarray
    zones: np.ndarray
    values: np.ndarray

    @property
    def measured(self) -> np.ndarray:
        return np.asarray(np.isfinite(self.values[:, : len(CANDIDATES)]).all(axis=1))

    def as_volume(self, values: np.ndarray) -> Volume:
        array = np.zeros(self.grid.shape, values.dtype)
        array[tuple(self.voxels.T)] = values
        return Volume(array, self.grid.affine)


def lesion_parameters(case: PreparedCase, convention: Convention) -> LesionParameters:
    """All are relative to normal-appearing white matter: the weighted images as ratios (Blumenthal 2017); vp, Ktrans
    and ve scaled so that its vp is `nawm_vp`, which removes errors in the input function's size; BAT as a difference.
    """
    zones = case.zones_or_empty
    voxels = np.argwhere((zones.array == Zone.ENHANCING) | (zones.array == Zone.NON_ENHANCING))
    zone_of = zones.array[tuple(voxels.T)]
    values = np.full((len(voxels), len(PARAMETERS)), np.nan, np.float32)
    images = _relative_images(case, convention)
    for zone in np.unique(zone_of):
        mask = zones.with_array(zones.array == zone)
        mask, ras = mask.crop(bounding_box(mask.array, 1)), zones.grid.to_ras(voxels[zone_of == zone])
        for column, name in enumerate(PARAMETERS):
            if name in images:
                values[zone_of == zone, column] = _within(images[name], mask, ras, convention.smoothing_mm)
    return LesionParameters(zones.grid, voxels, zone_of, values)


def _relative_images(case: PreparedCase, convention: Convention) -> dict[str, Volume]:
    white_ras = case.nawm.grid.to_ras(np.argwhere(case.nawm.array))
    vp, bat = (case.images[name].at(white_ras, np.nan) for name in ("vp", "bat"))
    known = np.isfinite(vp) & np.isfinite(bat)
    if known.sum() * case.nawm.grid.voxel_ml < _LEAST_NAWM_ML or np.median(vp[known]) <= 0:
        raise InputError(
            f"{case.name}: the DCE maps show no blood in normal white matter, to which sRANO scales them. Compute "
            "them for the whole slab with `gliomakit dce`, or give a nawm mask within the slab."
        )
    scale = convention.nawm_vp / np.median(vp[known])
    images = {name: case.relative(name) for name in ("t1c", "flair")}
    for name, factor in (("vp", scale), ("ktrans", scale), ("ve", scale), ("kep", 1)):
        if name in case.images:
            images[name] = case.images[name].with_array(case.images[name].array * factor)
    return images | {"bat": case.images["bat"].with_array(case.images["bat"].array - np.median(bat[known]))}


def _within(image: Volume, mask: Volume, ras: np.ndarray, smoothing_mm: float) -> np.ndarray:
    """The image at points of a zone, smoothed over that zone alone. NaN where it has no data.

    A thick DCE voxel at the zone's edge also holds its neighbor, and edema beside enhancing tumor would pass for
    infiltration. So each voxel counts by how purely it lies in the zone, and pure ones nearby outweigh a mixed one.
    """
    reach = image.grid.to_index(mask.grid.corners_ras)
    low = np.clip(np.floor(reach.min(axis=0)) - 1, 0, np.array(image.grid.shape) - 1).astype(int)
    image = image.crop(tuple(map(slice, low, np.maximum(np.ceil(reach.max(axis=0)).astype(int), low) + 2)))
    purity = np.nan_to_num(average_onto(mask, image.grid, 1.25).array)
    sigma = smoothing_mm / image.grid.spacing_mm
    weight = (purity**12 + 1e-6) * np.isfinite(image.array)
    index = image.grid.to_index(ras).T
    total, count = (
        ndimage.map_coordinates(ndimage.gaussian_filter(array, sigma, mode="constant"), index, order=1, mode="nearest")
        for array in (weight * np.nan_to_num(image.array), weight)
    )
    return np.where(np.isfinite(image.at(ras, np.nan)), total / np.maximum(count, 1e-30), np.nan)
