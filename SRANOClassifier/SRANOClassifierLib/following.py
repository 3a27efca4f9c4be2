"""The Timeline step: a patient's visits, with the four volumes beside RANO's calls."""

from pathlib import Path
from typing import Any

import qt

from gliomakit.core.components import Component
from gliomakit.core.errors import InputError
from gliomakit.scene import components, diameters
from gliomakit.scene.dependencies import ensure_dependencies
from gliomakit.scene.jobs import Job
from gliomakit.scene.panel import Panel
from gliomakit.scene.step import Step
from gliomakit.scene.widgets import confirm, confirm_replacing, fill_table, lines, set_headings, show_error
from gliomakit.scene.workspace import Workspace
from SRANOClassifierLib import charts, reviewing, timeline, views, visits
from SRANOClassifierLib.settings import MODEL

_CRITERIA = {"2.0": "RANO 2.0", "2010": "RANO 2010"}
_HEADINGS = [
    "Date",
    "RANO",
    "SPD\nmm²",
    "Enh.\ntumor",
    "Enh.\nother",
    "Non-\nenh.\ntumor",
    "Non-\nenh.\nother",
    "P of\nrecur-\nrence",
]


def follow_missing(workspace: Workspace) -> str:
    if not workspace.is_folder("follow_up"):
        return "Choose the folder of follow-up scans."
    problem = workspace.path("model") and MODEL.missing(workspace)
    return problem or ("" if workspace.path("results") else "Choose a folder for the results.")


def start_follow(workspace: Workspace, overwrite: bool = False) -> Job:
    """Run every visit. Where this replaces an earlier timeline, the reader's edits to that are kept."""
    job = workspace.new_job(follow_missing(workspace))
    made_from, out = timeline.inputs(workspace), workspace.required_path("results")
    visits.take_moved_diameters(workspace)
    return job.start(
        "gliomakit.workflows.follow:srano_follow",
        lambda result: open_timeline(workspace, out, made_from, result["lost_edits"]),
        model=workspace.path("model"),
        cohort=workspace.path("follow_up"),
        out=out,
        earlier=workspace.get("timeline")["visits"] if timeline.is_in_results(workspace) else None,
        sheet=workspace.path("visit_sheet"),
        criteria=workspace.get("criteria"),
        overwrite=overwrite,
    )


def open_timeline(workspace: Workspace, folder: Path, made_from: Any = None, notes: Any = ()) -> None:
    """Show what `srano follow` wrote, at the first flagged visit. `made_from` are its inputs, where they are known."""
    ensure_dependencies()
    from gliomakit.io.timelines import read_timeline

    record = read_timeline(folder)
    diameters.draw_diameters(workspace, {})
    digest = timeline.digest_of(record["visits"])
    workspace.set("timeline", record | {"folder": folder, "inputs": made_from, "notes": list(notes), "digest": digest})
    timeline.note_saved(workspace, digest)
    workspace.set("criteria", record["criteria"])
    workspace.set("visit", None)
    if not record["stamp"]:  # no model, and so no volumes
        workspace.set("plot", "spd")
    visits.choose_patient(workspace, record["visits"][0]["patient"])


def may_drop_review(workspace: Workspace) -> bool:
    return not timeline.unsaved(workspace) or confirm_replacing("the timeline in the scene, whose review is not saved")


def _may_leave_visit(workspace: Workspace) -> bool:
    question = "Your entries for this visit are not applied. Drop them?"
    return not reviewing.pending(workspace) or confirm(question)


def _choose_patient(workspace: Workspace, patient: str) -> None:
    if _may_leave_visit(workspace):
        visits.choose_patient(workspace, patient)


def _choose_plot(workspace: Workspace, plot: str) -> None:
    workspace.set("plot", plot)
    if rows := timeline.patient_rows(workspace):
        charts.show(workspace, rows)


def _number(value: float | None, decimals: int) -> str:
    return "–" if value is None else f"{value:.{decimals}f}"


