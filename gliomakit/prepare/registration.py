"""Rigid registration across contrasts: mutual information, climbed from coarse to fine. Nothing in it is random."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from gliomakit.core.volume import Volume
from gliomakit.prepare.coarse import coarsened, smoothed, trimmed
from gliomakit.prepare.similarity import Level, Match, Samples, match

_SAMPLES_BY_SPACING_MM = {2.0: 20_000, 4.0: 8_000, 8.0: 3_000}
_HEAD_RADIUS_MM = 60.0  # turns are measured by how far they carry a point at this radius
_SEARCH_STEPS_MM = (0, -20, 20, -40, 40)
_MOST_STEPS = 40
_GYRUS_MM = 6.0


@dataclass(frozen=True, eq=False)
class Pyramid:
    """An image with voxels of about 1 mm, and smoothed with voxels of about 2, 4 and 8 mm."""

    volume: Volume
    fine: Level
    medium: Level
    coarse: Level

    @cached_property
    def finest(self) -> Level:
        """Not smoothed: blur shifts an edge by different amounts in two contrasts."""
        return Level(coarsened(self.volume, 1), 40_000)

    def moved(self, matrix: np.ndarray) -> "Pyramid":
        levels = (self.fine, self.medium, self.coarse)
        return Pyramid(self.volume.moved(matrix), *(replace(at, volume=at.volume.moved(matrix)) for at in levels))


def pyramid_of(volume: Volume) -> Pyramid:
    level = volume = trimmed(volume)
    levels = []
    for spacing_mm, count in _SAMPLES_BY_SPACING_MM.items():
        level = coarsened(level, spacing_mm)
        levels.append(Level(smoothed(level, spacing_mm / 2), count))
    return Pyramid(volume, *levels)


def register(moving: Volume, fixed: Volume) -> np.ndarray:
    """The rigid 4×4 RAS matrix for which `moving.moved(matrix)` lies on `fixed`."""
    return search(pyramid_of(moving), pyramid_of(fixed))


def search(moving: Pyramid, fixed: Pyramid, guess: np.ndarray | None = None) -> np.ndarray:
    """The best of several climbs: from a guess (by default, where the image is) and from around center on center.

    An image whose frame is turned far from the other's is also tried with its axes laid on the other's.
    """
    guess = np.eye(4) if guess is None else guess
    axes, center = fixed.coarse.volume.grid.axes, _center(fixed.coarse.samples)
    turn = np.eye(4)
    turn[:3, :3] = axes @ moving.coarse.volume.grid.axes.T
    centered, turned = (
        _shift(center) @ rotation @ _shift(-_center(moving.coarse.samples)) for rotation in (np.eye(4), turn)
    )
    shifts = [_shift(axes @ step) @ centered for step in product(*[_SEARCH_STEPS_MM[:3]] * 2, _SEARCH_STEPS_MM)]
    shifts.sort(key=lambda start: -merit(moving.coarse, fixed.coarse, start))
    ends = [climb(moving.coarse, fixed.coarse, start) for start in (guess, centered, turned, *shifts[:3])]
    best = max([guess, *ends], key=lambda end: merit(moving.medium, fixed.medium, end))
    for pair in ((moving.medium, fixed.medium), (moving.fine, fixed.fine), (moving.finest, fixed.finest)):
        best = climb(*pair, best)
    return best


def climb(moving: Level, fixed: Level, start: np.ndarray) -> np.ndarray:
    """The nearest peak of mutual information, by BFGS steps of at most one voxel."""
    samples, voxel_mm = moving.samples, float(fixed.volume.grid.spacing_mm.min())
    matrix, here = start, match(samples, fixed, start)
    if not here.pulls.any():
        return start
    center = samples.ras.mean(axis=1, keepdims=True)
    arms = (samples.ras - center) / np.float32(_HEAD_RADIUS_MM)
    forces = np.vstack([here.pulls, np.cross(arms, here.pulls, axis=0)]).astype(float)
    fisher = forces @ forces.T * len(samples.bins) * here.overlap  # close to the curvature at the peak
    inverse = np.linalg.inv(fisher + 1e-3 * np.trace(fisher) * np.eye(6))
    slope = _slope(here, arms)
    for _ in range(_MOST_STEPS):
        step = inverse @ slope
        step *= min(1, voxel_mm / (np.linalg.norm(step) + 1e-12))
        for _ in range(4):
            trial = matrix @ _motion(step, center[:, 0])
            there = match(samples, fixed, trial)
            if there.information > here.information:
                break
            step /= 3
        else:
            break
        change = slope - _slope(there, arms)
        matrix, here, slope = trial, there, slope - change
        if step @ change > 0:
            left = np.eye(6) - np.outer(step, change) / (step @ change)
            inverse = left @ inverse @ left.T + np.outer(step, step) / (step @ change)
        else:
            inverse *= 2  # still on the peak's foot, where it curves upward
        if max(np.linalg.norm(step), np.linalg.norm(inverse @ slope)) < voxel_mm / 100:
            break
    return matrix


def merit(moving: Level, fixed: Level, matrix: np.ndarray) -> float:
    """Mutual information, discounted where little overlaps: a sliver matches anything."""
    found = match(moving.samples, fixed, matrix)
    return found.information * found.overlap**0.5


def _slope(found: Match, arms: np.ndarray) -> np.ndarray:
    moments = (arms @ found.pulls.T).astype(float)
    return np.concatenate([found.pulls.sum(axis=1, dtype=float), (moments - moments.T)[(1, 2, 0), (2, 0, 1)]])


def _center(samples: Samples) -> np.ndarray:
    """The center of what is brighter than the background."""
    if not samples.bins.any():
        return np.zeros(3)
    return samples.ras[:, samples.bins >= samples.bins.mean() / 2].mean(axis=1, dtype=float)


def _shift(offset_mm: np.ndarray) -> np.ndarray:
    return _motion(np.concatenate([offset_mm, np.zeros(3)]), np.zeros(3))


def _motion(step: np.ndarray, center: np.ndarray) -> np.ndarray:
    """A shift by `step[:3]` and a turn about `center` by `step[3:]`, in Cayley's form."""
    half = np.cross(np.eye(3), step[3:] / _HEAD_RADIUS_MM / 2)
    matrix = np.eye(4)
    matrix[:3, :3] = np.linalg.solve(np.eye(3) - half, np.eye(3) + half)
    matrix[:3, 3] = step[:3] + center - matrix[:3, :3] @ center
    return matrix


