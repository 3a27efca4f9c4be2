"""What a biopsy target keeps clear of."""

import numpy as np

from gliomakit.core.labels import Zone
from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume, bounding_box
from gliomakit.prepare.coarse import smoothed
from gliomakit.prepare.fluid import fluid_on
from gliomakit.prepare.morphology import closed, dilated
from gliomakit.prepare.pipeline import PreparedCase

_NEAR_MM = 6
_RIM_GAP_MM = 4  # a rim with gaps up to this radius still encloses its center
_VESSEL_MM = 1.2  # the radius of the vessels that are seen best; those of half to twice that are found too
_VESSEL_SIGNAL = 1.1  # times white matter's on T1+C, after smoothing
_VESSEL_CURVATURE = 0.06  # a quarter of the contrast of a vessel of that radius


def hazards(case: PreparedCase) -> Volume:
    """Necrosis, cavities, fluid and vessel-like voxels in and near the lesion, on the brain's grid.

    Where T1+C has no data a vessel could lie unseen, so that counts too.
    """
    found = np.zeros(case.brain.grid.shape, bool)
    if case.zones:
        box = bounding_box(case.zones.array, _NEAR_MM / case.zones.grid.spacing_mm)
        grid = case.zones.grid.crop(box)
        found[box] = (case.zones.array[box] == Zone.NECROSIS) | fluid_on(grid, case.images, case.scales).array
        # Also what the core encloses, and possible necrosis; but not the rim, which their margin would cover if thin.
        core = Volume(np.isin(case.zones.array[box], (Zone.ENHANCING, Zone.NECROSIS)), grid.affine)
        is_suspect = closed(core, _RIM_GAP_MM).array | (
            resample(case.nonviable, grid).array if case.nonviable else False
        )
        found[box] |= is_suspect & (case.zones.array[box] != Zone.ENHANCING)
        if "t1c" in case.images:
            found[box] |= _vessels(case, grid) | np.isnan(resample(case.images["t1c"], grid).array)
    return case.brain.with_array(found)


def _vessels(case: PreparedCase, grid: Grid) -> np.ndarray:
    """Bright lines on T1+C: the signal falls off steeply in two directions and hardly in the third (Sato 1998).

    An enhancing rim is a sheet, which falls off in one direction only.
    """
    cubic = resample(case.images["t1c"], grid.with_spacing(1.0))
    signal = np.nan_to_num(smoothed(cubic.with_array(case.scales["t1c"].relative(cubic.array)), _VESSEL_MM).array)
    inner = np.pad(signal[1:-1, 1:-1, 1:-1] > _VESSEL_SIGNAL, 1)
    places, flat = np.flatnonzero(inner), signal.ravel()
    steps = np.array([signal.shape[1] * signal.shape[2], signal.shape[2], 1])
    hessian = np.zeros((len(places), 3, 3), np.float32)
    for i, j in zip(*np.tril_indices(3), strict=True):
        a, b = steps[i], steps[j]
        if i == j:
            hessian[:, i, i] = flat[places + a] + flat[places - a] - 2 * flat[places]
        else:
            hessian[:, i, j] = (
                flat[places + a + b] + flat[places - a - b] - flat[places + a - b] - flat[places - a + b]
            ) / 4
    curved = np.trace(hessian, axis1=1, axis2=2) * _VESSEL_MM**2 < -1.5 * _VESSEL_CURVATURE
    steepest, second, along = -np.linalg.eigvalsh(hessian[curved]).T * _VESSEL_MM**2
    lines = np.zeros(signal.shape, bool)
    lines.flat[places[curved]] = (second > _VESSEL_CURVATURE) & (second > steepest / 2) & (np.abs(along) < second / 2)
    # Widened by half a voxel of the brain's grid, so that no vessel is lost between thick slices.
    return resample(dilated(cubic.with_array(lines), max(1, grid.spacing_mm.max() / 2)), grid).array
