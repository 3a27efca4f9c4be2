import json
from pathlib import Path

import numpy as np
import pytest

import gliomakit
from gliomakit import InputError, read_volume
from gliomakit.core.labels import MapLabel, Zone
from gliomakit.phantom.cohort import write_case
from gliomakit.phantom.patient import make_patient
from gliomakit.workflows import biopsy_set
from Testing.cases import changed_case, linked_cohort, read_rows, voxels_ras, write_rows


@pytest.fixture
def rows(cohort):
    """The biopsies of the first four patients."""
    return read_rows(cohort / "biopsies.csv")[:40]


@pytest.fixture
def train(cohort, tmp_path):
    def train(rows, folder=cohort, **options):
        options = {"contrasts": ["rcbv"], "overwrite": True} | options
        return gliomakit.train(folder, write_rows(tmp_path / "sheet.csv", rows), tmp_path / "out/model", **options)

    return train


@pytest.mark.parametrize(("method", "least"), [("hu2015", 0.5), ("multiscale", 0.75)])
def test_the_density_field_is_recovered(mapped, new_patient, method, least):
    viable = new_patient.zones.array > Zone.NECROSIS
    probability = read_volume(mapped(method) / "probability.nii.gz").array
    assert np.corrcoef(probability[viable], new_patient.density.array[viable])[0, 1] > least
    assert new_patient.density.at(gliomakit.read_points(mapped(method) / "targets.mrk.json").ras[:1]) > 0.8


def test_tumor_percent_is_mapped_when_the_sheet_has_it(mapped, new_patient):
    pure = (new_patient.lesion.tissues["edema"] + new_patient.lesion.tissues["enhancing"]) > 0.99
    percent = read_volume(mapped("multiscale") / "tumor_percent.nii.gz").array[pure]
    truth = 100 * new_patient.density.array[pure]
    assert np.abs(percent - truth).mean() < 0.65 * np.abs(truth - truth.mean()).mean()


def test_the_report_and_tables_hold_what_the_paper_reports(trained):
    result = trained("hu2015")
    report = Path(result["report"]).read_text()
    sections = ["by zone", "Yield", "Hu 2015, DQDA", "Hu 2015, SVM", "Multiscale", "Majority rate", "optimistic"]
    assert all(words in report for words in [*sections, "Gain", "closer than 10 mm", "Off by", "ROC", "Calibration"])
    assert report.count("<img") == report.count('src="data:') == 102
    features, predictions = read_rows(result["features"]), read_rows(result["predictions"])
    assert len(features) == len(predictions) == 100
    assert sum("_glcm_" in name for name in features[0]) == 4 * 13
    right = [(float(row["held_out_probability"]) >= 0.5) == (row["label"] == "high") for row in predictions]
    assert np.mean(right) == pytest.approx(result["validation"]["accuracy"])


def test_a_patients_own_labels_never_reach_their_held_out_prediction(train, rows):
    def of_first_patient(result):
        return [row["held_out_probability"] for row in result["biopsies"] if row["patient"] == "phantom-01"]

    shuffled = [row | {"tumor_percent": other["tumor_percent"]} for row, other in zip(rows, rows[9::-1], strict=False)]
    before, after = train(rows), train(shuffled + rows[10:])
    assert of_first_patient(before) == of_first_patient(after)
    assert before["biopsies"][0]["model_probability"] != after["biopsies"][0]["model_probability"]


