"""A damaged, foreign or newer model file of any kind is refused by name, and never gives a result."""

import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gliomakit.core.components import AREAS
from gliomakit.core.errors import InputError
from gliomakit.core.stamp import Stamp
from gliomakit.features.radiomics_settings import RadiomicsSettings
from gliomakit.io.model_file import read_model, write_model
from gliomakit.learning.unlikeness import cohort_profile
from gliomakit.mapping.model import Model
from gliomakit.prepare.pipeline import Recipe
from gliomakit.response.recurrence_model import Measuring, RecurrenceModel
from gliomakit.response.srano_model import AreaClassifier, SranoModel
from gliomakit.response.srano_parameters import PARAMETERS, Convention

STORED = Path(__file__).parent / "stored_models"
STAMP = Stamp("test", 0.9, 0.8, 0.95, 12, False)
LOADERS = {"tumor map": Model.load, "sRANO": SranoModel.load, "recurrence": RecurrenceModel.load}


def small_model(kind):
    ones = np.ones(2)
    if kind == "tumor map":
        return Model.load(STORED / "hu2015.model")
    if kind == "sRANO":
        area = AreaClassifier(tuple(PARAMETERS)[:2], ones, ones, ones, np.array(0.5), -ones, ones)
        return SranoModel(dict.fromkeys(AREAS, area), STAMP, Recipe(), Convention())
    names = ["lesion original_shape2D_Sphericity", "t1c original_firstorder_Mean"]
    profile = cohort_profile(np.random.default_rng(0).normal(size=(9, 2)), np.array([[1, 0], [0, 1], [1, 1]], bool))
    decision = {"columns": np.arange(2), "mean": ones, "projection": np.eye(2), "linear": ones, "intercept": ones[0]}
    measuring = Measuring(("t1c",), RadiomicsSettings(), Recipe(), "3.1.4")
    return RecurrenceModel(measuring, names, 0.5, STAMP, decision | profile)


@pytest.fixture(params=LOADERS)
def kind(request):
    return request.param


@pytest.fixture
def path(kind, tmp_path):
    small_model(kind).save(tmp_path / "a.model")
    return tmp_path / "a.model"


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path


def with_damaged_arrays(entries):
    """Each array in turn lost, shortened, or with a NaN."""
    for name in (name for name in entries if name.endswith(".npy")):
        yield {other: content for other, content in entries.items() if other != name}
        array = np.load(io.BytesIO(entries[name]))
        for wrong in (np.append(array, array), *([array * np.nan] if array.dtype.kind == "f" else [])):
            np.save(buffer := io.BytesIO(), wrong)
            yield entries | {name: buffer.getvalue()}


def test_a_file_cut_anywhere_is_refused(kind, path):
    whole = path.read_bytes()
    for length in range(0, len(whole), len(whole) // 20):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"a\.model is damaged"):
            LOADERS[kind](path)


def test_a_flipped_bit_is_refused_or_changes_nothing(kind, path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    directory = whole.index(b"PK\x01\x02")
    for place in [*rng.integers(directory, size=60), *rng.integers(directory, len(whole), size=120)]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :])
        try:
            LOADERS[kind](path).save(path)
        except InputError as error:
            assert "a.model" in str(error)
        else:
            assert path.read_bytes() == whole


def test_a_lost_misshapen_or_non_finite_array_is_refused(kind, path):
    for entries in with_damaged_arrays(entries_of(path)):
        with pytest.raises(InputError, match=r"a\.model is damaged"):
            LOADERS[kind](repack(path, entries))


@pytest.mark.parametrize("weight", [np.nan, np.inf])
def test_weights_that_were_saved_as_non_finite_are_refused(kind, path, weight):
    file = read_model(path, kind)
    name = next(name for name in file.arrays if name.endswith("linear"))
    write_model(replace(file, arrays=file.arrays | {name: file.arrays[name] * weight}), path)
    with pytest.raises(InputError, match="linear' is not finite"):
        LOADERS[kind](path)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format_version": 2}, "newer than the 1 that this GliomaKit reads. Upgrade"),
        ({"format_version": "two"}, "damaged"),
        ({"format": "another program's"}, "no GliomaKit model"),
        ({"settings": {}}, "not those that training wrote"),
        ({"settings": [], "sha256": None}, "Upgrade"),
        ({"stamp": vars(STAMP) | {"auc_low": 80}}, "figures are impossible"),
        ({"stamp": vars(STAMP) | {"auc": "0.9"}}, "damaged"),
    ],
)
def test_a_newer_or_altered_header_is_refused(kind, path, change, words):
    entries = entries_of(path)
    repack(path, entries | {"model.json": json.dumps(json.loads(entries["model.json"]) | change)})
    with pytest.raises(InputError, match=words):
        LOADERS[kind](path)


def test_each_command_refuses_the_models_of_the_others(cli, kind, path, tmp_path, monkeypatch):
    monkeypatch.setattr("gliomakit.features.radiomics_settings.pyradiomics_installed", lambda: True)  # never reached
    commands = {"tumor map": ["map"], "sRANO": ["srano", "classify"], "recurrence": ["recurrence", "predict"]}
    for other in commands.keys() - {kind}:
        run = cli(*commands[other], path, STORED / "case", "--out", tmp_path / "out")
        assert (run.status, f"is a {kind} model, but this job needs a {other} model" in run.messages) == (2, True)
