"""What the three Train steps share: from a cohort folder to a model file, which is then the chosen one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gliomakit.core.roles import role_of
from gliomakit.scene.fingerprints import file_fingerprint
from gliomakit.scene.jobs import Job
from gliomakit.scene.panel import Panel
from gliomakit.scene.step import Step
from gliomakit.scene.widgets import confirm_replacing, lines, open_outside
from gliomakit.scene.workspace import Workspace


@dataclass(frozen=True)
class Sheet:
    """The setting `key` chooses the workflow's `argument`, which is otherwise the cohort's `<argument>.csv`, if needed.

    The step's field for it is named `<argument>Path`.
    """

    key: str
    argument: str
    title: str
    needed: bool = True


@dataclass(frozen=True)
class Trainer:
    """`model` and `cohort` are settings. The model is saved where `save_<model>_as` says."""

    workflow: str
    options: Callable[[Workspace], dict[str, Any]]
    show: Callable[[Workspace, dict[str, Any]], list[str]]  # puts a result in the scene, and returns its remarks
    model: str = "model"
    cohort: str = "cohort"
    sheets: tuple[Sheet, ...] = ()
    unavailable: Callable[[], str] = str

    def missing(self, workspace: Workspace) -> str:
        if problem := self.unavailable():
            return problem
        if not workspace.is_folder(self.cohort):
            return "Choose a cohort folder."
        for sheet, path in self._files(workspace).items():
            if not path.is_file():
                return f"Choose the {sheet.title}: there is no {path}."
        return "" if workspace.path(f"save_{self.model}_as") else "Choose where to save the model."

    def start(self, workspace: Workspace, overwrite: bool = False) -> Job:
        job = workspace.new_job(self.missing(workspace))
        cohort, out = workspace.required_path(self.cohort), workspace.path(f"save_{self.model}_as")
        inputs = self.inputs(workspace, str(cohort))

        def finish(result: dict[str, Any]) -> None:
            left_out = f"Left out: {len(result['left_out'])}; the report says which, and why."
            summary = lines(f"{result['stamp']}.", left_out * bool(result["left_out"]), *self.show(workspace, result))
            record = {"summary": summary, "report": result["report"], "inputs": inputs, "cohort": cohort}
            workspace.set(f"{self.model}.training", record)
            workspace.set(self.model, result["model"])

        arguments = {sheet.argument: path for sheet, path in self._files(workspace).items()} | self.options(workspace)
        return job.start(self.workflow, finish, cohort=cohort, out=out, overwrite=overwrite, **arguments)

    def inputs(self, workspace: Workspace, trained_on: str) -> dict[str, Any]:
        return {
            "the cohort": workspace.cohort_fingerprint(self.cohort, trained_on),
            "the sheet": list(map(file_fingerprint, self._files(workspace).values())),
            "the settings": self.options(workspace),
        }

    def _files(self, workspace: Workspace) -> dict[Sheet, Path]:
        cohort = workspace.path(self.cohort)
        usual = {sheet: cohort / f"{sheet.argument}.csv" for sheet in self.sheets if cohort and sheet.needed}
        return usual | {sheet: path for sheet in self.sheets if (path := workspace.path(sheet.key))}


def typed_contrasts(text: str) -> list[str] | None:
    return [role_of(name) or name for name in re.findall(r"[^\s,;]+", text)] or None


class TrainingStep(Step):
    def __init__(self, panel: Panel, path: Path, trainer: Trainer) -> None:
        super().__init__(panel, path)
        self._trainer, self._record = trainer, f"{trainer.model}.training"
        workspace, ui = self.workspace, self.ui
        self.bind_path(ui.cohortPath, trainer.cohort, folder=True)
        for sheet in trainer.sheets:
            self.bind_path(getattr(ui, f"{sheet.argument}Path"), sheet.key)
        self.bind_path(ui.outputPath, f"save_{trainer.model}_as", new=True)
        self.bind_button(ui.trainButton, self._train, lambda: trainer.missing(workspace))
        self.bind_button(ui.reportButton, self._open, lambda: "" if workspace.get(self._record) else "Train first.")

    def status(self) -> str:
        workspace, missing = self.workspace, self._trainer.missing(self.workspace)
        if not (made := workspace.get(self._record)):
            return missing or "Ready to train."
        stale = workspace.stale(self._record, lambda: self._trainer.inputs(workspace, made["cohort"]), "Train again.")
        return lines(stale, missing, made["summary"])

    def _train(self) -> None:
        model = self.workspace.required_path(f"save_{self._trainer.model}_as")
        if not model.is_file() or confirm_replacing(f"{model} and its report"):
            self._trainer.start(self.workspace, model.is_file())

    def _open(self) -> None:
        open_outside(Path(self.workspace.get(self._record)["report"]))
