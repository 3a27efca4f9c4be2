"""The Map step: the probability of tumor-rich tissue, its threshold, and targets."""

from pathlib import Path
from typing import Any

from gliomakit.core.roles import title_of
from gliomakit.mapping.catalog import ADAPTABLE_METHODS
from gliomakit.scene import biopsies, display, maps
from gliomakit.scene.cases import case_folder_name, write_case
from gliomakit.scene.jobs import Job
from gliomakit.scene.models import ModelChoice
from gliomakit.scene.panel import Panel
from gliomakit.scene.preparing import earlier_notes
from gliomakit.scene.segments import edit_segments
from gliomakit.scene.selection import case_inputs, case_problem
from gliomakit.scene.step import Step
from gliomakit.scene.volumes import volume_from_node
from gliomakit.scene.widgets import fill_table, lines, set_headings
from gliomakit.scene.workspace import Workspace

_MODEL = ModelChoice("model", "tumor map")
_BIOPSIES = "the biopsies"
_REMARKS = ("Not mapped", "Tumor-poor", "Tumor-rich", "Unlike training")  # by MapLabel


def map_missing(workspace: Workspace) -> str:
    if problem := case_problem(workspace) or _MODEL.missing(workspace):
        return problem
    needed = _MODEL.read(workspace).settings["method"]["contrasts"]
    absent = [title_of(role) for role in needed if not workspace.node(role)]
    return f"This model needs {', '.join(absent)}. Select it under Images." if absent else ""


def adapting_missing(workspace: Workspace) -> str:
    if problem := map_missing(workspace):
        return problem
    if _MODEL.read(workspace).stamp.method not in ADAPTABLE_METHODS:
        return f"Only a {' or '.join(ADAPTABLE_METHODS)} model can adapt to a patient."
    return biopsies.biopsy_problem(workspace)


def start_map(workspace: Workspace, adapt: bool = False) -> Job:
    """With `adapt`, the model first learns from this patient's own biopsies. Its file stays as it is."""
    job = workspace.new_job(adapting_missing(workspace) if adapt else map_missing(workspace))
    inputs = _inputs(workspace, adapt)
    if adapt:
        biopsies.note_patient(workspace)

    def finish(result: dict[str, Any]) -> None:
        maps.load_map(workspace, job.folder / "map", inputs, result)
        workspace.update(dict.fromkeys(("unvalidated", "other_date", "changed_lesion"), False))  # for the last map only

    return job.start(
        "gliomakit.workflows.map:map_case",
        finish,
        model=workspace.path("model"),
        case=write_case(workspace, job.folder / "scene" / case_folder_name(workspace)),
        out=job.folder / "map",
        whole_brain=workspace.get("whole_brain"),
        notes=earlier_notes(workspace),
        biopsies=biopsies.write_biopsies(workspace.node("biopsies"), job.folder / "biopsies.csv") if adapt else None,
    )


def map_unusable(workspace: Workspace) -> str:
    adapted = _BIOPSIES in (workspace.get("map") or {}).get("inputs", {})
    return maps.map_problem(workspace) or workspace.stale("map", lambda: _inputs(workspace, adapted), "Map again.")


def _inputs(workspace: Workspace, adapt: bool) -> dict[str, Any]:
    settings = {"the model": _MODEL.fingerprint(workspace), "the extent": workspace.get("whole_brain")}
    own = {_BIOPSIES: biopsies.biopsies_fingerprint(workspace.node("biopsies"))} if adapt else {}
    return case_inputs(workspace) | settings | own


class MapStep(Step):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path)
        workspace, ui = self.workspace, self.ui
        self._least_on_slider = ui.thresholdSlider.minimum
        self.bind_path(ui.modelPath, "model")
        self.bind_value(ui.wholeBrainBox, "checked", "toggled(bool)", "whole_brain")
        self.bind_value(ui.thresholdSlider, "value", "valueChanged(double)", "threshold", maps.set_threshold)
        self.bind_choice(ui.overlayBox, "overlay", lambda: maps.overlays(workspace), maps.show_overlay)
        self.bind_button(ui.mapButton, lambda: start_map(workspace), lambda: map_missing(workspace))
        self.bind_button(ui.adaptButton, lambda: start_map(workspace, adapt=True), lambda: adapting_missing(workspace))
        self.bind_button(ui.editButton, self._edit, lambda: maps.map_problem(workspace) or self._region_missing())
        self.bind_page(ui.reportButton, "map_report", "Make a map first.")
        set_headings(ui.table, ["Target", "Probability", "Tissue"])
        ui.table.connect(
            "cellClicked(int,int)", panel.slot(lambda row, _: display.jump_to(maps.targets(workspace).ras[row]))
        )

    def refresh(self) -> None:
        super().refresh()
        workspace, ui = self.workspace, self.ui
        problem, edited = maps.map_problem(workspace), workspace.edited("region")
        locked = problem or ("The region was edited by hand. Map again to start over." if edited else "")
        ui.thresholdSlider.minimum = max(self._least_on_slider, maps.lowest_threshold(workspace))
        ui.thresholdSlider.enabled = not locked
        ui.thresholdSlider.toolTip = locked or "The probability from which tissue counts as tumor-rich."
        ui.volumeLabel.text = (
            "" if problem else f"{maps.rich_volume_ml(workspace):.1f} mL" + edited * ", edited by hand"
        )
        if not problem and workspace.get("map").get("is_lesion_undetected"):
            ui.volumeLabel.text = "No lesion detected"
        fill_table(ui.table, [] if problem else self._target_rows())
        if workspace.get("map"):
            maps.mark_legends(workspace, stale=bool(map_unusable(workspace)))

    def status(self) -> str:
        workspace, missing = self.workspace, map_missing(self.workspace)
        if not workspace.get("map"):
            return missing or f"Ready to map. {_MODEL.read(workspace).stamp.text}."
        return lines(
            map_unusable(workspace), missing, f"{maps.stamp_of(workspace).text}.", *workspace.get("map")["notes"]
        )

    def _target_rows(self) -> list[list[str]]:
        """Read from the map where each target is now, so that they follow when it is dragged."""
        points = maps.targets(self.workspace)
        values = (volume_from_node(self.workspace.node(role)).at(points.ras) for role in ("probability", "labels"))
        rows = zip(points.labels, *values, strict=True)
        return [[name, f"{value:.2f}" if label else "", _REMARKS[label]] for name, value, label in rows]

    def _region_missing(self) -> str:
        return "" if self.workspace.node("region") else "The region was deleted. Map again."

    def _edit(self) -> None:
        edit_segments(self.workspace.node("region"), self.workspace.node("anatomy"), maps.RICH.key)
