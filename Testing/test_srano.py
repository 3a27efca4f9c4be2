"""sRANO from the phantom's raw signal, with noise and motion, to the timeline."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from gliomakit.core.components import Component
from gliomakit.core.errors import InputError
from gliomakit.core.points import Points
from gliomakit.io.images import read_volume, write_volume
from gliomakit.io.points import write_points
from gliomakit.phantom.components import Burden
from gliomakit.phantom.courses import write_scan
from gliomakit.workflows.dce import dce
from gliomakit.workflows.follow import srano_follow
from gliomakit.workflows.srano import srano_classify
from gliomakit.workflows.timeline import srano_review
from Testing.manual import demo_run

ANATOMY = ("t1c", "flair", "lesion")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("srano")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return demo_run(tmp_path_factory, "srano").result


@pytest.fixture(scope="module")
def raw(folder):
    write_scan(folder / "raw", 77, Burden(), visit=1)
    return folder / "raw"


@pytest.fixture(scope="module")
def fitted(folder, raw):
    """The same scan with stored maps in place of its series."""
    dce(raw, folder / "fitted")
    for role in ANATOMY:
        shutil.copy(raw / f"{role}.nii.gz", folder / "fitted")
    return folder / "fitted"


def dice(labels, case):
    found, truth = read_volume(labels).array, read_volume(case / "true_components.nii.gz").array
    return [2 * ((found == c) & (truth == c)).sum() / ((found == c).sum() + (truth == c).sum()) for c in Component]


def visits_of(result, patient):
    return [row for row in result["visits"] if row["patient"] == patient]


def course_of(result, patient):
    return [(row["category"], *(flag["kind"] for flag in row["flags"])) for row in visits_of(result, patient)]


def changed_copy(case, to, change, roles):
    shutil.copytree(case, to)
    for role in roles:
        write_volume(change(read_volume(case / f"{role}.nii.gz")), to / f"{role}.nii.gz")
    return to


def lower_half_missing(volume):
    return volume.with_array(np.where(np.arange(volume.grid.shape[2]) < 7, np.nan, volume.array).astype(np.float32))


def middle_of(truth, component):
    voxels = np.argwhere(truth.array == component)
    return truth.grid.to_ras(voxels[distance_transform_edt(truth.array == component)[tuple(voxels.T)].argmax()])


def test_the_four_components_of_a_new_patient_come_back_from_raw_signal(cli, demo, raw, tmp_path):
    done = cli("srano", "classify", demo["model"], raw, "--out", tmp_path)
    assert min(dice(done.result["files"]["components"], raw)) >= 0.9
    labels = read_volume(done.result["files"]["components"])
    assert labels.grid.matches(read_volume(raw / "t1c.nii.gz").grid)
    for component in Component:
        counted = (labels.array == component).sum() * labels.grid.voxel_ml
        assert done.result["volumes_ml"][component.key] == pytest.approx(counted, abs=0.01)
    for name in ("report.html", "volumes.csv"):
        assert "DEMONSTRATION" in (tmp_path / name).read_text("utf-8")


def test_units_voxel_order_gain_and_the_size_of_the_input_function_do_not_matter(demo, raw, fitted, tmp_path):
    def change(volume):
        return volume.with_array(volume.array * np.float32(1.7)).transposed((2, 0, 1)).crop(np.s_[::-1, :, ::-1])

    other = changed_copy(fitted, tmp_path / "case", change, ("flair", "vp", "ktrans"))
    results = [srano_classify(demo["model"], case, tmp_path / f"out-{case.name}") for case in (fitted, other)]
    assert min(dice(results[0]["files"]["components"], raw)) >= 0.9
    assert results[1]["volumes_ml"] == pytest.approx(results[0]["volumes_ml"], rel=0.02)


def test_lesion_outside_the_slab_is_counted_and_not_classified(demo, fitted, tmp_path):
    case = changed_copy(fitted, tmp_path / "case", lower_half_missing, ("vp", "ktrans", "bat"))
    result = srano_classify(demo["model"], case, tmp_path / "out")
    assert 0.5 < result["not_classified_ml"] / sum(result["volumes_ml"].values()) < 2
    assert "no DCE data" in result["warnings"][0]


def test_values_unlike_the_training_regions_are_marked(demo, fitted, tmp_path):
    case = changed_copy(fitted, tmp_path / "case", lambda one: one.with_array(one.array * 4), ("ktrans",))
    result = srano_classify(demo["model"], case, tmp_path / "out")
    assert result["unlike_training_ml"] > 0.8 * result["volumes_ml"]["enhancing_tumor"]


def test_spectroscopy_voxels_are_sorted_by_component(demo, raw, fitted, tmp_path):
    truth = read_volume(raw / "true_components.nii.gz")
    tumor, edema = (middle_of(truth, Component(number)) for number in (1, 4))
    voxels = [("<b>", tumor, 8, 0.9), ("b", edema, 8, 0.3), ("c", tumor * (-1, 1, 1), 15, 0.25), ("d", tumor, 40, 0.5)]
    lines = [
        f"{name};{-r:.1f};{-a:.1f};{s:.1f};{size};{cho};".replace(".", ",") for name, (r, a, s), size, cho in voxels
    ]
    (tmp_path / "mrs.csv").write_text("\n".join(["Voxel;L;P;S;Size (mm);Cho/Cr;NAA/Cr", *lines]))
    result = srano_classify(demo["model"], fitted, tmp_path / "out", spectra=tmp_path / "mrs.csv")
    assert [(row["tissue"], row["cho_cr"]) for row in result["spectra"]] == [
        ("Enhancing tumor", 0.9),
        ("Non-enhancing nontumor", 0.3),
        ("Normal-appearing brain", 0.25),
        ("Mixed", 0.5),
    ]
    assert "&lt;b&gt;" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_a_case_without_dce_is_refused(cli, demo, raw, tmp_path):
    case = shutil.copytree(raw, tmp_path / "case", ignore=shutil.ignore_patterns("dce*"))
    done = cli("srano", "classify", demo["model"], case, "--out", tmp_path / "out")
    assert (done.status, "lacks a dce series" in done.messages) == (2, True)


def test_training_from_a_sheet_of_points_names_what_it_leaves_out(cli, demo, folder, raw):
    lines = ["patient,tissue,r,a,s", "phantom-01,edema,0,0,0", "nobody,edema,0,0,0"]
    shutil.copytree(Path(demo["model"]).with_name("gliomakit-cache"), folder / "gliomakit-cache")
    for case in sorted(Path(demo["training"]).iterdir()):
        truth = read_volume(case / "tissues.nii.gz")
        lines += [",".join([case.name, one.title, *map(str, middle_of(truth, one))]) for one in Component]
    (folder / "points.csv").write_text("\n".join(lines))
    options = ("--points", folder / "points.csv", "--parameters", "significant", "--out", folder / "points.model")
    result = cli("srano", "train", demo["training"], *options).result
    assert result["validation"]["patients"] == 4
    assert result["validation"]["auc"] > 0.95
    assert {"vp", "ktrans"} <= set(result["areas"]["enhancing"]["parameters"])
    assert "flair" not in result["areas"]["enhancing"]["parameters"]
    assert [line.partition(", ")[2] for line in result["left_out"]] == [
        "row 3: the cohort has no such case",
        "row 2: it lies outside the non-enhancing part of the lesion",
    ]
    with zipfile.ZipFile(result["model"]) as archive:
        assert "phantom" not in archive.read("model.json").decode()


def test_a_tissue_from_one_patient_only_cannot_be_validated(cli, fitted, raw, tmp_path):
    truth = read_volume(raw / "true_components.nii.gz")
    for number, names in enumerate([("Radiation necrosis", "Enhancing tumor"), *[("Enhancing tumor-1",)] * 2]):
        case = tmp_path / "cohort" / str(number)
        changed_copy(fitted, case, lambda one, n=number: one.with_array(one.array + n), ("t1c",))
        places = [middle_of(truth, Component(2 if "necrosis" in name else 1)) for name in names]
        write_points(Points(list(names), np.array(places)), case / "tissues.mrk.json")
    done = cli("srano", "train", tmp_path / "cohort", "--out", tmp_path / "model")
    assert "'Enhancing nontumor' is needed in at least two patients" in done.result["error"]


def test_infiltration_is_flagged_before_rano_calls_progression(demo):
    course = course_of(demo, "infiltrative")
    assert [visit[0] for visit in course] == ["baseline", "SD", "SD", "PD"]
    assert "tumor_growth" in course[1]
    outcome = next(one for one in demo["cohort"]["patients"] if one["patient"] == "infiltrative")
    assert (outcome["outcome"], outcome["lead_days"]) == ("earlier", 112)


def test_the_other_courses_get_their_own_calls_and_flags(demo):
    assert course_of(demo, "responder") == [("baseline",), ("SD",), ("PR",), ("PR",)]
    assert course_of(demo, "progressor") == [("baseline",), ("SD",), ("PD",)]
    assert course_of(demo, "pseudoprogression") == [("baseline",), ("PD", "treatment_effect"), ("SD",)]
    assert course_of(demo, "bevacizumab")[2] == ("PR", "tumor_growth", "infiltrative_shift")


def test_over_all_visits_each_component_comes_back(demo):
    scores = [
        dice(Path(demo["out"], row["files"]["components"]), Path(demo["follow_up"], row["patient"], row["date"]))
        for row in demo["visits"]
    ]
    print("Dice: mean", np.mean(scores, axis=0), "of each scan's worst", np.sort(np.min(scores, axis=1)))
    assert (np.mean(scores, axis=0) >= 0.94).all()
    assert np.min(scores) >= 0.8


def test_a_plain_outline_is_divided_by_enhancement(demo, raw, fitted, tmp_path):
    case = changed_copy(fitted, tmp_path / "case", lambda one: one.with_array(one.array > 0), ("lesion",))
    assert min(dice(srano_classify(demo["model"], case, tmp_path / "out")["files"]["components"], raw)) >= 0.85


def test_an_empty_outline_gives_no_component(demo, fitted, tmp_path):
    case = changed_copy(fitted, tmp_path / "case", lambda one: one.with_array(one.array * 0), ("lesion",))
    result = srano_classify(demo["model"], case, tmp_path / "out")
    assert (sum(result["volumes_ml"].values()), result["warnings"]) == (0, ["The case has no lesion."])


def test_undetected_lesion_is_an_error_not_zero_volumes(demo, fitted, monkeypatch, tmp_path):
    monkeypatch.setattr("gliomakit.prepare.lesion.LesionSegmenter.segment", lambda _: None)
    case = shutil.copytree(fitted, tmp_path / "case", ignore=shutil.ignore_patterns("lesion.*"))
    with pytest.raises(InputError, match="no lesion was found"):
        srano_classify(demo["model"], case, tmp_path / "out")


def test_a_readers_call_needs_a_reason_which_the_report_keeps(demo, tmp_path):
    out = shutil.copytree(demo["out"], tmp_path / "timeline")
    rows = json.loads(json.dumps(visits_of(demo, "infiltrative")))
    rows[2]["entered"]["reader_category"] = "PD"
    with pytest.raises(InputError, match="Say why"):
        srano_review(out, rows)
    rows[2]["entered"]["reader_reason"] = "mass effect on the ventricle"
    result = srano_review(out, rows)
    assert [visits_of(result, "infiltrative")[2][key] for key in ("category", "rule_category")] == ["PD", "SD"]
    leads = {one["patient"]: one["lead_days"] for one in result["cohort"]["patients"]}
    assert (result["cohort"]["reader_calls"], leads["infiltrative"]) == (1, 56)
    assert visits_of(result, "responder") == visits_of(demo, "responder")
    for name in ("report.html", "timeline.csv"):
        assert "mass effect on the ventricle" in (out / name).read_text("utf-8")


def test_a_slab_that_lies_elsewhere_is_no_growth_and_a_refused_dce_keeps_its_call(cli, demo, fitted, tmp_path):
    patient = tmp_path / "cohort" / "P1"
    changed_copy(fitted, patient / "2026-01-05", lower_half_missing, ("vp", "ktrans", "bat"))
    shutil.copytree(fitted, patient / "2026-03-02")
    shutil.copytree(fitted, patient / "2026-05-04", ignore=shutil.ignore_patterns("vp*"))
    shutil.copy(fitted / "ktrans.nii.gz", patient / "2026-05-04/dce.nii.gz")  # one volume, where a series is needed
    first, second, third = cli("srano", "follow", demo["model"], patient.parent, "--out", tmp_path / "out").result[
        "visits"
    ]
    assert second["volumes_ml"] == pytest.approx(first["volumes_ml"], rel=0.2)
    assert second["flags"] == []
    assert "outside the slab" in second["warnings"][0]
    assert (third["category"], third["volumes_ml"]) == ("SD", None)
    assert third["warnings"][0].startswith("Not classified") and "dce.nii.gz" in third["warnings"][0]
    assert "dce.nii.gz" in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_found_outline_is_never_compared_with_a_drawn_one(cli, demo, fitted, tmp_path):
    patient = tmp_path / "cohort" / "P1"
    shutil.copytree(fitted, patient / "2026-01-05")
    shutil.copytree(fitted, patient / "2026-03-02", ignore=shutil.ignore_patterns("lesion*"))
    later = cli("srano", "follow", demo["model"], patient.parent, "--out", tmp_path / "out").result["visits"][1]
    assert (later["category"], later["tumor_grown"]) == ("NE", None)
    assert "no outline" in later["reason"]


@pytest.fixture
def two_visits(fitted, tmp_path):
    for day in ("2026-01-05", "2026-03-02"):
        shutil.copytree(fitted, tmp_path / "cohort/P1" / day)
    return tmp_path / "cohort"


def test_a_damaged_or_unalignable_visit_is_not_evaluable_and_the_others_go_on(cli, demo, fitted, two_visits, tmp_path):
    damaged = shutil.copytree(fitted, two_visits / "P1/2025-11-03") / "t1c.nii.gz"
    damaged.write_bytes(damaged.read_bytes()[:5000])
    shutil.copytree(
        f"{demo['training']}/phantom-01", two_visits / "P1/2026-02-02", ignore=shutil.ignore_patterns("dce*")
    )
    rows = cli("srano", "follow", demo["model"], two_visits, "--out", tmp_path / "out").result["visits"]
    assert [row["category"] for row in rows] == ["NE", "baseline", "NE", "SD"]
    assert "t1c.nii.gz is damaged" in rows[0]["reason"]
    assert "in place of the visit on 2025-11-03" in rows[1]["reason"]
    assert "cannot be aligned with P1/2026-01-05" in rows[2]["reason"]
    assert rows[3]["volumes_ml"] == pytest.approx(rows[1]["volumes_ml"], rel=0.02)


def test_following_again_keeps_a_readers_edits_and_redoes_only_the_scan_that_changed(cli, demo, two_visits, tmp_path):
    out = tmp_path / "out"
    rows = srano_follow(demo["model"], two_visits, out)["visits"]
    rows[0]["lesions"][0]["chosen"] = True
    rows[1]["entered"] |= {"reader_category": "NE", "reader_reason": "motion"}
    rows[1]["lesions"][0]["diameters"][0]["long_ras"][0][0] += 9
    reviewed = srano_review(out, rows)["visits"]
    again = cli("srano", "follow", demo["model"], two_visits, "--out", out, "--overwrite")
    assert [(row["reason"], row["lesions"]) for row in again.result["visits"]] == [
        (row["reason"], row["lesions"]) for row in reviewed
    ]
    assert again.result["lost_edits"] == []

    (two_visits / "P1/2026-03-02/lesion.nii.gz").write_bytes(b"cut short")
    again = cli("srano", "follow", demo["model"], two_visits, "--out", out, "--overwrite")
    assert "1 of 2 were finished" in again.messages
    assert "motion" in again.result["visits"][1]["reason"]
    assert "the reader's E1 long was not kept" in again.result["lost_edits"][0]
    assert json.loads((out / "timeline.earlier-1.json").read_bytes())["visits"][1]["lesions"] == reviewed[1]["lesions"]


def test_a_readers_edits_outlast_a_kill_while_the_timeline_is_replaced(two_visits, tmp_path):
    out = tmp_path / "out"
    rows = srano_follow(None, two_visits, out)["visits"]
    rows[1]["entered"] |= {"reader_category": "NE", "reader_reason": "motion"}
    srano_review(out, rows)
    script = """
import os, sys
from gliomakit.workflows.timeline import read_timeline, srano_review, Path
sys.addaudithook(lambda event, args: event == "os.rename" and Path(args[1]).name == "ready" and os._exit(9))
srano_review(sys.argv[1], read_timeline(Path(sys.argv[1]))["visits"])
"""
    assert subprocess.run([sys.executable, "-c", script, out]).returncode == 9
    assert not (out / "timeline.json").exists()
    assert "motion" in srano_follow(None, two_visits, out, overwrite=True)["visits"][1]["reason"]
    assert not list(out.glob(".*"))


@pytest.mark.slow
def test_a_cluster_gives_the_same_timeline_and_categories(cli, demo, two_visits, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    commands = [("srano", "follow", demo["model"], two_visits), ("rano", two_visits)]
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None, "n_workers": 1}
    with distributed.LocalCluster(**options) as cluster:
        for command, name in zip(commands, ("timeline.json", "rano.json"), strict=True):
            here, there = (tmp_path / place / command[0] for place in ("here", "there"))
            cli(*command, "--out", here)
            cli(*command, "--out", there, "--scheduler", cluster.scheduler_address)
            assert (there / name).read_bytes() == (here / name).read_bytes()
