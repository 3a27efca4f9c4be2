"""A brain's anatomical axes from its shape, for images whose frame a transform has rotated by 45° or more."""

from itertools import permutations, product

import numpy as np
from scipy.spatial.transform import Rotation

from gliomakit.core.volume import Volume

# Mean central moments of the training brains in RAS, with coordinates scaled to an RMS of 1.
_SECOND_MOMENTS = np.array([[0.89, 0, 0], [0, 1.31, 0.22], [0, 0.22, 0.81]])
_THIRD_MOMENTS = {(0, 0, 2): -0.049, (1, 1, 1): 0.311, (1, 1, 2): 0.029, (1, 2, 2): -0.139, (2, 2, 2): -0.091}
_THIRD_MOMENT_WEIGHT = 3
_PITCHES_DEG, _YAWS_DEG = range(-30, 21, 10), (-15, 0, 15)
_MAX_DISTANCE_RATIO = 0.8  # the stated axes are kept unless others fit clearly better; a thin slab fits several


def find_upright_rotation(brain: Volume) -> np.ndarray:
    """Return the signed permutation matrix that takes the axes of an isotropic mask to right, anterior, superior."""
    points = np.argwhere(brain.array[::2, ::2, ::2]).astype(float)
    if len(points) < 2:
        return np.eye(3)
    points -= points.mean(axis=0)
    points /= np.sqrt(np.mean(points**2))
    second, third = points.T @ points / len(points), np.einsum("ni,nj,nk->ijk", points, points, points) / len(points)
    expected_third = np.zeros((3, 3, 3))
    for indices, value in _THIRD_MOMENTS.items():
        expected_third[tuple(zip(*permutations(indices), strict=True))] = value
    poses = Rotation.from_euler("xz", list(product(_PITCHES_DEG, _YAWS_DEG)), degrees=True).as_matrix()
    candidates = Rotation.create_group("O").as_matrix().round()
    expected = _rotate_moments(_SECOND_MOMENTS, expected_third, poses)
    distances = np.square(_rotate_moments(second, third, candidates)[:, None] - expected).sum(axis=-1).min(axis=1)
    stated_distance = distances[np.trace(candidates, axis1=1, axis2=2).argmax()]
    return candidates[distances.argmin()] if distances.min() < _MAX_DISTANCE_RATIO * stated_distance else np.eye(3)


def rotate_channels(channels: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Return a view of `(c, x, y, z)` channels under a signed permutation matrix."""
    order = np.abs(rotation).argmax(axis=1)
    return np.flip(channels.transpose(0, *(order + 1)), tuple(np.flatnonzero(rotation.sum(axis=1) < 0) + 1))


def _rotate_moments(second: np.ndarray, third: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """Return a row of weighted moments for each of the `(n, 3, 3)` rotations."""
    second = rotations @ second @ rotations.transpose(0, 2, 1)
    third = np.einsum("nai,nbj,nck,ijk->nabc", rotations, rotations, rotations, third) * _THIRD_MOMENT_WEIGHT**0.5
    return np.hstack([second.reshape(-1, 9), third.reshape(-1, 27)])
