"""An array together with its place in the patient."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # its own inverse

Box = tuple[slice, ...]


def transform_points(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Apply a 4×4 matrix to `(..., 3)` points. Each coordinate of the result lies together, which numpy is quick on."""
    points = np.asarray(points, dtype=float)
    return (matrix[:3, :3] @ points.reshape(-1, points.shape[-1]).T + matrix[:3, 3:]).T.reshape(points.shape)


def bounding_box(mask: np.ndarray, margin: ArrayLike = 0) -> Box:
    """The slices around the true voxels of a 3D mask that has some, wider by `margin` voxels where there is room."""
    plane = np.asarray(mask.any(axis=2))
    used = [np.flatnonzero(line) for line in (plane.any(axis=1), plane.any(axis=0), mask.any(axis=(0, 1)))]
    margins = np.ceil(np.broadcast_to(margin, 3)).astype(int)
    return tuple(
        slice(max(0, line[0] - extra), min(size, line[-1] + 1 + extra))
        for line, extra, size in zip(used, margins, mask.shape, strict=True)
    )


def packed(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """A copy of a 3D array in C order. Plane by plane, a change of order stays in the processor's cache."""
    copy = np.empty(array.shape, dtype or array.dtype)
    for plane in range(array.shape[1]):
        copy[:, plane] = array[:, plane].copy("K")
    return copy


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxel centers: `affine` takes an index `(i, j, k, 1)` to RAS in mm."""

    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def axes(self) -> np.ndarray:
        """The orthonormal directions, as columns, nearest to those of i, j and k."""
        left, _, right = np.linalg.svd(self.affine[:3, :3] / self.spacing_mm)
        return left @ right

    @property
    def corners_ras(self) -> np.ndarray:
        """The centers of the eight corner voxels."""
        return self.to_ras(list(product(*[(0, size - 1) for size in self.shape])))

    def to_ras(self, index: ArrayLike) -> np.ndarray:
        return transform_points(self.affine, index)

    def to_index(self, ras: ArrayLike) -> np.ndarray:
        """Continuous indices of `(..., 3)` points."""
        return transform_points(np.linalg.inv(self.affine), ras)

    def nearest_voxel(self, ras: ArrayLike) -> np.ndarray:
        """Integer indices, which may lie outside the grid."""
        return np.floor(self.to_index(ras) + 0.5).astype(int)

    def contains(self, ras: ArrayLike) -> np.ndarray:
        voxel = self.nearest_voxel(ras)
        return np.asarray(((voxel >= 0) & (voxel < self.shape)).all(axis=-1))

    def matches(self, other: "Grid", tolerance_mm: float = 0.01) -> bool:
        return self.shape == other.shape and bool(np.abs(self.corners_ras - other.corners_ras).max() < tolerance_mm)

    def crop(self, box: Box) -> "Grid":
        starts, stops, steps = zip(*(part.indices(n) for part, n in zip(box, self.shape, strict=True)), strict=True)
        affine = self.affine @ np.diag([*steps, 1])
        affine[:3, 3] = self.to_ras(starts)
        return Grid(tuple(len(range(*part)) for part in zip(starts, stops, steps, strict=True)), affine)

    def widened(self, before: ArrayLike, after: ArrayLike) -> "Grid":
        """With so many more voxels before and after it, along each axis. A fraction of a voxel shifts it."""
        affine = self.affine.copy()
        affine[:3, 3] = self.to_ras(-np.broadcast_to(before, 3))
        return Grid(tuple(np.rint(np.add(self.shape, before) + after).astype(int).tolist()), affine)

    def with_spacing(self, spacing_mm: ArrayLike) -> "Grid":
        """An unsheared grid with the same center and extent."""
        spacing = np.broadcast_to(np.asarray(spacing_mm, dtype=float), 3)
        counts = self.spacing_mm * self.shape / spacing + 1e-3  # the excess settles halves always the same way
        shape = np.maximum(1, np.rint(counts)).astype(int)
        affine = np.eye(4)
        affine[:3, :3] = self.axes * spacing
        affine[:3, 3] = self.corners_ras.mean(axis=0) - affine[:3, :3] @ ((shape - 1) / 2)
        return Grid(tuple(shape.tolist()), affine)


@dataclass(frozen=True, eq=False)
class Volume:
    """`array[i, j, k]` lies at `affine @ (i, j, k, 1)`, in RAS mm. A series has a fourth axis. NaN means no data."""

    array: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        return Grid(self.array.shape[:3], self.affine)

    def with_array(self, array: np.ndarray) -> "Volume":
        return Volume(array, self.affine)

    def finite(self) -> "Volume":
        """With 0 for NaN and Inf, for files that other programs read."""
        if self.array.dtype.kind != "f" or np.isfinite(self.array).all():
            return self
        return self.with_array(np.nan_to_num(self.array, posinf=0, neginf=0))

    def moved(self, matrix: np.ndarray) -> "Volume":
        """The same voxels, carried elsewhere by a 4×4 matrix in RAS. Nothing is resampled."""
        return Volume(self.array, matrix @ self.affine)

    def crop(self, box: Box) -> "Volume":
        return Volume(self.array[box], self.grid.crop(box).affine)

    def at(self, ras: ArrayLike, outside: float = 0) -> np.ndarray:
        """The values of the voxels that hold `(n, 3)` points."""
        voxel = np.clip(self.grid.nearest_voxel(ras), 0, np.array(self.grid.shape) - 1)
        values = self.array[tuple(voxel.T)]
        values[~self.grid.contains(ras)] = outside
        return values

    def canonical(self) -> "Volume":
        """A view whose i, j and k run as nearly as they can toward right, anterior and superior."""
        axes = self.grid.axes
        order = max(permutations(range(3)), key=lambda order: np.abs(axes[range(3), order]).sum())
        flips = tuple(slice(None, None, -1 if sign < 0 else 1) for sign in axes[range(3), order])
        return self.transposed(order).crop(flips)

    def transposed(self, order: Iterable[int]) -> "Volume":
        """A view of the same anatomy with i, j and k in another order."""
        order = list(order)
        return Volume(self.array.transpose(*order, *range(3, self.array.ndim)), self.affine[:, [*order, 3]])
