"""How well two images of any contrasts agree: mutual information and its gradient, from a fixed set of samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from gliomakit.core.volume import Volume

BINS = 32
_FEWEST_SAMPLES = 200
_PARZEN = ndimage.gaussian_filter1d(np.eye(BINS), 0.7, mode="reflect")
_EVEN_STEPS = 1.2207440846057596 ** -np.arange(1.0, 4)  # the R3 sequence fills a box evenly, off any lattice


@dataclass(frozen=True, eq=False)
class Samples:
    """Places in an image, as `(3, n)` RAS, and the histogram bin of each."""

    ras: np.ndarray
    bins: np.ndarray


@dataclass(frozen=True, eq=False)
class Level:
    """An image at one scale, with its gray values mapped onto the histogram's bins."""

    volume: Volume
    sample_count: int

    @cached_property
    def _binned(self) -> np.ndarray:
        """With one more voxel all round, so that the outer half of the edge voxels can be read too."""
        known = self.volume.array.ravel()[:: 1 + self.volume.array.size // 50_000]
        known = known[np.isfinite(known)]
        low, high = np.percentile(known, (0.1, 99.9)) if known.size else (0, 0)
        scaled = (self.volume.array - np.float32(low)) * np.float32((BINS - 1) / (high - low) if high > low else 0)
        return np.pad(np.clip(scaled, 0, BINS - 1.001), 1, mode="edge")

    @cached_property
    def samples(self) -> Samples:
        spread = np.arange(self.sample_count) * _EVEN_STEPS[:, None] % 1
        index = spread * (np.array(self.volume.grid.shape)[:, None] - 1)
        ras = self.volume.grid.to_ras(index.T).T.astype(np.float32)
        values, _ = self.read(ras, np.eye(4))
        known = np.isfinite(values)
        return Samples(np.ascontiguousarray(ras[:, known]), np.rint(values[known]).astype(np.intp))

    def read(self, ras: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Trilinear values at `matrix @ ras` (NaN outside), and their `(3, n)` gradients per mm of `ras`."""
        to_index = (np.linalg.inv(self.volume.affine) @ matrix).astype(np.float32)
        index = to_index[:3, :3] @ ras + (to_index[:3, 3:] + 1)
        shape = self._binned.shape
        within = np.clip(index, 0.5, np.array(shape, np.float32)[:, None] - 1.5)
        corner = np.floor(within)
        u, v, w = within - corner
        steps = np.array([shape[1] * shape[2], shape[2], 1])
        first = (steps.astype(float) @ corner).astype(np.intp)
        cube = self._binned.take(first + np.tensordot(steps, np.indices((2, 2, 2)), 1)[..., None])
        along_u = cube[1] - cube[0]
        square = cube[0] + u * along_u
        along_v = square[1] - square[0]
        line = square[0] + v * along_v
        along_u = along_u[0] + v * (along_u[1] - along_u[0])
        slopes = np.stack([_between(along_u, w), _between(along_v, w), line[1] - line[0]])
        values = _between(line, w)
        values[(within != index).any(axis=0)] = np.nan
        return values, to_index[:3, :3].T @ slopes


@dataclass(frozen=True, eq=False)
class Match:
    """`information` in nats, the share of samples that `overlap`, and how each `pulls`: d information / d place."""

    information: float
    overlap: float
    pulls: np.ndarray


def match(samples: Samples, fixed: Level, matrix: np.ndarray) -> Match:
    """Mutual information Σ p·ln(p / (p₁·p₂)) of a Parzen-smoothed joint histogram (Mattes 2003)."""
    values, slopes = fixed.read(samples.ras, matrix)
    known = np.isfinite(values)
    count = int(known.sum())
    if count < _FEWEST_SAMPLES:
        return Match(0.0, 0.0, np.zeros_like(slopes))
    values[~known] = 0
    slopes[:, ~known] = 0
    lower = np.floor(values)
    cell = samples.bins * BINS + lower.astype(np.intp)
    share = values - lower
    counts = np.bincount(cell, known - share, BINS**2) + np.bincount(cell + 1, share, BINS**2)
    joint = _PARZEN @ counts.reshape(BINS, BINS) @ _PARZEN / count + 1e-9
    surprise = np.log(joint / joint.sum(axis=0) / joint.sum(axis=1, keepdims=True))
    rise = np.diff((_PARZEN @ surprise @ _PARZEN).ravel() / count).astype(np.float32)
    return Match(float((joint * surprise).sum()), count / len(known), slopes * rise[cell])


def _between(ends: np.ndarray, share: np.ndarray) -> np.ndarray:
    return ends[0] + share * (ends[1] - ends[0])
