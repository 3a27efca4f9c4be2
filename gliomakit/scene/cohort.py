"""Adds a case to a cohort folder: a patient with biopsies, or a dated scan. Runs in the worker."""

import csv
import io
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.io.cases import find_case
from gliomakit.io.dates import read_dates
from gliomakit.io.images import read_comments, read_volume, write_volume
from gliomakit.io.output import staged_output
from gliomakit.io.sheets import Row, read_sheet, write_sheet
from gliomakit.io.text import read_json, read_text, write_json

SHEET = "biopsies.csv"
COLUMNS = ("patient", "biopsy", "r", "a", "s", "tumor_percent")
_RECORD = "added_from_slicer.json"  # lists the files that were written, which alone may be replaced


def add_patient(
    case: Path, cohort: Path, patient: str, biopsies: list[list[Any]], overwrite: bool, progress: Progress = SILENT
) -> dict[str, Any]:
    """Both the case and its rows are saved, or neither. `biopsies` are rows without their first column."""
    _check_name(patient)
    _check_place(cohort, patient)
    files = find_case(case)
    grid = read_volume(files.paths[files.reference_role]).grid
    if outside := [row[0] for row in biopsies if not grid.contains(row[1:4])]:
        raise InputError(f"{', '.join(outside)} lie outside the images. Are these points of this patient?")
    earlier = _read_rows(cohort / SHEET)
    others = [row for row in earlier if row[0] != patient]
    if len(others) < len(earlier) and not (cohort / patient).exists():
        raise InputError(
            f"{cohort / SHEET} has rows for {patient}, who has no folder. Remove them, or use another name."
        )
    for row in others:
        if any(np.allclose(row[2:5], biopsy[1:4], atol=1e-3, rtol=0) and row[1] == biopsy[0] for biopsy in biopsies):
            raise InputError(
                f"{row[1]} is in the cohort already, as a biopsy of {row[0]}. Select this patient's points."
            )
    rows = others + [[patient, name, *np.round(ras, 4).tolist(), percent] for name, *ras, percent in biopsies]
    with staged_output(cohort, [patient, SHEET], overwrite or not (cohort / patient).exists()) as staging:
        _store_case(case, staging / patient, progress)
        write_sheet(staging / SHEET, COLUMNS, rows)
    return {"patient": patient, "patients": len({row[0] for row in rows}), "biopsies": len(rows)}


def add_scan(case: Path, cohort: Path, patient: str, date: str, overwrite: bool, progress: Progress = SILENT) -> str:
    """Save the case as `patient/date`, and return that name."""
    _check_name(patient)
    day = str(read_dates([(date, "The scan's date")])[date])
    for folder in cohort.glob("*/"):
        if folder.name.casefold() == patient.casefold() and (folder.name != patient or any(folder.glob("*.nii*"))):
            raise InputError(
                f"{folder} is spelled otherwise, or holds a scan without a date. Use another patient name."
            )
    _check_place(cohort / patient, day)
    with staged_output(cohort / patient, [day], overwrite) as staging:
        _store_case(case, staging / day, progress)
    return f"{patient}/{day}"


def _store_case(case: Path, folder: Path, progress: Progress) -> None:
    folder.mkdir()
    in_parallel(lambda file: _store(file, folder), list(case.iterdir()), progress, "Saving the images")
    write_json({"files": sorted(file.name for file in folder.iterdir())}, folder / _RECORD)


def _check_name(patient: str) -> None:
    if not re.fullmatch(r"[^\W_](?:[\w .+-]*\w)?", patient):
        raise InputError(f'"{patient}" cannot name a folder. Use letters, digits, spaces, hyphens and underscores.')


def _check_place(cohort: Path, patient: str) -> None:
    for folder in cohort.glob("*"):
        if folder.name.casefold() == patient.casefold():
            ours = folder.name == patient and (folder / _RECORD).is_file()
            if not ours or {file.name for file in folder.iterdir()} - {_RECORD, *read_json(folder / _RECORD)["files"]}:
                raise InputError(f"{folder} holds files that were not added from here. Use another patient name.")


def _read_rows(path: Path) -> list[list[Any]]:
    """The rows of a sheet that this module wrote. Any other is refused, since writing it anew would lose columns."""
    if not path.exists():
        return []
    if tuple(next(csv.reader(io.StringIO(read_text(path))), ())) != COLUMNS:
        raise InputError(
            f"{path} has other columns than {', '.join(COLUMNS)}, so it is left as it is. "
            "Add the patient to a new cohort folder, and copy the case and its rows from there."
        )
    return [_cells(row) for row in read_sheet(path, dict.fromkeys(COLUMNS, ()), COLUMNS).rows]


def _cells(row: Row) -> list[Any]:
    return [row["patient"], row["biopsy"], *(row.value(axis, -1e4, 1e4) for axis in "ras"), row["tumor_percent"]]


def _store(file: Path, folder: Path) -> None:
    if file.suffix == ".nii":
        write_volume(read_volume(file), folder / f"{file.name}.gz", comment=b"".join(read_comments(file)))
    else:
        shutil.copy(file, folder)
