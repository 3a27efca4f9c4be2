"""Biopsy targets: the map's best peaks that a needle can miss by a little and still hit tumor-rich tissue."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from gliomakit.core.labels import MapLabel
from gliomakit.core.points import NO_POINTS, Points
from gliomakit.core.resample import resample
from gliomakit.core.volume import Volume, bounding_box
from gliomakit.mapping.dense import TumorMap
from gliomakit.prepare.morphology import eroded

NEIGHBORHOOD_MM = 3.0
GAP_MM = 10.0
MOST_TARGETS = 5

# In order of preference: the labels required of a target, their radius, and the radius that must be allowed.
_RICH, _FAMILIAR = (MapLabel.TUMOR_RICH,), (MapLabel.TUMOR_RICH, MapLabel.TUMOR_POOR)
_MAPPED = (*_FAMILIAR, MapLabel.OUTSIDE_TRAINING_RANGE)
_CRITERIA = (
    (_RICH, NEIGHBORHOOD_MM, NEIGHBORHOOD_MM),
    (_RICH, 0, NEIGHBORHOOD_MM),
    (_RICH, 0, NEIGHBORHOOD_MM / 2),
    (_FAMILIAR, 0, NEIGHBORHOOD_MM),
    (_MAPPED, 0, NEIGHBORHOOD_MM),
    (_MAPPED, 0, NEIGHBORHOOD_MM / 2),
    (_MAPPED, 0, 0),
)


@dataclass(frozen=True, eq=False)
class Targets:
    """`missed_rules` lists, for each of `points`, the parts of the strict rule that it does not meet."""

    points: Points
    missed_rules: list[list[str]]

    @property
    def warnings(self) -> list[str]:
        rows = zip(self.points.labels, self.missed_rules, strict=True)
        return [f"{label}, as proposed, {' and '.join(rules)}." for label, rules in rows if rules]


NO_TARGETS = Targets(NO_POINTS, [])


def find_targets(tumor_map: TumorMap, allowed: Volume, count: int = MOST_TARGETS) -> Targets:
    """Return peaks of the probability, averaged over the neighborhood, best first and `GAP_MM` or more apart.

    The strict rule is that every voxel within `NEIGHBORHOOD_MM` of a target is tumor-rich, like the training data, and
    `allowed`. If no voxel meets it, the targets are those of the first criterion that some voxel meets. A target's
    own voxel is always mapped and `allowed`. Where the method gives an uncertainty, it is taken off the probability.
    """
    allowed = resample(allowed, tumor_map.labels.grid)
    if not (is_eligible := allowed.array & (tumor_map.labels.array != MapLabel.NOT_MAPPED)).any():
        return NO_TARGETS
    box = bounding_box(is_eligible, 2 * NEIGHBORHOOD_MM / allowed.grid.spacing_mm)
    labels, allowed = tumor_map.labels.crop(box), allowed.with_array(is_eligible).crop(box)
    for required_labels, label_radius_mm, allowed_radius_mm in _CRITERIA:
        is_candidate = _erode(labels.with_array(np.isin(labels.array, required_labels)), label_radius_mm)
        if (is_candidate := is_candidate & _erode(allowed, allowed_radius_mm)).any():
            break
    score = tumor_map.values["probability"].array[box]
    if "uncertainty" in tumor_map.values:
        score = score - tumor_map.values["uncertainty"].array[box]
    ras = _select_peaks(labels.with_array(score), is_candidate, count)
    points = Points([f"Target {rank}" for rank in range(1, len(ras) + 1)], ras)
    return Targets(points, [_list_missed_rules(labels, allowed, point) for point in ras])


def _erode(mask: Volume, radius_mm: float) -> np.ndarray:
    """Erode with background beyond the grid, where nothing is known."""
    return eroded(mask.with_array(np.pad(mask.array, 1)), radius_mm).array[1:-1, 1:-1, 1:-1]


def _select_peaks(score: Volume, is_candidate: np.ndarray, count: int) -> np.ndarray:
    reach = np.ceil(NEIGHBORHOOD_MM / score.grid.spacing_mm).astype(int)
    score = score.crop(box := bounding_box(is_candidate, 3 * reach))
    smoothed = ndimage.gaussian_filter(score.array, NEIGHBORHOOD_MM / 2 / score.grid.spacing_mm)
    smoothed = np.where(is_candidate[box], smoothed, -np.inf)
    is_peak = is_candidate[box] & (smoothed == ndimage.maximum_filter(smoothed, 2 * reach + 1))
    candidates = score.grid.to_ras(np.argwhere(is_peak))[np.argsort(-smoothed[is_peak], kind="stable")]
    selected: list[np.ndarray] = []
    while len(candidates) and len(selected) < count:
        selected.append(candidates[0])
        candidates = candidates[np.linalg.norm(candidates - selected[-1], axis=1) >= GAP_MM]
    return np.reshape(selected, (-1, 3))


def _list_missed_rules(labels: Volume, allowed: Volume, ras: np.ndarray) -> list[str]:
    grid = labels.grid
    reach = np.ceil(NEIGHBORHOOD_MM / grid.spacing_mm).astype(int)
    offsets = np.argwhere(np.ones(2 * reach + 1)) - reach
    offsets = offsets[np.linalg.norm(offsets * grid.spacing_mm, axis=1) <= NEIGHBORHOOD_MM + 1e-3]
    neighbors = grid.to_ras(grid.nearest_voxel(ras) + offsets)
    own_label, rules = labels.at(ras[None])[0], []
    if own_label == MapLabel.OUTSIDE_TRAINING_RANGE:
        rules.append("lies where the images are unlike the training data")
    elif own_label == MapLabel.TUMOR_POOR:
        rules.append("is not tumor-rich")
    elif (labels.at(neighbors) != MapLabel.TUMOR_RICH).any():
        rules.append(f"is not tumor-rich for {NEIGHBORHOOD_MM:g} mm all around")
    if not allowed.at(neighbors).all():
        rules.append(f"lies within {NEIGHBORHOOD_MM:g} mm of necrosis, fluid, a vessel or the mapped lesion's border")
    return rules
