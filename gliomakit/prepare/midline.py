"""The plane between the hemispheres, found from the head's own symmetry and not from the frame that it lies in."""

import numpy as np

from gliomakit.core.volume import Volume, transform_points
from gliomakit.prepare.coarse import coarsened, smoothed
from gliomakit.prepare.registration import climb, merit
from gliomakit.prepare.similarity import Level


def side_mm(image: Volume, brain: Volume) -> np.ndarray:
    """Each voxel's distance from the plane in which a coarse image best mirrors itself, negative on one side."""
    stripped = image.with_array(np.where(brain.array, image.array, np.float32(0)))
    level = Level(smoothed(coarsened(stripped, 6), 3), 4000)
    inside = brain.grid.to_ras(np.argwhere(brain.array))
    center = inside.mean(axis=0)
    normals = [*brain.grid.axes.T, *np.linalg.eigh((inside - center).T @ (inside - center))[1].T]
    ends = [climb(level, level, reflection(normal, center)) for normal in normals]
    mirror = max(ends, key=lambda end: merit(level, level, end))
    normal = np.linalg.eigh(mirror[:3, :3] + mirror[:3, :3].T)[1][:, 0]
    on_plane = (center + transform_points(mirror, center)) / 2
    return (brain.grid.to_ras(np.moveaxis(np.indices(brain.grid.shape), 0, -1)) - on_plane) @ normal


def reflection(normal: np.ndarray, center: np.ndarray) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3] -= 2 * np.outer(normal, [*normal, -normal @ center])
    return matrix
