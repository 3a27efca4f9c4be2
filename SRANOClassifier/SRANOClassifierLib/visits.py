"""The one visit that the views show, with diameters that the reader may drag.

Every visit is shown in the frame of the patient's first, in whose axial plane the diameters lie.
"""

from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.volume import transform_points
from gliomakit.response import review
from gliomakit.scene import components, diameters, display
from gliomakit.scene.dependencies import ensure_dependencies
from gliomakit.scene.workspace import Workspace
from SRANOClassifierLib import charts, views
from SRANOClassifierLib.timeline import Row, edit, folder_problem, judged_lesions, patient_rows, shown_row

_MOVED_MM = 0.01


def choose_patient(workspace: Workspace, patient: str) -> None:
    rows = patient_rows(workspace, patient)
    show_visit(workspace, patient, next((row for row in rows if row["flags"]), rows[-1])["date"])
    charts.show(workspace, patient_rows(workspace))
    display.show_anatomy(workspace.node("visit.anatomy"))
    _jump_to_diameters(workspace)


def show_visit(workspace: Workspace, patient: str, date: str) -> None:
    if problem := folder_problem(workspace):
        raise InputError(problem)
    ensure_dependencies()
    from gliomakit.io.images import read_volume

    take_moved_diameters(workspace)
    if not (row := next((row for row in patient_rows(workspace, patient) if row["date"] == date), None)):
        raise InputError(f"The timeline has no visit of {patient} on {date}.")
    had_components = bool(workspace.node("visit.segments"))
    folder, to_scene = Path(workspace.get("timeline")["folder"]), np.array(row["to_first_visit"])
    paths = {
        "visit.anatomy": not row["files"] and row.get("anatomy"),
        "visit.flair": row.get("flair"),
        "visit.aptw": (row.get("recurrence") or {}).get("aptw"),
    }
    # A damaged file must stop this before the scene holds parts of two visits.
    images = {role: read_volume(folder / path).moved(to_scene) for role, path in paths.items() if path}
    if row["files"]:
        place = (folder / row["files"]["anatomy"]).parent
        components.load_components(workspace, "visit", place, f"{patient} {date}", to_scene)
        components.mark_legend(workspace, "visit", stale=False)
    else:
        components.discard_components(workspace, "visit")
    for role in {"visit.flair", "visit.aptw"} - images.keys():
        workspace.discard(role)
    for role, image in images.items():
        if role == "visit.aptw":
            views.load_aptw(workspace, role, image)
        else:
            components.load_anatomy(workspace, role, image, f"{patient} {date}")
    for key, value in {"visit": [patient, date], "timeline_patient": patient, "exported": "visit"}.items():
        workspace.set(key, value)
    workspace.update({"other_date": False, "changed_lesion": False})  # consent was for the last result only
    draw_diameters(workspace)
    view = workspace.get("overlay") or ""
    usual = "visit.segments" if row["files"] else "visit.anatomy"
    chosen = view.startswith("visit") and (had_components or view != "visit.anatomy")
    views.show(workspace, view if chosen and workspace.node(view) else usual)
    _jump_to_diameters(workspace)


def draw_diameters(workspace: Workspace) -> None:
    row = shown_row(workspace)
    lines = _scene_lines(row | {"lesions": judged_lesions(row)}) if row and workspace.node("visit.anatomy") else {}
    diameters.draw_diameters(workspace, lines, workspace.get("overlay") in views.WITH_DIAMETERS)


def take_moved_diameters(workspace: Workspace) -> None:
    """Judge the timeline again if the reader has dragged a line."""
    if not (row := shown_row(workspace)):
        return
    known, back = _scene_lines(row), np.linalg.inv(row["to_first_visit"])
    moved = {
        name: transform_points(back, ends).tolist()
        for name, ends in diameters.drawn_diameters(workspace).items()
        if not np.allclose(ends, known[name], atol=_MOVED_MM, rtol=0)
    }
    if moved:
        edit(workspace, lambda one: review.with_diameters(one, moved) if one == row else one)
        diameters.label_diameters(workspace)


def set_criteria(workspace: Workspace, criteria: str) -> None:
    if workspace.get("timeline"):
        take_moved_diameters(workspace)
        edit(workspace, lambda row: row, criteria)
        draw_diameters(workspace)
    workspace.set("criteria", criteria)


def _jump_to_diameters(workspace: Workspace) -> None:
    if lines := diameters.drawn_diameters(workspace):
        diameters.jump_to_line(next(iter(lines.values())).mean(axis=0))


def _scene_lines(row: Row) -> dict[str, np.ndarray]:
    lines = review.diameter_lines(row)
    return {name: transform_points(np.array(row["to_first_visit"]), ends) for name, ends in lines.items()}
