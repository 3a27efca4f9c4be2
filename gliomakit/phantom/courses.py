"""Synthetic patients for sRANO as files: a labeled cohort to train on, and five courses of disease to follow."""

import datetime
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gliomakit.core.case import Origin
from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.io.cases import write_origin
from gliomakit.io.images import write_volume
from gliomakit.io.sheets import write_sheet
from gliomakit.phantom.components import Burden, make_scan
from gliomakit.phantom.dce import make_series, write_series
from gliomakit.phantom.fields import rigid

COURSES = {
    "responder": [
        Burden(17, 28, 0.8, 0.4),
        Burden(14, 24, 0.6, 0.35),
        Burden(11, 20, 0.4, 0.3),
        Burden(10, 19, 0.3, 0.3),
    ],
    "progressor": [Burden(12, 22, 0.6, 0.4), Burden(12.4, 22.5, 0.6, 0.4), Burden(16, 27, 0.8, 0.5)],
    "pseudoprogression": [Burden(12, 22, 0.5, 0.3), Burden(16, 27, 0.2, 0.16), Burden(12, 22, 0.35, 0.25)],
    "bevacizumab": [Burden(16, 29, 0.7, 0.15), Burden(10, 22, 0.6, 0.55), Burden(10, 23, 0.6, 0.8)],
    "infiltrative": [
        Burden(12, 25, 0.6, 0.2),
        Burden(12, 25, 0.6, 0.45),
        Burden(12.3, 26, 0.6, 0.7),
        Burden(16, 29, 0.8, 0.8),
    ],
}
FIRST_VISIT = datetime.date(2026, 1, 12)
VISIT_INTERVAL = datetime.timedelta(weeks=8)

_SINCE_RADIOTHERAPY_WEEKS = {"pseudoprogression": 3}
_USUALLY_WEEKS = 26


def write_scan(folder: Path, patient: int, burden: Burden, visit: int = 0, truth: str = "true_components") -> None:
    """A case folder with anatomy, lesion zones, raw series and the true components. Each visit has its own pose."""
    scan, rng = make_scan(patient, burden, visit), np.random.default_rng([patient, 4, visit])
    pose = rigid(rng.normal(0, 2, 3), rng.normal(0, 4, 3)) if visit else np.eye(4)
    folder.mkdir(parents=True)
    for name, volume in (scan.images | {"lesion": scan.zones, truth: scan.truth}).items():
        write_volume(volume.moved(pose), folder / f"{name}.nii.gz")
    write_series({name: volume.moved(pose) for name, volume in make_series(scan, rng).items()}, folder)
    write_origin(Origin(synthetic=True), folder)


def write_training_cohort(folder: Path, patients: int = 4, progress: Progress = SILENT) -> None:
    """Cases whose `tissues.nii.gz` labels all four components."""

    def write(number: int) -> None:
        write_scan(folder / f"phantom-{number:02}", number, Burden(), truth="tissues")

    in_parallel(write, range(1, patients + 1), progress, "Making synthetic patients")


def write_courses(folder: Path, courses: Sequence[str] = tuple(COURSES), progress: Progress = SILENT) -> None:
    """A cohort of `course/date` folders, with its visit sheet."""
    visits = [(course, number) for course in courses for number in range(len(COURSES[course]))]

    def write(visit: tuple[str, int]) -> tuple[object, ...]:
        course, number = visit
        date = FIRST_VISIT + number * VISIT_INTERVAL
        write_scan(folder / course / str(date), 500 + list(COURSES).index(course), COURSES[course][number], number)
        rt_end = FIRST_VISIT - datetime.timedelta(weeks=_SINCE_RADIOTHERAPY_WEEKS.get(course, _USUALLY_WEEKS))
        return course, date, 0, "stable", rt_end

    rows = in_parallel(write, visits, progress, "Making synthetic follow-up scans")
    write_sheet(folder / "visits.csv", ("patient", "date", "steroid_mg", "clinical", "rt_end"), rows)
