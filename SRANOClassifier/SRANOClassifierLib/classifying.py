"""The Classify step: one scan's four components, and their volumes."""

from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.components import Component
from gliomakit.core.volume import bounding_box
from gliomakit.scene import components, display, tables
from gliomakit.scene.cases import case_folder_name, case_name
from gliomakit.scene.fingerprints import file_fingerprint
from gliomakit.scene.jobs import Job
from gliomakit.scene.overlays import load_overlay
from gliomakit.scene.panel import Panel
from gliomakit.scene.preparing import earlier_notes
from gliomakit.scene.segments import edit_segments
from gliomakit.scene.selection import case_inputs
from gliomakit.scene.step import Step
from gliomakit.scene.volumes import volume_from_node
from gliomakit.scene.widgets import fill_table, lines, set_headings
from gliomakit.scene.workspace import OUT_OF_DATE, Workspace
from SRANOClassifierLib import perfusion, scan, views
from SRANOClassifierLib.settings import MODEL

_APART = {"necrosis_ml": "Necrotic center, not classified", "not_classified_ml": "No DCE or T1+C data, not classified"}


def classify_missing(workspace: Workspace) -> str:
    return scan.srano_missing(workspace) or MODEL.missing(workspace)


def start_classify(workspace: Workspace) -> Job:
    job = workspace.new_job(classify_missing(workspace))
    inputs, name, out = _inputs(workspace), case_name(workspace), job.folder / "components"

    def finish(result: dict[str, Any]) -> None:
        from gliomakit.io.images import read_volume

        components.load_components(workspace, "scan", out, name, np.eye(4))
        labels, tumor = volume_from_node(workspace.node("scan.labels")), read_volume(result["files"]["probability"])
        if labels.array.any():
            labels = labels.crop(box := bounding_box(labels.array, margin=1))
            shown = labels.with_array(np.where(labels.array, tumor.array[box], np.nan))
            load_overlay(workspace, "scan.probability", "Probability of tumor", shown, (0, 1))
            display.jump_to(labels.grid.to_ras(np.argwhere(labels.array).mean(axis=0)))
        else:
            workspace.discard("scan.probability")
        workspace.keep_page("classify_report", "sRANO report", Path(result["report"]))
        kept = {"warnings": [*result["warnings"], *result["notes"]], "inputs": inputs}
        workspace.set("classified", {key: result[key] for key in _APART} | kept)
        workspace.set("exported", "scan")
        workspace.update({"other_date": False, "changed_lesion": False})  # consent was for the last result only
        views.show(workspace, "scan.segments")
        components.mark_legend(workspace, "scan", stale=False)
        tables.show_table_and_chart(_update_table(workspace), None)

    return job.start(
        "gliomakit.workflows.srano:srano_classify",
        finish,
        model=workspace.path("model"),
        case=scan.write_scan(workspace, job.folder / "scene" / case_folder_name(workspace)),
        out=out,
        spectra=workspace.path("spectra"),
        notes=earlier_notes(workspace),
    )


def scan_unusable(workspace: Workspace) -> str:
    """Why the classified scan cannot be used: there is none, or it is out of date. Empty if it can."""
    if not workspace.get("classified"):
        return "Classify a scan first."
    stale = workspace.stale("classified", lambda: _inputs(workspace), "Classify again.")
    return stale or perfusion.fit_stale(workspace) or components.components_problem(workspace, "scan")


def _inputs(workspace: Workspace) -> dict[str, Any]:
    files = {"the model": "model", "the spectra": "spectra"}
    return case_inputs(workspace) | {name: file_fingerprint(workspace.path(key)) for name, key in files.items()}


def _volumes(workspace: Workspace) -> dict[str, float]:
    made = workspace.get("classified")
    if not made or components.components_problem(workspace, "scan"):
        return {}
    measured = components.volumes_ml(workspace, "scan")
    return {one.title: measured[one.key] for one in Component} | {
        t: made[key] for key, t in _APART.items() if made[key]
    }


def _update_table(workspace: Workspace) -> Any:
    volumes, node = _volumes(workspace), workspace.output("volumes_table", "vtkMRMLTableNode", "Component volumes")
    tables.update_table_node(node, {"Component": list(volumes), "Volume (mL)": list(volumes.values())})
    return node


class ClassifyStep(Step):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path)
        workspace, ui = self.workspace, self.ui
        self._volumes: dict[str, float] = {}
        self.bind_path(ui.modelPath, "model")
        self.bind_path(ui.spectraPath, "spectra")
        self.bind_button(ui.classifyButton, lambda: start_classify(workspace), lambda: classify_missing(workspace))
        self.bind_page(ui.reportButton, "classify_report", "Classify a scan first.")
        self.bind_button(
            ui.editButton, self._edit, lambda: "" if workspace.node("scan.segments") else "Classify a scan first."
        )
        set_headings(ui.table, ["Component", "Volume (mL)"])

    def refresh(self) -> None:
        super().refresh()
        volumes = _volumes(self.workspace)
        if volumes != self._volumes and self.workspace.node("volumes_table"):
            _update_table(self.workspace)
        self._volumes = volumes
        fill_table(self.ui.table, [[title, f"{ml:.1f}"] for title, ml in volumes.items()])
        if self.workspace.get("classified"):
            components.mark_legend(self.workspace, "scan", stale=OUT_OF_DATE in scan_unusable(self.workspace))

    def status(self) -> str:
        workspace, missing = self.workspace, classify_missing(self.workspace)
        if not (made := workspace.get("classified")):
            return missing or f"Ready to classify. {MODEL.read(workspace).stamp.text}."
        edited = "Edited by hand: the labelmap and the report show the model's own result."
        stamp = f"{components.stamp_of(workspace, 'scan').text}."
        return lines(
            scan_unusable(workspace), missing, stamp, edited * workspace.edited("scan.segments"), *made["warnings"]
        )

    def _edit(self) -> None:
        views.show(self.workspace, "scan.segments")
        edit_segments(self.workspace.node("scan.segments"), self.workspace.node("scan.anatomy"))