def test_the_command_validates_on_a_separate_cohort(cli, cohort, rows, tmp_path):
    others = write_rows(tmp_path / "others.csv", read_rows(cohort / "biopsies.csv")[40:60])
    sheet = write_rows(tmp_path / "sheet.csv", rows)
    points = write_rows(tmp_path / "points.csv", [{k: r[k] for k in ("patient", "biopsy", *"ras")} for r in rows])
    pathology = [{key: row[key] for key in ("patient", "biopsy", "tumor_percent")} for row in rows[::-1]]
    command = ["train", cohort, "--biopsies", points, "--pathology", write_rows(tmp_path / "pathology.csv", pathology)]
    command += ["--out", tmp_path / "m", "--validation-cohort", cohort]
    options = [
        "--method",
        "hu2015",
        "--classifier",
        "svm",
        "--levels",
        "16",
        "--threshold",
        "60",
        "--contrasts",
        "rCBV",
    ]
    refused = cli(*command, "--validation-biopsies", sheet, *options)
    assert (refused.status, "training patient" in refused.messages) == (2, True)
    result = cli(*command, "--validation-biopsies", others, *options).result
    assert (result["validation"]["patients"], result["separate_validation"]["patients"]) == (4, 2)
    assert all((row["tumor_percent"] >= 60) == (row["label"] == "high") for row in result["biopsies"])
    assert "Separate validation cohort" in (tmp_path / "m.report.html").read_text()
    assert cli("describe", tmp_path / "m").result["threshold_percent"] == 60


def test_bad_points_are_named_and_odd_names_stay_text(train, rows, cohort, tmp_path):
    point = [float(rows[0][axis]) for axis in "ras"]

    def spoil(role, volume):
        if role == "rcbv":
            volume.array[tuple(volume.grid.nearest_voxel(point))] = np.nan
        return volume

    folder = linked_cohort(cohort, tmp_path / "Müller 李", 4)
    (folder / "phantom-01").unlink()
    changed_case(cohort / "phantom-01", folder / "phantom-01", spoil)
    extra = [
        rows[10] | {"biopsy": "<b>", "s": 500},
        rows[10] | {"biopsy": "air", "r": 85},
        rows[10] | {"biopsy": "=1+1"},
    ]
    result = train(rows + extra, folder)
    assert result["left_out"] == [
        "phantom-01 B1: an image has no data (NaN, Inf or the end of a slab) around it",
        "phantom-02 <b>: it lies outside the image",
        "phantom-02 air: it lies outside the brain",
    ]
    assert sum("within 5 mm" in note for note in result["notes"]) == 2
    assert "<b>" not in Path(result["report"]).read_text()
    assert "'=1+1" in [row["biopsy"] for row in read_rows(result["predictions"])]


def test_an_unstated_or_wrong_frame_is_refused_with_the_counts(train, rows):
    def renamed(axes):
        return [
            {dict(zip("ras", axes, strict=True)).get(key, key): value for key, value in row.items()} for row in rows
        ]

    with pytest.raises(InputError, match="40 lie inside the lesion as RAS and 0 as LPS"):
        train(renamed("xyz"))
    with pytest.raises(InputError, match="Only 0 of 40 biopsies lie inside their lesion"):
        train(renamed("lps"))


def test_a_model_that_gives_all_biopsies_one_probability_is_refused(train, rows, monkeypatch):
    def silent(self, arrays, features):
        return {"probability": np.full(len(features), 0.6)}

    monkeypatch.setattr("gliomakit.mapping.multiscale.Multiscale.predict", silent)
    with pytest.raises(InputError, match="learned nothing"):
        train(rows)


def test_a_contrast_that_few_cases_lack_stops_training(train, rows, cohort, tmp_path):
    folder = linked_cohort(cohort, tmp_path / "cohort", 3)
    changed_case(cohort / "phantom-04", folder / "phantom-04", lambda role, volume: None if role == "md" else volume)
    with pytest.raises(InputError, match=r"phantom-04 lacks md.*--contrasts t1c,epic,rcbv"):
        train(rows, folder, contrasts=None)


