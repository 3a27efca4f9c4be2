"""The Biopsies step: type each point's tumor percent, and add the patient to a cohort."""

from pathlib import Path
from typing import Any

import slicer

from gliomakit.scene import biopsies, display
from gliomakit.scene.cases import write_case
from gliomakit.scene.jobs import Job
from gliomakit.scene.markups import placed_indices, position
from gliomakit.scene.panel import Panel
from gliomakit.scene.selection import case_inputs, case_problem
from gliomakit.scene.step import Step
from gliomakit.scene.widgets import confirm_replacing, fill_table, lines, set_headings
from gliomakit.scene.workspace import Workspace


def adding_missing(workspace: Workspace) -> str:
    if problem := case_problem(workspace) or biopsies.biopsy_problem(workspace):
        return problem
    if not workspace.get("patient").strip():
        return "Type a name for the patient."
    return "" if workspace.path("add_to_cohort") else "Choose the cohort folder."


def start_adding(workspace: Workspace, overwrite: bool = False) -> Job:
    job = workspace.new_job(adding_missing(workspace))
    inputs, cohort = _inputs(workspace), workspace.required_path("add_to_cohort")
    biopsies.note_patient(workspace)

    def finish(result: dict[str, Any]) -> None:
        workspace.set("added", {"result": result, "inputs": inputs})
        if workspace.path("cohort") != cohort:
            workspace.update({"cohort": cohort, "sheet": "", "pathology": ""})

    return job.start(
        "gliomakit.scene.cohort:add_patient",
        finish,
        case=write_case(workspace, job.folder / "scene"),
        cohort=cohort,
        patient=workspace.get("patient").strip(),
        biopsies=biopsies.biopsy_rows(workspace.node("biopsies")),
        overwrite=overwrite,
    )


def _inputs(workspace: Workspace) -> dict[str, Any]:
    return case_inputs(workspace) | {"the biopsies": biopsies.biopsies_fingerprint(workspace.node("biopsies"))}


class BiopsiesStep(Step):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path)
        self._outlined: tuple[float, ...] | None = None
        self.bind_node(self.ui.pointsSelector, "biopsies")
        self.bind_value(self.ui.patientEdit, "text", "textChanged(QString)", "patient")
        self.bind_path(self.ui.cohortPath, "add_to_cohort", folder=True)
        self.bind_button(self.ui.addButton, self._add, lambda: adding_missing(self.workspace))
        self.ui.placeWidget.setMRMLScene(slicer.mrmlScene)
        set_headings(self.ui.table, ["Biopsy", "Tumor nuclei (%)"])
        self.ui.table.connect("cellChanged(int,int)", panel.slot(self._typed))
        self.ui.table.connect("cellClicked(int,int)", panel.slot(self._clicked))

    def refresh(self) -> None:
        super().refresh()
        node, rows = self.workspace.node("biopsies"), []
        for index in range(node.GetNumberOfControlPoints() if node else 0):
            percent = biopsies.tumor_percent(node, index)
            rows.append([node.GetNthControlPointLabel(index), "" if percent is None else f"{percent:g}"])
        fill_table(self.ui.table, rows, editable=(0, 1))
        if not node or self._outlined not in [position(node, index) for index in placed_indices(node)]:
            self.workspace.discard("window")  # its point has moved, or is gone
        if self.ui.placeWidget.currentNode() is not node:
            self.ui.placeWidget.setCurrentNode(node)
            if node and not rows:  # a new list
                display.style_points(node, (0.1, 0.85, 1.0))

    def status(self) -> str:
        added = self.workspace.get("added")
        if added and added["result"]["patient"] == self.workspace.get("patient").strip():
            stale = self.workspace.stale("added", lambda: _inputs(self.workspace), "Add the patient again.")
            saved = "Saved {patient}. Patients in the cohort: {patients}; biopsies: {biopsies}."
            return lines(stale or saved.format(**added["result"]), adding_missing(self.workspace))
        return adding_missing(self.workspace) or "Ready to add this patient."

    def _typed(self, row: int, column: int) -> None:
        node, text = self.workspace.node("biopsies"), self.ui.table.item(row, column).text()
        if column == 0:
            node.SetNthControlPointLabel(row, text)
        else:
            biopsies.set_tumor_percent(node, row, text)
            biopsies.note_patient(self.workspace)

    def _clicked(self, row: int, column: int) -> None:
        node = self.workspace.node("biopsies")
        if row in placed_indices(node):
            self._outlined = position(node, row)
            biopsies.outline_window(self.workspace, self._outlined)
            display.jump_to(self._outlined)

    def _add(self) -> None:
        folder = self.workspace.required_path("add_to_cohort") / self.workspace.get("patient").strip()
        if not folder.exists() or confirm_replacing(f"the images and biopsies of {folder.name} in the cohort"):
            start_adding(self.workspace, overwrite=folder.exists())
