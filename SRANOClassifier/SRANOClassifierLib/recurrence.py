"""The Recurrence step: tumor or treatment effect, from radiomics, for one scan or over the timeline."""

import zlib
from pathlib import Path
from typing import Any

from gliomakit.core.errors import InputError
from gliomakit.features import radiomics_settings
from gliomakit.scene import display
from gliomakit.scene.cases import case_folder_name, write_case
from gliomakit.scene.jobs import Job
from gliomakit.scene.panel import Panel
from gliomakit.scene.selection import case_inputs
from gliomakit.scene.step import Step
from gliomakit.scene.widgets import lines
from gliomakit.scene.workspace import Workspace
from SRANOClassifierLib import charts, demo, scan, timeline, views, visits
from SRANOClassifierLib.settings import RECURRENCE_MODEL

_KEPT = ("probability", "call", "unlike_cohort", "warnings", "stamp", "problem")


def radiomics_missing() -> str:
    return "" if radiomics_settings.pyradiomics_installed() else radiomics_settings.HOW_TO_INSTALL


def predict_missing(workspace: Workspace) -> str:
    if problem := _model_missing(workspace) or scan.scan_problem(workspace):
        return problem
    absent = scan.absent(workspace, RECURRENCE_MODEL.read(workspace).settings["contrasts"])
    return f"This model needs {absent}. Select it under Images." if absent else ""


def start_predict(workspace: Workspace) -> Job:
    job = workspace.new_job(predict_missing(workspace))
    inputs = _inputs(workspace)

    def finish(result: dict[str, Any]) -> None:
        from gliomakit.io.images import read_volume

        if result["aptw"]:
            views.load_aptw(workspace, "aptw_map", read_volume(result["aptw"]))
        else:
            workspace.discard("aptw_map")
        views.show(workspace, "aptw_map" if result["aptw"] else "")
        display.jump_to(result["center_ras"])
        workspace.keep_page("recurrence_report", "Recurrence report", Path(result["report"]))
        workspace.set("predicted", _kept(result) | {"case": result["case"], "inputs": inputs})

    return job.start(
        "gliomakit.workflows.recurrence_predict:predict_recurrence",
        finish,
        model=workspace.path("recurrence_model"),
        case=write_case(workspace, job.folder / "scene" / case_folder_name(workspace)),
        out=job.folder / "recurrence",
    )


def visits_missing(workspace: Workspace) -> str:
    problem = _model_missing(workspace) or timeline.folder_problem(workspace) or timeline.stale(workspace)
    return problem or ("" if workspace.path("follow_up") else "Choose the folder of follow-up scans under Timeline.")


def start_visits(workspace: Workspace) -> Job:
    """Put the probability on the timeline of the patient who is shown."""
    job = workspace.new_job(visits_missing(workspace))
    patient, folder = workspace.get("timeline_patient"), Path(workspace.get("timeline")["folder"])
    model = RECURRENCE_MODEL.fingerprint(workspace)

    def finish(results: dict[str, Any]) -> None:
        if workspace.get("timeline_patient") != patient:
            raise InputError("Another patient was shown during the run, so its result was not used. Run it again.")
        for date, result in results.items():
            aptw = result.get("aptw") and Path(result["aptw"]).relative_to(folder).as_posix()
            results[date] = _kept(result) | {"aptw": aptw, "model": model}
        timeline.edit(workspace, lambda row: row | {"recurrence": results.get(row["date"])})
        workspace.update({"plot": "recurrence"}).set("overlay", "visit.aptw")
        visits.show_visit(workspace, *workspace.get("visit"))
        charts.show(workspace, timeline.patient_rows(workspace))

    return job.start(
        "gliomakit.workflows.recurrence_predict:recurrence_by_date",
        finish,
        model=workspace.path("recurrence_model"),
        cohort=workspace.path("follow_up"),
        patient=patient,
        out=folder / "recurrence" / f"{zlib.crc32(patient.encode()):08x}",
        sheet=workspace.path("visit_sheet"),
    )


def _model_missing(workspace: Workspace) -> str:
    return radiomics_missing() or RECURRENCE_MODEL.missing(workspace)


def _kept(result: dict[str, Any]) -> dict[str, Any]:
    return {key: result[key] for key in _KEPT if key in result}


def _inputs(workspace: Workspace) -> dict[str, Any]:
    roles = (*radiomics_settings.RADIOMICS_CONTRASTS, "lesion", "brain_mask", "nawm")
    return case_inputs(workspace, roles) | {"the model": RECURRENCE_MODEL.fingerprint(workspace)}


class RecurrenceStep(Step):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path)
        workspace, ui = self.workspace, self.ui
        self.bind_path(ui.modelPath, "recurrence_model")
        self.bind_button(ui.demoButton, lambda: demo.start_recurrence_demo(workspace), radiomics_missing)
        self.bind_button(ui.predictButton, lambda: start_predict(workspace), lambda: predict_missing(workspace))
        self.bind_button(ui.visitsButton, lambda: start_visits(workspace), lambda: visits_missing(workspace))
        self.bind_page(ui.reportButton, "recurrence_report", "Predict for this scan first.")

    def refresh(self) -> None:
        if self.workspace.node("aptw_map") and self._stale():  # it must not lie over another scan
            self.workspace.discard("aptw_map")
            if self.workspace.get("overlay") == "aptw_map":
                views.show(self.workspace, "")
        super().refresh()

    def _stale(self) -> str:
        return self.workspace.stale("predicted", lambda: _inputs(self.workspace), "Predict again.")

    def status(self) -> str:
        workspace = self.workspace
        stamp = _model_missing(workspace) or f"{RECURRENCE_MODEL.read(workspace).stamp.text}."
        return lines(self._scan(), self._visits(), stamp)

    def _scan(self) -> str:
        if not (made := self.workspace.get("predicted")):
            return ""
        verdict = "{case}: the probability of recurrence is {probability:.2f}, which favors {call}.".format(**made)
        return self._stale() or lines(verdict, *made["warnings"])

    def _visits(self) -> str:
        found = [row["recurrence"] for row in timeline.patient_rows(self.workspace) if row.get("recurrence")]
        if any(one["model"] != RECURRENCE_MODEL.fingerprint(self.workspace) for one in found):
            return "OUT OF DATE: the timeline's probabilities come from another model. Predict for all visits again."
        known = sum(one["probability"] is not None for one in found)
        doubt = ' A "?" marks a scan that is unlike the training cohort.' * any(
            one.get("unlike_cohort") for one in found
        )
        return f"The timeline has the probability at {known} of {len(found)} scans.{doubt}" if found else ""
