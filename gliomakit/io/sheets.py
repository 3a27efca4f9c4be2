"""The one sheet reader and writer: delimited text or xlsx, as people save them."""

import csv
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gliomakit.core.errors import InputError
from gliomakit.io.headings import Columns, Header, HeaderFinder, letters
from gliomakit.io.rows import Row
from gliomakit.io.tables import FORMULA_STARTS, SAVE_AS, Table, read_tables

PATIENT_NAMES = (
    *(f"{who} {what}" for who in ("patient", "pt", "pat", "subject", "participant") for what in ("", "id", "no", "nr")),
    *("patient number", "patient code", "subject number", "subj", "subj id", "pid", "?case", "case id", "?case no"),
    *("?patient name", "?mrn", "?study id", "?record id", "?id"),
)

_SUM = re.compile(r"(?i)(.+ |sub)?totals?\W*|(sum|summe|gesamt|mean|average|median)(\W+(sd|iqr|range|n\W+\d+))?\W*")
_UNDER_A_SUM = re.compile(r"(?i)(sd|std|stdev|min|max|minimum|maximum|range|count|n)\W*")
_REMARK = re.compile(r"(?i)(notes?|comments?|source|legend):|(exported|generated|printed) ")
_COMMENTED_OUT = re.compile(r"//|#(?![A-Z/0]+[!?]$|N/A$|NV$|#*$)")  # but not Excel's errors, such as #REF!
_NO_NAME = {"NA", "NaN", "nan", "<NA>", "#N/A"}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sheet:
    """`unread` are the headings that name none of the columns."""

    path: Path
    columns: frozenset[str]
    rows: list[Row]
    unread: list[str]


def read_sheet(path: Path, columns: Columns, required: Collection[str]) -> Sheet:
    """Read the `columns` from the table, under any separator or on any worksheet, that has the most of them."""
    finder = HeaderFinder(columns)
    table, header = _the_table(path, finder, set(required))
    for column in header.columns:
        first, *others = header.places(column)
        for other in others:
            if any(cells[first : first + 1] != cells[other : other + 1] for cells in table.rows[header.end :]):
                raise InputError(
                    f"{path}, row {header.end}: more than one column could be {column!r}: {header.texts[first]!r} and "
                    f"{header.texts[other]!r}. Name just the right one {column}."
                )
    rows = _with_patients(list(_records(path, table, header, finder)), table)
    if not rows:
        raise InputError(f"{path} has no rows under its header.")
    unread = [text for text, heading in zip(header.texts, header.headings, strict=True) if text and not heading]
    counting = all(row["patient"] == str(number) for number, row in enumerate(rows, 1))
    if unread and counting and letters(header.texts[header.places("patient")[0]]) == "id":
        raise InputError(f"{path}: is ID the patient, or the row's number? Name the right column patient.")
    return Sheet(path, frozenset(header.columns), rows, unread)


def write_sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV for Excel. Text that would run as a formula gets a leading apostrophe, which `read_sheet` drops."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(
            [f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell for cell in row]
            for row in (header, *rows)
        )


def _the_table(path: Path, finder: HeaderFinder, required: set[str]) -> tuple[Table, Header]:
    """Where a second table could be meant too, neither is taken."""

    def merit(table: Table, header: Header) -> tuple[bool, bool, int]:
        return header.columns >= required, any(map(any, table.rows[header.end :])), len(header.columns)

    tables = read_tables(path, lambda rows: len(finder.find(rows).columns))
    if not (found := [(table, finder.find(table.rows)) for table in tables if any(map(any, table.rows))]):
        raise InputError(f"{path} is empty.")
    (table, header), *others = sorted(found, key=lambda pair: merit(*pair), reverse=True)
    if absent := sorted(required - header.columns):
        seen = ", ".join(filter(None, header.texts))[:200]
        fix = f"Row {header.end} reads: {seen}" if seen and seen.isprintable() else SAVE_AS
        raise InputError(f"{path} has no column {' or '.join(map(repr, absent))}. {fix}")
    above = replace(table, rows=table.rows[: header.end - 1])
    for other, its in [(above, finder.find(above.rows)), *others]:
        if (
            (its.columns > required or its.columns == header.columns)
            and merit(other, its)[1]
            and other.rows != table.rows
        ):
            where = f"on more than one worksheet, {table.name!r} and {other.name!r}. Hide or delete one"
            where = f"under row {its.end} and another under row {header.end}. Delete one" if other is above else where
            raise InputError(f"{path} has such a table {where}, or join them under one header.")
    return table, header


