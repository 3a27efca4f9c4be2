"""Exchanged contrasts, misplaced outlines and undetected lesions."""

import json
from dataclasses import replace

import numpy as np
import pytest

import gliomakit
from gliomakit import InputError, read_volume, write_volume
from gliomakit.core.case import Outline
from gliomakit.core.volume import bounding_box
from gliomakit.io.cases import find_case, read_case
from gliomakit.phantom.cohort import write_case
from gliomakit.prepare.morphology import dilated
from Testing.prepare_cases import degrade_to_slab, make_healthy_images, patient, prepared


@pytest.fixture(scope="module")
def case(data):
    return read_case(find_case(data / "glioma/TCGA-06-0187"))


def select_images(case, **source_roles):
    """Return the case with only these roles, each holding the image of its source role."""
    return replace(case, images={role: case.images[source] for role, source in source_roles.items()})


@pytest.mark.parametrize(("first", "second"), [("t1c", "t1"), ("t1c", "flair"), ("t2", "flair")])
def test_exchanged_contrasts_are_refused_with_both_file_names(case, first, second):
    with pytest.raises(InputError, match="names exchanged") as refusal:
        prepared(select_images(case, **{first: second, second: first}))
    assert case.file_names[first] in str(refusal.value) and case.file_names[second] in str(refusal.value)


def test_poor_native_t1_is_accepted(case):
    center = case.lesion.grid.to_ras(np.argwhere(case.lesion.segments[1]).mean(axis=0))
    slab = degrade_to_slab(case.images["t1"], center - (20, 0, 0))
    assert prepared(case, images={"t1c": case.reference, "t1": slab}).zones


@pytest.mark.parametrize("source", ["mirrored", "TCGA-02-0006"])
def test_misplaced_outline_is_refused(data, case, source):
    own = case.lesion.segments[1]
    mask = own[::-1] if source == "mirrored" else read_volume(data / "glioma" / source / "lesion.nii.gz").array > 0
    with pytest.raises(InputError, match="mask mirrored"):
        prepared(select_images(case, t1c="t1c", flair="flair"), lesion=Outline({1: mask}, case.lesion.grid))


def test_outline_10_mm_wider_is_accepted(case):
    lesion = case.reference.with_array(case.lesion.segments[1])
    wider = dilated(lesion.crop(bounding_box(lesion.array, 11)), 10)
    assert prepared(select_images(case, t1c="t1c", flair="flair"), lesion=Outline({1: wider.array}, wider.grid)).zones


def test_case_json_confirms_an_input(cli, tmp_path):
    write_case(patient(), directory := tmp_path / "case", ["t1c", "flair"])
    write_volume(patient().zones.with_array(patient().zones.array[::-1]), directory / "lesion.nii.gz")
    for confirmed, status in ((["contrasts"], 2), (["everything"], 2), (["Lesion"], 0)):
        (directory / "case.json").write_text(json.dumps({"confirmed": confirmed}))
        assert cli("segment", directory, "--out", tmp_path / "zones.nii").status == status


@pytest.fixture
def healthy_case(tmp_path):
    (directory := tmp_path / "healthy").mkdir()
    for role, image in make_healthy_images("t1c", "flair").items():
        write_volume(image, directory / f"{role}.nii")
    return directory


def test_undetected_lesion_gives_no_outline_file_and_no_volume(cli, healthy_case, tmp_path):
    result = cli("segment", healthy_case, "--out", tmp_path / "lesion.nii.gz").result
    assert (result["found"], result["out"], result["lesion_ml"]) == (False, None, None)
    assert not (tmp_path / "lesion.nii.gz").exists()
    result = cli("prepare", healthy_case, "--out", tmp_path / "prepared", "--no-n4").result
    assert result["lesion_ml"] is None and "lesion" not in find_case(tmp_path / "prepared").paths


@pytest.mark.slow
def test_map_of_undetected_lesion_has_no_tumor_volume(cohort, healthy_case, tmp_path):
    gliomakit.train(cohort, cohort / "biopsies.csv", tmp_path / "model", contrasts=["t1c"])
    result = gliomakit.map_case(tmp_path / "model", healthy_case, tmp_path / "map")
    assert result["volumes_ml"]["tumor_rich"] is None and result["targets"] == []
