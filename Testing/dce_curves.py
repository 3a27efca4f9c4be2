"""Synthetic DCE curves from input functions of several shapes, made without the code under test."""

import numpy as np
from scipy.signal import lfilter

TIMES_S = 6.0 * np.arange(60)
_STEP_S = 0.05


def _parker(m):
    peaks = ((0.809, 0.17046, 0.0563), (0.330, 0.365, 0.132))
    passes = sum(a / (s * np.sqrt(2 * np.pi)) * np.exp(-((m - t) ** 2) / (2 * s**2)) for a, t, s in peaks)
    return (passes + 1.05 * np.exp(-0.1685 * m) / (1 + np.exp(-38.078 * (m - 0.483)))) / 0.55


def _gamma(m, peak_min, power=3):
    return (m / peak_min * np.exp(1 - m / peak_min)) ** power


def _cosine(m):
    bolus = 5 * (1 - np.cos(2 * np.pi * np.minimum(m / 0.3, 1)))
    return bolus + lfilter([1.2 * _STEP_S / 60], [1, -np.exp(-0.17 * _STEP_S / 60)], bolus)


# Plasma concentration in mM, from minutes since the bolus came.
SHAPES = {
    "Parker": _parker,
    "gamma variate": lambda m: 7 * _gamma(m, 0.15) + 1.5 * (1 - np.exp(-m / 0.25)) * np.exp(-0.15 * m),
    "narrow gamma variate": lambda m: 8 * _gamma(m, 0.1) + 1.3 * (1 - np.exp(-m / 0.3)) * np.exp(-0.12 * m),
    "raised cosine": _cosine,
    "linear rise, two exponentials": lambda m: (
        np.minimum(m / 0.15, 1) * (6 * np.exp(-4 * np.maximum(m - 0.15, 0)) + 1.5 * np.exp(-0.15 * m))
    ),
    "slow injection": lambda m: 3 * _gamma(m, 0.4) + 1.5 * (1 - np.exp(-m / 0.4)) * np.exp(-0.12 * m),
    "jump, two exponentials": lambda m: 6 * np.exp(-2 * m) + 1.5 * np.exp(-0.15 * m),
}


def exact_input(shape, onset_s, end_s=TIMES_S[-1]):
    fine_s = np.arange(0, end_s + 1, _STEP_S)
    return fine_s, SHAPES[shape](np.maximum(fine_s - onset_s, 0) / 60) * (fine_s >= onset_s)


def make_curves(shape, count, seed=0, noise_mm=0.01, onset_s=32.0, times_s=TIMES_S):
    """Tissue curves, the input function at the frame times, and the true parameters."""
    rng = np.random.default_rng(seed)
    ranges = {"ktrans": (0.02, 0.3), "ve": (0.1, 0.5), "vp": (0.01, 0.08), "bat": (0, 10)}
    truth = {name: rng.uniform(*limits, count) for name, limits in ranges.items()}
    fine_s, plasma = exact_input(shape, onset_s, times_s[-1])
    curves = np.empty((count, len(times_s)))
    for curve, ktrans, ve, vp, bat in zip(curves, *truth.values(), strict=True):
        decay, half_step = np.exp(-ktrans / ve * _STEP_S / 60), _STEP_S / 120
        tissue = vp * plasma + ktrans * lfilter([half_step, half_step * decay], [1, -decay], plasma)
        curve[:] = np.interp(times_s - bat, fine_s, tissue)
    return curves + rng.normal(0, noise_mm, curves.shape), np.interp(times_s, fine_s, plasma), truth


def median_errors(fit, truth):
    """Relative, but for arrival, which is in seconds."""
    scales = truth | {"bat": 1}
    return {name: float(np.nanmedian(np.abs(fit[name] - truth[name]) / scales[name])) for name in fit.keys() & truth}
