"""Haralick's 13 features of the gray-level co-occurrence matrix, without building the matrix.

A window has at most 56 pixel pairs in a direction, against 65,536 cells. So moments come from the pairs' sums and
differences, and entropies from how often each pair's value recurs: H = −mean(log2(count / pairs)).
"""

from functools import reduce

import numpy as np

NAMES = (
    *("asm", "contrast", "correlation", "variance", "homogeneity", "sum_average", "sum_variance", "sum_entropy"),
    *("entropy", "difference_variance", "difference_entropy", "imc1", "imc2"),
)

_PIXELS = np.arange(64).reshape(8, 8)
_PAIRS = [
    (first.ravel(), second.ravel())
    for first, second in (
        (_PIXELS[:, :-1], _PIXELS[:, 1:]),
        (_PIXELS[:-1, :-1], _PIXELS[1:, 1:]),
        (_PIXELS[:-1], _PIXELS[1:]),
        (_PIXELS[:-1, 1:], _PIXELS[1:, :-1]),
    )
]
# Pixels fall into a few kinds by the number of pairs that they are part of, in each direction.
_USES, _KIND = np.unique([np.bincount(np.concatenate(p), minlength=64) for p in _PAIRS], axis=1, return_inverse=True)


def glcm_features(gray: np.ndarray) -> np.ndarray:
    """`(8, 8, n)` uint8 in, `(13, n)` out: distance 1, symmetric, log2, the mean over four directions (Haralick 1973).

    Difference variance is the variance of |i − j|. The correlation of a flat window is 1.
    """
    pixels = gray.reshape(64, -1)
    by_kind = [_matches(pixels, pixels[_KIND.ravel() == kind]) for kind in range(_USES.shape[1])]
    total = np.zeros((len(NAMES), pixels.shape[1]))
    for (first, second), uses in zip(_PAIRS, _USES.astype(np.uint8), strict=True):
        level_counts = reduce(np.add, map(np.multiply, uses, by_kind))
        total += _one_direction(pixels[first], pixels[second], level_counts[np.concatenate([first, second])])
    return total / len(_PAIRS)


def _one_direction(first: np.ndarray, second: np.ndarray, level_counts: np.ndarray) -> list[np.ndarray]:
    pairs = len(first)
    difference = np.maximum(first, second) - np.minimum(first, second)
    total = first.astype(np.uint16) + second
    sum_counts, difference_counts, pair_counts = _pair_matches(total, difference)
    cell_counts = pair_counts + pair_counts * (difference == 0)  # a pair off the diagonal is spread over two cells

    def mean(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=0).astype(float) / pairs

    sums, differences = total.astype(np.float32), difference.astype(np.float32)  # exact: all totals stay below 2²⁴
    squares = differences * differences
    contrast, sum_average = mean(squares), mean(sums)
    sum_variance = mean(sums * sums) - sum_average**2
    variance = (sum_variance + contrast) / 4
    entropy, level_entropy = _entropy(cell_counts, 2 * pairs), _entropy(level_counts, 2 * pairs)
    information = 2 * level_entropy - entropy
    flat = variance == 0
    return [
        cell_counts.sum(axis=0, dtype=np.uint16) / (2 * pairs**2),
        contrast,
        1 - contrast / (2 * variance + flat),
        variance,
        mean(1 / np.add(squares, 1, dtype=float)),
        sum_average,
        sum_variance,
        _entropy(sum_counts, pairs),
        entropy,
        contrast - mean(differences) ** 2,
        _entropy(difference_counts, pairs),
        np.where(flat, 0, -information / (level_entropy + flat)),
        np.where(flat, 0, np.sqrt(np.maximum(0, 1 - np.exp(-2 * information)))),
    ]


def _matches(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """How many of `among` equal each value, in its own window."""
    counts = np.zeros(values.shape, np.uint8)
    for other in among:
        counts += (values == other).view(np.uint8)
    return counts


def _pair_matches(total: np.ndarray, difference: np.ndarray) -> np.ndarray:
    """For each pair, how many of its window's pairs have the same sum, the same difference, and both."""
    counts = np.ones((3, *total.shape), np.uint8)
    same = np.empty(counts.shape, bool)
    for shift in range(1, len(total)):
        np.equal(total[shift:], total[:-shift], out=same[0, shift:])
        np.equal(difference[shift:], difference[:-shift], out=same[1, shift:])
        np.logical_and(same[0, shift:], same[1, shift:], out=same[2, shift:])
        counts[:, shift:] += same[:, shift:].view(np.uint8)
        counts[:, :-shift] += same[:, shift:].view(np.uint8)
    return counts


def _entropy(counts: np.ndarray, total: int) -> np.ndarray:
    """One logarithm per window: the product of at most 112 counts of at most 112 fits a double."""
    return np.log2(total) - np.log2(counts.prod(axis=0, dtype=float)) / len(counts)
