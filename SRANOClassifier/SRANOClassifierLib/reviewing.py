"""The Review step: the shown visit's diameters, findings and call, as the reader corrects them."""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.visit import Category
from gliomakit.core.volume import transform_points
from gliomakit.response import review
from gliomakit.scene.dependencies import ensure_dependencies
from gliomakit.scene.diameters import jump_to_line
from gliomakit.scene.jobs import Job
from gliomakit.scene.panel import Panel
from gliomakit.scene.step import Step
from gliomakit.scene.widgets import fill_table, lines, open_outside, set_headings
from gliomakit.scene.workspace import Workspace
from SRANOClassifierLib import charts, timeline, views, visits

_CALLS = {
    "": "As the rules say",
    Category.CR: "CR: complete response",
    Category.PR: "PR: partial response",
    Category.MR: "MR: minor response",
    Category.SD: "SD: stable disease",
    Category.PD: "PD: progressive disease",
    Category.NE: "NE: not evaluable",
    Category.BASELINE: "A new baseline",
}
_CLINICAL = {"": "Not known", "better": "Better", "stable": "Stable", "worse": "Worse"}
_FLAIR = {"": "Not stated", "tumor": "Tumor", "edema": "Edema"}
_CHOICES = {"reader_category": _CALLS, "clinical": _CLINICAL, "flair_is": _FLAIR}
_TEXTS = {"reader_reason": "reasonEdit", "steroid_mg": "steroidEdit", "rt_end": "radiotherapyEdit"}
_TICKS = {"new_lesion": "newLesionBox", "flair_progression": "flairBox", "outside_field": "outsideBox"}
_SHEET_COLUMN = "in the visit sheet's column flair_is"
_FIELDS = (*_CHOICES, *_TEXTS, *_TICKS)


def enter_findings(workspace: Workspace, fields: dict[str, Any]) -> None:
    """Set fields of the shown visit. `rt_end` and `flair_is` hold for all of the patient's visits."""
    visits.take_moved_diameters(workspace)
    if not (row := timeline.shown_row(workspace)):
        raise InputError("Show a visit of a timeline first.")
    if unknown := fields.keys() - set(_FIELDS):
        raise InputError(f"A reader cannot enter {unknown.pop()!r}. Choose from: {', '.join(_FIELDS)}.")
    before = _entered(workspace)
    entered = before | fields
    for field, choices in _CHOICES.items():
        if (entered[field] or "") not in choices:
            raise InputError(f"{field} is {entered[field]!r}. Choose from: {', '.join(filter(None, choices))}.")
    if entered["reader_category"] and not entered["reader_reason"].strip():
        raise InputError("Say why you overrule the rules. The report keeps the reason.")
    changed = {field: value for field, value in fields.items() if value != before[field]}
    shared = {field: value for field, value in changed.items() if field in review.OF_THE_PATIENT}
    timeline.edit(workspace, lambda one: review.with_entered(one, changed if one == row else shared))
    visits.draw_diameters(workspace)  # a new baseline may have other targets


def restore_diameters(workspace: Workspace) -> None:
    visits.take_moved_diameters(workspace)
    row = timeline.shown_row(workspace)
    timeline.edit(
        workspace, lambda one: review.with_diameters(one, review.automatic_diameters(one)) if one == row else one
    )
    visits.draw_diameters(workspace)


def start_saving(workspace: Workspace) -> Job:
    """Write the rows as edited into the results folder's report, CSV and JSON."""
    job = workspace.new_job(timeline.folder_problem(workspace))
    visits.take_moved_diameters(workspace)
    made = workspace.get("timeline")
    return job.start(
        "gliomakit.workflows.timeline:srano_review",
        lambda _: timeline.note_saved(workspace, made["digest"]),
        out=Path(made["folder"]),
        rows=made["visits"],
        criteria=made["criteria"],
    )


def pending(workspace: Workspace) -> bool:
    """Whether the form has entries that are not yet applied."""
    return _draft(workspace) != _as_typed(workspace)


def _draft(workspace: Workspace) -> dict[str, Any]:
    return {field: workspace.get(f"draft.{field}") for field in _FIELDS}


def _entered(workspace: Workspace) -> dict[str, Any]:
    """What holds at the shown visit, with what another visit states for the whole patient."""
    if not (row := timeline.shown_row(workspace)):
        return dict.fromkeys(_FIELDS)
    stated = [one["entered"] for one in timeline.patient_rows(workspace)]
    return dict(row["entered"]) | {field: one[field] for one in stated for field in review.OF_THE_PATIENT if one[field]}


def _as_typed(workspace: Workspace) -> dict[str, Any]:
    entered = _entered(workspace)
    typed = {field: bool(entered[field]) if field in _TICKS else entered[field] or "" for field in _FIELDS}
    return typed | {"steroid_mg": "" if entered["steroid_mg"] is None else f"{entered['steroid_mg']:g}"}