def edge_agreement(
    moving: Pyramid, fixed: Pyramid, matrix: np.ndarray, probes_ras: np.ndarray, faintest: float = 1
) -> float:
    """How far the two images' edges run alike at `(n, 3)` points in `fixed`: 0 by chance, 1 if all are parallel.

    It is the mean cos² of the angle between the gradients, weighted by their sizes (after Pluim 2000), beyond what
    is left of it when one image is shifted by a gyrus's width. So it is near 0 for two different heads.
    Only the share `faintest` of the points counts, by the size of `moving`'s gradient.
    """
    ras = np.ascontiguousarray(probes_ras.T, np.float32)
    values, ours = fixed.fine.read(ras, np.eye(4))

    def parallel(offset_mm: np.ndarray) -> float:
        others, theirs = moving.fine.read(ras, np.linalg.inv(matrix) @ _shift(offset_mm))
        counted = np.flatnonzero(np.isfinite(values + others))
        if faintest < 1:
            counted = counted[np.argsort(np.linalg.norm(theirs[:, counted], axis=0))[: int(faintest * len(counted))]]
        alike, sizes = edge_products(ours, theirs)[:, counted].sum(axis=1)
        return float(alike / (sizes + 1e-9))

    in_plane = moving.volume.moved(matrix).grid.axes.T[np.argsort(moving.volume.grid.shape)[1:]]
    chance = float(np.mean([parallel(sign * _GYRUS_MM * axis) for axis in in_plane for sign in (-1, 1)]))
    return (parallel(np.zeros(3)) - chance) / (1 - chance + 1e-9)


def edge_products(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For two `(3, n)` sets of gradients, the rows |a|·|b|·cos² and |a|·|b|."""
    sizes = np.linalg.norm(ours, axis=0) * np.linalg.norm(theirs, axis=0)
    return np.stack([(ours * theirs).sum(axis=0) ** 2 / (sizes + 1e-9), sizes])
