"""A lesion's two perpendicular diameters in the axial plane."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume, bounding_box
from gliomakit.response.criteria import MEASURABLE_MM
from gliomakit.response.lesions import Diameters, rank


class _Search(NamedTuple):
    step_degrees: int
    line_gap_mm: float
    most_ties: int


_ROUGH, _FINE = _Search(5, 0.5, 6), _Search(1, 0.25, 40)
_FINE_SLICES = 3
_LARGE_SLICE = 0.7
_PIXEL_MM = 0.5
_SKEW_DEGREES = 5
_TIE_MM = 0.5
_LEAST_THICKNESS_MM = 6.5
_RIM_MM = 5
_TIP_MM = 2  # what is kept beyond the solid part, so that pointed ends keep their length


def measure_diameters(mask: Volume) -> Diameters:
    """In an axial slice of a mask that is not empty: the longest chord inside it, and the longest that crosses this
    one within 5° of a right angle. No chord passes over a hole, or follows a thin rim away from a solid part.
    Slices are planes of constant S, whatever the grid.

    Of the slices with 70% or more of the largest area, and of chords within 0.5 mm of the longest, the greatest
    product counts. Otherwise single voxels would choose, and an unchanged necrotic tumor could seem to grow by 40%.
    """
    mask = mask.crop(bounding_box(mask.array)).canonical()
    padded = np.pad(mask.array, 2).astype(np.float32)
    lesion = Volume(ndimage.gaussian_filter(padded, 0.5), mask.grid.widened(2, 2).affine)
    slices = resample(lesion, _axial_grid(lesion.grid), outside=0)
    level = min(0.5, 0.8 * float(slices.array.max()))  # smoothing must not erase a speck
    slices, thickness_mm = _without_rims(slices, level)
    areas = (slices.array > level).sum(axis=(0, 1))
    slice_mm = float(mask.grid.spacing_mm[2])
    too_thin = thickness_mm < max(_LEAST_THICKNESS_MM, 1.5 * slice_mm)
    outlines = {
        int(k): [(line - 1) * _PIXEL_MM for line in find_contours(np.pad(slices.array[..., k], 1), level)]
        for k in np.flatnonzero(areas >= _LARGE_SLICE * areas.max())
    }

    def measured(k: int, search: _Search) -> Diameters:
        ends = _crossing_pair(*_chords(outlines[k], search), search) / _PIXEL_MM
        long, short = slices.grid.to_ras(np.concatenate([ends, np.full((2, 2, 1), k)], axis=2))
        return Diameters(long, short, thickness_mm, too_thin, max(MEASURABLE_MM, round(2 * slice_mm, 1)))

    promising = sorted(outlines, key=lambda k: rank(measured(k, _ROUGH)))[-_FINE_SLICES:]
    return max((measured(k, _FINE) for k in promising), key=rank)


def _without_rims(slices: Volume, level: float) -> tuple[Volume, float]:
    """The solid part of a lesion, if it has one, and the width of the largest ball that fits into it."""
    inside = np.pad(slices.array[::2, ::2] > level, 1)
    spacing_mm = slices.grid.spacing_mm * (2, 2, 1)
    depth_mm = ndimage.distance_transform_edt(inside, spacing_mm)
    thickness_mm = 2 * float(depth_mm.max())
    if thickness_mm >= _LEAST_THICKNESS_MM:
        from_core_mm = ndimage.distance_transform_edt(depth_mm <= _RIM_MM / 2, spacing_mm)[1:-1, 1:-1, 1:-1]
        solid = from_core_mm <= _RIM_MM / 2 + _TIP_MM
        rows, columns, _ = slices.grid.shape
        slices = slices.with_array(slices.array * solid.repeat(2, 0).repeat(2, 1)[:rows, :columns])
    return slices, thickness_mm


def _axial_grid(grid: Grid) -> Grid:
    corners = grid.corners_ras
    step_mm = grid.spacing_mm[2] / np.ceil(grid.spacing_mm[2] - 1e-3)  # an axial grid's own slices are among these
    affine = np.diag([_PIXEL_MM, _PIXEL_MM, step_mm, 1])
    affine[:3, 3] = corners.min(axis=0)
    return Grid(tuple((np.ptp(corners, axis=0) / affine.diagonal()[:3]).astype(int) + 1), affine)


def _chords(outlines: list[np.ndarray], search: _Search) -> tuple[np.ndarray, np.ndarray]:
    """The chords inside closed outlines, along parallel lines in every direction: `(n, 2, 2)` ends, and degrees."""
    starts, stops = (np.concatenate([line[part] for line in outlines]) for part in (slice(-1), slice(1, None)))
    turns = np.radians(np.arange(0, 180, search.step_degrees))
    across = np.column_stack([-np.sin(turns), np.cos(turns)]) / search.line_gap_mm
    # Each vertex's place among the lines; the offset keeps the lines off the vertices of straight edges.
    before, after = (across[:, :1] * at[:, 0] + across[:, 1:] * at[:, 1] + 0.37 for at in (starts, stops))
    first = np.ceil(np.minimum(before, after))
    counts = (np.ceil(np.maximum(before, after)) - first).astype(int).ravel()
    hit = np.repeat(np.arange(len(counts)), counts)  # a direction and an edge, once for each line that crosses it
    turn, edge = np.divmod(hit, len(starts))
    line = first.take(hit) + np.arange(len(hit)) - (np.cumsum(counts) - counts)[hit]
    part = (line - before.take(hit)) / (after - before).take(hit)
    points = starts.take(edge, axis=0) + part[:, None] * (stops - starts).take(edge, axis=0)
    position = points[:, 0] * np.cos(turns)[turn] + points[:, 1] * np.sin(turns)[turn]
    # One key for direction, line and position sorts quickly. Along a line, crossings enter and leave in turn.
    lines, reach = 2 * np.abs(before).max() + 3, 4 * starts.max() + 4
    order = np.argsort((turn * lines + line) * reach + position)
    return points.take(order, axis=0).reshape(-1, 2, 2), turn[order[::2]] * search.step_degrees


def _crossing_pair(chords: np.ndarray, degrees: np.ndarray, search: _Search) -> np.ndarray:
    if not len(chords):  # a speck between the lines
        return np.zeros((2, 2, 2))
    lengths = np.linalg.norm(chords[:, 1] - chords[:, 0], axis=1)
    ties = np.flatnonzero(lengths >= lengths.max() - _TIE_MM)
    pairs = [(ties[0], np.argmin(lengths))]  # for a sliver that nothing crosses
    for long in ties[:: 1 + len(ties) // search.most_ties]:
        others = np.flatnonzero(np.abs((degrees - degrees[long]) % 180 - 90) <= _SKEW_DEGREES)
        crossing = others[_straddles(chords[long], chords[others]) & _straddles(chords[others], chords[long])]
        pairs += [(long, crossing[lengths[crossing].argmax()])] if len(crossing) else []
    best = max(pairs, key=lambda pair: lengths[pair[0]] * lengths[pair[1]])
    return chords[sorted(best, key=lambda chord: -lengths[chord])]


def _straddles(chord: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Whether a chord has an end on each side of a line."""
    direction, offsets = line[..., 1:, :] - line[..., :1, :], chord - line[..., :1, :]
    sides = direction[..., 0] * offsets[..., 1] - direction[..., 1] * offsets[..., 0]
    return np.asarray(sides[..., 0] * sides[..., 1] <= 0)
