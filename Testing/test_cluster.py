"""Training on a real Dask cluster on this computer, whose workers are processes of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import gliomakit
from gliomakit import InputError, Progress
from gliomakit.io.cases import find_case
from gliomakit.workflows import patients

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster():
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


@pytest.fixture
def start_workers(cluster, tmp_path):
    """They start in another folder than the client, and nothing restarts them."""
    started = []

    def start(count):
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, "--host", "127.0.0.1"]
        environment = os.environ | {"PYTHONPATH": str(Path(gliomakit.__file__).parents[1])}
        for name in map(str, range(count)):
            options = ["--name", name, "--nthreads", "1", "--no-nanny", "--no-dashboard", "--local-directory", tmp_path]
            started.append(subprocess.Popen([*command, *options], cwd=tmp_path, env=environment))
        cluster.wait_for_workers(count, timeout=120)
        return started

    yield start
    for worker in started:
        worker.kill()
        worker.wait()


@pytest.mark.slow
def test_the_model_is_the_same_when_one_of_two_workers_is_killed(
    cluster, start_workers, trained, cohort, tmp_path, monkeypatch
):
    workers, lost = start_workers(2), []

    def kill_one_midway(fraction, message):
        busy = [state for state in list(cluster.scheduler.workers.values()) if state.processing]
        if len(list(tmp_path.glob("gliomakit-cache/*.npz"))) >= 3 and len(busy) == 2 and not lost:
            lost.extend(busy[0].processing)
            workers[int(busy[0].name)].kill()

    expected = Path(trained("multiscale")["model"]).read_bytes()
    monkeypatch.chdir(cohort.parent)
    monkeypatch.setattr(patients, "_threads", None)
    options = {"scheduler": cluster.scheduler_address, "progress": Progress(kill_one_midway)}
    gliomakit.train(cohort.name, cohort / "biopsies.csv", tmp_path / "model", **options)
    assert lost
    assert len(cluster.scheduler.workers) == 1
    assert (tmp_path / "model").read_bytes() == expected


def test_a_cluster_without_workers_and_one_that_goes_away_are_named(
    cli, cluster, cohort, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr("gliomakit.workflows.cluster._WATCHED_EVERY_S", 0.05)
    address = cluster.scheduler_address

    def close_once_it_has_work(fraction, message):
        if cluster.scheduler.tasks and "has no worker" in caplog.text and cluster.status.name == "running":
            cluster.close()

    with pytest.raises(ConnectionError, match="is gone"):
        options = {"scheduler": address, "progress": Progress(close_once_it_has_work)}
        gliomakit.train(cohort, cohort / "biopsies.csv", tmp_path / "model", **options)
    run = cli(
        "train", cohort, "--biopsies", cohort / "biopsies.csv", "--out", tmp_path / "m", "--scheduler", "no port:"
    )
    assert (run.status, "No Dask scheduler answers" in run.messages) == (2, True)


def test_a_worker_refuses_files_that_differ_from_the_clients(tmp_path):
    (tmp_path / "t1c.nii").write_text("one patient")
    job = patients.Job(vars, [find_case(tmp_path)])
    key = job.key()
    assert patients._run_elsewhere(job, key)["name"] == tmp_path.name
    (tmp_path / "t1c.nii").write_text("another patient")
    with pytest.raises(InputError, match="under the same path"):
        patients._run_elsewhere(job, key)