class TimelineStep(Step):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path)
        workspace, ui = self.workspace, self.ui
        self.bind_path(ui.modelPath, "model")
        self.bind_path(ui.cohortPath, "follow_up", folder=True)
        self.bind_path(ui.sheetPath, "visit_sheet")
        self.bind_path(ui.resultsPath, "results", folder=True)
        self.bind_choice(ui.criteriaBox, "criteria", lambda: _CRITERIA, visits.set_criteria)
        self.bind_choice(ui.patientBox, "timeline_patient", self._patients, _choose_patient)
        self.bind_choice(ui.plotBox, "plot", lambda: charts.PLOTS, _choose_plot)
        self.bind_button(ui.followButton, self._follow, lambda: follow_missing(workspace))
        self.bind_button(
            ui.openButton, self._open, lambda: "" if workspace.path("results") else "Choose the results folder."
        )
        set_headings(ui.table, _HEADINGS)
        ui.table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        ui.table.maximumHeight = 250
        ui.table.connect("cellClicked(int,int)", panel.slot(self._clicked))

    def refresh(self) -> None:
        workspace = self.workspace
        try:
            visits.take_moved_diameters(workspace)
        except InputError as problem:  # the line goes back, or it would be refused at every refresh
            visits.draw_diameters(workspace)
            show_error(problem)
        for line in diameters.diameter_nodes(workspace).values():
            line.SetLocked(workspace.busy)
        views.hide_stray_visit(workspace)
        super().refresh()
        fill_table(self.ui.table, list(map(self._cells, timeline.patient_rows(workspace))))
        self.ui.table.enabled = self.ui.patientBox.enabled = self.ui.criteriaBox.enabled = not workspace.busy
        components.mark_legend(workspace, "visit", stale=bool(timeline.stale(workspace)))

    def status(self) -> str:
        workspace = self.workspace
        if not (made := workspace.get("timeline")):
            alone = " Without a model, the timeline has RANO's calls but no volumes." * (not workspace.path("model"))
            return follow_missing(workspace) or f"Ready to follow.{alone}"
        rows = timeline.patient_rows(workspace)
        progression = f"Progression on {day}." if (day := rows[0]["progression_date"]) else "No progression."
        flagged = next((f"First sRANO flag (⚑) on {row['date']}." for row in rows if row["flags"]), "")
        return lines(
            timeline.folder_problem(workspace),
            timeline.stale(workspace),
            f"Best response: {rows[0]['best_response']}. {progression} {flagged}".strip(),
            "Click a visit to see it.",
            made["stamp"] and f"Volumes are in mL, within the DCE slab that the visits share.\n{made['stamp']}.",
            *(f"{row['date']}: {warning}" for row in rows if not row["files"] for warning in row["warnings"]),
            "Edits to a visit's segments are exported, but not counted here." * workspace.edited("visit.segments"),
            *(f"Recurrence model: {stamp}." for row in rows if (stamp := (row.get("recurrence") or {}).get("stamp"))),
            *made["notes"],
        )

    def _patients(self) -> dict[str, str]:
        made = self.workspace.get("timeline")
        return {row["patient"]: row["patient"] for row in made["visits"]} if made else {}

    def _cells(self, row: dict[str, Any]) -> list[str]:
        shown = [row["patient"], row["date"]] == self.workspace.get("visit")
        doubtful = (row.get("recurrence") or {}).get("unlike_cohort", False)
        return [
            "▸" * shown + row["date"],
            charts.call_of(row).replace(" ", "\n") + " ⚑" * bool(row["flags"]),
            _number(charts.spd_mm2(row), 0),
            *(_number((row["volumes_ml"] or {}).get(one.key), 1) for one in Component),
            _number(charts.probability(row), 2) + " ?" * doubtful,
        ]

    def _clicked(self, place: int, column: int) -> None:
        row = timeline.patient_rows(self.workspace)[place]
        if row == timeline.shown_row(self.workspace) or _may_leave_visit(self.workspace):
            visits.show_visit(self.workspace, row["patient"], row["date"])

    def _follow(self) -> None:
        folder = self.workspace.required_path("results")
        earlier = (folder / "timeline.json").exists()
        if not (timeline.is_in_results(self.workspace) or may_drop_review(self.workspace)):
            return
        if not earlier or confirm_replacing(f"the timeline in {folder}, keeping the reader's edits"):
            start_follow(self.workspace, overwrite=earlier)

    def _open(self) -> None:
        if may_drop_review(self.workspace):
            open_timeline(self.workspace, self.workspace.required_path("results"))
