"""A cohort's repeat scans, found by date and joined with the visit sheet."""

import logging
from collections.abc import Collection
from dataclasses import replace
from datetime import date
from pathlib import Path

from gliomakit.core.errors import InputError
from gliomakit.core.visit import Visit
from gliomakit.io.cases import CaseFiles, find_case, find_cohort
from gliomakit.io.dates import possible_dates, read_dates
from gliomakit.io.headings import name_key
from gliomakit.io.visits import read_visits

Timeline = list[tuple[Visit, CaseFiles | None]]

_log = logging.getLogger(__name__)


def find_visits(
    cohort: str | Path, sheet: str | Path | None = None, date_order: str | None = None
) -> dict[str, Timeline]:
    """Each patient's visits in date order, from a cohort's folder or one patient's.

    A row of the sheet that has no scan is a visit without files.
    """
    cohort, cases = Path(cohort), find_scans(Path(cohort))
    scans, alone = _by_date(cases, date_order), cases[0].folder.parent == cohort
    if not (sheet := sheet or _find_sheet(cohort)) and alone:
        sheet = _find_sheet(cohort.resolve().parent)
    rows = _named_as_folders(read_visits(Path(sheet), date_order, sizes_needed=False), scans) if sheet else {}
    if alone and sheet:  # the sheet may be that of a whole cohort
        if cases[0].patient not in rows:
            raise InputError(
                f"{sheet} has no row for patient {cases[0].patient!r}. Write the name as the folder has it, or choose "
                "another sheet with --sheet."
            )
        rows = {patient: rows[patient] for patient in scans}
    if strangers := [visits[0] for patient, visits in rows.items() if patient not in scans]:
        raise InputError(
            f"{strangers[0].place}: {cohort} has no folder for patient {strangers[0].patient!r}. "
            "Write the name as the folder has it, or remove this patient's rows."
        )
    patients = {}
    for patient, files in scans.items():
        _warn_of_unread(files.values())
        entered = {visit.date: visit for visit in rows.get(patient, [])}
        for day in sorted(entered.keys() - files.keys()):
            _log.warning("%s: %s has no scan on %s.", entered[day].place, patient, day)
            entered[day] = entered[day].with_remark("there is no scan on this date")
        for day in sorted(files.keys() - entered.keys()):
            if sheet:
                _log.warning("%s has no row for %s on %s.", sheet, patient, day)
            entered[day] = Visit(patient, day)
        patients[patient] = [(entered[day], files.get(day)) for day in sorted(entered)]
    return patients


def find_scans(folder: Path) -> list[CaseFiles]:
    """A cohort's cases. Where all are named by a date alone, the folder is one patient's."""
    cases = find_cohort(folder)
    if any("/" in case.name for case in cases):
        return cases
    dated = [find_case(case.folder) for case in cases]
    if not all("/" in case.name for case in dated):
        return cases
    return [replace(case, name=f"{folder.resolve().name}/{case.folder.name}") for case in dated]


def _named_as_folders(rows: dict[str, list[Visit]], patients: Collection[str]) -> dict[str, list[Visit]]:
    """A name may differ from its folder's in letter case, separators and leading zeros, if only one folder fits."""
    named = {}
    for name, visits in rows.items():
        fitting = [patient for patient in patients if name_key(patient) == name_key(name)]
        patient = fitting[0] if len(fitting) == 1 else name
        named[patient] = [replace(visit, patient=patient) for visit in visits]
    return named


def _warn_of_unread(scans: Collection[CaseFiles]) -> None:
    """A visit that is passed over may be the baseline or the nadir."""
    folders = {scan.folder for scan in scans}
    for path in sorted(set(min(folders).parent.iterdir()) - folders):
        if path.is_dir() and possible_dates(path.name):
            _log.warning("%s is left out: it has no image named by its role, such as t1c.nii.gz.", path)


def _find_sheet(cohort: Path) -> Path | None:
    """The file named `visits`, with any extension, in the cohort's folder."""
    found = sorted(path for path in cohort.iterdir() if path.is_file() and path.stem.lower() == "visits")
    if len(found) > 1:
        raise InputError(f"{cohort} has both {found[0].name} and {found[1].name}. Choose one with --sheet.")
    return found[0] if found else None


def _by_date(cases: list[CaseFiles], date_order: str | None) -> dict[str, dict[date, CaseFiles]]:
    if undated := [case for case in cases if "/" not in case.name]:
        raise InputError(
            f"{undated[0].folder} holds images, where a patient's folder holds one folder for each date. "
            "Give a folder laid out as patient/2024-03-15/t1c.nii.gz."
        )
    dates = read_dates(((case.folder.name, str(case.folder)) for case in cases), date_order)
    scans: dict[str, dict[date, CaseFiles]] = {}
    for case in cases:
        if (other := scans.setdefault(case.patient, {}).setdefault(dates[case.folder.name], case)) is not case:
            raise InputError(f"{other.folder} and {case.folder} are of the same day. Keep one.")
    return scans
