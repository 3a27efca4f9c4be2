"""The columns of a sheet that say in which case, and where in it, a row lies."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.io.cases import CaseFiles
from gliomakit.io.dates import possible_dates
from gliomakit.io.headings import Columns, letters, name_key
from gliomakit.io.numbers import UNITS
from gliomakit.io.rows import MADE_A_DATE, Row
from gliomakit.io.sheets import PATIENT_NAMES, Sheet, read_sheet

_FRAMES = {"ras": (1, 1, 1), "lps": (-1, -1, 1)}
_FARTHEST_MM = 3000
_FOREIGN = re.compile(
    r"[uμ]?m|(micro)?met(er|re)s?|microns?|inch(es)?|vox(els?)?|pixels?|px|ijk|ind(ex|ices)"
    r"|(mni|icbm)\d*|talairach|tk(r|reg)?(ras)?"
)
_AXIS_CODE = re.compile("[rl][ap][si]")

CASE_COLUMNS = {"patient": PATIENT_NAMES, "date": ("scan date", "mri date", "study date", "?scan", "?visit")}
_SPACE_COLUMNS = {
    "frame": ("coordinate system", "coordinate frame", "coordinate space", "coord system", "?space"),
    "unit": ("coordinate unit", "coordinate units", "?units"),
}
_AXIS_COLUMNS = {
    axis: [
        spelling
        for frame in _FRAMES
        for own, letter in zip(frame, "xyz", strict=True)
        for name in (own, letter)
        for spelling in (f"{frame} {name}", f"{name} {frame}", f"{name} {frame} mm", f"{name} mm {frame}")
        if own == axis
    ]
    + [f"{word} {axis}" for word in ("coord", "coordinate", "position")]
    + [f"{axis} {word}" for word in ("coord", "coordinate")]
    for axis in "raslpxyz"
}
PLACE_COLUMNS = {**CASE_COLUMNS, **_SPACE_COLUMNS, **_AXIS_COLUMNS}


def case_of_row(row: Row, cases: Sequence[CaseFiles]) -> CaseFiles | None:
    """The case that a sheet's row names: by `patient` and, for repeat scans, `date` or `patient/date`."""
    day = row["date"] if row.has("date") else ""
    for spelled in (str, name_key):
        found = [case for case in cases if spelled(row["patient"]) in (spelled(case.patient), spelled(case.name))]
        found = [case for case in found if _may_be_on(day, case.name.partition("/")[2], len(found) == 1)]
        if len(found) > 1:
            names = " or ".join(case.name for case in found)
            raise row.error(f"the patient {row['patient']!r} could be the case {names}. Write its name in full.")
        if found:
            return found[0]
    return None


def no_such_case(row: Row) -> str:
    """Why `case_of_row` found none."""
    on = f" on {row['date']}" if row.has("date") else ""
    dated = MADE_A_DATE.fullmatch(row["patient"])
    return f"the cohort has no such case{on}{' (did Excel turn the name into a date?)' if dated else ''}"


def check_some_case(sheet: Sheet, cases: Sequence[CaseFiles]) -> None:
    """A sheet that names no case at all is another cohort's, or came with a folder of the wrong level."""
    rows = [row for row in sheet.rows if row["patient"]]
    if rows and not any(case_of_row(row, cases) for row in rows):
        raise rows[0].error(
            f"{rows[0]['patient']}: {no_such_case(rows[0])}, nor any other of this sheet. It has "
            f"{', '.join(case.name for case in cases[:3])}{', …' * (len(cases) > 3)}. "
            "Check the folder, and name each patient as their folder is named."
        )


def coordinate_axes(sheet: Sheet) -> str:
    """The three coordinate columns, or '' if there are none. A lone `X` is how R heads its row numbers."""
    if {"r", "a", "l", "p"} <= sheet.columns:
        raise InputError(f"{sheet.path} has both r, a and l, p columns. Keep r, a, s or l, p, s.")
    axes = next((axes for axes in (*_FRAMES, "xyz") if set(axes) <= sheet.columns), "")
    if not axes and (some := sorted(sheet.columns & set("raslpxyz"))) not in ([], ["x"]):
        raise InputError(f"{sheet.path} has the coordinate columns {', '.join(some)}. It needs r, a, s or l, p, s.")
    units = {row.number: letters(row["unit"]) for row in sheet.rows if row.filled & set(axes)}
    if "" in units.values() and any(UNITS.get(unit) == UNITS["cm"] for unit in units.values()):
        number = min(units, key=units.__getitem__)
        raise InputError(f"{sheet.path}, row {number}: it has no unit, and others are in cm. Fill in every row.")
    return axes


def states_frame(sheet: Sheet, axes: str) -> bool:
    """Plain `x,y,z` do so only with a column that gives each point's frame."""
    return axes != "xyz" or all(letters(row["frame"]) in _FRAMES for row in sheet.rows if row.filled & set(axes))


def position_of(row: Row, axes: str) -> np.ndarray | None:
    """In RAS. Nobody groups the thousands of a coordinate, so a point or a comma in one is its decimal mark."""
    if not any(row.has(axis) for axis in axes):
        return None
    frame = letters(row["frame"]) if axes == "xyz" else axes
    # A unit or frame may stand in a column of its own, or above the coordinates.
    beside = ", ".join([row["unit"], *row["frame"].split()])
    row = replace(row, groups={axis: f", {beside}; {row.groups[axis]}" for axis in axes})
    for word in (word for axis in axes for word in row.above(axis)):
        if _FOREIGN.fullmatch(word) or (_AXIS_CODE.fullmatch(word) and frame in _FRAMES and word != frame):
            raise row.error(
                f"{', '.join(axes)} are said to be in {word!r}, in this row or above the headings. "
                "Give the image's own r, a, s or l, p, s in mm."
            )
    rows = {axis: replace(row, decimal_mark="," if "," in row[axis] else ".") for axis in axes}
    values = [rows[axis].value(axis, -_FARTHEST_MM, _FARTHEST_MM, "mm") for axis in axes]
    return np.array(values) * _FRAMES.get(frame, 1)


def placed_rows(
    path: Path, cases: Sequence[CaseFiles], columns: Columns, required: str
) -> tuple[list[tuple[CaseFiles, Row, np.ndarray]], list[str]]:
    """Each row of a sheet of places, with its case and its RAS. With one case, the sheet need not name the patient."""
    sheet = read_sheet(path, {**PLACE_COLUMNS, **columns}, [required, *(["patient"] if len(cases) > 1 else [])])
    axes = coordinate_axes(sheet)
    if not (axes and states_frame(sheet, axes)):
        raise InputError(f"{path} must say which frame its positions are in. Name the columns r, a, s or l, p, s.")
    placed, left_out = [], []
    for row in sheet.rows:
        case = case_of_row(row, cases) if "patient" in sheet.columns else cases[0]
        if case and (ras := position_of(row, axes)) is not None:
            placed.append((case, row, ras))
        else:
            left_out.append(f"{path}, row {row.number}: {'it has no position' if case else no_such_case(row)}")
    return placed, left_out


def _may_be_on(date: str, visit: str, only_scan: bool) -> bool:
    """Whether a row's date allows the scan in the folder `visit`. A patient's only scan needs no date in its name."""
    if not date or name_key(date) == name_key(visit):
        return True
    return bool(possible_dates(date) & possible_dates(visit)) if possible_dates(visit) else only_scan
