"""Killed runs, full disks, read-only folders and damaged images. Each is real, so some need Linux."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from gliomakit import InputError
from gliomakit.core.progress import SILENT
from gliomakit.io.cases import find_case
from gliomakit.io.output import staged_output
from gliomakit.workflows.cohort import patients_of
from gliomakit.workflows.patients import Job, for_each_patient
from Testing.cases import linked_cohort, read_rows, write_rows

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and limits")


def content(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def training(cohort, tmp_path):
    """`training(out)` is the command that trains on five patients."""
    folder = linked_cohort(cohort, tmp_path / "cohort", 5)
    sheet = write_rows(tmp_path / "sheet.csv", read_rows(cohort / "biopsies.csv")[:50])
    return lambda out: ["train", folder, "--biopsies", sheet, "--contrasts", "rcbv", "--out", out / "model"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, getattr(signal, "SIGKILL", None)], ids=["stopped", "killed"])
@pytest.mark.slow
def test_a_second_run_picks_up_the_finished_patients(cli, training, tmp_path, stop):
    out = tmp_path / "out"
    first = subprocess.Popen([sys.executable, "-m", "gliomakit", *training(out)], stderr=subprocess.PIPE, text=True)
    while first.poll() is None and not list(out.glob("gliomakit-cache/*.npz")):
        time.sleep(0.01)
    first.send_signal(stop)
    messages = first.communicate()[1]
    finished = len(list(out.glob("gliomakit-cache/*.npz")))
    assert not list(out.glob("model*"))
    if stop == signal.SIGTERM:
        assert (first.returncode, messages.splitlines()[-1]) == (130, "gliomakit: Cancelled. Run it again to go on.")
    second = cli(*training(out))
    assert f"{finished} of 5 were finished by an earlier run" in second.messages
    assert ("was stopped before its end" in second.messages) == (stop != signal.SIGTERM)
    assert second.result["validation"]["samples"] == 50
    assert not [*tmp_path.glob(".*"), *out.glob(".*")]


def test_damaged_images_are_named_together_and_the_other_patients_are_kept(cli, training, cohort, tmp_path):
    for name in ("phantom-01", "phantom-04"):
        (case := tmp_path / "cohort" / name).unlink()
        case.mkdir()
        for path in (cohort / name).iterdir():
            (case / path.name).write_bytes(path.read_bytes()[: -500 if "rcbv" in path.name else None])
    run = cli(*training(tmp_path / "out"))
    assert (run.status, run.messages.count("rcbv.nii.gz is damaged")) == (2, 2)
    kept = sorted(tmp_path.glob("out/gliomakit-cache/*.npz"))
    kept[0].write_bytes(kept[0].read_bytes()[:-500])
    assert "2 of 5 were finished" in cli(*training(tmp_path / "out")).messages


def test_a_file_that_may_not_be_read_stops_only_those_who_need_it(training, cohort, tmp_path):
    for name, file in (("phantom-01", "rcbv.nii.gz"), ("phantom-02", "notes.txt")):
        (case := tmp_path / "cohort" / name).unlink()
        (shutil.copytree(cohort / name, case) / file).touch()
        (case / file).chmod(0)
    as_user = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    command = [*as_user, sys.executable, "-m", "gliomakit", *training(tmp_path / "out")]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("may not be read")) == (2, 1)
    assert len(list(tmp_path.glob("out/gliomakit-cache/*.npz"))) == 4


def edit_while_reading(case):
    os.utime(case.paths["t1c"], (0, 0))
    return {}


def test_the_result_of_a_file_that_changes_meanwhile_is_not_kept(tmp_path):
    (tmp_path / "case").mkdir()
    (tmp_path / "case" / "t1c.nii").touch()
    with pytest.raises(InputError, match="case changed during the run"):
        for_each_patient([Job(edit_while_reading, [find_case(tmp_path / "case")])], tmp_path, None, SILENT, "")
    assert not list(tmp_path.rglob("*.npz"))


def test_the_key_follows_voxels_kept_elsewhere_and_the_libraries(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    sitk.WriteImage(sitk.Image(4, 4, 4, sitk.sitkUInt8), header := tmp_path / "t1c.mhd")
    header.write_text(header.read_text().replace("t1c.raw", "data/voxels"))
    job, keys = Job(vars, [find_case(tmp_path)]), []
    for value in (0, 0, 1):
        (tmp_path / "data" / "voxels").write_bytes(bytes([value] * 64))
        keys.append(job.key())
    monkeypatch.setattr(np, "__version__", "9.0")
    assert keys[0] == keys[1] != keys[2] != job.key()


@pytest.mark.parametrize("name", ["t1c.mhd", "dsc.nii"])
def test_like_headers_or_a_lack_of_contrasts_do_not_make_two_patients_one(tmp_path, name):
    for value, patient in enumerate("ab"):
        (tmp_path / patient).mkdir()
        sitk.WriteImage(sitk.Image(4, 4, 4, sitk.sitkUInt8) + value, tmp_path / patient / name)
    assert patients_of([find_case(tmp_path / patient) for patient in "ab"]) == {"a": "a", "b": "b"}


def test_a_name_that_the_output_cannot_spell_and_a_closed_pipe_give_no_traceback(tmp_path):
    rows = "".join(f"Łukasz {number},2024-01-01,400\n" for number in range(2000))
    (tmp_path / "visits.csv").write_text(f"patient,date,spd_mm2\n{rows}", "utf-8")
    command = ["sh", "-c", 'PYTHONIOENCODING=cp1252 "$0" -m gliomakit rano visits.csv | head -2', sys.executable]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert (b"ukasz 0" in run.stdout, b"Error" in run.stderr) == (True, False)


@pytest.mark.parametrize("renames", range(6))
def test_a_kill_while_output_is_replaced_leaves_all_of_the_old_or_all_of_the_new(tmp_path, renames):
    for name in "ab":
        (tmp_path / name).write_text("old")
    script = f"""
