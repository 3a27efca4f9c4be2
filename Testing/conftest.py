import hashlib
import json
import os
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import settings

import gliomakit
from gliomakit.cli.main import main
from gliomakit.mapping import cnn
from gliomakit.phantom.cohort import write_case, write_cohort
from gliomakit.phantom.patient import make_patient
from gliomakit.prepare import inference

CONTRASTS = ("t1c", "epic", "rcbv", "md")
MAX_MEMOIZED_OUTPUTS = 300
PHANTOM_TESTS = ("test_train", "test_faults", "test_cluster")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a slow fixture run on one worker, so that it is made once."""
    for item in items:
        if item.get_closest_marker("xdist_group"):
            continue
        if "slicer_tests" in item.path.parts:
            group = item.path.parent.name
        else:
            group = "phantom" if item.path.stem in PHANTOM_TESTS or "trained" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def memoize_inference():
    """Many tests prepare the same images, so each network's logits are kept by input."""
    open_session, outputs = inference._open_session, {}

    def open_memoized_session(*key):
        session = open_session(*key)

        def run(names, inputs):
            image = np.ascontiguousarray(inputs["image"])
            input_key = (*key, image.shape, hashlib.sha1(image).digest())
            if len(outputs) > MAX_MEMOIZED_OUTPUTS:
                outputs.clear()
            if (result := outputs.get(input_key)) is None:
                result = outputs[input_key] = session.run(names, inputs)[0]
            return [result.copy()]

        return SimpleNamespace(run=run)

    with patch.object(inference, "_open_session", open_memoized_session):
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public test data."""
    if not os.environ.get("GLIOMAKIT_TEST_DATA"):
        pytest.skip("real data: set GLIOMAKIT_TEST_DATA to its folder")
    return Path(os.environ["GLIOMAKIT_TEST_DATA"]).resolve()


@pytest.fixture
def cli(capsys):
    """Run a command with --json. Gives its `status`, its `result` and its `messages`."""

    def run(*arguments):
        capsys.readouterr()
        status = main([*map(str, arguments), "--json"])
        printed = capsys.readouterr()
        return SimpleNamespace(status=status, result=json.loads(printed.out), messages=printed.err)

    return run


@pytest.fixture
def small_disk(tmp_path):
    """A file system in memory, and a function that changes its mount options."""
    (disk := tmp_path / "disk").mkdir()
    if (
        sys.platform != "linux"
        or subprocess.run(["mount", "-t", "tmpfs", "tmpfs", disk], capture_output=True).returncode
    ):
        pytest.skip("needs the right to mount a file system")
    yield disk, lambda options: subprocess.run(["mount", "-o", f"remount,{options}", disk], check=True)
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """A phantom cohort with its `biopsies.csv`. Tests must not change it."""
    folder = tmp_path_factory.mktemp("phantom") / "cohort"
    write_cohort(folder, 10, seed=1, contrasts=CONTRASTS)
    return folder


@pytest.fixture(scope="session")
def new_patient():
    """A phantom patient who is in no cohort."""
    return make_patient(7)


@pytest.fixture(scope="session")
def new_case(new_patient, tmp_path_factory):
    folder = tmp_path_factory.mktemp("new") / "case"
    write_case(new_patient, folder, CONTRASTS)
    return folder


@pytest.fixture(scope="session")
def trained(cohort):
    """`trained(method)` is the result of training on the phantom cohort. The CNN gets a quarter of its epochs."""

    @cache
    def result(method):
        with patch.object(cnn, "METHOD", partial(cnn.CNN, epochs=16)):
            return gliomakit.train(cohort, cohort / "biopsies.csv", cohort.parent / method, method=method)

    return result


@pytest.fixture(scope="session")
def mapped(trained, new_case):
    """`mapped(method)` is the folder with that model's map of the new patient."""

    @cache
    def folder(method):
        return Path(gliomakit.map_case(trained(method)["model"], new_case, new_case.parent / method)["out"])

    return folder


@pytest.fixture(params=["multiscale", "hu2015", "cnn"])
def method(request):
    if request.param == "cnn":
        pytest.importorskip("torch", reason="the CNN needs the cnn extra")
    return request.param
