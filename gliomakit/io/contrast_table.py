"""The table of cases by contrasts that `import` writes and the user corrects. A cell names series by their labels."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gliomakit.core.errors import InputError
from gliomakit.core.roles import CONTRASTS, SERIES
from gliomakit.io.dicom_conversion import Converted
from gliomakit.io.sheets import PATIENT_NAMES, read_sheet, write_sheet

TABLE_FILE = "contrasts.csv"
STACKABLE = (*SERIES, "wassr")
ROLES = (*CONTRASTS, *STACKABLE, "b0map")

_ALWAYS_SHOWN = ("t1c", "t1", "t2", "flair", "adc", *SERIES)
_HEADINGS = {"t1c": ("t1ce", "t1gd", "t1 post"), "t1": ("t1w", "t1 pre"), "t2": ("t2w",), "dwi": ("dti",)}


@dataclass(frozen=True)
class TableRow:
    """`study` is the study's fingerprint, which ties the row to it under any case name. `place` is for messages."""

    case: str
    study: str
    cells: dict[str, str]
    place: str = ""


def read_table(path: Path) -> list[TableRow]:
    columns = {"case": PATIENT_NAMES, "study": ()} | {role: _HEADINGS.get(role, ()) for role in ROLES}
    sheet = read_sheet(path, columns, ["case"])
    roles = [role for role in ROLES if role in sheet.columns]
    if not roles:
        raise InputError(f"{path} has no column named after a contrast. Start from the {TABLE_FILE} of an import.")
    for role, remark in sheet.rows[0].remarks.items():
        if role in roles and not re.fullmatch(r"(series.*)?", remark.lower()):
            raise InputError(f"{path}: is the column '{role} ({remark})' {role}? Name each column by its role alone.")
    rows: dict[str, TableRow] = {}
    for row in sheet.rows:
        key = (row["study"] or row["case"]).casefold()
        if key in rows:
            raise row.error(f"{row['case']} has a row already. Keep one.")
        cells = {role: row[role] if row.has(role) else "" for role in roles}
        rows[key] = TableRow(row["case"], row["study"].lower(), cells, f"{path}, row {row.number}")
    return list(rows.values())


def write_table(rows: Sequence[TableRow], path: Path) -> None:
    columns = shown_roles(rows)
    lines = ([row.case, *(row.cells.get(role, "") for role in columns), row.study] for row in rows)
    write_sheet(path, ["case", *columns, "study"], lines)


def shown_roles(rows: Iterable[TableRow]) -> list[str]:
    used = {role for row in rows for role, cell in row.cells.items() if cell}
    return [role for role in ROLES if role in used or role in _ALWAYS_SHOWN]


def cell_of(images: Sequence[Converted]) -> str:
    return f"{' + '.join(image.label for image in images)} ({images[0].description})" if images else ""


def images_in(row: TableRow, role: str, images: Sequence[Converted]) -> list[Converted]:
    """The images that a cell names: `5`, `5 (any remark)`, `7 + 8 + 9` or `7-9`."""
    by_label = {image.label: image for image in images}
    cell = re.sub(r"\([^()]*\)(?= ?[+,;] ?\d)", "", row.cells[role])  # a remark on each of several series
    text = re.sub(r"\s*[-–]\s*", "-", cell.partition("(")[0].lower())
    chosen = []
    for word in filter(None, re.split(r"[\s+,;]+", re.sub(r"[.,]00?\b", "", text))):
        if span := re.fullmatch(r"(\d+)-(\d+)", word):
            found = [image for image in images if int(span[1]) <= image.source.number <= int(span[2])]
        else:
            label = word.lstrip("0") or "0"
            found = [by_label[label]] if label in by_label else []
        if not found:
            raise InputError(
                f"{row.place}: {row.case} has no series {word!r} for {role}. It has {', '.join(by_label)}."
            )
        chosen += found
    frames = sum(image.frames for image in chosen)
    where = f"{row.place}: {role} of {row.case}"
    if failed := [image for image in chosen if image.path is None]:
        raise InputError(f"{where} cannot be series {failed[0].label}: {failed[0].problem}. Choose another.")
    if len(set(chosen)) < len(chosen):
        raise InputError(f"{where} names a series twice. Name each once.")
    if chosen and (frames > 1) != (role in STACKABLE):
        needed = "several volumes" if role in STACKABLE else "one volume"
        raise InputError(f"{where} needs {needed}, and {row.cells[role]!r} has {frames}. Choose another series.")
    return chosen
