"""The histogram of uniform local binary patterns (Ojala 2002): 24 neighbors on a circle of radius 3."""

import math

import numpy as np

_NEIGHBORS, _RADIUS, _BINS = 24, 3, 12
NAMES = tuple(f"bin{number}" for number in range(1, _BINS + 1))

_ANGLES = 2 * np.pi * np.arange(_NEIGHBORS) / _NEIGHBORS
_ROW_STEPS, _COLUMN_STEPS = np.round(-_RADIUS * np.sin(_ANGLES), 5), np.round(_RADIUS * np.cos(_ANGLES), 5)


def lbp_features(gray: np.ndarray) -> np.ndarray:
    """`(8, 8, n)` in, `(12, n)` out: the share of pixels in 12 equal bins of the label, which runs from 0 to 25.

    A pixel's label is its number of neighbors that are at least as bright, or 25 if they change from darker to
    brighter more than twice. Outside the window all is 0. Ties decide labels, so neighbors are interpolated along
    rows and then along columns in double precision, which rounds as scikit-image does.
    """
    center = gray.astype(float)
    columns = np.ascontiguousarray(center.swapaxes(0, 1))
    shifted = np.empty_like(center)
    brighter = np.empty((_NEIGHBORS, *gray.shape), bool)
    for column_step in np.unique(_COLUMN_STEPS):
        for column in range(8):
            shifted[:, column] = _line_at(columns, column + column_step)
        for neighbor in np.flatnonzero(column_step == _COLUMN_STEPS):
            for row in range(8):
                np.less_equal(center[row], _line_at(shifted, row + _ROW_STEPS[neighbor]), out=brighter[neighbor, row])
    changes = (brighter[1:] != brighter[:-1]).view(np.uint8).sum(axis=0, dtype=np.uint8)
    labels = np.where(changes <= 2, brighter.view(np.uint8).sum(axis=0, dtype=np.uint8), _NEIGHBORS + 1)
    bins = np.minimum(labels * np.uint16(_BINS) // np.uint16(_NEIGHBORS + 1), _BINS - 1).reshape(64, -1)
    return np.array([(bins == number).view(np.uint8).sum(axis=0, dtype=np.uint8) for number in range(_BINS)]) / 64


def _line_at(lines: np.ndarray, position: float) -> np.ndarray | float:
    """Linear interpolation along the first axis. One line at a time stays in the processor's cache."""
    below = math.floor(position)
    share = position - below
    terms = [w * lines[at] for at, w in ((below, 1 - share), (below + 1, share)) if 0 <= at < len(lines) and w]
    return np.add(terms[0], terms[1], out=terms[0]) if len(terms) == 2 else terms[0] if terms else 0.0
