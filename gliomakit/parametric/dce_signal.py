"""The spoiled gradient-echo signal: T1 from variable flip angles, and concentration from enhancement."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

_LOG_R1 = np.linspace(np.log(0.05), np.log(100), 96)  # per second
_BLOCK = 8192
_ANGLE_SAMPLES = 1000
_LARGEST_ANGLE_ERROR = 0.2


def spgr_signal(r1_per_s: ArrayLike, flip_deg: ArrayLike, tr_s: ArrayLike) -> np.ndarray:
    """S / M0 = sin α·(1 − E) / (1 − E·cos α), with E = exp(−TR·R1)."""
    angle, relaxed = np.radians(flip_deg), np.exp(-np.multiply(tr_s, r1_per_s))
    return np.sin(angle) * (1 - relaxed) / (1 - relaxed * np.cos(angle))


def fit_t1(signals: ArrayLike, flip_deg: ArrayLike, tr_s: ArrayLike) -> np.ndarray:
    """T1 in seconds from `(..., angles)` signals, by least squares. NaN where none from 0.01 to 20 s fits."""
    rows = np.reshape(signals, (-1, np.size(flip_deg)))
    shapes = _unit_signals(_LOG_R1, flip_deg, tr_s)
    t1_s = np.full(len(rows), np.nan)
    for start in range(0, len(rows), _BLOCK):
        match = rows[start : start + _BLOCK] @ shapes.T
        best = match.argmax(axis=1)
        inner = np.flatnonzero((best > 0) & (best < len(_LOG_R1) - 1))
        before, middle, after = (match[inner, best[inner] + side] for side in (-1, 0, 1))
        shift = (after - before) / (2 * (2 * middle - before - after))
        t1_s[start + inner] = np.exp(-_LOG_R1[best[inner]] - shift * (_LOG_R1[1] - _LOG_R1[0]))
    return t1_s.reshape(np.shape(signals)[:-1])


def correct_flip_angles(signals: np.ndarray, flip_deg: np.ndarray, tr_s: ArrayLike) -> np.ndarray:
    """The angles at which `(n, angles)` signals of many tissues follow the signal equation best.

    An error common to all angles only rescales T1 and cannot be seen, so their geometric mean is kept. The nominal
    angles are kept where they are fewer than four, or where a correction takes less than a tenth off the misfit.
    """
    signals = signals[np.isfinite(signals).all(axis=1)]
    signals = signals[:: max(1, len(signals) // _ANGLE_SAMPLES)].astype(float)
    signals = signals[np.isfinite(fit_t1(signals, flip_deg, tr_s))]
    if len(set(flip_deg)) < 4 or len(signals) < 100:
        return flip_deg

    def angles(errors: np.ndarray) -> np.ndarray:
        return flip_deg * np.exp(errors - errors.mean())

    def misfit(errors: np.ndarray) -> np.ndarray:
        t1_s = np.nan_to_num(fit_t1(signals, angles(errors), tr_s), nan=20)
        shapes = _unit_signals(-np.log(t1_s), angles(errors), tr_s)
        return (signals - shapes * (signals * shapes).sum(axis=1, keepdims=True)).ravel()

    nominal = np.zeros(len(flip_deg))
    spread = np.linalg.norm(misfit(nominal)) + 1e-30
    # The last term holds back the combinations of errors that the signals hardly tell from a change of T1.
    found = least_squares(lambda errors: np.append(misfit(errors) / spread, errors), nominal, max_nfev=8, ftol=1e-3).x
    helps = np.sum(misfit(found) ** 2) < 0.9 * spread**2 and np.abs(found - found.mean()).max() < _LARGEST_ANGLE_ERROR
    return angles(found) if helps else flip_deg


def concentration_mm(
    signal: np.ndarray, baseline: ArrayLike, t1_s: ArrayLike, flip_deg: float, tr_s: float, relaxivity: float
) -> np.ndarray:
    """C = (R1(t) − R1(0)) / r1 for `(..., t)` signals, with r1 in 1/(mM·s). NaN for a signal that no R1 can give."""
    r1_before = 1 / np.asarray(t1_s)[..., None]
    angle = np.radians(flip_deg)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = signal * (spgr_signal(r1_before, flip_deg, tr_s) / np.sin(angle) / np.asarray(baseline)[..., None])
        r1 = np.log((1 - share * np.cos(angle)) / (1 - share)) / tr_s
    return np.where((share > 0) & (share < 1), (r1 - r1_before) / relaxivity, np.nan)


def _unit_signals(log_r1: np.ndarray, flip_deg: ArrayLike, tr_s: ArrayLike) -> np.ndarray:
    shapes = spgr_signal(np.exp(log_r1)[:, None], flip_deg, tr_s)
    return shapes / np.linalg.norm(shapes, axis=1, keepdims=True)
