"""The methods on real MRI, where the raters' labels are a proxy for histology, and on the phantom."""

from dataclasses import replace

import numpy as np
import pytest

import gliomakit
from gliomakit import read_volume
from gliomakit.core.resample import average_onto, resample
from gliomakit.core.volume import bounding_box
from gliomakit.io.cases import find_case, read_case
from gliomakit.learning.metrics import auc
from gliomakit.learning.validation import held_out
from gliomakit.mapping.method import method_named
from Testing import proxy_tasks
from Testing.cases import changed_case, linked_cohort
from Testing.proxy_tasks import REAL_CONTRASTS, compare, draw_biopsies, examples_of, is_core, is_rich


@pytest.fixture(scope="module")
def real(data):
    return proxy_tasks.real_patients(data)


@pytest.mark.slow
def test_train_on_the_real_cohort_and_map_a_patient_left_out(cli, data, tmp_path):
    cohort, left_out = linked_cohort(data / "glioma", tmp_path / "cohort"), "TCGA-02-0037"
    (cohort / left_out).unlink()
    sheet = data / "glioma/biopsies.csv"
    result = cli("train", cohort, "--biopsies", sheet, "--out", tmp_path / "m", "--method", "hu2015").result
    assert result["contrasts"] == list(REAL_CONTRASTS)
    assert (result["validation"]["patients"], result["validation"]["samples"], len(result["left_out"])) == (11, 88, 8)
    assert result["validation"]["accuracy"] < result["selected"][-1]["accuracy"]

    assert cli("map", tmp_path / "m", data / "glioma" / left_out, "--out", tmp_path / "map").status == 0
    labels, probability = (
        read_volume(data / f"glioma_labels/{left_out}.nii.gz"),
        read_volume(tmp_path / "map/probability.nii.gz"),
    )
    assert probability.grid.matches(labels.grid)
    lesion = labels.array > 0
    np.testing.assert_array_equal(read_volume(tmp_path / "map/labels.nii.gz").array > 0, lesion)
    assert auc(is_core(labels.array[lesion]), probability.array[lesion]) > 0.6


@pytest.fixture(scope="module")
def real_map(real, data, tmp_path_factory):
    """`real_map(change)` maps a changed copy of a real patient by a model of the others."""
    folder = tmp_path_factory.mktemp("real")
    proxy_tasks.fit_without_patient(real, 4).save(folder / "model")
    box = bounding_box(read_volume(data / "glioma/TCGA-06-0187/t1.nii.gz").array, 4)

    def real_map(change):
        case = tmp_path_factory.mktemp("changed") / "case"
        changed_case(data / "glioma/TCGA-06-0187", case, lambda role, volume: change(role, volume.crop(box)))
        return gliomakit.map_case(folder / "model", case, case.parent / "map")

    return real_map


def test_coarser_voxels_give_much_the_same_volume(real_map):
    def coarser(role, volume):
        grid = volume.grid.with_spacing(2)
        coarse = resample(volume, grid, nearest=True) if role == "lesion" else average_onto(volume, grid)
        return coarse.with_array(np.nan_to_num(coarse.array))

    usual, coarse = (real_map(change)["volumes_ml"]["tumor_rich"] for change in (lambda role, volume: volume, coarser))
    assert coarse == pytest.approx(usual, rel=0.2)


@pytest.mark.parametrize("how", ["cropped", "padded"])
def test_a_lesion_beyond_the_references_slab_is_counted_as_not_mapped(real_map, how):
    def slab(role, volume):
        kept = volume.grid.nearest_voxel((0, 0, 98))[2]
        below = volume.crop(np.s_[:, :, :kept])
        return volume if role != "t1c" else below if how == "cropped" else resample(below, volume.grid, outside=0)

    result = real_map(slab)
    assert 30 < result["volumes_ml"]["not_mapped"] < 50
    assert all(target["ras"][2] < 95 for target in result["targets"])


def test_outline_5_mm_wider_keeps_the_class_of_97_percent_of_voxels(real, data):
    case = read_case(find_case(data / "glioma/TCGA-06-0187"))
    assert proxy_tasks.measure_outline_agreement(proxy_tasks.fit_without_patient(real, 4), case) >= 0.97


@pytest.mark.parametrize("name", proxy_tasks.METHODS)
def test_labels_drawn_at_random_per_patient_give_chance(real, name):
    method = method_named(name, contrasts=REAL_CONTRASTS)
    examples = examples_of(real, method, is_core)

    def held_out_auc(rng):
        drawn = draw_biopsies(examples, rng)
        drawn = replace(drawn, high=rng.permutation(len(real))[drawn.patients] % 2 == 0)

        def fit_and_predict(train, test):
            return method.predict(method.fit(drawn.take(train)), drawn.features[test])["probability"]

        return auc(drawn.high, held_out(fit_and_predict, drawn.high, drawn.patients))

    assert np.mean([held_out_auc(np.random.default_rng(seed)) for seed in range(25)]) == pytest.approx(0.5, abs=0.09)


def test_the_default_method_is_accurate_knows_its_doubt_and_adapts(real):
    figures = {key: values.mean() for key, values in compare(real, "multiscale", REAL_CONTRASTS, is_core, 20).items()}
    assert figures["auc"] >= 0.85
    assert figures["calibration_error"] < 0.08
    assert figures["error_confident_half"] <= figures["error_other_half"] / 2
    assert figures["error_adapted"] < figures["error_before"]
    assert figures["brier_adapted"] < figures["brier_before"]


@pytest.mark.slow
def test_the_default_method_finds_hotspots_at_the_edge_and_texture_as_well_as_hus():
    patients = proxy_tasks.phantom_patients("edge", ("epic", "rcbv"), count=8)
    for contrasts, least in ((("epic", "rcbv"), 0.85), (("epic",), 0.75)):
        ours, hus = (compare(patients, name, contrasts, is_rich, 3)["auc"].mean() for name in proxy_tasks.METHODS)
        assert ours >= max(hus, least)


@pytest.mark.slow
def test_hus_method_selects_the_planted_features_in_most_draws_of_biopsies():
    method = method_named("hu2015", contrasts=("t1c", "epic", "rcbv", "md"))
    examples = examples_of(proxy_tasks.phantom_patients("core", method.contrasts), method, is_rich)
    selections = [method.fit(draw_biopsies(examples, np.random.default_rng(seed)))["selected"] for seed in range(10)]
    assert sum("rCBV mean" in selected for selected in selections) >= 9
    assert sum(any(name.startswith("EPI+C") and "PC" in name for name in selected) for selected in selections) >= 7