def _as_entered(typed: dict[str, Any]) -> dict[str, Any]:
    from gliomakit.io.dates import read_dates
    from gliomakit.io.numbers import parse_number

    dose, day = typed["steroid_mg"].strip().removesuffix("mg"), typed["rt_end"].strip()
    try:
        steroid_mg = parse_number(dose, 0, 2000, None) if dose else None
    except ValueError as problem:
        raise InputError(f"The steroid dose {problem}. Type it in mg a day.") from None
    rt_end = date.isoformat(read_dates([(day, "The end of radiotherapy")])[day]) if day else None
    choices = {field: typed[field] or None for field in _CHOICES}
    return typed | choices | {"steroid_mg": steroid_mg, "rt_end": rt_end}


class ReviewStep(Step):
    """Its form is a draft, under the keys `draft.<field>`, until it is applied."""

    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path)
        workspace, ui = self.workspace, self.ui
        self.bind_choice(ui.callBox, "draft.reader_category", lambda: _CALLS)
        self.bind_choice(ui.clinicalBox, "draft.clinical", lambda: _CLINICAL)
        self.bind_choice(ui.flairIsBox, "draft.flair_is", lambda: _FLAIR)
        for field, name in _TEXTS.items():
            self.bind_value(getattr(ui, name), "text", "textChanged(QString)", f"draft.{field}")
        for field, name in _TICKS.items():
            self.bind_value(getattr(ui, name), "checked", "toggled(bool)", f"draft.{field}")
        self.bind_button(ui.applyButton, self._apply, self._apply_missing)
        self.bind_button(ui.restoreButton, lambda: restore_diameters(workspace), self._restore_missing)
        self.bind_button(ui.saveButton, lambda: start_saving(workspace), self._save_missing)
        self.bind_button(ui.reportButton, self._open_report, self._report_missing)
        set_headings(ui.table, ["Lesion", "Counts as", "Diameters (mm)"])
        ui.table.maximumHeight = 95
        ui.table.connect("cellClicked(int,int)", panel.slot(self._clicked))

    def refresh(self) -> None:
        workspace, row = self.workspace, timeline.shown_row(self.workspace)
        if (source := [workspace.get("visit"), _as_typed(workspace)]) != workspace.get("draft"):
            workspace.set("draft", source)
            for field, value in source[1].items():
                workspace.set(f"draft.{field}", value)
        super().refresh()
        fill_table(self.ui.table, [cells for cells, _ in self._pieces()])
        self.ui.callLabel.text = self._call(row) if row else ""

    def status(self) -> str:
        if not timeline.shown_row(self.workspace):
            return timeline.folder_problem(self.workspace)
        if pending(self.workspace):
            return self._apply_missing() or "Press Apply to make these entries count."
        if timeline.unsaved(self.workspace):
            return "The review is not yet in the report. Press Save review."
        return "Drag a line's ends in the slice views to correct a diameter."

    def _call(self, row: dict[str, Any]) -> str:
        recurrence, reason = row.get("recurrence") or {}, row["reason"].replace(_SHEET_COLUMN, 'under "FLAIR is"')
        return lines(
            f"{row['date']}: {charts.call_of(row)}. {reason.replace('without rt_end', 'without the end of RT')}",
            *(f"⚑ {flag['reason'][0].upper()}{flag['reason'][1:]}." for flag in row["flags"]),
            *row["warnings"],
            *recurrence.get("warnings", []),
            recurrence.get("problem", ""),
        )

    def _pieces(self) -> list[tuple[list[str], np.ndarray]]:
        """Each pair of diameters: its cells, and its middle in the scene."""
        row, pieces = timeline.shown_row(self.workspace) or {}, []
        for lesion in timeline.judged_lesions(row):
            kind = "Target" if lesion["target"] else "New" if lesion["new"] else "Non-target"
            for pair in lesion["diameters"]:
                middle = transform_points(np.array(row["to_first_visit"]), pair["long_ras"]).mean(axis=0)
                pieces.append(([lesion["name"], kind, "{long_mm:.1f} × {short_mm:.1f}".format(**pair)], middle))
        return pieces

    def _clicked(self, place: int, column: int) -> None:
        if self.workspace.get("overlay") not in views.WITH_DIAMETERS:
            views.show(self.workspace, "visit.anatomy")
        jump_to_line(self._pieces()[place][1])

    def _apply_missing(self) -> str:
        if not timeline.shown_row(self.workspace):
            return "Show a visit of a timeline first."
        if _draft(self.workspace)["reader_category"] and not _draft(self.workspace)["reader_reason"].strip():
            return "Type the reason for your call."
        return "" if pending(self.workspace) else "Nothing has been changed."

    def _apply(self) -> None:
        ensure_dependencies()
        enter_findings(self.workspace, _as_entered(_draft(self.workspace)))
        self.workspace.set("draft", None)

    def _restore_missing(self) -> str:
        row = timeline.shown_row(self.workspace)
        return "" if row and review.automatic_diameters(row) else "No diameter of this visit has been moved."

    def _save_missing(self) -> str:
        problem = timeline.folder_problem(self.workspace) or "Apply your entries first." * pending(self.workspace)
        return problem or ("" if timeline.unsaved(self.workspace) else "There is nothing to save.")

    def _report_missing(self) -> str:
        return timeline.folder_problem(self.workspace) or "Save the review first." * timeline.unsaved(self.workspace)

    def _open_report(self) -> None:
        open_outside(Path(self.workspace.get("timeline")["folder"], "report.html"))
