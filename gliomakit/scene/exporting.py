"""Exports a result in the scene, with its regions as edited and its targets as moved."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer

from gliomakit.core.errors import InputError
from gliomakit.core.stamp import Stamp
from gliomakit.export.receivers import BURN_IN, RECEIVERS
from gliomakit.scene.jobs import Job
from gliomakit.scene.workspace import Workspace

EXPORT_DEFAULTS = {
    "receiver": "brainlab",
    "series": "",
    "reference": "",
    "series_number": "",
    "bundle": "",
    "unvalidated": False,
    "other_date": False,
    "changed_lesion": False,
    "outline": False,
}
_STUDY_DATE, _SERIES_NUMBER = "0008,0020", "0020,0011"


@dataclass(frozen=True)
class Subject:
    """What a module exports, as it is at the time of asking. `write` makes the folder that `workflow` takes."""

    workflow: str
    title: Callable[[], str]
    problem: Callable[[], str]
    stamp: Callable[[], Stamp | None]
    inputs: Callable[[], dict[str, Any]]
    write: Callable[[Path], Path]

    @property
    def unvalidated(self) -> bool:
        return bool((stamp := self.stamp()) and not stamp.validated)


def export_missing(workspace: Workspace, subject: Subject) -> str:
    if problem := subject.problem():
        return problem
    if subject.unvalidated and not workspace.get("unvalidated"):
        return "This model is not shown to be better than chance. Tick the box to export it, stamped so."
    if workspace.get("series") and workspace.path("reference"):
        return "Both a series and a folder are given as the reference. Clear one of them."
    return "" if workspace.path("bundle") else "Choose a folder to save the bundle in."


def start_export(workspace: Workspace, subject: Subject, overwrite: bool = False) -> Job:
    job = workspace.new_job(export_missing(workspace, subject))
    inputs, series = subject.inputs(), workspace.get("series")
    return job.start(
        subject.workflow,
        lambda result: workspace.set("export", {"result": result, "inputs": inputs}),
        result=subject.write(job.folder / "map"),
        out=workspace.path("bundle"),
        to=workspace.get("receiver"),
        reference=_copy_series(series, job.folder / "series") if series else workspace.path("reference"),
        overwrite=overwrite,
        series=None if series else str(workspace.get("series_number")).strip() or None,
        outline=workspace.get("outline") and burns_in(workspace),
        unvalidated=workspace.get("unvalidated"),
        other_date=workspace.get("other_date"),
        changed_lesion=workspace.get("changed_lesion"),
    )


def burns_in(workspace: Workspace) -> bool:
    return any(name == workspace.get("receiver") and BURN_IN in one.forms for name, one in RECEIVERS.items())


def database_series() -> dict[str, str]:
    """A title for each series in Slicer's DICOM database, by UID."""
    database, titles = slicer.dicomDatabase, {}
    for patient in database.patients() if database and database.isOpen else ():
        for study in database.studiesForPatient(patient):
            for series in database.seriesForStudy(study):
                for file in database.filesForSeries(series, 1):
                    date, number = (database.fileValue(file, tag) for tag in (_STUDY_DATE, _SERIES_NUMBER))
                    name, description = database.nameForPatient(patient), database.descriptionForSeries(series)
                    titles[series] = f"{name}, {date}, {number}: {description}"
    return titles


def _copy_series(series: str, folder: Path) -> Path:
    """The database may keep a series' files anywhere, among those of others."""
    files = slicer.dicomDatabase.filesForSeries(series)
    if not files or not all(Path(file).is_file() for file in files):
        raise InputError("The reference series is no longer whole in the DICOM database. Import it again.")
    folder.mkdir()
    for number, file in enumerate(files):
        shutil.copyfile(file, folder / f"{number}.dcm")
    return folder
