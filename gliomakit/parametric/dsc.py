"""Blood volume and flow from dynamic susceptibility contrast. Curves lie along the last axis, evenly spaced in time."""

from dataclasses import dataclass

import numpy as np

from gliomakit.core.errors import InputError

BURDEN_CUTS = (1.0, 1.75)

_SINGULAR_VALUE_CUT = 0.1
_LEAST_BASELINE_FRAMES = 3
_LEAST_FRAMES = 15
_BLOCK = 2048


@dataclass(frozen=True)
class Bolus:
    """Frame numbers: the steady signal before the bolus, and the bolus's peak."""

    baseline: slice
    peak: int


@dataclass(frozen=True, eq=False)
class Perfusion:
    """`cbv` (mL/100 mL) and `cbf` (mL/100 mL/min) hold an unknown factor from the artery's partial volume.

    `normal` marks the curves without leakage, whose mean is `reference`. Both it and `aif` are ΔR2*·TE.
    """

    cbv: np.ndarray
    cbf: np.ndarray
    normal: np.ndarray
    reference: np.ndarray
    aif: np.ndarray
    bolus: Bolus


def fit_dsc(signal: np.ndarray, frame_time_s: float) -> Perfusion:
    """Leakage-corrected perfusion from the `(n, t)` signals of a whole head or slab."""
    strong = signal[:, 0] > 0.5 * np.median(signal[:, 0])
    bolus = find_bolus(signal[strong].mean(axis=0, dtype=float))
    curves = relaxation_change(signal, bolus.baseline)[:, bolus.baseline.stop - 1 :]
    tail = curves[:, -max(3, curves.shape[1] // 5) :].mean(axis=1)
    off = np.abs(tail - np.median(tail[strong]))
    normal = strong & (off <= 3 * np.median(off[strong]) + 1e-6)
    reference = curves[normal].mean(axis=0, dtype=float)
    aif = find_artery(curves[strong], bolus.peak - bolus.baseline.stop + 1)
    corrected = correct_leakage(curves, reference)
    cbv, cbf = blood_volume(corrected, aif), blood_flow(corrected, aif, frame_time_s)
    return Perfusion(cbv, cbf, normal, reference, aif, bolus)


def find_bolus(mean_signal: np.ndarray) -> Bolus:
    """The baseline ends before the signal has made 3% of its drop, and starts once it has settled."""
    if len(mean_signal) < _LEAST_FRAMES:
        raise InputError(f"has {len(mean_signal)} frames, and perfusion needs {_LEAST_FRAMES}. Is it the DSC series?")
    peak = int(np.argmin(mean_signal))
    early = mean_signal[: max(peak, 1)]
    level = np.median(early[early >= (np.median(early) + mean_signal[peak]) / 2][: max(3, 2 * peak // 3)])
    drop = level - mean_signal[peak]
    noise = np.median(np.abs(np.diff(mean_signal)))
    if drop < max(0.02 * level, 5 * noise) or mean_signal[-3:].mean() < level - 0.85 * drop:
        raise InputError("shows no passage of a bolus. Check that it is the DSC series and that the injection worked.")
    steady = np.flatnonzero(np.abs(early - level) <= max(0.03 * drop, noise))
    if len(steady) < _LEAST_BASELINE_FRAMES:
        raise InputError(
            f"has under {_LEAST_BASELINE_FRAMES} frames before the bolus. Include the start of the series."
        )
    return Bolus(slice(int(steady[0]), max(int(steady[-1]), int(steady[0]) + _LEAST_BASELINE_FRAMES)), peak)


def relaxation_change(signal: np.ndarray, baseline: slice) -> np.ndarray:
    """ΔR2*·TE = −ln(S/S0). The echo time cancels in blood volume and flow. Signal under 1% of S0 counts as 1%."""
    level = np.maximum(signal[..., baseline].mean(axis=-1, keepdims=True), 1e-30)
    curves = signal / level
    np.log(np.maximum(curves, 0.01, out=curves), out=curves)
    return np.negative(curves, out=curves)


def correct_leakage(curves: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Fit ΔR2* ≈ K1·ref − K2·∫ref and return ΔR2* + K2·∫ref (Boxerman 2006). K2 may have either sign."""
    integral = np.cumsum(reference) - (reference + reference[0]) / 2
    k2 = curves @ np.linalg.pinv(np.column_stack([reference, -integral]))[1].astype(curves.dtype)
    return curves + k2[..., None] * integral.astype(curves.dtype)


def find_artery(curves: np.ndarray, peak: int) -> np.ndarray:
    """The mean of the earliest tenth among the 2% of curves with the largest first pass. `peak` is the tissue's."""
    first_pass = curves[:, : 2 * peak + 1]
    areas = first_pass.sum(axis=1)
    large = np.flatnonzero(areas >= np.quantile(areas, 0.98))
    arrival = first_pass[large] @ np.arange(first_pass.shape[1]) / areas[large]
    return np.asarray(curves[large[arrival <= np.quantile(arrival, 0.1)]].mean(axis=0, dtype=float))


def blood_volume(curves: np.ndarray, aif: np.ndarray) -> np.ndarray:
    """100·∫C/∫AIF, in mL/100 mL."""
    return np.asarray(100 * curves.sum(axis=-1) / float(aif.sum()))


def blood_flow(curves: np.ndarray, aif: np.ndarray, frame_time_s: float) -> np.ndarray:
    """The peak of `(n, t)` curves' residue functions, in mL/100 mL/min, by block-circulant SVD cut at 10% (Wu 2003).

    A circulant matrix's singular values are the magnitudes of its Fourier transform.
    """
    frames = len(aif)
    spectrum = np.fft.rfft(aif, 2 * frames) * frame_time_s
    kept = np.abs(spectrum) > _SINGULAR_VALUE_CUT * np.abs(spectrum).max()
    inverse = np.divide(1, spectrum, out=np.zeros_like(spectrum), where=kept)
    matrix = np.fft.irfft(np.fft.rfft(np.eye(frames), 2 * frames) * inverse).T.astype(curves.dtype)
    peaks = [(matrix @ curves[start : start + _BLOCK].T).max(axis=0) for start in range(0, len(curves), _BLOCK)]
    return 6000 * np.concatenate(peaks)


def tumor_burden(rcbv: np.ndarray) -> dict[str, float]:
    """Fractional tumor burden: the shares of enhancing voxels with low, intermediate and high rCBV (Iv 2019)."""
    low, high = float(np.mean(rcbv <= BURDEN_CUTS[0])), float(np.mean(rcbv >= BURDEN_CUTS[1]))
    return {"low": low, "intermediate": 1 - low - high, "high": high}


def white_matter_level(fit: Perfusion) -> tuple[float, float]:
    """CBV and CBF of white matter where no anatomy shows it: the commonest CBV in the less perfused part of brain."""
    cbv, cbf = fit.cbv[fit.normal], fit.cbf[fit.normal]
    lower = np.sort(cbv[(cbv > 0.25 * np.median(cbv)) & (cbv <= np.quantile(cbv, 0.6))])
    if not lower.size:
        raise InputError("shows no perfused tissue. Check that it is the DSC series.")
    half = len(lower) // 2
    start = np.argmin(lower[half:] - lower[: len(lower) - half])
    white = (cbv >= lower[start]) & (cbv <= lower[start + half])
    return float(np.median(cbv[white])), float(np.median(cbf[white]))
