"""The Train step: from a cohort with biopsies to a model, with its validation as table and plot nodes."""

from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.roles import title_of
from gliomakit.mapping.catalog import CLASSIFIERS, METHODS
from gliomakit.scene import tables
from gliomakit.scene.panel import Panel
from gliomakit.scene.training import Sheet, Trainer, TrainingStep, typed_contrasts
from gliomakit.scene.workspace import Workspace


def _options(workspace: Workspace) -> dict[str, Any]:
    keys = ["method", "threshold_percent"] + ["classifier"] * _has_classifier(workspace)
    return {key: workspace.get(key) for key in keys} | {"contrasts": typed_contrasts(workspace.get("contrasts"))}


def _has_classifier(workspace: Workspace) -> bool:
    return bool(workspace.get("method") == "hu2015")


def _show(workspace: Workspace, result: dict[str, Any]) -> list[str]:
    validation = {"Value": result["validation"]}
    figures = tables.validation_table(workspace, "validation", "Validation on held-out patients", validation)
    tables.table_of_rows(workspace, "biopsies_table", "Biopsy predictions", result["biopsies"])
    tables.table_of_rows(workspace, "selected_table", "Features that Hu's method selects", result["selected"])
    curve = _roc_curve([row for row in result["biopsies"] if row["counted"]])
    tables.show_table_and_chart(figures, tables.plot_curve(workspace, "roc", "ROC on held-out patients", curve))
    return [f"Contrasts: {', '.join(map(title_of, result['contrasts']))}."]


def _roc_curve(rows: list[dict[str, Any]]) -> dict[str, Any]:
    scores = np.array([row["held_out_probability"] for row in rows])
    high = np.array([row["label"] == "high" for row in rows])
    called = scores >= np.unique([*scores, np.inf])[::-1, None]
    return {"1 - specificity": called[:, ~high].mean(axis=1), "Sensitivity": called[:, high].mean(axis=1)}


_SHEETS = Sheet("sheet", "biopsies", "biopsy sheet"), Sheet("pathology", "pathology", "pathology sheet", needed=False)
TRAINER = Trainer("gliomakit.workflows.train:train", _options, _show, sheets=_SHEETS)


class TrainStep(TrainingStep):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path, TRAINER)
        self.bind_choice(self.ui.methodBox, "method", lambda: METHODS)
        self.bind_choice(self.ui.classifierBox, "classifier", lambda: CLASSIFIERS)
        self.bind_value(self.ui.contrastsEdit, "text", "textChanged(QString)", "contrasts")
        self.bind_value(self.ui.percentBox, "value", "valueChanged(double)", "threshold_percent")

    def refresh(self) -> None:
        super().refresh()
        self.ui.classifierBox.enabled = _has_classifier(self.workspace)
