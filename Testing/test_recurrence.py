import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from gliomakit.core.volume import Volume
from gliomakit.features import radiomics_settings
from gliomakit.io.images import read_volume, write_volume
from gliomakit.workflows import recurrence_train
from gliomakit.workflows.recurrence_predict import predict_recurrence
from Testing.manual import demo_run

PATIENTS = 30

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    pytest.importorskip("radiomics", reason="needs the radiomics extra")
    return demo_run(tmp_path_factory, "recurrence").result


@pytest.fixture(scope="module")
def predicted(demo):
    return predict_recurrence(demo["model"], demo["new_patients"]["recurrence"])


@pytest.fixture
def case(demo, tmp_path):
    return shutil.copytree(demo["new_patients"]["recurrence"], tmp_path / "case")


@pytest.fixture
def study(demo, tmp_path):
    """A copy of the cohort, and of the cache beside its model."""
    shutil.copytree(Path(demo["model"]).with_name("gliomakit-cache"), tmp_path / "gliomakit-cache")
    cohort = shutil.copytree(demo["cohort"], tmp_path / "Müller 李")
    return cohort, ("recurrence", "train", cohort, "--outcomes", cohort / "outcomes.csv", "--out", tmp_path / "m")


def edit(path, change):
    write_volume(change(read_volume(path)), path)


