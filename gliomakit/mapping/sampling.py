"""What training takes from a case: the features at each biopsy, and at points a few millimeters off."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import compress, groupby

import numpy as np
from scipy import ndimage

from gliomakit.core.errors import InputError
from gliomakit.core.labels import Zone
from gliomakit.io.biopsies import Biopsy
from gliomakit.learning.decisions import Arrays
from gliomakit.mapping.lattice import cells_of
from gliomakit.mapping.method import Examples, Method
from gliomakit.prepare.pipeline import PreparedCase

_DIRECTIONS = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]) / np.sqrt(3)  # a tetrahedron's corners
ERRORS_MM = np.array([0, *np.repeat((2, 3, 4, 5), len(_DIRECTIONS))])
_OFFSETS_MM = ERRORS_MM[:, None] * np.vstack([np.zeros(3), np.tile(_DIRECTIONS, (4, 1))])
UNKNOWN_ZONE = 0
OTHER_FRAME = (-1, -1, 1)  # RAS for LPS, or the reverse
_VIRTUAL_CLEARANCE_MM = 3.0  # from the enhancing tumor
_VIRTUAL_GAP_MM = 10.0


class Place(IntEnum):
    NOWHERE = 0
    OUTSIDE_IMAGE = 1
    OUTSIDE_BRAIN = 2
    BRAIN = 3
    LESION = 4

    @property
    def problem(self) -> str:
        """Why a biopsy here, that cannot be used, is left out."""
        return {
            Place.NOWHERE: "the case has no room in its edema for this virtual biopsy",
            Place.OUTSIDE_IMAGE: "it lies outside the image",
            Place.OUTSIDE_BRAIN: "it lies outside the brain",
        }.get(self, "an image has no data (NaN, Inf or the end of a slab) around it")


@dataclass(frozen=True, eq=False)
class BiopsySet:
    """A cohort's usable biopsies, with each method's `features` as `(biopsies, d)`.

    `sources` has, for each, its case's result of `sample_biopsies` and its row in that.
    """

    biopsies: list[Biopsy]
    patients: np.ndarray
    zones: np.ndarray
    features: dict[str, np.ndarray]
    sources: list[tuple[Mapping[str, np.ndarray], int]]

    @property
    def high(self) -> np.ndarray:
        return np.array([biopsy.high for biopsy in self.biopsies], bool)

    @property
    def virtual(self) -> np.ndarray:
        return np.array([biopsy.virtual for biopsy in self.biopsies], bool)

    def examples(self, method: Method) -> Examples:
        return examples_of(self.biopsies, self.features[method.name], self.patients)

    def around(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        """The first method's features at each of `ERRORS_MM` from these biopsies, read one case at a time."""
        for _, group in groupby((self.sources[number] for number in numbers), lambda source: id(source[0])):
            samples, rows = zip(*group, strict=True)
            yield samples[0]["around"][list(rows)]

    def where(self, kept: np.ndarray) -> "BiopsySet":
        features = {name: values[kept] for name, values in self.features.items()}
        biopsies, sources = list(compress(self.biopsies, kept)), list(compress(self.sources, kept))
        return BiopsySet(biopsies, self.patients[kept], self.zones[kept], features, sources)

    def gaps_mm(self) -> np.ndarray:
        """Each biopsy's distance to the nearest other one of its case."""
        ras = np.array([biopsy.ras for biopsy in self.biopsies])
        cases = np.array([biopsy.case.name for biopsy in self.biopsies])
        gaps = np.empty(len(ras))
        for members in (cases == case for case in set(cases)):
            distances = np.linalg.norm(ras[members][:, None] - ras[members], axis=-1)
            np.fill_diagonal(distances, np.inf)
            gaps[members] = distances.min(axis=1)
        return gaps


def examples_of(biopsies: Sequence[Biopsy], features: np.ndarray, patients: np.ndarray) -> Examples:
    high, percent = np.array([b.high for b in biopsies], bool), np.array([b.percent for b in biopsies], float)
    return Examples(features, high, percent, patients)


def places_of(case: PreparedCase, ras: np.ndarray) -> np.ndarray:
    in_lesion = case.lesion.at(ras) if case.lesion else np.zeros(len(ras), bool)
    return np.select(
        [in_lesion, case.brain.at(ras), case.reference.grid.contains(ras)],
        [Place.LESION, Place.BRAIN, Place.OUTSIDE_BRAIN],
        Place.OUTSIDE_IMAGE,
    )


def check_frame(as_stated: np.ndarray, as_other: np.ndarray) -> None:
    """In a head that is centered on the origin, points in the wrong frame still lie in the brain."""
    stated, other = (as_stated == Place.LESION).sum(), (as_other == Place.LESION).sum()
    if other > max(stated, len(as_stated) / 2):
        raise InputError(
            f"Only {stated} of {len(as_stated)} biopsies lie inside their lesion, but {other} would with RAS and LPS "
            "exchanged. Check whether the coordinates are r, a, s or l, p, s."
        )


def zones_at(case: PreparedCase, ras: np.ndarray) -> np.ndarray:
    """Brain around the lesion counts as non-enhancing. Without a lesion or T1+C, the zones are unknown."""
    if not case.zones or "t1c" not in case.images:
        return np.full(len(ras), UNKNOWN_ZONE)
    zones, unseen = case.zones.at(ras), case.unzoned.at(ras) if case.unzoned else False
    return np.where(zones > 0, zones, np.where(unseen, UNKNOWN_ZONE, Zone.NON_ENHANCING))


def with_virtual_placed(case: PreparedCase, ras: np.ndarray) -> np.ndarray:
    """Points that are NaN, placed at random in the edema and apart, as long as there is room."""
    unplaced = np.flatnonzero(np.isnan(ras[:, 0]))
    if not (len(unplaced) and case.zones):
        return ras
    grid, ras = case.zones.grid, ras.copy()
    core = np.isin(case.zones.array, (Zone.ENHANCING, Zone.NECROSIS))
    near_core = ndimage.maximum_filter(core, 2 * np.ceil(_VIRTUAL_CLEARANCE_MM / grid.spacing_mm).astype(int) + 1)
    pool = grid.to_ras(np.argwhere((case.zones.array == Zone.NON_ENHANCING) & ~near_core))
    pool = np.random.default_rng(0).permutation(pool)
    for number in unplaced:
        if len(pool):
            ras[number] = pool[0]
            pool = pool[np.linalg.norm(pool - pool[0], axis=1) >= _VIRTUAL_GAP_MM]
    return ras


def features_at(case: PreparedCase, method: Method, ras: np.ndarray) -> np.ndarray:
    """The features of the cell that the map shows at each of `(n, 3)` points."""
    grid = case.brain.grid
    cells = cells_of(case, method.spacing_mm, np.clip(grid.nearest_voxel(ras), 0, np.array(grid.shape) - 1))
    return method.extractor(case, cells)(cells.indices)[cells.of_voxel]


def sample_biopsies(case: PreparedCase, methods: Sequence[Method], ras: np.ndarray) -> Arrays:
    """Each method's features by its name and, as `around`, the first one's at each of `ERRORS_MM`."""
    points = (ras[:, None] + _OFFSETS_MM).reshape(-1, 3)
    around = features_at(case, methods[0], points).reshape(len(ras), len(ERRORS_MM), -1)
    others = {method.name: features_at(case, method, ras) for method in methods[1:]}
    return {methods[0].name: around[:, 0], **others, "around": around}
