"""A real scanner study with skull, from DICOM to a navigation bundle with no option. The model is a proxy's."""

import html
from pathlib import Path

import numpy as np
import pytest

import gliomakit
from Testing.cases import linked_cohort

# Model-labelled from the images: c0003's parietal lesion beside a cavity, and c0008's small cortical one.
LESION_CENTERS_RAS = {"c0003": (-30, -49, 67), "c0008": (-56, 144, 1345)}


@pytest.fixture(scope="module")
def model(data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("proxy")
    cohort, sheet = linked_cohort(data / "glioma", directory / "cohort", 6), data / "glioma/biopsies.csv"
    return gliomakit.train(cohort, sheet, directory / "model", contrasts=["t1c", "t2"])["model"]


@pytest.mark.parametrize("study", ["c0008", pytest.param("c0003", marks=pytest.mark.slow)])
def test_import_map_and_export_of_a_remind_study(cli, data, model, study, tmp_path):
    dicom = data / "remind" / study
    assert cli("import", dicom, "--out", tmp_path / "cohort").status == 0
    mapped = cli("map", model, tmp_path / "cohort" / study, "--out", tmp_path / "map")
    assert mapped.status == 0, mapped.messages
    labels = gliomakit.read_volume(tmp_path / "map/labels.nii.gz")
    lesion_ras = labels.grid.to_ras(np.argwhere(labels.array))
    assert np.mean(np.linalg.norm(lesion_ras - LESION_CENTERS_RAS[study], axis=1) < 30) > 0.9
    assert mapped.result["targets"]

    exported = cli("export", tmp_path / "map", "--reference", dicom, "--to", "brainlab", "--out", tmp_path / "bundle")
    assert exported.status == 0, exported.messages
    assert len(exported.result["targets"]) == len(mapped.result["targets"])
    sheet = html.unescape(Path(exported.result["sheet"]).read_text(encoding="utf-8"))
    assert [warning for warning in mapped.result["warnings"] if warning not in sheet] == []
