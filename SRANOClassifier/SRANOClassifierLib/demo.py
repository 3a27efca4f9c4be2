"""Load demo: a synthetic patient's timeline, and one of the scans to try the other steps on. Also the view's choice."""

import shutil
from pathlib import Path

import slicer

import gliomakit
from gliomakit.core.stamp import NOTICE
from gliomakit.scene.cases import load_case
from gliomakit.scene.jobs import Job
from gliomakit.scene.panel import Panel
from gliomakit.scene.step import Step
from gliomakit.scene.workspace import Workspace
from SRANOClassifierLib import timeline, views
from SRANOClassifierLib.following import may_drop_review, open_timeline


def start_demo(workspace: Workspace) -> Job:
    """It is computed once, and kept in Slicer's cache. A review of it goes to a copy, which starts afresh each time."""
    job, folder = workspace.new_job(), _cached("srano")

    def finish(_: object) -> None:
        job.warnings.clear()  # they are about results that are not shown
        shutil.rmtree(folder / "review", ignore_errors=True)
        shutil.copytree(folder / "timeline", folder / "review")
        case = sorted(folder.glob("follow-up/*/*/"))[1]
        load_case(workspace, case, "Phantom")
        paths = {"model": "srano.model", "cohort": "training", "follow_up": "follow-up"}
        workspace.update({key: folder / name for key, name in paths.items()})
        workspace.update({"dce_file": case / "dce.nii.gz", "visit_sheet": ""})
        open_timeline(workspace, folder / "review", timeline.inputs(workspace))

    if (folder / "review").exists():
        finish(None)
        return job  # with nothing to wait for
    return job.start("gliomakit.workflows.srano_demo:timeline_demo", finish, out=folder)


def start_recurrence_demo(workspace: Workspace) -> Job:
    """Choose a recurrence model that is trained on synthetic patients like the demo's."""
    job, patients = workspace.new_job(), workspace.get("demo_patients")
    folder = _cached(f"recurrence-{patients}")
    chosen = {"recurrence_model": folder / "recurrence.model", "outcome_cohort": folder / "cohort", "outcomes": ""}
    return job.start(
        "gliomakit.workflows.srano_demo:outcome_demo",
        lambda _: workspace.update(chosen),
        out=folder,
        patients=patients,
    )


def _cached(name: str) -> Path:
    return Path(slicer.app.cachePath, f"GliomaKit-{gliomakit.__version__}-demo-{name}")


class DemoStep(Step):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path)
        workspace = self.workspace
        self.bind_button(self.ui.demoButton, lambda: may_drop_review(workspace) and start_demo(workspace))
        self.bind_choice(self.ui.viewBox, "overlay", lambda: views.choices(workspace), views.show)

    def status(self) -> str:
        return f"New here? Press Load demo to see a timeline. {NOTICE}"
