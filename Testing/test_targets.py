"""The strict rule for targets, and the next best positions where no voxel meets it."""

import numpy as np
import pytest

from gliomakit import Volume
from gliomakit.core.labels import MapLabel
from gliomakit.mapping.dense import TumorMap
from gliomakit.mapping.targets import find_targets

RADIUS_MM = np.linalg.norm(np.indices((51, 51, 51)) - 25, axis=0)


def find_targets_in_ball(label, necrosis_radius_mm):
    """The lesion is a ball of radius 20 mm, whose probability peaks in its necrotic center."""
    lesion = Volume(RADIUS_MM <= 20, np.eye(4))
    probability = lesion.with_array((lesion.array * (1 - RADIUS_MM / 50)).astype(np.float32))
    tumor_map = TumorMap(lesion, lesion.with_array(lesion.array * np.uint8(label)), {"probability": probability})
    targets = find_targets(tumor_map, lesion.with_array(lesion.array & (necrosis_radius_mm < RADIUS_MM)))
    return targets, np.linalg.norm(targets.points.ras - 25, axis=1)


def test_strict_targets_keep_3_mm_from_necrosis_and_miss_no_rule():
    targets, radii_mm = find_targets_in_ball(MapLabel.TUMOR_RICH, 10)
    assert len(radii_mm) == 5 and (radii_mm > 12.5).all() and targets.warnings == []


@pytest.mark.parametrize(
    ("label", "necrosis_radius_mm", "missed_rule"),
    [
        (MapLabel.TUMOR_RICH, 16, "within 3 mm of necrosis"),
        (MapLabel.TUMOR_RICH, 19, "within 3 mm of necrosis"),
        (MapLabel.TUMOR_POOR, 10, "is not tumor-rich"),
        (MapLabel.OUTSIDE_TRAINING_RANGE, 10, "unlike the training data"),
    ],
)
def test_next_best_targets_name_the_missed_rule_and_avoid_necrosis(label, necrosis_radius_mm, missed_rule):
    targets, radii_mm = find_targets_in_ball(label, necrosis_radius_mm)
    assert len(radii_mm) and (radii_mm > necrosis_radius_mm).all() and (radii_mm <= 20).all()
    assert all(any(missed_rule in rule for rule in rules) for rules in targets.missed_rules)


def test_wholly_necrotic_lesion_has_no_target():
    assert find_targets_in_ball(MapLabel.TUMOR_RICH, 20)[0].points.labels == []
