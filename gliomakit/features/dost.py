"""Harmonics of the discrete orthonormal Stockwell transform (after Drabycz 2009)."""

import numpy as np

_ORDERS = ((0, 1), (0, 2), (1, 1), (1, 2), (2, 2))
NAMES = tuple(f"order{p}{q}" for p, q in _ORDERS)

_BANDS = ((0, [0]), (1, [1]), (1, [-1]), (2, [2, 3]), (2, [-2, -3]))  # |order| and its frequencies; Nyquist is left out


def _transform() -> tuple[np.ndarray, np.ndarray]:
    """The real and imaginary parts of the 2D basis, and the matrix that averages magnitudes into features."""
    orders, basis = [], []
    for order, band in _BANDS:
        for place in range(len(band)):
            center = (place + 0.5) * 8 / len(band) - 0.5
            waves = np.exp(-2j * np.pi * np.outer(band, np.arange(8) - center) / 8)
            orders.append(order)
            basis.append(waves.sum(axis=0) / np.sqrt(8 * len(band)))
    members = np.array([[tuple(sorted((p, q))) == pair for p in orders for q in orders] for pair in _ORDERS])
    basis_2d = np.kron(basis, basis)
    return np.stack([basis_2d.real, basis_2d.imag]), members / members.sum(axis=1, keepdims=True)


_BASIS, _AVERAGE = _transform()


def dost_features(gray: np.ndarray) -> np.ndarray:
    """`(8, 8, n)` in, `(5, n)` out: the mean magnitude of the coefficients for each unordered pair of orders.

    A band of β frequencies k has the basis b[τ](x) = (8β)^(−½) Σ exp(−2πi·k·(x − c)/8), c = (τ + ½)·8/β − ½. With c
    centered so, flips and quarter turns leave the features unchanged.
    """
    real, imaginary = np.square(_BASIS @ gray.reshape(64, -1).astype(float))
    return _AVERAGE @ np.sqrt(real + imaginary)
