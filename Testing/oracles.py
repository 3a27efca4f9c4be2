"""The 32 features, one window at a time, from mahotas, scikit-image and the DOST formula."""

import mahotas
import numpy as np
from skimage.feature import local_binary_pattern

from gliomakit.io.images import read_volume

BANDS = {0: [0], 1: [1], -1: [-1], 2: [2, 3], -2: [-2, -3]}


def band_basis(band):
    centers = (np.arange(len(band)) + 0.5) * 8 / len(band) - 0.5
    rows = [sum(np.exp(-2j * np.pi * k * (np.arange(8) - c) / 8) for k in band) for c in centers]
    return np.array(rows) / np.sqrt(8 * len(band))


BASES = {order: band_basis(band) for order, band in BANDS.items()}


def dost(gray):
    harmonics = {}
    for p, rows in BASES.items():
        for q, columns in BASES.items():
            harmonics.setdefault(tuple(sorted((abs(p), abs(q)))), []).append(np.abs(rows @ gray @ columns.T).mean())
    return [np.mean(harmonics[pair]) for pair in ((0, 1), (0, 2), (1, 1), (1, 2), (2, 2))]


def features_of(window, levels=256):
    window = window.astype(float)
    span = np.ptp(window) or 1
    gray, coarse = (np.rint((n - 1) * (window - window.min()) / span).astype(np.uint8) for n in (256, levels))
    haralick = mahotas.features.haralick(coarse, use_x_minus_y_variance=True, return_mean=True)
    patterns = np.histogram(local_binary_pattern(gray, 24, 3, "uniform"), 12, (0, 25))[0] / 64
    return [window.mean(), window.std(), *haralick, *patterns, *dost(gray)]


def real_windows(path, count):
    """Axial windows around random voxels of a real brain, its edge included."""
    image = read_volume(path).array
    centers = np.random.default_rng(0).choice(np.argwhere(image > 1e-3 * image.max()), count)
    return np.lib.stride_tricks.sliding_window_view(image, (8, 8), (0, 1))[tuple((centers - (4, 4, 0)).T)]
