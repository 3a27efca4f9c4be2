"""The Train step: from labeled regions to the two classifiers, with their validation as table nodes."""

from pathlib import Path
from typing import Any

from gliomakit.scene import tables
from gliomakit.scene.panel import Panel
from gliomakit.scene.training import Trainer, TrainingStep
from gliomakit.scene.workspace import Workspace

_PARAMETERS = {"paper": "Those of the paper", "significant": "Those found significant in each fold"}
_AREAS = {"enhancing": "Enhancing", "nonenhancing": "Non-enhancing"}


def _options(workspace: Workspace) -> dict[str, Any]:
    return {"parameters": workspace.get("parameters")}


def _show(workspace: Workspace, result: dict[str, Any]) -> list[str]:
    areas = {title: result["areas"][area] for area, title in _AREAS.items()}
    validations = {title: area["validation"] for title, area in areas.items()}
    figures = tables.validation_table(workspace, "validation", "sRANO on held-out patients", validations)
    rows = [{"area": title} | row for title, area in areas.items() for row in area["wilcoxon"]]
    tables.table_of_rows(workspace, "wilcoxon", "Tumor against nontumor (Wilcoxon)", rows)
    tables.show_table_and_chart(figures, None)
    return []


TRAINER = Trainer("gliomakit.workflows.srano:srano_train", _options, _show)


class TrainStep(TrainingStep):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path, TRAINER)
        self.bind_choice(self.ui.parametersBox, "parameters", lambda: _PARAMETERS)
