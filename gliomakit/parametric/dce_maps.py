"""From a raw DCE series to its maps."""

from dataclasses import dataclass

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.resample import resample_like
from gliomakit.core.roles import MAPS_OF_SERIES
from gliomakit.core.volume import Volume
from gliomakit.parametric.dce import FEWEST_FRAMES, FitStatus, fit_dce
from gliomakit.parametric.dce_aif import LEAST_BLOOD_PEAK_MM, baseline_frames, find_arteries, population_aif
from gliomakit.parametric.dce_signal import concentration_mm, correct_flip_angles, fit_t1
from gliomakit.parametric.motion import correct_motion
from gliomakit.parametric.voxels import Voxels, complete

ROLES = MAPS_OF_SERIES["dce"]
RELAXIVITY = 3.6  # 1/(mM·s). It cancels out where the input function is measured.
HEMATOCRIT = 0.42

_HEAD_LEVEL = 0.12  # of bright tissue's signal; CSF has about 0.25
_BLOCK = 2048


@dataclass(frozen=True, eq=False)
class Acquisition:
    """Spoiled gradient-echo frames, with each one's flip angle and repetition time."""

    volume: Volume
    flip_deg: np.ndarray
    tr_s: np.ndarray


@dataclass(frozen=True, eq=False)
class DceOptions:
    """`aif` is found (`auto`), Parker's (`population`), or the mean over a bool mask."""

    aif: str | Volume = "auto"
    relaxivity: float = RELAXIVITY
    hematocrit: float = HEMATOCRIT
    model: str = "nested"
    motion: bool = True


@dataclass(frozen=True, eq=False)
class DceMaps:
    """`maps` lie on the series' grid: the `ROLES`, `fit_r2`, `fit_model`, `fit_status`, `t1_map` in ms, `aif_voxels`
    and `baseline`. `flip_deg` are the T1 scan's angles as corrected, and `tissue_mm` is the median tissue curve.
    """

    maps: dict[str, Volume]
    times_s: np.ndarray
    plasma_mm: np.ndarray
    tissue_mm: np.ndarray
    baseline: slice
    flip_deg: np.ndarray
    motion_mm: float


def dce_maps(
    dce: Acquisition,
    times_s: np.ndarray,
    t1: Acquisition | Volume | float,
    options: DceOptions,
    progress: Progress = SILENT,
) -> DceMaps:
    """`t1` is a variable-flip-angle scan, a map in seconds, or one value in seconds."""
    if len(times_s) < FEWEST_FRAMES:
        raise InputError(f"has {len(times_s)} frames. A kinetic fit needs {FEWEST_FRAMES} or more.")
    series, motion_mm = dce.volume, 0.0
    if options.motion:
        corrected = correct_motion(series, target=1, progress=progress.part(0, 0.5))
        series, motion_mm = corrected.volume, corrected.largest_mm
    first = np.nan_to_num(series.array[..., 1], posinf=0, neginf=0)
    bright = first > _HEAD_LEVEL * np.percentile(first[first >= first.mean()], 75)
    head = Voxels(series.with_array(bright & complete(series)))
    curves = head.rows(series.array).astype(np.float32, copy=False)
    if not len(curves):
        raise InputError("holds no signal. Convert it again.")
    before = baseline_frames(curves)
    baseline = series.with_array(series.array[..., before].mean(axis=3, dtype=np.float32))

    progress(0.5, "Fitting T1")
    flip_deg, angles = float(dce.flip_deg[0]), np.empty(0)
    if isinstance(t1, Acquisition):
        signals = head.rows(_onto_baseline(t1.volume, baseline, options.motion))
        angles = correct_flip_angles(signals, t1.flip_deg, t1.tr_s)
        t1_s = fit_t1(signals, angles, t1.tr_s)
        flip_deg = next(iter(angles[t1.flip_deg == flip_deg]), flip_deg)
    else:
        t1_s = head.sample(t1) if isinstance(t1, Volume) else np.full(len(curves), t1)
    t1_s = np.where(t1_s > 0, t1_s, np.nan)
    if np.isfinite(t1_s).mean() < 0.05:
        raise InputError("has a T1 in almost no voxel. Are the T1 scan and its flip angles those of this study?")
    level, tr_s = head.rows(baseline.array), float(dce.tr_s[0])
    for rows in (slice(start, start + _BLOCK) for start in range(0, len(curves), _BLOCK)):
        curves[rows] = concentration_mm(curves[rows], level[rows], t1_s[rows], flip_deg, tr_s, options.relaxivity)

    arteries = _arteries(options.aif, curves, head, times_s, before.stop)
    average = np.mean if isinstance(options.aif, Volume) else np.median  # found voxels can include a stray one
    blood = average(curves[arteries], axis=0) if arteries.any() else population_aif(curves, times_s, before.stop)
    if blood.max() < LEAST_BLOOD_PEAK_MM:
        raise InputError(f"reaches only {blood.max():.2f} mM in the drawn artery, which is no blood. Draw it again.")
    plasma = blood.astype(float) / (1 - options.hematocrit)
    fit = fit_dce(curves, plasma, times_s, model=options.model, progress=progress.part(0.6, 1))
    failed = np.where(np.isnan(t1_s), FitStatus.NO_T1, FitStatus.SIGNAL_OUT_OF_RANGE)
    status = np.where(fit.status == FitStatus.NO_DATA, failed, fit.status)
    maps = {role: head.as_volume(getattr(fit, role)) for role in ROLES} | {
        "fit_r2": head.as_volume(fit.r2),
        "fit_model": head.as_volume(fit.model, 0),
        "fit_status": head.as_volume(status, FitStatus.NO_DATA),
        "t1_map": head.as_volume(1000 * t1_s),
        "aif_voxels": head.as_volume(arteries, 0),
        "baseline": baseline,
    }
    tissue = np.nanmedian(curves[:: max(1, len(curves) // 5000)], axis=0)
    return DceMaps(maps, times_s, plasma, tissue, before, angles, motion_mm)


def _onto_baseline(vfa: Volume, baseline: Volume, motion: bool) -> np.ndarray:
    frames = [resample_like(vfa.with_array(frame), baseline).array for frame in np.moveaxis(vfa.array, 3, 0)]
    stack = baseline.with_array(np.array([frame.T for frame in (baseline.array, *frames)]).T)
    return (correct_motion(stack).volume if motion else stack).array[..., 1:]


def _arteries(aif: str | Volume, curves: np.ndarray, head: Voxels, times_s: np.ndarray, onset: int) -> np.ndarray:
    chosen = np.zeros(len(curves), bool)
    if isinstance(aif, Volume):
        chosen = head.sample(aif) & np.isfinite(curves.sum(axis=1))
        if not chosen.any():
            raise InputError("has no usable voxel in the drawn artery. Draw it on this series.")
    elif aif == "auto":
        chosen[find_arteries(curves, times_s, onset)] = True
    return chosen