import os, pathlib, sys
from gliomakit.io.output import staged_output
left = iter(range({renames}))
sys.addaudithook(lambda event, _: event == "os.rename" and next(left, None) is None and os._exit(9))
with staged_output(pathlib.Path(sys.argv[1]), "abc", overwrite=True) as staging:
    for name in "ac":
        (staging / name).write_text("new")
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    with pytest.raises(ValueError, match="exists already"), staged_output(tmp_path, "abc"):
        pass
    assert content(tmp_path) == ({"a": b"old", "b": b"old"} if renames < 3 else {"a": b"new", "c": b"new"})


def test_two_runs_into_one_place_do_not_harm_each_other(tmp_path):
    with pytest.raises(ValueError, match="exists already"), staged_output(tmp_path, "a") as slow:
        with staged_output(tmp_path, "a") as quick:
            (quick / "a").write_text("quick")
        (slow / "a").write_text("slow")
    assert content(tmp_path) == {"a": b"quick"}


@pytest.mark.slow
def test_a_full_or_read_only_disk_is_named_and_earlier_output_stays(cli, trained, new_case, small_disk):
    disk, remount = small_disk
    command = ["map", trained("hu2015")["model"], new_case, "--out", disk, "--overwrite"]
    assert cli(*command).status == 0
    before, usage = content(disk), os.statvfs(disk)
    used = (usage.f_blocks - usage.f_bfree) * usage.f_frsize
    faults = {f"size={used + used // 2}": "no room left", f"size={2 * used - 8192}": "no room left", "ro": "cannot be"}
    for options, words in faults.items():
        remount(options)
        run = cli(*command)
        assert (run.status, words in run.messages, str(disk) in run.messages) == (1, True, True)
        assert content(disk) == before


def test_a_limit_on_file_size_is_named_and_leaves_nothing(cli, trained, new_case, tmp_path):
    """As a full disk, where none can be mounted."""
    import resource

    model, before = Path(trained("hu2015")["model"]), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
    try:
        run = cli("map", model, new_case, "--out", tmp_path / "map")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (run.status, "no room left" in run.messages, content(tmp_path)) == (1, True, {})
