"""Smooth random fields, defined in mm so that every grid shows the same ones."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial.transform import Rotation

from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume

FIELD_OF_VIEW_MM = np.array([180.0, 210.0, 160.0])


def phantom_grid(spacing_mm: ArrayLike) -> Grid:
    """An axial grid over the head, which is centered on the origin."""
    return Grid((1, 1, 1), np.diag([*FIELD_OF_VIEW_MM, 1])).with_spacing(spacing_mm)


def positions_mm(grid: Grid) -> list[np.ndarray]:
    """R, A and S of an axial grid's voxels, as arrays that broadcast."""
    indices = np.ogrid[tuple(map(slice, grid.shape))]
    return [(index * grid.affine[n, n] + grid.affine[n, 3]).astype(np.float32) for n, index in enumerate(indices)]


def random_field(rng: np.random.Generator, grid: Grid, scale_mm: ArrayLike) -> np.ndarray:
    """Mean 0, SD about 1, with blobs about `scale_mm` across."""
    coarse = phantom_grid(np.asarray(scale_mm) / 2)
    noise = ndimage.gaussian_filter(rng.standard_normal(coarse.shape, dtype=np.float32), 0.8, mode="wrap")
    return resample(Volume(noise / (0.85 * noise.std()), coarse.affine), grid, outside=0).array


def rigid(turn_deg: ArrayLike, shift_mm: ArrayLike) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(np.array(turn_deg), degrees=True).as_matrix(), shift_mm
    return matrix


def step(distance_mm: np.ndarray, width_mm: float = 1.5) -> np.ndarray:
    """From 0 to 1 as the distance passes zero: the share of a voxel on the positive side of a border."""
    return np.clip(distance_mm / np.float32(width_mm) + np.float32(0.5), 0, 1)


def depth_in_ellipsoid(position: list[np.ndarray], center_mm: ArrayLike, radii_mm: ArrayLike) -> np.ndarray:
    """Roughly the distance in mm to an ellipsoid's surface, positive inside."""
    center, radii = np.asarray(center_mm, np.float32), np.asarray(radii_mm, np.float32)
    return (1 - np.sqrt(sum(((x - c) / r) ** 2 for x, c, r in zip(position, center, radii, strict=True)))) * radii.min()
