"""`train-anatomy`, for a few steps on small patches."""

from dataclasses import replace

import numpy as np
import pytest

import gliomakit
from gliomakit.io.cases import find_case
from gliomakit.io.weights import NETWORK_NAMES, WEIGHTS_VARIABLE
from gliomakit.phantom.cohort import write_case
from gliomakit.prepare.inference import run_network
from Testing.prepare_cases import patient


@pytest.fixture
def cohort(tmp_path):
    write_case(patient(), tmp_path / "cohort/P1", ["t1c", "flair"])
    return tmp_path / "cohort"


@pytest.fixture
def trainer(monkeypatch):
    """The trainer module, with small patches, no phantoms, and a checkpoint after every step."""
    pytest.importorskip("torch", reason="needs the anatomy-training extra")
    pytest.importorskip("onnx", reason="needs the anatomy-training extra")
    from gliomakit.network_training import trainer, training

    for name, recipe in trainer.RECIPES.items():
        monkeypatch.setitem(trainer.RECIPES, name, replace(recipe, patch_shape=(32, 32, 32), batch_size=2))
    monkeypatch.setattr(training, "build_phantom_volumes", lambda *_: [])
    monkeypatch.setattr(training, "_CHECKPOINT_INTERVAL_S", -1)
    return trainer


def test_case_without_the_required_mask_is_named(cli, cohort, tmp_path):
    outcome = cli("train-anatomy", cohort, "--out", tmp_path / "weights", "--networks", "brain")
    assert outcome.status == 2 and "P1" in outcome.messages and not (tmp_path / "weights").exists()


def test_trained_weights_of_every_network_can_be_selected(trainer, cli, cohort, monkeypatch, tmp_path):
    gliomakit.write_volume(patient().brain, find_case(cohort / "P1").folder / "brain_mask.nii")
    outcome = cli("train-anatomy", cohort, "--out", tmp_path / "weights", "--steps", 2, "--networks", *NETWORK_NAMES)
    assert outcome.status == 0, outcome.messages
    inputs = {name: np.ones((recipe.input_count, 20, 20, 20)) for name, recipe in trainer.RECIPES.items()}
    packaged = {name: run_network(name, channels) for name, channels in inputs.items()}
    monkeypatch.setenv(WEIGHTS_VARIABLE, str(tmp_path / "weights"))
    for name, channels in inputs.items():
        logits = run_network(name, channels)
        assert logits.shape == packaged[name].shape and not np.allclose(logits, packaged[name])


def test_resumed_training_gives_the_weights_of_an_uninterrupted_run(trainer, cohort, tmp_path):
    options, fractions = {"networks": ["lesion_coarse"], "steps": 4, "seed": 3}, []

    def record_step(fraction, message):
        if message.startswith("Training"):
            fractions.append(fraction)
            if len(fractions) == 2:
                progress.cancel()

    progress = gliomakit.Progress(record_step)
    with pytest.raises(gliomakit.Cancelled):
        gliomakit.train_anatomy(cohort, tmp_path / "a/weights", **options, progress=progress)
    gliomakit.train_anatomy(cohort, tmp_path / "a/weights", **options, progress=gliomakit.Progress(record_step))
    gliomakit.train_anatomy(cohort, tmp_path / "b/weights", **options)
    assert len(fractions) == 4 and fractions == sorted(set(fractions))
    resumed, uninterrupted = ((tmp_path / name / "weights/lesion_coarse.onnx").read_bytes() for name in "ab")
    assert resumed == uninterrupted
