"""The extended Tofts model, fitted by search over bolus arrival and kep.

For a given arrival and kep the model is linear in Ktrans and vp, so each node of the grid has a closed-form best fit,
and all curves are scored against all nodes by one matrix product. A search has no local minima and no starting values.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

STEP_S = 0.25  # of the plasma curve between the frames
ARRIVALS_S = np.arange(-10, 15.1, 0.5)

_KEP_NODES, _MOST_KEP, _KEP_KNEE = 37, 10.0, 0.1  # per minute: evenly spaced below the knee, by ratio above it
_COARSE = np.s_[1::3, 2::4]
_REACH = 3  # arrival nodes on either side of the coarse search's best
_MOST_MOVES = 3  # of that window, when the best arrival lies at its edge
_BLOCK = 512  # curves at a time, so that their scores stay in the processor's cache
_AROUND = np.arange(-1, 2)

Nodes = tuple[slice, slice]


def kep_at(node: np.ndarray) -> np.ndarray:
    return _KEP_KNEE * np.expm1(node * np.log1p(_MOST_KEP / _KEP_KNEE) / (_KEP_NODES - 1))


def leak_curve(plasma: np.ndarray, kep_per_min: ArrayLike) -> np.ndarray:
    """∫ Cp(τ)·exp(−kep·(t − τ)) dτ in mM·min along the last axis, for Cp given every `STEP_S` and for each kep."""
    step_min, length = STEP_S / 60, 2 ** (2 * len(plasma)).bit_length()
    kernel = step_min * np.exp(-np.multiply.outer(kep_per_min, step_min * np.arange(len(plasma))))
    kernel[..., 0] /= 2  # the trapezoid rule. scipy.signal would take longer to import than a usual fit takes.
    return np.fft.irfft(np.fft.rfft(kernel, length) * np.fft.rfft(plasma, length))[..., : len(plasma)]


def sample_at(curves: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """Curves that are given every `STEP_S` along the first axis, at other times. They are zero before they start."""
    position = np.clip(times_s / STEP_S, 0, len(curves) - 1.001)
    before = position.astype(int)
    shape = position.shape + (1,) * (curves.ndim - 1)
    share = (position - before).astype(curves.dtype).reshape(shape)
    return (curves[before] * (1 - share) + curves[before + 1] * share) * (times_s > -1e-6).reshape(shape)


@dataclass(frozen=True, eq=False)
class Solution:
    """One model's best parameters for each curve, and the part of the curve's sum of squares that they explain."""

    ktrans: np.ndarray
    vp: np.ndarray
    kep: np.ndarray
    bat: np.ndarray
    explained: np.ndarray


class Search:
    """The model's curves at the frame times, for one plasma curve. That and the times both start at zero."""

    def __init__(self, plasma: np.ndarray, times_s: np.ndarray) -> None:
        self.leaks = np.ascontiguousarray(leak_curve(plasma, kep_at(np.arange(_KEP_NODES))).T)
        delayed = times_s - ARRIVALS_S[:, None]
        vascular = sample_at(plasma, delayed)
        leak = sample_at(self.leaks.astype(np.float32), delayed).transpose(0, 2, 1)
        # Each leak curve is split into its parts along and across the vascular curve of the same arrival.
        self._norm = np.maximum(np.linalg.norm(vascular, axis=1), 1e-9).astype(np.float32)
        self._unit = vascular.astype(np.float32) / self._norm[:, None]
        self._along = leak @ self._unit[..., None]
        across = np.ascontiguousarray(leak - self._along * self._unit[:, None])
        self._across2 = np.einsum("dkt,dkt->dk", across, across)[..., None] + np.float32(1e-12)
        self._dual = across / self._across2

    def vascular_only(self, curves: np.ndarray) -> np.ndarray:
        """The sum of squares that vp alone explains, at the best arrival."""
        gain = np.maximum(self._unit @ curves.T, 0) ** 2
        near = _neighbors(gain.argmax(axis=0), len(gain))
        values = gain[near, np.arange(len(curves))]
        return (_weights(_vertex(values)) * values).sum(axis=0)

    def patlak(self, curves: np.ndarray) -> Solution:
        """The best fit with kep = 0."""
        ktrans, alpha, gain = self._score(curves, np.s_[:, :1])
        near, each = _neighbors(gain[:, 0].argmax(axis=0), len(gain)), np.arange(len(curves))
        ktrans, gain = ktrans[near, 0, each], gain[near, 0, each]
        vp = (alpha[near, 0, each] - ktrans * self._along[near, 0, 0]) / self._norm[near]
        shift = _vertex(gain)
        ktrans, vp, gain, bat = ((_weights(shift) * v).sum(axis=0) for v in (ktrans, vp, gain, ARRIVALS_S[near]))
        return Solution(ktrans, vp, np.zeros_like(vp), bat, gain)

    def extended_tofts(self, curves: np.ndarray, with_vp: bool = True) -> Solution:
        """The best fit: first on a coarse grid, then on the whole grid near that arrival, then between the nodes."""
        score = self._score if with_vp else self._score_without_vp
        blocks = [curves[start : start + _BLOCK] for start in range(0, len(curves), _BLOCK)]
        coarse = np.concatenate([score(block, _COARSE)[2].max(axis=1).argmax(axis=0) for block in blocks])
        middle, pending = _COARSE[0].start + coarse * _COARSE[0].step, np.arange(len(curves))
        rows, columns = np.empty((2, 3, len(curves)), int)
        ktrans, alpha, gain = np.empty((3, 3, 3, len(curves)), np.float32)
        for _ in range(_MOST_MOVES):
            first = np.clip(middle[pending] - _REACH, 0, len(ARRIVALS_S) - 2 * _REACH - 1)
            for low, chosen in _groups(first, pending):
                ktranses, alphas, gains = score(curves[chosen], np.s_[low : low + 2 * _REACH + 1, :])
                each, (row, column) = np.arange(len(chosen)), _best_node(gains)
                i, j = _neighbors(row, len(gains)), _neighbors(column, _KEP_NODES)
                rows[:, chosen], columns[:, chosen], middle[chosen] = low + i, j, low + row
                flat = (i[:, None] * _KEP_NODES + j) * len(chosen) + each
                ktrans[..., chosen], gain[..., chosen] = ktranses.take(flat), gains.take(flat)
                alpha[..., chosen] = alphas[i, 0, each][:, None]
            pending = np.flatnonzero((middle != rows[1]) & (middle > 0) & (middle < len(ARRIVALS_S) - 1))
        vp = (alpha - ktrans * self._along[rows[:, None], columns, 0]) / self._norm[rows][:, None]
        down, right = _summit(gain)
        weights = _weights(down)[:, None] * _weights(right)
        ktrans, vp, gain = ((weights * values).sum(axis=(0, 1)) for values in (ktrans, vp, gain))
        bat = np.interp(rows[1] + down, np.arange(len(ARRIVALS_S)), ARRIVALS_S)
        return Solution(ktrans, vp * with_vp, kep_at(columns[1] + right), bat, gain)

    def _project(self, curves: np.ndarray, nodes: Nodes) -> tuple[np.ndarray, np.ndarray]:
        """Each curve's part along the vascular curves, and its Ktrans without bounds."""
        dual = self._dual[nodes]
        free = (dual.reshape(-1, dual.shape[2]) @ curves.T).reshape(*dual.shape[:2], -1)
        return (self._unit[nodes[0]] @ curves.T)[:, None], free

    def _score_without_vp(self, curves: np.ndarray, nodes: Nodes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        along, across2, (alpha, free) = self._along[nodes], self._across2[nodes], self._project(curves, nodes)
        ktrans = np.maximum(alpha * along + free * across2, 0) / (along**2 + across2)
        return ktrans, alpha, ktrans**2 * (along**2 + across2)

    def _score(self, curves: np.ndarray, nodes: Nodes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At each `(arrival, kep, curve)`: the best Ktrans with Ktrans, vp ≥ 0, the curve's part along the vascular
        curve, and the sum of squares explained. Written in place, since this is where the time goes.
        """
        along, across2, (alpha, free) = self._along[nodes], self._across2[nodes], self._project(curves, nodes)
        # Where the free fit needs a negative vp, the best one has vp = 0 and a smaller Ktrans.
        excess = free * along
        excess -= alpha
        np.maximum(excess, 0, out=excess)
        excess *= along / (along**2 + across2)
        ktrans = np.maximum(free - excess, 0)
        np.multiply(ktrans, along, out=excess)
        excess -= alpha
        np.maximum(excess, 0, out=excess)
        gain = free
        gain += gain
        gain -= ktrans
        gain *= ktrans
        gain *= across2
        gain -= np.square(excess, out=excess)
        gain += alpha**2
        return ktrans, alpha, gain


def _groups(keys: np.ndarray, members: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for key in np.unique(keys):
        group = members[keys == key]
        for block in np.array_split(group, -(-len(group) // _BLOCK)):
            yield key, block


def _best_node(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each curve's arrival and kep node. Arrivals are compared at their best kep between the nodes, or the one whose
    kep happens to lie on a node would win.
    """
    each = np.arange(gains.shape[2])
    near = _neighbors(gains[gains.max(axis=1).argmax(axis=0), :, each].argmax(axis=1), _KEP_NODES)
    values = gains.reshape(len(gains), -1).take(near * len(each) + each, axis=1).swapaxes(0, 1)
    shift = _vertex(values)
    row = (values[1] + shift * (values[2] - values[0] + shift * (values[0] + values[2] - 2 * values[1])) / 2).argmax(0)
    return row, near[1] + np.rint(shift[row, each]).astype(int)


def _neighbors(best: np.ndarray, count: int) -> np.ndarray:
    return np.minimum(np.maximum(best, 1), count - 2) + _AROUND[:, None]


def _weights(shift: np.ndarray) -> np.ndarray:
    """Those of the parabola through three nodes, at `shift` nodes from the middle one."""
    return np.stack([shift * (shift - 1) / 2, 1 - shift**2, shift * (shift + 1) / 2])


def _vertex(values: np.ndarray) -> np.ndarray:
    """Where the parabola through three values is highest, from −1 to 1."""
    bend = np.maximum(2 * values[1] - values[0] - values[2], 1e-20)
    return np.clip((values[2] - values[0]) / (2 * bend), -1, 1)


def _summit(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the surface through 3 × 3 values is highest, found along each axis in turn."""
    values = values - values[1, 1]
    right = _vertex(values[1])
    for _ in range(3):
        down = _vertex((values * _weights(right)).sum(axis=1))
        right = _vertex((values * _weights(down)[:, None]).sum(axis=0))
    return down, right
