"""The step that adds the scan to a cohort: with training regions to train on, or without to follow up."""

from pathlib import Path
from typing import Any

import numpy as np
import slicer

from gliomakit.core.case import Origin
from gliomakit.core.components import Component, component_named
from gliomakit.scene.components import style_of
from gliomakit.scene.fingerprints import node_fingerprint
from gliomakit.scene.jobs import Job
from gliomakit.scene.origins import origin_of, set_origin
from gliomakit.scene.panel import Panel
from gliomakit.scene.segments import edit_segments, outline_from_node, segment_names, update_segmentation_node
from gliomakit.scene.selection import case_inputs, reference_node
from gliomakit.scene.step import Step
from gliomakit.scene.volumes import volume_from_node
from gliomakit.scene.widgets import confirm, confirm_replacing, lines
from gliomakit.scene.workspace import Workspace
from SRANOClassifierLib import scan, views


def new_regions(workspace: Workspace) -> Any:
    """A segmentation with an empty segment for each tissue, selected as the training regions."""
    node = slicer.mrmlScene.AddNewNodeByClass(
        "vtkMRMLSegmentationNode", slicer.mrmlScene.GenerateUniqueName("Training regions")
    )
    grid = volume_from_node(reference_node(workspace)).grid
    update_segmentation_node(node, {style_of(one, 0.5): np.zeros((2, 2, 2), bool) for one in Component}, grid)
    set_origin(node, origin_of(reference_node(workspace)))
    workspace.select("tissues", node)
    return node


def adding_missing(workspace: Workspace) -> str:
    regions = workspace.node("tissues")
    if problem := scan.srano_missing(workspace) if regions else scan.scan_problem(workspace):
        return problem
    if regions and origin_of(regions) not in (Origin(), origin_of(reference_node(workspace))):
        return f'"{regions.GetName()}" was drawn on another scan. Select None, and draw on this one.'
    if odd := [name for name in segment_names(regions).values() if not component_named(name)]:
        return f'The segment "{odd[0]}" names none of: {", ".join(one.title for one in Component)}. Rename it.'
    if not workspace.get("patient").strip():
        return "Type a name for the patient."
    if not _date(workspace):
        return "Type the scan's date."
    return "" if workspace.path("add_to_cohort") else "Choose the cohort folder."


def start_adding(workspace: Workspace, overwrite: bool = False) -> Job:
    job = workspace.new_job(adding_missing(workspace))
    inputs, regions, cohort = _inputs(workspace), workspace.node("tissues"), workspace.required_path("add_to_cohort")

    def finish(name: str) -> None:
        workspace.set("added", {"name": name, "inputs": inputs, "typed": typed})
        workspace.set("cohort" if regions else "follow_up", cohort)

    case, typed = scan.write_scan(workspace, job.folder / "scene"), _typed(workspace)
    if regions:
        from gliomakit.io.segmentations import write_outline

        write_outline(outline_from_node(regions), case / "tissues.seg.nrrd")
    return job.start("gliomakit.scene.cohort:add_scan", finish, case=case, cohort=cohort, overwrite=overwrite, **typed)


def _date(workspace: Workspace) -> str:
    reference = reference_node(workspace)
    return workspace.get("date").strip() or (reference and origin_of(reference).study_date) or ""


def _typed(workspace: Workspace) -> dict[str, str]:
    return {"patient": workspace.get("patient").strip(), "date": _date(workspace)}


def _inputs(workspace: Workspace) -> dict[str, Any]:
    return case_inputs(workspace) | {"the training regions": node_fingerprint(workspace.node("tissues"))}


class CollectStep(Step):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path)
        workspace, ui = self.workspace, self.ui
        self.bind_node(ui.regionsSelector, "tissues")
        self.bind_value(ui.patientEdit, "text", "textChanged(QString)", "patient")
        self.bind_value(ui.dateEdit, "text", "textChanged(QString)", "date")
        self.bind_path(ui.cohortPath, "add_to_cohort", folder=True)
        self.bind_button(ui.drawButton, self._draw, lambda: scan.scan_problem(workspace))
        self.bind_button(ui.addButton, self._add, lambda: adding_missing(workspace))

    def status(self) -> str:
        workspace, added = self.workspace, self.workspace.get("added")
        if added and added["typed"] == _typed(workspace):
            stale = workspace.stale("added", lambda: _inputs(workspace), "Add the scan again.")
            return lines(stale or f"Saved as {added['name']}.", adding_missing(workspace))
        purpose = "training" if workspace.node("tissues") else "follow-up"
        if scan.srano_missing(workspace):
            purpose = "RANO alone: the four volumes need T1+C, FLAIR and the DCE maps"
        return adding_missing(workspace) or f"Ready to add the scan of {_date(workspace)}, for {purpose}."

    def _draw(self) -> None:
        regions = self.workspace.node("tissues") or new_regions(self.workspace)
        views.show(self.workspace, "")
        edit_segments(regions, reference_node(self.workspace))

    def _add(self) -> None:
        from gliomakit.io.dates import read_dates

        patient, date = _typed(self.workspace).values()
        day = read_dates([(date, "The scan's date")])[date]
        earlier = (self.workspace.required_path("add_to_cohort") / patient / str(day)).exists()
        empty = "The lesion's outline is empty. Save this scan as one in which no lesion is left?"
        if scan.lesion_is_empty(self.workspace) and not confirm(empty):
            return
        if not earlier or confirm_replacing(f"the scan of {patient} on {day} in the cohort"):
            start_adding(self.workspace, overwrite=earlier)
