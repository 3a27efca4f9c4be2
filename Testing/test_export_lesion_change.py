"""Export onto a reference in which the lesion differs. The changes are simulated."""

from dataclasses import replace

import numpy as np
import pytest

from gliomakit.core.case import Origin
from gliomakit.core.points import NO_POINTS
from gliomakit.export import lesion_change
from gliomakit.export.lesion_change import check_lesion, measure_lesion_change
from gliomakit.export.likeness import is_same_image
from gliomakit.io.results import MapResult
from Testing.export_cases import STAMP, saved, write_reference
from Testing.lesion_changes import CONTRASTS, read_patient, simulate_change, simulate_rescan


@pytest.fixture(scope="module")
def patient(data):
    return read_patient(data / "glioma/TCGA-02-0034", data / "glioma_labels/TCGA-02-0034.nii.gz")


@pytest.mark.parametrize("origin", [Origin(), Origin(False, "P-007", "20260301")], ids=["not DICOM", "same day"])
def test_a_reference_after_resection_is_refused_until_confirmed(cli, patient, origin, tmp_path):
    anatomy, labels = patient.images["t1ce"], patient.labels.with_array(np.uint8(patient.labels.array > 0) * 2)
    result = MapResult("case", labels.with_array(labels.array / 4), labels, anatomy, NO_POINTS, STAMP, origin)
    reference = write_reference(simulate_change(patient, "t1ce", "core cavity"), tmp_path / "reference")
    output_directory = tmp_path / "out"
    command = ["export", saved(result, tmp_path / "map"), "--reference", reference, "--to", "files"]
    refused = cli(*command, "--out", output_directory)
    assert refused.status == 2 and not output_directory.exists()
    assert "The lesion differs" in refused.result["error"] and "pass --changed-lesion" in refused.result["error"]
    assert cli(*command, "--out", output_directory, "--changed-lesion").status == 0
    assert "The lesion differs" in (output_directory / "target_sheet.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("contrast", "change"),
    [
        *(("t1ce", change) for change in ("core cavity with blood and air", "whole cavity", "gone", "expanded")),
        ("flair", "core cavity"),
    ],
)
def test_a_changed_lesion_exceeds_the_limit(patient, contrast, change):
    reference = simulate_rescan(simulate_change(patient, contrast, change), seed=0)
    assert measure_lesion_change(patient.make_plan("t1ce"), reference).exceeds_limit


@pytest.mark.parametrize("contrast", CONTRASTS)
def test_another_series_of_the_study_stays_within_the_limit(patient, contrast):
    reference = simulate_rescan(patient.images[contrast], seed=0, slice_mm=6)
    change = measure_lesion_change(patient.make_plan("t1ce"), reference)
    assert not change.exceeds_limit
    assert change.same_contrast == (contrast == "t1ce")


def test_only_identical_voxels_skip_the_comparison(patient, monkeypatch, tmp_path):
    plan = patient.make_plan("t1ce")
    edited = plan.anatomy.with_array(plan.anatomy.array.copy())
    edited.array[tuple(np.argwhere(patient.labels.array)[0])] += 1
    assert is_same_image(plan.anatomy, edited)
    monkeypatch.setattr(lesion_change, "measure_lesion_change", lambda *_: lesion_change.LesionChange(9, 1, True))
    assert check_lesion(plan, plan.anatomy.transposed((2, 0, 1)), tmp_path, changed_lesion=False) == []
    assert "9.0 mL" in check_lesion(plan, edited, tmp_path, changed_lesion=True)[0]


def test_a_slab_too_thin_to_calibrate_on_gives_a_warning(patient, tmp_path):
    plan, slice_index = patient.make_plan("t1ce"), int(np.median(np.nonzero(patient.labels.array)[2]))
    anatomy, reference = (
        patient.images[name].crop(np.s_[:, :, slice_index : slice_index + 2]) for name in CONTRASTS[:2]
    )
    warnings = check_lesion(replace(plan, anatomy=anatomy), reference, tmp_path, changed_lesion=False)
    assert "could not be compared" in warnings[0]
