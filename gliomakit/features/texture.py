"""The 32 features of an 8×8 window (Hu 2015)."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from gliomakit.core.errors import InputError
from gliomakit.core.progress import in_parallel
from gliomakit.features import dost, glcm, lbp

WINDOW = 8
GRAY_LEVELS = (8, 16, 32, 256)
ALGORITHMS = {"raw": ("mean", "sd"), "glcm": glcm.NAMES, "lbp": lbp.NAMES, "dost": dost.NAMES}
FEATURE_NAMES = tuple(f"{algorithm}_{name}" for algorithm, names in ALGORITHMS.items() for name in names)
ALGORITHM_OF = np.array([algorithm for algorithm, names in ALGORITHMS.items() for _ in names])
BLOCK = 4096  # windows at a time: enough to keep Python's share of the time small


def texture_features(windows: ArrayLike, levels: int = 256) -> np.ndarray:
    """`(n, 8, 8)` windows in, `(n, 32)` out, as named in `FEATURE_NAMES`: mean, SD, 13 GLCM, 12 LBP and 5 DOST.

    Mean and (population) SD use the window's values. The rest use g = rint(255·(I − min)/(max − min)), and GLCM can
    use fewer gray `levels`. A window that holds NaN or Inf gives a row of NaN.
    """
    windows = np.asarray(windows)
    if windows.ndim != 3 or windows.shape[1:] != (WINDOW, WINDOW):
        raise InputError(f"Windows must have the shape (n, 8, 8), not {windows.shape}.")
    check_levels(levels)
    blocks = [windows[start : start + BLOCK] for start in range(0, len(windows), BLOCK)]
    features = in_parallel(lambda block: block_features(block, levels, ALGORITHMS), blocks)
    return np.concatenate(features) if features else np.empty((0, len(FEATURE_NAMES)))


def check_levels(levels: int) -> None:
    if levels not in GRAY_LEVELS:
        raise InputError(f"The number of gray levels must be one of {GRAY_LEVELS}, not {levels}.")


def block_features(windows: np.ndarray, levels: int, algorithms: Collection[str]) -> np.ndarray:
    """`texture_features` of one block, with zeros for the algorithms that are not asked for."""
    values = np.array(windows.transpose(1, 2, 0), float, order="C")  # windows last, so that numpy's loops are long
    usable = np.isfinite(values).all(axis=(0, 1))
    values[..., ~usable] = 0
    features = np.zeros((len(FEATURE_NAMES), len(windows)))
    features[:2] = values.mean(axis=(0, 1)), values.std(axis=(0, 1))
    if set(algorithms) - {"raw"}:
        values -= values.min(axis=(0, 1))
        span = values.max(axis=(0, 1))
        span[span == 0] = 1
        gray = _quantize(values, span, 256)
        if "glcm" in algorithms:
            features[ALGORITHM_OF == "glcm"] = glcm.glcm_features(
                gray if levels == 256 else _quantize(values, span, levels)
            )
        if "lbp" in algorithms:
            features[ALGORITHM_OF == "lbp"] = lbp.lbp_features(gray)
        if "dost" in algorithms:
            features[ALGORITHM_OF == "dost"] = dost.dost_features(gray)
    features[:, ~usable] = np.nan
    return features.T


def _quantize(values: np.ndarray, span: np.ndarray, levels: int) -> np.ndarray:
    return np.rint((levels - 1) * values / span).astype(np.uint8)
