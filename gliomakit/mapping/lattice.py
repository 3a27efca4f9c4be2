"""A method's own grid, laid over one patient. Training and mapping both see a voxel through the cell that holds it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gliomakit.core.resample import average_within
from gliomakit.core.volume import Grid, transform_points
from gliomakit.prepare.pipeline import PreparedCase


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells `(n, 3)` of a grid that just holds them all. `of_voxel` gives the row for each voxel that was asked for."""

    grid: Grid
    indices: np.ndarray
    of_voxel: np.ndarray


def cells_of(case: PreparedCase, spacing_mm: Sequence[float], voxels: np.ndarray) -> Cells:
    """The cells that hold `(n, 3)` voxels of the brain's grid, or the true voxels of a mask on it.

    The cells follow the reference's axes and start from the brain's center of mass, so they stay with the anatomy
    under any voxel order, spacing, cropping or rigid motion.
    """
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = case.brain.grid.axes * spacing_mm, case.center_ras
    to_cells = np.linalg.inv(affine) @ case.brain.affine
    # The small excess settles, always the same way, voxels that lie just between two cells.
    parts = [np.floor(to_cells[:3, :3] @ part + (to_cells[:3, 3:] + 0.501)).astype(np.int16) for part in _parts(voxels)]
    low = np.min([part.min(axis=1) for part in parts], axis=0)
    shape = tuple((np.max([part.max(axis=1) for part in parts], axis=0) - low + 1).tolist())
    affine[:3, 3] = transform_points(affine, low)
    numbers = np.concatenate([np.ravel_multi_index(tuple(p - low[:, None]), shape) for p in parts], dtype=np.int32)
    used = np.zeros(math.prod(shape), bool)
    used[numbers] = True
    return Cells(Grid(shape, affine), np.argwhere(used.reshape(shape)), (np.cumsum(used, dtype=np.int32) - 1)[numbers])


def _parts(voxels: np.ndarray) -> Iterator[np.ndarray]:
    """Indices as `(3, n)`. Those of a mask come a plane at a time: all at once they would take 24 bytes a voxel."""
    if voxels.dtype != bool:
        yield voxels.T
        return
    for i in np.flatnonzero(voxels.any(axis=(1, 2))):
        j, k = np.nonzero(voxels[i])
        yield np.array([np.full_like(j, i), j, k], float)


def tissue_on(case: PreparedCase, contrasts: Sequence[str], grid: Grid) -> tuple[np.ndarray, list[np.ndarray]]:
    """The brain's share of each voxel of `grid`, and each contrast's mean over that share.

    This is the one resampling that an image gets. What lies outside the brain (skull, zeros or NaN) never counts.
    """
    return average_within(case.brain, [case.images[role] for role in contrasts], grid)
