"""The timeline's rows, with the reader's edits. They are saved with the scene; the images stay with the results."""

import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gliomakit.scene.dependencies import ensure_dependencies
from gliomakit.scene.fingerprints import file_fingerprint
from gliomakit.scene.workspace import Workspace
from SRANOClassifierLib import charts
from SRANOClassifierLib.settings import MODEL

Row = dict[str, Any]


def patient_rows(workspace: Workspace, patient: str | None = None) -> list[Row]:
    """In date order; by default, those of the patient who is shown."""
    patient, timeline = patient or workspace.get("timeline_patient"), workspace.get("timeline")
    return [row for row in timeline["visits"] if row["patient"] == patient] if timeline else []


def shown_row(workspace: Workspace) -> Row | None:
    return next((r for r in patient_rows(workspace) if [r["patient"], r["date"]] == workspace.get("visit")), None)


def judged_lesions(row: Row) -> list[Row]:
    """Not the edema around an enhancing tumor, whose diameters count for nothing."""
    return [one for one in row.get("lesions") or [] if one["enhancing"] or one["target"] or one["new"]]


def edit(workspace: Workspace, change: Callable[[Row], Row], criteria: str | None = None) -> None:
    """Change each row of the patient who is shown, and judge them again; with `criteria`, every patient's.

    A refused change leaves the rows as they were.
    """
    ensure_dependencies()
    from gliomakit.response.srano_flags import with_flags
    from gliomakit.workflows.rano import reassess

    timeline, patient = workspace.get("timeline"), workspace.get("timeline_patient")
    rows = [change(row) if row["patient"] == patient else row for row in timeline["visits"]]
    affected = [row for row in rows if criteria or row["patient"] == patient]
    criteria = criteria or timeline["criteria"]
    judged = {(row["patient"], row["date"]): row for row in with_flags(reassess(affected, criteria))}
    rows = [judged.get((row["patient"], row["date"]), row) for row in rows]
    workspace.set("timeline", timeline | {"visits": rows, "criteria": criteria, "digest": digest_of(rows)})
    charts.update(workspace, patient_rows(workspace))


def unsaved(workspace: Workspace) -> bool:
    timeline = workspace.get("timeline")
    return bool(timeline) and timeline["saved"] != timeline["digest"]


def folder_problem(workspace: Workspace) -> str:
    """Another run in the same folder would put other images under these rows."""
    if not (timeline := workspace.get("timeline")):
        return "Follow a patient first, or open earlier results."
    if timeline["file"] != file_fingerprint(Path(timeline["folder"], "timeline.json")):
        return f"The results in {timeline['folder']} are gone, or were changed from elsewhere. Press Open results."
    return ""


def is_in_results(workspace: Workspace) -> bool:
    """Whether the scene's timeline is the one in the chosen results folder."""
    return not folder_problem(workspace) and Path(workspace.get("timeline")["folder"]) == workspace.path("results")


def stale(workspace: Workspace) -> str:
    if not (known := (workspace.get("timeline") or {}).get("inputs")):
        return ""
    return workspace.stale("timeline", lambda: inputs(workspace, known["the scans"][0]), "Follow again.")


def inputs(workspace: Workspace, followed: str = "") -> dict[str, Any]:
    cohort, sheet = workspace.path("follow_up"), workspace.path("visit_sheet")
    places = (cohort, cohort.parent) if cohort else ()  # it may be one patient's folder
    sheets = [sheet] if sheet else sorted(file for place in places for file in place.glob("[Vv][Ii][Ss][Ii][Tt][Ss].*"))
    return {
        "the scans": [str(cohort), workspace.cohort_fingerprint("follow_up", followed or str(cohort))],
        "the visit sheet": list(map(file_fingerprint, sheets)),
        "the model": MODEL.fingerprint(workspace),
    }


def note_saved(workspace: Workspace, digest: int) -> None:
    timeline = workspace.get("timeline")
    file = file_fingerprint(Path(timeline["folder"], "timeline.json"))
    workspace.set("timeline", timeline | {"file": file, "saved": digest})


def digest_of(rows: list[Row]) -> int:
    return zlib.crc32(json.dumps(rows, sort_keys=True).encode())
