"""Lesions found in each visit's zones, and followed from visit to visit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from gliomakit.core.labels import Zone
from gliomakit.core.volume import Volume, bounding_box
from gliomakit.response.diameters import measure_diameters
from gliomakit.response.lesions import Diameters, Lesion, rank

_SPECK_ML = 0.014  # a ball 3 mm across
_SAME_PLACE_MM = 4  # allows for registration, and for brain that shifts between visits
_MOST_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Piece:
    """Connected tumor at one visit. `points` sample it together with its necrosis, in RAS."""

    enhancing: bool
    volume_ml: float
    diameters: Diameters
    points: np.ndarray


def pieces_of(zones: Volume) -> list[Piece]:
    """From the largest down. Patches of enhancement around one necrosis are one piece, as are patches of edema."""
    if not zones.array.any():
        return []
    zones, pieces = zones.crop(bounding_box(zones.array)), []
    for enhancing in (True, False):
        measured = zones.array == (Zone.ENHANCING if enhancing else Zone.NON_ENHANCING)
        extent = measured | (zones.array == Zone.NECROSIS) if enhancing else zones.array > 0
        numbers, _ = ndimage.label(extent, np.ones((3, 3, 3)))
        for number, box in enumerate(ndimage.find_objects(numbers), 1):
            grid, inside = zones.grid.crop(box), numbers[box] == number
            mask = Volume(inside & measured[box], grid.affine)
            if (volume_ml := int(mask.array.sum()) * grid.voxel_ml) >= _SPECK_ML:
                voxels = np.argwhere(inside)
                sample = np.random.default_rng(0).choice(voxels, min(len(voxels), _MOST_POINTS), replace=False)
                pieces.append(Piece(enhancing, volume_ml, measure_diameters(mask), grid.to_ras(sample)))
    return sorted(pieces, key=lambda piece: -piece.volume_ml)


def follow_lesions(visits: Sequence[Sequence[Piece] | None]) -> list[list[Lesion] | None]:
    """Each visit's lesions, from its pieces, in date order and in one frame. None means no outline."""
    kinds = zip(visits, _follow(visits, enhancing=True), _follow(visits, enhancing=False), strict=True)
    return [None if pieces is None else [*one, *other] for pieces, one, other in kinds]


def _follow(visits: Sequence[Sequence[Piece] | None], enhancing: bool) -> list[list[Lesion]]:
    """A piece continues the lesion that it overlaps most, wherever that has been at an earlier visit."""
    places: dict[str, list[KDTree]] = {}
    timeline = []
    for pieces in visits:
        named: dict[str, list[Piece]] = {}
        touched: dict[str, tuple[int, str]] = {}
        for piece in (piece for piece in pieces or () if piece.enhancing == enhancing):
            near = {name: count for name, trees in places.items() if (count := _count_near(piece.points, trees))}
            fresh = f"{'E' if enhancing else 'N'}{len(places.keys() | named.keys()) + 1}"
            name = max(near, key=near.__getitem__, default=fresh)
            named.setdefault(name, []).append(piece)
            touched |= {other: max(touched.get(other, (0, "")), (count, name)) for other, count in near.items()}
        merged = {other: into for other, (_, into) in touched.items() if other not in named}
        lesions = []
        for name, parts in named.items():
            places.setdefault(name, []).append(KDTree(np.concatenate([part.points for part in parts])))
            absorbed = tuple(other for other, into in merged.items() if into == name)
            pairs = sorted((part.diameters for part in parts), key=rank, reverse=True)
            counted = tuple(pair for pair in pairs if pair.measurable) or (pairs[0],)
            lesions.append(Lesion(name, enhancing, sum(part.volume_ml for part in parts), counted, absorbed))
        timeline.append(sorted(lesions, key=lambda lesion: int(lesion.name[1:])))
    return timeline


def _count_near(points: np.ndarray, trees: Sequence[KDTree]) -> int:
    near = np.zeros(len(points), bool)
    for tree in trees:
        near[~near] = np.isfinite(tree.query(points[~near], distance_upper_bound=_SAME_PLACE_MM)[0])
    return int(near.sum())
