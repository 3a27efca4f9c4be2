import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import gliomakit
from gliomakit import Cancelled, InputError, Progress
from gliomakit.io.output import staged_output


def write(folder, text, names=("a", "b"), **options):
    with staged_output(folder, ("a", "b"), **options) as staging:
        for name in names:
            (staging / name).write_text(text)


def content(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_earlier_output_is_replaced_only_when_asked_and_other_files_stay(tmp_path):
    write(tmp_path, "old")
    (tmp_path / "mine").write_text("notes")
    with pytest.raises(InputError, match="--overwrite"):
        write(tmp_path, "new")
    write(tmp_path, "new", ["a"], overwrite=True)
    assert content(tmp_path) == {"a": "new", "mine": "notes"}


def test_an_input_is_never_replaced(tmp_path):
    write(tmp_path, "old")
    with pytest.raises(InputError, match="would replace the input"):
        write(tmp_path, "new", overwrite=True, inputs=[tmp_path / "a"])


def test_a_failure_while_moving_puts_the_earlier_output_back(tmp_path, monkeypatch):
    write(tmp_path, "old")
    rename = Path.rename

    def fail_on_the_last(source, target):
        if source.parts[-2:] == ("ready", "b"):
            raise OSError("No space left on device")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", fail_on_the_last)
    with pytest.raises(OSError, match="No space"):
        write(tmp_path, "new", overwrite=True)
    assert content(tmp_path) == {"a": "old", "b": "old"}


def test_progress_only_rises_and_a_cancelled_map_leaves_nothing(trained, new_case, tmp_path):
    fractions = []

    def listen(fraction, message):
        fractions.append(fraction)
        if message == "Writing the map":
            progress.cancel()

    progress = Progress(listen)
    with pytest.raises(Cancelled):
        gliomakit.map_case(trained("hu2015")["model"], new_case, tmp_path / "deep/map", progress=progress)
    assert fractions == sorted(fractions)
    assert not list(tmp_path.iterdir())


def test_a_damaged_or_newer_model_is_named(cli, trained, new_case, tmp_path):
    whole = Path(trained("hu2015")["model"]).read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-100])
    (tmp_path / "flipped").write_bytes(whole[:100] + b"?" + whole[101:])
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": "gliomakit-model", "format_version": 2}))
    for name, message in {"cut": "damaged", "flipped": "damaged", "newer": "Upgrade", "none": "not exist"}.items():
        run = cli("map", tmp_path / name, new_case, "--out", tmp_path / "map")
        assert (run.status, message in run.messages) == (2, True)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "gliomakit", "--help"]
    assert "numpy" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr
