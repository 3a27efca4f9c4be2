"""The biopsy sheet, joined to a cohort's cases and their point lists."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.labels import Zone
from gliomakit.io.cases import CaseFiles
from gliomakit.io.headings import name_key
from gliomakit.io.pathology import PATHOLOGY_COLUMNS, finding_of, in_percent
from gliomakit.io.places import (
    PLACE_COLUMNS,
    case_of_row,
    check_some_case,
    coordinate_axes,
    no_such_case,
    position_of,
    states_frame,
)
from gliomakit.io.points import read_points
from gliomakit.io.rows import Row
from gliomakit.io.sheets import read_sheet
from gliomakit.io.text import read_text

_COLUMNS = {
    **PLACE_COLUMNS,
    **PATHOLOGY_COLUMNS,
    "biopsy": [
        *(f"biopsy {word}" for word in ("id", "name", "no", "nr", "number")),
        *(f"?{name} {word}" for name in ("sample", "specimen", "point") for word in ("", "id", "no", "number")),
        *("?redcap repeat instance", "?repeat instance"),
    ],
    "zone": (),
    "source": (),
}
_ZONES = {
    **dict.fromkeys(("enhancing", "enh", "enhancing core", "contrast-enhancing", "ce"), Zone.ENHANCING),
    **dict.fromkeys(("non-enhancing", "non-enh", "bat", "nel", "ne", "edema", "oedema"), Zone.NON_ENHANCING),
    **dict.fromkeys(("necrosis", "necrotic"), Zone.NECROSIS),
}
VIRTUAL_PER_CASE = 10  # for a virtual row with no biopsy name


@dataclass(frozen=True, eq=False)
class Biopsy:
    """`percent` is None where the sheet gives only the class or a range, and `zone` where it gives none.

    A virtual biopsy is tumor-free edema of a non-infiltrative case. Its `ras` is NaN until it is placed there.
    """

    case: CaseFiles
    name: str
    ras: np.ndarray
    high: bool
    percent: float | None = None
    zone: Zone | None = None
    virtual: bool = False

    @property
    def title(self) -> str:
        return f"{self.case.name} {self.name}"


class UnstatedFrame(InputError):
    """A sheet with `x,y,z`. Its `biopsies` are read as if RAS, so that the caller can say which frame would fit."""

    def __init__(self, path: Path, biopsies: list[Biopsy]) -> None:
        super().__init__(f"{path} gives x, y, z but no frame. Rename these columns r, a, s or l, p, s.")
        self.biopsies = biopsies


def read_biopsies(
    path: Path, cases: Sequence[CaseFiles], threshold_percent: float, pathology: Path | None = None
) -> tuple[list[Biopsy], list[str]]:
    """The usable biopsies, sorted, and a line for each row or point that is left out.

    Points come from the sheet's columns, or else from the cases' point lists. Pathology may have a sheet of its own.
    The sheet of a single case needs no patient column.
    """
    left_out: list[str] = []
    required = ("patient", "biopsy") if len(cases) > 1 else ("biopsy",)
    sheet = read_sheet(path, _COLUMNS, required)
    axes, findings = coordinate_axes(sheet), read_sheet(pathology, _COLUMNS, required) if pathology else sheet
    if pathology and not axes:
        raise InputError(f"{path} has no columns r, a, s or l, p, s. Give the sheet of coordinates as the biopsies.")
    check_some_case(sheet, cases)
    rows = _by_biopsy(in_percent(findings), cases, left_out)
    placing = _by_biopsy(sheet.rows, cases, left_out) if pathology else rows
    points = {} if axes else {key: point for case in cases for key, point in _points_of(case, left_out).items()}

    biopsies = []
    for key in sorted(rows | placing, key=lambda key: (key[0], len(key[1]), key[1])):
        (case, row), *repeats = rows.get(key) or placing[key]
        title, point = f"{case.name} {row['biopsy']} (row {row.number})", placing[key][0][1] if key in placing else None
        ras = position_of(point, axes) if point and axes else points.pop(key, ("", None))[1]
        biopsy = _with_pathology(row, point or row, case, threshold_percent)
        again = ", ".join(str(other.number) for _, other in repeats)
        if any(other.cells != row.cells for _, other in repeats):
            left_out.append(f"{title}: row {again} has the same name and other values, so all of them are left out")
        elif point and any(other.cells != point.cells for _, other in placing[key]):
            left_out.append(f"{title}: {path.name} has several points of this name")
        elif ras is None and biopsy and biopsy.virtual:
            names = [biopsy.name] if biopsy.name else [f"virtual {n + 1}" for n in range(VIRTUAL_PER_CASE)]
            biopsies += [replace(biopsy, name=name, zone=Zone.NON_ENHANCING) for name in names]
        elif ras is None or biopsy is None:
            left_out.append(f"{title}: it has no {'point' if ras is None else 'pathology'}{_said(row, biopsy)}")
        else:
            biopsies.append(replace(biopsy, ras=ras))
            left_out += [f"{title}: row {again} repeats it, and is left out"] if repeats else []
    left_out += [f"{key[0]} {label}: the point has no pathology row" for key, (label, _) in points.items()]
    if not states_frame(sheet, axes):
        raise UnstatedFrame(path, biopsies)
    if not biopsies:
        lacking = "" if axes else "It has no columns r, a, s or l, p, s, so each case needs a point list. "
        raise InputError(f"{path} has no usable biopsy. {lacking}" + "; ".join(left_out[:5]))
    return biopsies, left_out


def _by_biopsy(
    rows: Iterable[Row], cases: Sequence[CaseFiles], left_out: list[str]
) -> dict[tuple[str, str], list[tuple[CaseFiles, Row]]]:
    found: dict[tuple[str, str], list[tuple[CaseFiles, Row]]] = {}
    for row in rows:
        if row.filled <= {"patient"}:  # REDCap's row for the patient's other forms
            continue
        if "patient" not in row.remarks:
            row = replace(row, cells=row.cells | {"patient": cases[0].name})
        if not (row["patient"] and (row["biopsy"] or _is_virtual(row))):
            raise row.error("it needs both a patient and a biopsy name. Fill in every row.")
        if case := case_of_row(row, cases):
            found.setdefault((case.name, name_key(row.name("biopsy"))), []).append((case, row))
        else:
            left_out.append(f"{row['patient']} {row['biopsy']} (row {row.number}): {no_such_case(row)}")
    _check_one_date(entry for entries in found.values() for entry in entries)
    return found


def _is_virtual(row: Row) -> bool:
    return row["source"].lower().startswith("virtual")


def _said(row: Row, biopsy: Biopsy | None) -> str:
    words = row["tumor_percent"] or row["label"]
    return f" ({words})" if words and biopsy is None else ""


def _check_one_date(rows: Iterable[tuple[CaseFiles, Row]]) -> None:
    """Points lie in one scan's frame, so a case without a date in its name cannot take rows of two."""
    firsts: dict[str, Row] = {}
    for case, row in rows:
        if row.has("date") and "/" not in case.name:
            first = firsts.setdefault(case.name, row)
            if name_key(first["date"]) != name_key(row["date"]):
                raise row.error(
                    f"its date is {row['date']}, but row {first.number} has {first['date']}, and {case.name} has one "
                    "scan. Put repeat scans in patient/date folders."
                )


def _with_pathology(row: Row, point: Row, case: CaseFiles, threshold_percent: float) -> Biopsy | None:
    """`point` is the row that has the coordinates. Either row may give the zone and the source."""
    zone = next((one.choice("zone", _ZONES) for one in (point, row) if one.has("zone")), None)
    virtual, finding = _is_virtual(row) or _is_virtual(point), finding_of(row, threshold_percent)
    high, percent = finding or (False, None)
    return Biopsy(case, row["biopsy"], np.full(3, np.nan), high, percent, zone, virtual) if finding or virtual else None


def _points_of(case: CaseFiles, left_out: list[str]) -> dict[tuple[str, str], tuple[str, np.ndarray]]:
    """The points of the case's one point list, by case and name."""
    lists = [path for path in sorted(case.folder.iterdir()) if _is_point_list(path)]
    lists = [path for path in lists if "biops" in path.name.lower()] or lists
    if len(lists) > 1:
        raise InputError(
            f"{case.folder} has {len(lists)} point lists. Keep 'biopsies' in the name of just the right one."
        )
    if not lists:
        return {}
    points = read_points(lists[0])
    counts = Counter(map(name_key, points.labels))
    left_out += [f"{case.name} {label}: the point was never placed" for label in points.unplaced]
    left_out += [
        f"{case.name} {label}: several points have this name" for label in points.labels if counts[name_key(label)] > 1
    ]
    named = zip(points.labels, points.ras, strict=True)
    return {(case.name, name_key(label)): (label, ras) for label, ras in named if counts[name_key(label)] == 1}


def _is_point_list(path: Path) -> bool:
    suffix = "" if path.name.startswith(".") else path.suffix.lower()
    return suffix == ".fcsv" or (suffix == ".json" and '"Fiducial"' in read_text(path))
