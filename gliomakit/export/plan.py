"""What an export carries: named regions, target points and a probability, in one frame."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gliomakit.core.case import Origin
from gliomakit.core.errors import InputError
from gliomakit.core.labels import MapLabel
from gliomakit.core.points import Points
from gliomakit.core.stamp import Stamp
from gliomakit.core.volume import Volume, bounding_box, transform_points
from gliomakit.io.results import MapResult

ANATOMY_GRAY, REGION_GRAY, TARGET_GRAY = 3000, 3500, 4000  # in a burn-in; anatomy runs from 0 up to its value

Color = tuple[int, int, int]
Legend = Mapping[int, tuple[str, Color, int | None]]  # each label's name, color and gray value

COLORS = {"red": (230, 20, 20), "cyan": (0, 190, 220), "magenta": (235, 90, 235), "green": (60, 230, 90)}
MAP_LEGEND: Legend = {
    MapLabel.TUMOR_RICH: ("Tumor-rich", COLORS["red"], REGION_GRAY),
    MapLabel.TUMOR_POOR: ("Tumor-poor", COLORS["cyan"], None),
    MapLabel.OUTSIDE_TRAINING_RANGE: ("Outside the training range", COLORS["magenta"], None),
}


@dataclass(frozen=True, eq=False)
class Region:
    """A bool `mask` with some true voxels, on any grid.

    `label` is its value in a labelmap, and `gray` that in a burn-in. With no `gray` it is left out of the burn-in.
    """

    name: str
    label: int
    mask: Volume
    color: Color
    gray: int | None = None

    @property
    def points_ras(self) -> np.ndarray:
        return self.mask.grid.to_ras(np.argwhere(self.mask.array))

    @property
    def center_ras(self) -> np.ndarray:
        return self.mask.grid.to_ras([index.mean() for index in np.nonzero(self.mask.array)])

    @property
    def volume_ml(self) -> float:
        return int(np.count_nonzero(self.mask.array)) * self.mask.grid.voxel_ml


@dataclass(frozen=True, eq=False)
class Plan:
    """`anatomy` is the image that the rest was made on. With no `stamp`, no model stands behind the regions."""

    case: str
    anatomy: Volume
    regions: list[Region]
    targets: Points
    probability: Volume | None
    stamp: Stamp | None
    origin: Origin
    warnings: tuple[str, ...] = ()

    def moved(self, matrix: np.ndarray) -> "Plan":
        return replace(
            self,
            anatomy=self.anatomy.moved(matrix),
            regions=[replace(region, mask=region.mask.moved(matrix)) for region in self.regions],
            targets=replace(self.targets, ras=transform_points(matrix, self.targets.ras)),
            probability=self.probability and self.probability.moved(matrix),
        )


def plan_of(result: MapResult) -> Plan:
    regions = regions_of(result.labels, MAP_LEGEND)
    probability = occupied(result.probability)
    if probability is not None:
        probability = probability.with_array(probability.array.astype(np.float32)).finite()
        if probability.array.min() < -1e-3 or probability.array.max() > 1.001:
            raise InputError(f"The probability map of {result.case} runs outside 0 to 1. Make the map again.")
    return Plan(
        result.case, result.anatomy, regions, result.targets, probability, result.stamp, result.origin, result.warnings
    )


def regions_of(labels: Volume, legend: Legend) -> list[Region]:
    """The regions that a labelmap has, in the legend's order."""
    part = occupied(labels)
    if part is None:
        return []
    if len(unknown := part.array[~np.isin(part.array, [0, *legend])]):
        meanings = meanings_of(legend)
        raise InputError(f"The labels hold the value {unknown[0]:g}. Save a labelmap with only these: {meanings}.")
    masks = {label: occupied(part.with_array(part.array == label)) for label in legend}
    return [
        Region(name, int(label), mask, color, gray)
        for label, (name, color, gray) in legend.items()
        if (mask := masks[label]) is not None
    ]


def meanings_of(legend: Legend) -> str:
    return ", ".join(f"{label} {name.lower()}" for label, (name, _, _) in sorted(legend.items()))


def occupied(volume: Volume) -> Volume | None:
    """A copy of the box around the voxels that are not 0, if there are any."""
    filled = volume.array != 0
    if not filled.any():
        return None
    part = volume.crop(bounding_box(filled))
    return part.with_array(part.array.copy())
