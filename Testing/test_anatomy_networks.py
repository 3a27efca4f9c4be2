"""The networks on real patients and heads that they were not trained on. Cavities, blood and vessels are simulated."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from gliomakit import InputError, Volume, read_volume
from gliomakit.core.case import Case, Outline
from gliomakit.core.labels import Zone
from gliomakit.core.resample import resample
from gliomakit.core.volume import bounding_box
from gliomakit.io.cases import find_case, read_case
from gliomakit.io.weights import PACKAGED_DIRECTORY, WEIGHTS_VARIABLE
from gliomakit.prepare.brain import find_brain
from gliomakit.prepare.hazards import hazards
from gliomakit.prepare.orientation import find_upright_rotation, rotate_channels
from gliomakit.prepare.tissue import coarse_brain
from Testing.benchmarks.brain import compute_scores
from Testing.prepare_cases import dice, patient, phantom_case, prepared, zones_on

PATIENT = "TCGA-06-0187"  # a ring-enhancing glioblastoma


@pytest.fixture(scope="module")
def labels(data):
    return read_volume(data / "glioma_labels" / f"{PATIENT}.nii.gz")


@pytest.fixture(scope="module")
def case(data):
    return replace(read_case(find_case(data / "glioma" / PATIENT)), lesion=None)


@pytest.fixture(scope="module")
def core(labels):
    return ndimage.binary_closing(np.isin(labels.array, (1, 4)), iterations=2)


def fill_region(case, region, percentiles):
    """Return the case with each contrast in `region` set to a percentile of its own brain, with a little noise."""
    images, noise = dict(case.images), np.random.default_rng(0).normal(1, 0.03, region.sum())
    for role, percentile in percentiles.items():
        array = images[role].array.astype(np.float32)
        array[region] = np.percentile(array[array > 0], percentile) * noise
        images[role] = images[role].with_array(array)
    return replace(case, images=images)


def test_packaged_weights_are_at_most_12_mb():
    assert 1e6 < sum(path.stat().st_size for path in PACKAGED_DIRECTORY.iterdir()) <= 12e6


def test_brain_dice_on_test_heads_in_every_contrast(data):
    scores = [score for head in (data / "heads/test").iterdir() for score, _ in compute_scores(head).values()]
    assert len(scores) == 5 and min(scores) >= 0.93 and np.median(scores) >= 0.96


@pytest.mark.parametrize("defect", ["noise", "voxels 3 times too small"])
def test_implausible_brain_is_an_error(data, defect):
    head = read_volume(data / "heads/test/aomic-0002/t1.nii.gz")
    noise = head.with_array(np.random.default_rng(0).random(head.grid.shape, np.float32))
    with pytest.raises(InputError, match="no plausible brain"):
        find_brain(noise if defect == "noise" else Volume(head.array, head.affine @ np.diag([0.33, 0.33, 0.33, 1])))


@pytest.mark.parametrize(("roles", "min_dice"), [(("t1c", "t1", "t2", "flair"), 0.8), (("t1c", "t2"), 0.7)])
def test_lesion_and_zones_match_the_raters(case, labels, roles, min_dice):
    zones = zones_on(prepared(case, images={role: case.images[role] for role in roles}), labels.grid)
    assert dice(zones > 0, labels.array > 0) > min_dice
    assert dice(zones == Zone.ENHANCING, labels.array == Zone.ENHANCING) > 0.7


@pytest.mark.parametrize("rim", ["broken", "thin around a cyst"])
def test_core_is_necrosis_and_a_hazard(case, labels, core, rim):
    interior = ndimage.binary_erosion(core, iterations=2)
    if rim == "broken":
        interior &= labels.array == Zone.NECROSIS
        is_anterior = np.indices(core.shape, sparse=True)[1] < np.percentile(np.nonzero(core)[1], 25)
        changed = fill_region(case, core & ~interior & is_anterior, {"t1c": 35})
    else:
        changed = fill_region(case, interior, {"t1c": 3, "t1": 3, "t2": 99, "flair": 60})
    result = prepared(changed)
    assert (
        np.mean(zones_on(result, labels.grid)[interior] == Zone.NECROSIS)
        > {"broken": 0.5, "thin around a cyst": 0.7}[rim]
    )
    assert resample(hazards(result), labels.grid).array[ndimage.binary_erosion(interior, iterations=2)].mean() > 0.9


def test_cavity_with_blood_is_neither_lesion_nor_enhancing(case, labels, core):
    cavity = ndimage.binary_dilation(core, iterations=3) & (case.reference.array > 0)
    blood = cavity & (np.indices(core.shape, sparse=True)[1] > np.percentile(np.nonzero(cavity)[1], 80))
    resected = fill_region(case, cavity, {"t1c": 1, "t1": 1, "t2": 99.5, "flair": 2})
    for image in (resected.images["t1"], resected.images["t1c"]):
        image.array[blood] = 1.6 * np.median(image.array[image.array > 0])
    zones = zones_on(prepared(resected), labels.grid)
    assert np.mean(zones[cavity & ~blood] > 0) < 0.15
    assert np.mean(zones[blood] == Zone.ENHANCING) < 0.1


def test_vessels_in_a_non_enhancing_lesion_are_not_enhancing(case, labels):
    lesion = labels.array > 0
    t1, t1c = case.images["t1"].array, case.images["t1c"].array
    gain = np.median(t1c[t1c > 0]) / np.median(t1[t1 > 0])
    array = np.where(ndimage.binary_dilation(lesion, iterations=3), t1 * gain, t1c)
    x, _, z = np.argwhere(lesion).mean(axis=0).astype(int)
    span = bounding_box(lesion)[1]
    for offset in (-8, 0, 8):
        array[x + offset : x + offset + 2, span, z : z + 2] = np.percentile(t1c[t1c > 0], 99.5)
    images = case.images | {"t1c": case.reference.with_array(array * (t1c > 0))}
    zones = zones_on(prepared(case, images=images, lesion=Outline({1: lesion}, labels.grid)), labels.grid)
    assert np.count_nonzero(zones == Zone.ENHANCING) * labels.grid.voxel_ml < 0.5


def test_site_weights_replace_packaged_ones(monkeypatch, tmp_path):
    monkeypatch.setenv(WEIGHTS_VARIABLE, str(tmp_path))
    with pytest.raises(InputError, match=WEIGHTS_VARIABLE):
        prepared(phantom_case("t1c"))
    (tmp_path / "brain.onnx").write_bytes(b"truncated")
    with pytest.raises(InputError, match="not a readable ONNX"):
        prepared(Case("site", {"t1c": patient().images["t1c"]}))


def test_upright_rotation_undoes_every_axis_permutation(case):
    brain = coarse_brain(case.reference.with_array(case.reference.array > 0).canonical())
    for rotation in Rotation.create_group("O").as_matrix().round():
        rotated = brain.with_array(rotate_channels(brain.array[None], rotation)[0])
        np.testing.assert_array_equal(find_upright_rotation(rotated) @ rotation, np.eye(3))
