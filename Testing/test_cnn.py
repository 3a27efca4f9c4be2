"""The CNN as a method of mapping. test_safe_defaults.py holds it to what all methods share."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from gliomakit.core.case import Origin
from gliomakit.core.errors import Cancelled, InputError
from gliomakit.core.progress import Progress
from gliomakit.core.volume import Volume
from gliomakit.learning.validation import held_out
from gliomakit.mapping import cnn
from gliomakit.mapping.cnn import CNN
from gliomakit.mapping.lattice import cells_of
from gliomakit.mapping.method import Examples, Method
from gliomakit.mapping.sampling import features_at
from gliomakit.phantom.cohort import write_cohort
from gliomakit.prepare.pipeline import PreparedCase

SHAPE = (45, 33, 29)
RAS = np.moveaxis(np.indices(SHAPE), 0, -1)
BRAIN = (((RAS - (22, 16, 14)) / (22, 16, 14)) ** 2).sum(axis=-1) < 1
TUMOR = RAS[..., 0] > 22


def make_case(seed, **changed):
    """Synthetic: noise in an ellipsoid, whose right half is tumor and has a lower ADC."""
    rng = np.random.default_rng(seed)
    arrays = {"t2": rng.normal(size=SHAPE), "adc": 1.3 - 0.2 * TUMOR + 0.2 * rng.normal(size=SHAPE)}
    for role, change in changed.items():
        change(arrays[role])
    images = {role: Volume(array.astype(np.float32), np.eye(4)) for role, array in arrays.items()}
    brain = Volume(BRAIN, np.eye(4))
    return PreparedCase("case", images, brain, None, images["t2"], "t2", Origin(), [], nawm=brain)


def examples_of(method, patients):
    points = [np.random.default_rng(patient).permutation(RAS[BRAIN])[:10] for patient in range(patients)]
    features = np.concatenate([features_at(make_case(n), method, ras) for n, ras in enumerate(points)])
    high = TUMOR[tuple(np.concatenate(points).T)]
    return Examples(features, high, np.full(len(high), np.nan), np.repeat(range(patients), 10))


@pytest.fixture(scope="module")
def quick():
    pytest.importorskip("torch", reason="the CNN needs the cnn extra")
    return CNN(("t2", "adc"), epochs=4)


@pytest.fixture(scope="module")
def examples(quick):
    return examples_of(quick, 4)


@pytest.fixture(scope="module")
def arrays(quick, examples):
    return replace(quick, epochs=64).fit(examples)


def dense_map(method, arrays, case, where=BRAIN):
    cells = cells_of(case, method.spacing_mm, RAS[where])
    return {name: values[cells.of_voxel] for name, values in method.predict_cells(arrays, case, cells).items()}


def test_it_finds_the_tumor_of_a_new_case_without_claiming_certainty(quick, arrays):
    found = dense_map(quick, arrays, make_case(99))
    assert roc_auc_score(TUMOR[BRAIN], found["probability"]) > 0.95
    assert np.median(np.abs(found["probability"] - 0.5)) < 0.45
    assert found["unfamiliar"].mean() < 0.05


@pytest.mark.parametrize("tile", [9, 48])
def test_the_dense_map_equals_patch_by_patch_prediction(quick, arrays, tile, monkeypatch):
    def with_faults(adc):
        adc[10, 16, 14], adc[30:, :, 26:], adc[30:34, 10:14, 8:12] = np.nan, np.nan, 9

    monkeypatch.setattr(cnn, "_TILE", tile)
    case = make_case(99, adc=with_faults)
    cells = cells_of(case, quick.spacing_mm, RAS[BRAIN][::7])
    dense, expected = quick.predict_cells(arrays, case, cells), Method.predict_cells(quick, arrays, case, cells)
    mapped = np.isfinite(expected["probability"])
    assert 0.5 < mapped.mean() < 0.95
    assert 0.01 < expected["unfamiliar"][mapped].mean() < 0.5
    np.testing.assert_allclose(dense["probability"], expected["probability"], atol=1e-5)
    np.testing.assert_array_equal(dense["unfamiliar"][mapped], expected["unfamiliar"][mapped])


def test_a_region_of_one_voxel_is_mapped_as_in_the_whole_brain(quick, arrays):
    case, one = make_case(99), (RAS == (22, 16, 14)).all(axis=-1)
    whole = dense_map(quick, arrays, case)["probability"]
    np.testing.assert_allclose(dense_map(quick, arrays, case, one)["probability"], whole[one[BRAIN]], atol=1e-5)


def test_what_lies_outside_the_brain_does_not_count(quick, arrays):
    def with_skull(image):
        image[~BRAIN] = 50

    usual, found = (dense_map(quick, arrays, case) for case in (make_case(99), make_case(99, t2=with_skull)))
    np.testing.assert_array_equal(found["probability"], usual["probability"])


def test_an_artifact_at_the_edge_of_a_patch_marks_its_center(quick, arrays):
    def with_artifact(adc):
        adc[26:] = 9

    near = (RAS == (21, 16, 14)).all(axis=-1)
    assert not dense_map(quick, arrays, make_case(99), near)["unfamiliar"].any()
    assert dense_map(quick, arrays, make_case(99, adc=with_artifact), near)["unfamiliar"].all()


def test_random_labels_give_chance(quick):
    examples = examples_of(quick, 20)
    examples = replace(
        examples, high=np.random.default_rng(0).permutation(examples.high), patients=np.arange(200) // 34
    )

    def fit_and_predict(train, test):
        return quick.predict(quick.fit(examples.take(train)), examples.features[test])["probability"]

    probability = held_out(fit_and_predict, examples.high, examples.patients)
    assert roc_auc_score(examples.high, probability) == pytest.approx(0.5, abs=0.1)


def test_cancel_stops_a_network_within_an_epoch(quick, examples):
    reports = []
    progress = Progress(lambda fraction, message: (reports.append(fraction), progress.cancel()))
    with pytest.raises(Cancelled):
        quick.fit(examples, progress)
    assert reports == [0]


def test_biopsies_that_all_look_alike_are_refused(quick, examples):
    with pytest.raises(InputError, match="look the same"):
        quick.fit(replace(examples, features=np.ones_like(examples.features)))


def test_without_pytorch_training_says_how_to_get_it_before_reading_any_image(cli, tmp_path, monkeypatch):
    sheet = write_cohort(tmp_path / "cohort", 1, contrasts=["t1c"])
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr("gliomakit.workflows.train.gather", None)
    run = cli("train", sheet.parent, "--biopsies", sheet, "--method", "cnn", "--out", tmp_path / "model")
    assert run.status == 2
    assert "PyTorch extension" in run.messages
    assert "[cnn]" in run.messages