def test_a_new_patient_is_the_only_one_read_again_and_a_copy_is_no_new_patient(
    train, rows, cohort, tmp_path, monkeypatch
):
    folder = linked_cohort(cohort, tmp_path / "cohort", 4)
    first = Path(train(rows, folder)["model"]).read_bytes()
    read, load = [], biopsy_set.load_case
    monkeypatch.setattr(biopsy_set, "load_case", lambda files, roles: read.append(files.name) or load(files, roles))
    assert Path(train(rows[::-1], folder)["model"]).read_bytes() == first
    (folder / "twin").symlink_to(cohort / "phantom-01")
    assert train(rows + [row | {"patient": "twin"} for row in rows[:10]], folder)["validation"]["patients"] == 4
    assert read == ["twin"]


def test_virtual_biopsies_lie_in_the_edema_and_stay_out_of_the_figures(train, rows, cohort, tmp_path):
    folder, metastasis = linked_cohort(cohort, tmp_path / "cohort", 4), make_patient(3, hotspots="none")
    write_case(metastasis, folder / "metastasis", ["t1c", "rcbv"])
    result = train([*rows, {"patient": "metastasis", "source": "Virtual"}], folder)
    virtual = [row for row in result["biopsies"] if row["source"] == "virtual"]
    assert [row["label"] for row in virtual] == ["low"] * 10
    assert (metastasis.zones.at([[row[axis] for axis in "ras"] for row in virtual]) == Zone.NON_ENHANCING).all()
    assert result["validation"]["samples"] == 40


def test_adapting_moves_the_map_toward_the_patients_own_biopsies(cli, trained, mapped, new_case, rows, tmp_path):
    before = read_volume(mapped("multiscale") / "probability.nii.gz")
    points = voxels_ras(before, before.array > 0.6)[::300][:3]
    own = [{"biopsy": n, **dict(zip("ras", ras, strict=True)), "tumor_percent": 10} for n, ras in enumerate(points)]
    options = [new_case, "--biopsies", write_rows(tmp_path / "own.csv", own), "--out", tmp_path / "map"]
    assert cli("map", trained("hu2015")["model"], *options).status == 2
    everyones = [{key: row[key] for key in [*"ras", "tumor_percent"]} | {"biopsy": n} for n, row in enumerate(rows)]
    others = ["--biopsies", write_rows(tmp_path / "all.csv", everyones), "--out", tmp_path / "map"]
    assert cli("map", trained("multiscale")["model"], new_case, *others).status == 2
    assert "Adapted" in json.dumps(cli("map", trained("multiscale")["model"], *options).result["notes"])
    assert (read_volume(tmp_path / "map/probability.nii.gz").at(points) < before.at(points) - 0.1).all()
    assert "before adapting" in (tmp_path / "map/targets.mrk.json").read_text()


def test_a_whole_brain_map_keeps_its_values_and_targets_in_the_lesion(method, trained, mapped, new_case, tmp_path):
    gliomakit.map_case(trained(method)["model"], new_case, tmp_path, whole_brain=True)
    whole, lesion = (read_volume(folder / "probability.nii.gz").array for folder in (tmp_path, mapped(method)))
    np.testing.assert_allclose(whole[lesion > 0], lesion[lesion > 0], atol=0.02)
    labels = read_volume(tmp_path / "labels.nii.gz").array
    assert (labels > 0).sum() > 8 * (lesion > 0).sum()
    assert MapLabel.TUMOR_RICH not in labels[read_volume(new_case / "lesion.nii.gz").array == 0]
    assert read_volume(new_case / "lesion.nii.gz").at(gliomakit.read_points(tmp_path / "targets.mrk.json").ras).all()


def test_a_feature_map_shows_the_feature_of_each_biopsy(trained, cohort, tmp_path):
    gliomakit.map_feature(cohort / "phantom-01", "epic", "glcm_correlation", tmp_path / "feature.nrrd")
    points = [[row[axis] for axis in "ras"] for row in trained("hu2015")["biopsies"][:10]]
    expected = [float(row["epic_glcm_correlation"]) for row in read_rows(trained("hu2015")["features"])[:10]]
    np.testing.assert_allclose(read_volume(tmp_path / "feature.nrrd").at(points), expected, atol=1e-4)
