"""Load demo: a synthetic cohort, a model trained on it, and a new patient to map."""

from pathlib import Path

import slicer

import gliomakit
from gliomakit.core.stamp import NOTICE
from gliomakit.mapping.catalog import DEFAULT_METHOD
from gliomakit.scene.cases import load_case
from gliomakit.scene.jobs import Job
from gliomakit.scene.panel import Panel
from gliomakit.scene.step import Step
from gliomakit.scene.workspace import Workspace


def start_demo(workspace: Workspace) -> Job:
    """It is computed once, and kept in Slicer's cache."""
    job, patients = workspace.new_job(), workspace.get("demo_patients")
    folder = Path(slicer.app.cachePath, f"GliomaKit-{gliomakit.__version__}-demo-{DEFAULT_METHOD}-{patients}")
    paths = {"model": folder / "model/demo.model", "cohort": folder / "cohort", "case_folder": folder / "new-patient"}

    def finish(_: object) -> None:
        job.warnings.clear()  # they are about results that are not shown
        load_case(workspace, paths["case_folder"], "Phantom")
        workspace.update(paths | {"sheet": "", "pathology": ""})

    if all(path.exists() for path in paths.values()):
        finish(None)
        return job  # with nothing to wait for
    return job.start("gliomakit.workflows.demo:demo", finish, out=folder, patients=patients, overwrite=True)


class DemoStep(Step):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path)
        self.bind_button(self.ui.demoButton, lambda: start_demo(self.workspace))

    def status(self) -> str:
        return f"New here? Press Load demo, then Map. {NOTICE}"
