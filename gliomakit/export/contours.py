"""A slice's mask as polygons that every reader fills alike, and polygons as a mask.

Some readers cut a contour out of the one around it, and others fill both, which closes a ring. So a hole is never a
contour of its own here: a channel of no width joins it to its surroundings (the keyhole of PS3.3 C.8.8.6.3).
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

Corner = tuple[int, int]


def polygons_of(mask: np.ndarray, most_corners: int) -> list[np.ndarray]:
    """`(n, 2)` indices along the pixels' borders, so that no pixel center is in doubt and each area is exact.

    A mask that would need more than `most_corners` in one polygon is cut in two.
    """
    polygons = _trace(mask)
    if all(len(polygon) <= most_corners for polygon in polygons):
        return polygons
    half = len(mask) // 2
    second = [polygon + np.array([half, 0]) for polygon in polygons_of(mask[half:], most_corners)]
    return polygons_of(mask[:half], most_corners) + second


def filled(polygons: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centers lie inside the polygons, by the even-odd rule."""
    start = np.concatenate(polygons)
    end = np.concatenate([part for polygon in polygons for part in (polygon[1:], polygon[:1])])
    first, last = np.sort(np.ceil([start[:, 1], end[:, 1]]).clip(0, shape[1]).astype(int), axis=0)
    edge = np.repeat(np.arange(len(start)), last - first)  # once for each line of pixels that it crosses
    line = first[edge] + np.arange(len(edge)) - np.searchsorted(edge, edge)
    start, step = start[edge], (end - start)[edge]
    crossing = np.ceil(start[:, 0] + (line - start[:, 1]) * step[:, 0] / step[:, 1]).clip(0, shape[0]).astype(int)
    crossings = np.zeros((shape[0] + 1, shape[1]), bool)
    np.logical_xor.at(crossings, (crossing, line), True)
    return np.logical_xor.accumulate(crossings)[:-1]


def _trace(mask: np.ndarray) -> list[np.ndarray]:
    padded = np.zeros(np.add(mask.shape, 2), bool)
    padded[1:-1, 1:-1] = mask
    exits: dict[Corner, list[Corner]] = defaultdict(list)  # corner (i, j) is where pixel (i, j) of the mask begins
    for beside, start, end in (
        (padded[1:-1, :-2], (0, 0), (1, 0)),
        (padded[2:, 1:-1], (1, 0), (1, 1)),
        (padded[1:-1, 2:], (1, 1), (0, 1)),
        (padded[:-2, 1:-1], (0, 1), (0, 0)),
    ):
        for i, j in np.argwhere(mask & ~beside).tolist():
            exits[i + start[0], j + start[1]].append((i + end[0], j + end[1]))
    gaps, _ = ndimage.label(~padded, np.ones((3, 3)))
    for number, (rows, _) in enumerate(ndimage.find_objects(gaps)[1:], 2):  # the first gap is the outside
        i, j = rows.start - 1, int(np.argmax(gaps[rows.start] == number)) - 1
        wall = next((row, j) for row in range(i - 1, -1, -1) if (row, j) in exits)
        exits[i, j].append(wall)
        exits[wall].append((i, j))
    return [_without_straight_runs(_circuit(exits, corner)) - 0.5 for corner in exits if exits[corner]]


def _circuit(exits: dict[Corner, list[Corner]], start: Corner) -> np.ndarray:
    """Use up every edge that connects to a corner, in one closed walk (Hierholzer's algorithm)."""
    path, walk = [start], []
    while path:
        if exits[path[-1]]:
            path.append(exits[path[-1]].pop())
        else:
            walk.append(path.pop())
    return np.array(walk[::-1])


def _without_straight_runs(walk: np.ndarray) -> np.ndarray:
    heading = np.sign(walk[1:] - walk[:-1])
    return walk[:-1][(heading != heading[np.arange(-1, len(heading) - 1)]).any(axis=1)]
