"""The step that trains a recurrence model on a cohort with known outcomes."""

from pathlib import Path
from typing import Any

from gliomakit.scene import tables
from gliomakit.scene.panel import Panel
from gliomakit.scene.training import Sheet, Trainer, TrainingStep, typed_contrasts
from gliomakit.scene.workspace import Workspace
from SRANOClassifierLib.recurrence import radiomics_missing

_GROUPS = {"structural": "Structural", "aptw": "APTw", "both": "Both"}


def _options(workspace: Workspace) -> dict[str, Any]:
    contrasts = typed_contrasts(workspace.get("recurrence_contrasts"))
    return {"contrasts": contrasts, "dimensions": 3 if workspace.get("in_3d") else 2}


def _show(workspace: Workspace, result: dict[str, Any]) -> list[str]:
    compared = {_GROUPS[group]: figures for group, figures in result["comparison"].items()}
    table = tables.validation_table(workspace, "recurrence_validation", "Recurrence on held-out patients", compared)
    tables.table_of_rows(workspace, "top_features", "Top features", result["top_features"])
    tables.show_table_and_chart(table, None)
    return []


TRAINER = Trainer(
    "gliomakit.workflows.recurrence_train:train_recurrence",
    _options,
    _show,
    model="recurrence_model",
    cohort="outcome_cohort",
    sheets=(Sheet("outcomes", "outcomes", "outcome sheet"),),
    unavailable=radiomics_missing,
)


class RecurrenceTrainStep(TrainingStep):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path, TRAINER)
        self.bind_value(self.ui.contrastsEdit, "text", "textChanged(QString)", "recurrence_contrasts")
        self.bind_value(self.ui.volumeBox, "checked", "toggled(bool)", "in_3d")