def keep_voxels(count):
    def change(lesion):
        kept = np.zeros_like(lesion.array)
        inside = np.argwhere(lesion.array == 4)
        kept[tuple(inside[len(inside) // 2 :][:count].T)] = 1
        return lesion.with_array(kept)

    return change


def test_on_the_phantom_aptw_wins_and_leads_the_top_features(demo):
    training = demo["training"]
    assert training["comparison"]["aptw"]["auc"] > max(0.85, training["comparison"]["structural"]["auc"] + 0.15)
    assert training["validation"] == training["comparison"]["both"]
    contrasts = [feature["contrast"] for feature in training["top_features"]]
    assert len(contrasts) == 20
    assert contrasts[0] == max(contrasts, key=contrasts.count) == "aptw"


def test_the_report_compares_the_sets_and_shows_every_region(demo):
    page = Path(demo["report"]).read_text("utf-8")
    for words in ("DEMONSTRATION", "APTw − Structural", "Both − Structural", "Majority rate", "Top 20 features"):
        assert words in page
    assert page.count("<img") == PATIENTS + 2


def test_the_model_holds_its_settings_and_names_no_patient(demo):
    with zipfile.ZipFile(demo["model"]) as archive:
        settings = json.loads(archive.read("model.json"))["settings"]
        assert not any(b"treated" in archive.read(name).replace(b"\0", b"") for name in archive.namelist())
    assert settings["settings"]["bin_widths"] == {"weighted": 0.25, "aptw": 0.1}
    assert settings["recipe"]["n4"]
    assert settings["contrasts"] == ["t1", "t2", "flair", "t1c", "aptw"]


def test_one_head_gets_a_higher_probability_with_recurrence_than_without(demo, predicted, cli, tmp_path):
    case = demo["new_patients"]["treatment effect"]
    other = cli("recurrence", "predict", demo["model"], case, "--out", tmp_path).result
    assert other["probability"] < predicted["probability"] - 0.15
    assert (other["call"], other["demonstration"], other["unlike_cohort"]) == ("treatment effect", True, False)
    assert read_volume(Path(case, "lesion.nii.gz")).at([other["center_ras"]])[0]
    assert "DEMONSTRATION" in Path(other["report"]).read_text("utf-8")
    assert read_volume(other["region"]).array.shape[2] == 1
    assert 1 < read_volume(other["aptw"]).at([other["center_ras"]])[0] < 3


def test_voxel_order_file_format_and_gain_do_not_move_the_probability(demo, predicted, case):
    for path in case.glob("*.nii.gz"):
        volume = read_volume(path).transposed((2, 0, 1)).crop(np.s_[::-1, :, ::-1])
        gain = np.float32(3.7) if path.name.startswith(("t1", "t2", "flair")) else 1
        write_volume(Volume(volume.array * gain, volume.affine), case / path.name.replace(".nii.gz", ".nrrd"))
        path.unlink()
    assert predict_recurrence(demo["model"], case)["probability"] == pytest.approx(predicted["probability"], abs=0.03)


def test_a_patient_whose_aptw_is_far_noisier_is_marked(demo, case, cli, caplog):
    noise = np.random.default_rng(0).normal
    edit(
        case / "aptw.nii.gz",
        lambda aptw: aptw.with_array(aptw.array + noise(0, 1, aptw.array.shape) * (aptw.array != 0)),
    )
    run = cli("recurrence", "predict", demo["model"], case)
    assert run.result["unlike_cohort"]
    assert "APTw texture" in run.result["unlike_in"]
    assert "T2 texture" not in run.result["unlike_in"]
    assert "Do not rely on the probability" in caplog.text


def test_a_visit_that_lacks_a_contrast_does_not_cost_the_other_visits(demo, predicted, case, cli, tmp_path):
    shutil.copytree(case, tmp_path / "P1/2026-01-05", ignore=shutil.ignore_patterns("aptw*"))
    shutil.copytree(case, tmp_path / "P1/2026-03-02")
    lacking, whole = cli("recurrence", "predict", demo["model"], tmp_path / "P1").result
    assert lacking["probability"] is None
    assert "lacks aptw, which the model needs" in lacking["problem"]
    assert whole == predicted | {"case": "P1/2026-03-02"}


def test_the_folders_of_several_scans_are_refused_and_replaced_together(demo, case, cli, tmp_path):
    for day in ("2026-01-05", "2026-03-02"):
        shutil.copytree(case, tmp_path / "P1" / day)
    (out := tmp_path / "out").joinpath("3").mkdir(parents=True)
    (out / "3/region.nii.gz").touch()
    command = ["recurrence", "predict", demo["model"], tmp_path / "P1", "--out", out]
    assert "exists already" in cli(*command).result["error"]
    rows = cli(*command, "--overwrite").result
    assert [row["report"] for row in rows] == sorted(map(str, out.glob("*/report.html")))
    assert sorted(path.name for path in out.iterdir()) == ["1", "2"]


def test_bad_patients_are_named_and_the_work_on_the_others_is_kept(study, cli, monkeypatch, caplog):
    cohort, command = study
    edit(cohort / "treated-01" / "lesion.nii.gz", keep_voxels(2))
    edit(cohort / "treated-02" / "lesion.nii.gz", keep_voxels(0))
    (cohort / "treated-04" / "t2.nii.gz").write_bytes(b"cut short")
    measured, measure = [], recurrence_train.measure_case
    monkeypatch.setattr(recurrence_train, "measure_case", lambda *given: measured.append(given[0]) or measure(*given))
    run = cli(*command)
    assert run.result["validation"]["patients"] == PATIENTS - 3
    assert len(measured) == 3
    for line, words in zip(
        run.result["left_out"], ("01: the lesion is too small", "no lesion", "t2.nii.gz"), strict=True
    ):
        assert words in line
        assert line in caplog.text


def test_a_contrast_that_one_patient_lacks_stops_training_with_the_fix(study, cli):
    cohort, command = study
    (cohort / "treated-03" / "aptw.nii.gz").unlink()
    run = cli(*command)
    assert run.status == 2
    assert "treated-03 lacks aptw" in run.messages
    assert "--contrasts t1,t2,flair,t1c" in run.messages


def test_an_outcome_of_one_class_is_refused_and_nothing_is_written(study, cli):
    cohort, command = study
    sheet = cohort / "outcomes.csv"
    sheet.write_bytes(sheet.read_bytes().replace(b"treatment effect", b"recurrence"))
    run = cli(*command)
    assert run.status == 2
    assert "outcomes.csv" in run.messages
    assert "one class only" in run.messages
    assert not command[-1].exists()


def test_a_model_of_aptw_alone_in_3d_trains_and_predicts(study, case, cli):
    cohort, command = study
    for path in [*cohort.glob("*/*.nii.gz"), *case.glob("*.nii.gz")]:
        if path.name.split(".")[0] in ("t1", "t1c", "flair"):
            path.unlink()
    sheet = cohort / "outcomes.csv"
    sheet.write_bytes(b"".join(sheet.read_bytes().splitlines(True)[:5]))
    result = cli(*command, "--3d", "--contrasts", "aptw").result
    assert (list(result["comparison"]), result["differences"], result["feature_count"]) == (["aptw"], [], 851)
    assert "UNVALIDATED" in result["stamp"]
    assert 0 < cli("recurrence", "predict", result["model"], case).result["probability"] < 1


def test_without_pyradiomics_the_commands_say_how_to_get_it(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "radiomics", None)
    assert not radiomics_settings.pyradiomics_installed()
    for arguments in (("train", "c", "--outcomes", "o", "--out", tmp_path / "m"), ("predict", "m", "c")):
        run = cli("recurrence", *arguments)
        assert run.status == 2
        assert "SlicerRadiomics" in run.messages
        assert "[radiomics]" in run.messages


def test_prediction_needs_no_scikit_learn(demo, predicted):
    script = "import sys; sys.modules['sklearn'] = None; from gliomakit.cli.main import main; main()"
    command = ["recurrence", "predict", demo["model"], demo["new_patients"]["recurrence"], "--json"]
    printed = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, check=True).stdout
    assert json.loads(printed)["probability"] == pytest.approx(predicted["probability"], abs=0.01)