def _records(path: Path, table: Table, header: Header, finder: HeaderFinder) -> Iterator[Row]:
    """The rows under the header, less empty ones, sums and remarks."""
    known = dict(sorted((header.places(column)[0], column) for column in header.columns))
    remarks = {one.column: one.remark for at, one in enumerate(header.headings) if one and at in known}
    groups = {column: header.groups[at] for at, column in known.items()}
    body, width = table.rows[header.end :], len(header.texts)
    header_rows = {letters("".join(cells)) for cells in table.rows[: header.end]}  # a report repeats them on each page
    firsts = [cells[0] for cells in body if cells and cells[0]]
    numbered = 2 * sum(bool(re.match(r"# ?\d+$", first)) for first in firsts) > len(firsts)  # patients #1, #2, …
    # Where the last column may be empty, a decimal comma can push a row into it and leave only a comma over.
    may_shift = table.separator == "," and any(any(cells) and cells[width - 1 :] == [""] for cells in body)
    summing = False
    for number, cells in enumerate(body, header.end + 1):
        own = {name: cells[at] for at, name in known.items() if at < len(cells)}
        row, values = Row(path, number, own, remarks, groups, table.decimal_mark), list(filter(letters, own.values()))
        if not values or letters("".join(cells)) in header_rows:
            continue
        if len(values) > 1 and all(map(finder.heading, values)):
            raise row.error(f"this header differs from that in row {header.end}. Join the tables under one header.")
        summing = bool(_SUM.fullmatch(values[0]) or (summing and _UNDER_A_SUM.fullmatch(values[0])))
        sentence = len(values) == 1 and (len(values[0].split()) > 3 or re.search("[:=] |:$", values[0]))
        if summing or sentence or _REMARK.match(values[0]) or (_COMMENTED_OUT.match(cells[0]) and not numbered):
            _log.warning("%s, row %d is taken for a sum or a remark: %.60s", path, number, values[0])
            continue
        for at, column in known.items():
            if doubt := table.doubts.get((number - 1, at)):
                raise row.error(f"{column} {doubt}.")
        if any(cells[width:]) or (may_shift and len(cells) > width and cells[width - 1]):
            raise row.error("it has more cells than the header. Put quotes around values that hold the separator.")
        if table.separator == " " and len(cells) < len(table.rows[header.end - 1]):
            raise row.error("spaces do not show which of its cells is empty. Write NA there, or save it as CSV.")
        yield row


def _with_patients(rows: list[Row], table: Table) -> list[Row]:
    """Undo what spreadsheets do to a patient's name: `7.0` for 7, and one merged cell for all of the patient's rows."""
    names = ["" if row["patient"] in _NO_NAME else row.name("patient") for row in rows]
    named = list(filter(None, names))
    written_once = len(set(named)) == len(named) <= names.count("") > 1  # else a name was just forgotten
    mended, name, before = [], "", 0
    for row, own in zip(rows, names, strict=True):
        if re.fullmatch(r"\d[.,]\d+[eE]\+\d+", own):
            raise row.error(f"Excel has rounded the patient to {own}. Format the column as text, and retype it.")
        skipped = any(map(any, table.rows[before : row.number - 1]))  # such a row may have begun another patient
        name, before = own or (name if written_once and not skipped else ""), row.number
        mended.append(replace(row, cells=row.cells | {"patient": name}) if "patient" in row.remarks else row)
    return mended
