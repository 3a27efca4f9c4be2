"""Intensity and texture at several scales."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

NAMES = ("mean_1mm", "mean_4mm", "detail", "fineness")
IS_TEXTURE = (False, False, True, True)

_FINE_MM, _COARSE_MM, _POOL_MM = (1, 1, 0), (3, 3, 0), (3, 3, 2)  # texture is axial, since slices are often thick
_TRUNCATE = 2.5
_LEAST_ENERGY = 1e-6
REACH_MM = _TRUNCATE * np.maximum(np.add(_COARSE_MM, _POOL_MM), 4)  # no feature sees farther

Smoother = Callable[[np.ndarray, float | tuple[int, ...]], np.ndarray]


def smoother(weights: np.ndarray, spacing_mm: ArrayLike) -> Smoother:
    """`smooth(array, sigma_mm)`: a Gaussian mean in which each voxel counts by its weight."""
    totals: dict[object, np.ndarray] = {}

    def blur(array: np.ndarray, sigma_mm: ArrayLike) -> np.ndarray:
        return ndimage.gaussian_filter(array, np.divide(sigma_mm, spacing_mm), mode="constant", truncate=_TRUNCATE)

    def smooth(array: np.ndarray, sigma_mm: float | tuple[int, ...]) -> np.ndarray:
        if sigma_mm not in totals:
            totals[sigma_mm] = np.maximum(blur(weights, sigma_mm), 1e-9)
        return blur(array * weights, sigma_mm) / totals[sigma_mm]

    return smooth


def scale_features(image: np.ndarray, smooth: Smoother) -> list[np.ndarray]:
    """The maps of `NAMES`. With G(σ) a Gaussian mean of the image and rms taken over about 3 mm:

    the means are G(1 mm) and G(4 mm); detail = ln rms(image − G(1)); fineness = detail − ln rms(G(1) − G(3)).
    """
    fine, coarse = smooth(image, _FINE_MM), smooth(image, _COARSE_MM)
    detail, blobs = (np.log(smooth(band**2, _POOL_MM) + _LEAST_ENERGY) / 2 for band in (image - fine, fine - coarse))
    return [smooth(image, 1), smooth(image, 4), detail, detail - blobs]
