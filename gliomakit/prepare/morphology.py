"""Morphology of bool volumes, with sizes in mm. Balls are exact on any spacing."""

from itertools import product

import numpy as np
from scipy import ndimage

from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume


def distance_mm(mask: Volume, most_mm: float) -> np.ndarray:
    """The distance to the nearest true voxel, exact up to `most_mm` and larger than that elsewhere.

    The bound makes this much quicker than a full distance transform.
    """
    squares = np.where(mask.array, np.float32(0), np.float32((most_mm + 1) ** 2))
    for axis, spacing in enumerate(mask.grid.spacing_mm):
        before = np.moveaxis(squares, axis, 0).copy()
        after = before.copy()
        for step in range(1, min(int(most_mm / spacing + 1e-3), len(before)) + 1):
            cost = np.float32((step * spacing) ** 2)
            reach = before + cost
            np.minimum(after[step:], reach[:-step], out=after[step:])
            np.minimum(after[:-step], reach[step:], out=after[:-step])
        squares = np.moveaxis(after, 0, axis)
    return np.sqrt(squares, order="C")


def depth_mm(mask: Volume, most_mm: float) -> np.ndarray:
    """The distance to the nearest voxel of the grid that is outside the mask."""
    return distance_mm(mask.with_array(~mask.array), most_mm)


def dilated(mask: Volume, radius_mm: float) -> Volume:
    return mask.with_array(distance_mm(mask, radius_mm) <= radius_mm + 1e-3)


def eroded(mask: Volume, radius_mm: float) -> Volume:
    return mask.with_array(depth_mm(mask, radius_mm) > radius_mm + 1e-3)


def opened(mask: Volume, radius_mm: float) -> Volume:
    return dilated(eroded(mask, radius_mm), radius_mm)


def closed(mask: Volume, radius_mm: float) -> Volume:
    """The mask with its holes, and its clefts narrower than a ball, filled."""
    room = np.ceil(radius_mm / mask.grid.spacing_mm).astype(int) + 1
    padded = mask.with_array(np.pad(mask.array, room[:, None]))
    result = eroded(filled(dilated(padded, radius_mm)), radius_mm)
    return mask.with_array(result.array[tuple(slice(extra, -extra) for extra in room)])


def filled(mask: Volume) -> Volume:
    """The mask with all that it encloses."""
    pieces, _ = ndimage.label(np.pad(~mask.array, 1, constant_values=True))
    return mask.with_array(pieces[1:-1, 1:-1, 1:-1] != 1)


def largest_piece(mask: Volume) -> Volume:
    pieces, _ = ndimage.label(mask.array)
    return mask.with_array(pieces == 1 + np.bincount(pieces[mask.array], minlength=2)[1:].argmax())


def pieces_touching(mask: Volume, seeds: np.ndarray) -> Volume:
    """The connected pieces of a mask that hold a seed."""
    pieces, count = ndimage.label(mask.array)
    kept = np.zeros(count + 1, bool)
    kept[pieces[seeds & mask.array]] = True
    return mask.with_array(kept[pieces])


def volume_ml(mask: Volume) -> float:
    return np.count_nonzero(mask.array) * mask.grid.voxel_ml


def area_on_faces_mm2(mask: Volume, grid: Grid) -> float:
    """How much of a grid's six outermost planes a mask covers."""
    area_mm2 = 0.0
    for axis, end in product(range(3), (slice(1), slice(-1, None))):
        face = grid.crop(tuple(end if other == axis else slice(None) for other in range(3)))
        area_mm2 += 1000 * volume_ml(resample(mask, face)) / grid.spacing_mm[axis]
    return area_mm2
