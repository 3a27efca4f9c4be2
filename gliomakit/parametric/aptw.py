"""Amide proton transfer-weighted maps. Spectra are `(n, offsets)`; offsets and B0 are in ppm from nominal water."""

import numpy as np
from scipy.interpolate import CubicSpline

from gliomakit.core.errors import InputError

AMIDE_PPM = 3.5

_UNSATURATED_PPM = 100
_NEARLY_UNSATURATED_PPM = 20
_WATER_WITHIN_PPM = 1.6
_WIDEST_GAP_PPM = 1.05
_ROUNDING_PPM = 0.01  # scanners set offsets in whole hertz
_BLOCK = 256  # spectra at a time, so that their splines stay in the processor's cache


def z_spectra(signal: np.ndarray, offsets_ppm: np.ndarray) -> np.ndarray:
    """S/S0. S0 is the mean of the frames 100 ppm or more from water. Without such frames, spectra that level off
    near 1 are divided already, and in others the farthest frames serve if they lie at 20 ppm or more.
    """
    distance = np.abs(offsets_ppm)
    if distance.max() < _UNSATURATED_PPM and 0.3 < np.median(signal.max(axis=1)) < 1.1:
        return signal
    if distance.max() < _NEARLY_UNSATURATED_PPM:
        raise InputError("has no unsaturated frame. Include S0 in the series, and list its offset as 300 ppm.")
    s0 = signal[:, distance >= min(_UNSATURATED_PPM, 0.99 * distance.max())].mean(axis=1, keepdims=True)
    return signal / np.where(s0 > 0, s0, np.nan)


def water_offset_ppm(spectra: np.ndarray, offsets_ppm: np.ndarray) -> np.ndarray:
    """B0 as the minimum of a cubic spline through a Z-spectrum or WASSR scan; NaN where it has no minimum inside."""
    knots, averaging = _knots(offsets_ppm, np.abs(offsets_ppm) <= _WATER_WITHIN_PPM)
    if len(knots) < 5 or not knots[0] < 0 < knots[-1]:
        raise InputError(
            "has too few offsets near water to find B0, and APTw without B0 correction misleads. "
            "Give a B0 map (--b0-map) or a WASSR scan (--wassr)."
        )
    fine = np.linspace(knots[0], knots[-1], 641)
    interpolation = CubicSpline(knots, averaging, axis=1)(fine).astype(np.float32)
    blocks = (spectra[start : start + _BLOCK] for start in range(0, len(spectra), _BLOCK))
    lowest = np.concatenate([np.argmin(block @ interpolation, axis=1) for block in blocks])
    return np.where((lowest > 0) & (lowest < len(fine) - 1), fine[lowest], np.nan)


def aptw_percent(z: np.ndarray, offsets_ppm: np.ndarray, b0_ppm: np.ndarray) -> np.ndarray:
    """100·[Z(−3.5 + B0) − Z(+3.5 + B0)] (Zhou 2003), NaN where B0 carries either place beyond the measured offsets."""
    return 100 * (_read_at(z, offsets_ppm, -AMIDE_PPM, b0_ppm) - _read_at(z, offsets_ppm, AMIDE_PPM, b0_ppm))


def _read_at(z: np.ndarray, offsets_ppm: np.ndarray, nominal_ppm: float, b0_ppm: np.ndarray) -> np.ndarray:
    """Each spectrum at its own shifted offset, from a spline through that side's offsets alone."""
    knots, averaging = _knots(offsets_ppm, np.abs(offsets_ppm - nominal_ppm) <= 2 + _ROUNDING_PPM)
    if len(knots) < 3 or not knots[0] < nominal_ppm < knots[-1] or np.diff(knots).max() > _WIDEST_GAP_PPM:
        raise InputError(
            f"needs three or more offsets around {nominal_ppm:+} ppm, at most 1 ppm apart, for B0 correction. "
            "Are the offsets in ppm?"
        )
    places = nominal_ppm + b0_ppm
    measured = (places >= knots[0] - _ROUNDING_PPM) & (places <= knots[-1] + _ROUNDING_PPM)
    weights = CubicSpline(knots, np.eye(len(knots)))(np.where(measured, places, nominal_ppm))
    return np.where(measured, ((z @ averaging) * weights).sum(axis=1), np.nan)


def _knots(offsets_ppm: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct chosen offsets in order, and the matrix that averages the frames of each."""
    rounded = offsets_ppm.round(3)
    knots = np.unique(rounded[chosen])
    frames = chosen[:, None] & (rounded[:, None] == knots)
    return knots, frames / frames.sum(axis=0)
