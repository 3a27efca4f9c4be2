"""The bolus and the arterial input function."""

import numpy as np
from numpy.typing import ArrayLike

from gliomakit.core.errors import InputError
from gliomakit.parametric.dce_search import STEP_S, Search
from gliomakit.parametric.dce_upsampling import RESOLVING_FRAME_S

_PARKER_PASSES = ((0.809, 0.17046, 0.0563), (0.330, 0.365, 0.132))  # area in mM·min, center and width in min
_FIRST_PASS_S = 40
_FEWEST_AFTER = 6  # frames from the bolus on
_FEWEST_VOXELS, _MOST_VOXELS, _PER_VOXELS = 4, 300, 30_000
LEAST_BLOOD_PEAK_MM = 0.3


def parker_blood_mm(times_s: ArrayLike) -> np.ndarray:
    """The population's concentration in whole blood after 0.1 mmol/kg (Parker 2006). Zero before time zero."""
    minutes = np.maximum(times_s, 0) / 60
    passes = sum(
        area / (width * np.sqrt(2 * np.pi)) * np.exp(-(((minutes - center) / width) ** 2) / 2)
        for area, center, width in _PARKER_PASSES
    )
    tail = 1.05 * np.exp(-0.1685 * minutes) / (1 + np.exp(-38.078 * (minutes - 0.483)))
    return np.where(np.asarray(times_s) < 0, 0, passes + tail)


def baseline_frames(signals: np.ndarray) -> slice:
    """The frames before the bolus, from `(n, t)` signals. A first frame that is not yet in steady state is left out."""
    rise = signals[:, 1:].mean(axis=1) - signals[:, 0]
    count = min(len(rise), max(_FEWEST_VOXELS, len(rise) // 200))
    # Chosen by its first frame, noise alone would seem to rise. So that frame has no say in whether a bolus came.
    curve = np.median(signals[np.argpartition(-rise, count - 1)[:count]], axis=0)
    noise = np.median(np.abs(np.diff(curve, 2))) / 1.65
    floor = curve[1 : curve[1:].argmax() + 2].min()
    height = curve[1:].max() - floor
    if height < max(8 * noise, 0.1 * floor):
        raise InputError("shows no bolus after its first two frames. Give the whole series, from before the injection.")
    onset = 1 + int(np.argmax(curve[1:] > floor + height / 3))
    if onset > len(curve) - _FEWEST_AFTER:
        raise InputError("ends as the bolus comes. Give the whole series, in the order of time.")
    while curve[onset - 1] > np.median(curve[1:onset]) + max(3 * noise, height / 100):
        onset -= 1
    overall = signals[:, :onset].mean(axis=0, dtype=float)
    return slice(int(abs(overall[0] / overall[1:].mean() - 1) > 0.02), onset)


def find_arteries(curves: np.ndarray, times_s: np.ndarray, onset: int) -> np.ndarray:
    """Which of `(n, t)` concentration curves are blood: they rise highest, wash out, are smooth, and come first."""
    first_pass = slice(
        onset, max(onset + _FEWEST_AFTER - 1, int(np.searchsorted(times_s, times_s[onset] + _FIRST_PASS_S)))
    )
    level = np.nan_to_num(np.median(curves[:, first_pass], axis=1))  # a spike from motion or noise does not count
    # Finer images have more stray voxels, such as those with a wrong T1, which must not set the standard.
    few, most = (int(count * max(1, len(curves) / _PER_VOXELS)) for count in (_FEWEST_VOXELS, _MOST_VOXELS))
    voxels = np.argsort(-level)[: 20 * most]
    voxels = voxels[np.isfinite(curves[voxels]).all(axis=1)]
    voxels = voxels[_like_blood(curves[voxels], first_pass)]
    if len(voxels) < _FEWEST_VOXELS:
        raise InputError("shows no artery. Draw one and pass it as --aif MASK, or pass --aif population.")
    voxels = voxels[level[voxels] >= 0.8 * level[voxels[:few][-1]]][:most]
    if np.diff(times_s[first_pass]).mean() > RESOLVING_FRAME_S[1]:
        return voxels  # such frames hit or miss an artery's first pass by chance, and veins serve better
    # The mean of arteries and veins would be a broader bolus than either.
    early = np.maximum(curves[voxels, first_pass], 0) ** 2
    center_s = early @ times_s[first_pass] / early.sum(axis=1)
    return voxels[center_s <= np.sort(center_s)[: max(few, len(voxels) // 10 + 1)][-1] + 1]


def _like_blood(curves: np.ndarray, first_pass: slice) -> np.ndarray:
    frames = curves.shape[1]
    peak, late = curves[:, first_pass].max(axis=1), curves[:, (first_pass.start + 2 * frames) // 3 :]
    steps = np.diff(curves)
    washes_out = late.mean(axis=1) < 0.7 * peak
    smooth = np.abs(np.diff(late)).mean(axis=1) < 0.2 * late.mean(axis=1)
    peaks_once = (steps * (steps > 0.2 * peak[:, None])).sum(axis=1) < 1.15 * peak
    return np.asarray(washes_out & smooth & peaks_once & (peak > LEAST_BLOOD_PEAK_MM))


def population_aif(curves: np.ndarray, times_s: np.ndarray, onset: int) -> np.ndarray:
    """Parker's curve in whole blood at the frame times, timed so that it reaches the mean tissue curve at once."""
    mean = curves[np.isfinite(curves).all(axis=1)].mean(axis=0, keepdims=True, dtype=np.float32)
    start_s = times_s[onset] - 8
    search = Search(parker_blood_mm(np.arange(0, times_s[-1] + 15, STEP_S) - start_s), times_s)
    return parker_blood_mm(times_s - start_s - search.extended_tofts(mean).bat[0])
