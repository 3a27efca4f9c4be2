"""The plasma curve between its frames.

A first pass lasts about as long as one or two frames, so straight lines between frames misjudge vp by 10% or more.
No shape is assumed here. A spline gives a first curve. Tissue that the bolus reaches at different times samples the
curve at different moments between the frames, so a set of tissue curves can then correct it.
"""

import numpy as np
from scipy.interpolate import CubicSpline

from gliomakit.parametric.dce_search import ARRIVALS_S, STEP_S, Search, Solution, kep_at, sample_at

_KNEE = 0.3  # of the peak: the spline runs through asinh(C / knee), in which a bolus is nearly a parabola
RESOLVING_FRAME_S = (2, 10)  # shorter frames need no correction; longer ones show too little of the bolus
_FEWEST_CURVES, _MOST_CURVES = 30, 192
_INTERVALS, _WAVES = 5, 4
_ROUNDS = 8
_CAUTION = 2.5
_LEAST_NOISE = 0.02  # of a curve's peak
_PRIOR = 0.3  # a correction's likely size, as a share of the curve's bend there
_LEAST_GAIN = 0.01  # of the residual


def spline_through(aif: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """The curve every `STEP_S` from time zero, held at its last value for as long as an early arrival needs."""
    fine_s = np.arange(0, times_s[-1] - ARRIVALS_S[0] + 2 * STEP_S, STEP_S)
    knee = _KNEE * aif.max()
    spline = CubicSpline(times_s, np.arcsinh(aif / knee), bc_type="natural")
    return knee * np.sinh(spline(np.minimum(fine_s, times_s[-1])))


def upsample_aif(aif: np.ndarray, times_s: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """The plasma curve every `STEP_S`, through its frames, shaped between them to suit `(n, t)` tissue curves."""
    plasma = spline_through(aif, times_s)
    waves, centers_s = _waves(aif, times_s, len(plasma))
    if not len(centers_s) or len(sample := _strongest(curves)) < _FEWEST_CURVES:
        return plasma
    search = Search(plasma, times_s)
    fit = search.extended_tofts(sample)
    misfit = first_misfit = _misfit(sample, fit)
    amounts = np.zeros(len(centers_s))
    for _ in range(_ROUNDS):
        step = _gauss_newton_step(search, plasma + waves @ amounts, waves, centers_s, amounts, sample, fit, times_s)
        trial = Search(plasma + waves @ (amounts + step), times_s)
        trial_fit = trial.extended_tofts(sample)
        gain = misfit - _misfit(sample, trial_fit)
        if gain > 0:
            search, fit, amounts, misfit = trial, trial_fit, amounts + step, misfit - gain
        if gain < _LEAST_GAIN:
            break
    return plasma + waves @ amounts if first_misfit - misfit > _LEAST_GAIN else plasma


def _strongest(curves: np.ndarray) -> np.ndarray:
    """An even sample, by rank, of the half that enhances most. It does not depend on the order of the curves."""
    power = np.einsum("nt,nt->n", curves, curves)
    order = np.argsort(power)[: np.isfinite(power).sum()]
    order = order[len(order) // 2 :]
    return curves[order[np.linspace(0, len(order) - 1, min(len(order), _MOST_CURVES)).astype(int)]]


def _residual_squares(curves: np.ndarray, fit: Solution) -> np.ndarray:
    total = np.einsum("nt,nt->n", curves, curves)
    return np.maximum(total - fit.explained, 1e-5 * total + 1e-20)


def _misfit(curves: np.ndarray, fit: Solution) -> float:
    return float(np.log(_residual_squares(curves, fit)).mean())


def _waves(aif: np.ndarray, times_s: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Corrections that vanish at the frames, where the curve bends most, each as large as it is likely to be."""
    bend = np.abs(np.diff(aif, 2, prepend=0, append=aif[-1]))
    doubt, widths_s = (bend[1:] + bend[:-1]) / 2, np.diff(times_s)
    chosen = np.argsort(-doubt)[:_INTERVALS]
    chosen = chosen[(widths_s[chosen] > RESOLVING_FRAME_S[0]) & (widths_s[chosen] <= RESOLVING_FRAME_S[1])]
    phase = np.clip((STEP_S * np.arange(length)[:, None] - times_s[chosen]) / widths_s[chosen], 0, 1)[..., None]
    order = np.arange(1, _WAVES + 1)
    waves = _PRIOR * doubt[chosen, None] * np.sin(np.pi * order * phase) / order**2
    return waves.reshape(length, len(chosen) * _WAVES), np.repeat(times_s[chosen] + widths_s[chosen] / 2, _WAVES)


def _gauss_newton_step(
    search: Search,
    plasma: np.ndarray,
    waves: np.ndarray,
    centers_s: np.ndarray,
    amounts: np.ndarray,
    curves: np.ndarray,
    fit: Solution,
    times_s: np.ndarray,
) -> np.ndarray:
    """The change of `amounts` that best explains what each curve's own four parameters cannot."""
    delayed = times_s - fit.bat[:, None]
    ktrans, vp = fit.ktrans[:, None], np.maximum(fit.vp[:, None], 0)
    node = np.clip(np.searchsorted(kep_at(np.arange(search.leaks.shape[1])), fit.kep) - 1, 0, search.leaks.shape[1] - 2)
    pair = np.take_along_axis(sample_at(search.leaks, delayed), np.stack([node, node + 1], axis=1)[:, None], axis=2)
    share = (fit.kep - kep_at(node)) / (kep_at(node + 1) - kep_at(node))
    leak = pair[..., 0] + share[:, None] * (pair[..., 1] - pair[..., 0])
    vascular, slope = np.moveaxis(sample_at(np.stack([plasma, np.gradient(plasma, STEP_S)], axis=1), delayed), 2, 0)
    residual = curves - ktrans * leak - vp * vascular
    own = np.linalg.qr(np.stack([vascular, *np.moveaxis(pair, 2, 0), slope], axis=2)).Q

    areas = sample_at(np.cumsum(waves, axis=0) * STEP_S / 60, delayed)
    washout = np.exp(-fit.kep[:, None, None] / 60 * np.maximum(delayed[..., None] - centers_s, 0))
    effect = vp[..., None] * sample_at(waves, delayed) + ktrans[..., None] * areas * washout
    effect -= own @ (own.mT @ effect)
    noise = np.sqrt(_residual_squares(curves, fit) / len(times_s))[:, None]
    # Errors that all curves share, such as noise in the input function or scanner drift, do not average out.
    shared = np.mean((residual / noise).mean(axis=0)[len(times_s) // 2 :] ** 2) * len(curves)
    noise = np.maximum(noise * max(1, _CAUTION * shared) ** 0.5, _LEAST_NOISE * curves.max(axis=1, keepdims=True))
    effect, residual = (effect / noise[..., None]).reshape(-1, len(amounts)), (residual / noise).ravel()
    # Bending time within every frame alike would fit the tissue as well. Of such curves, the smoothest is taken.
    per_frame = np.median(np.diff(times_s)) / STEP_S
    weight = per_frame**1.5 / plasma.max()
    effect = np.vstack([effect, np.eye(len(amounts)), weight * np.diff(waves, 2, axis=0)])
    residual = np.concatenate([residual, -amounts, -weight * np.diff(plasma, 2)])
    return np.linalg.solve(effect.T @ effect, effect.T @ residual)
