"""Delimited text and Excel workbooks as rows of text, as their owner sees them."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from gliomakit.core.errors import InputError
from gliomakit.io.numbers import decimal_mark, unmistakable
from gliomakit.io.text import read_bytes, read_text

MOST_ROWS = 100_000
MOST_COLUMNS = 500
MOST_UNPACKED_BYTES = 50_000_000  # of a workbook's cells
HEADER_WITHIN_ROWS = 30
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SAVE_AS = "Save it as CSV UTF-8, or as .xlsx without a password."

Rows = list[list[str]]


@dataclass(frozen=True)
class Table:
    """A worksheet has a `name`, and text a `separator`. `doubts` say why a cell, by row and column, cannot be used."""

    rows: Rows
    decimal_mark: str | None
    name: str = ""
    separator: str = ""
    doubts: dict[tuple[int, int], str] = field(default_factory=dict)


def read_tables(path: Path, merit: Callable[[Rows], int]) -> list[Table]:
    """A workbook's visible worksheets, or text under the separator that gives its first rows the most `merit`."""
    if zipfile.is_zipfile(io.BytesIO(content := read_bytes(path))):
        return _worksheets(path, content)
    text = read_text(path)

    def split(separator: str, strict: bool = False) -> Iterable[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)

    try:
        separator = max(",;\t| ", key=lambda one: merit(_tidy(islice(split(one), HEADER_WITHIN_ROWS))))
        rows = list(islice(split(separator), MOST_ROWS))
        if any(map(any, islice(split(separator), MOST_ROWS, None))):
            raise _too_long(path)
        if merit(_tidy(rows[:HEADER_WITHIN_ROWS])) and any(re.search("[\r\n]", "".join(cells)) for cells in rows):
            list(split(separator, strict=True))  # a stray quote would swallow the rows under it
    except csv.Error as error:
        raise InputError(f"{path} is no table ({error}). Is a quote left open? {SAVE_AS}") from error
    if text.startswith('"') and _has_row_names(rows):
        rows[0].insert(0, "")
    rows = _tidy(rows)
    return [Table(rows, decimal_mark(cell for cells in rows for cell in cells), separator=separator)]


def _has_row_names(rows: Rows) -> bool:
    """R's `write.table` numbers the rows, and gives that column no heading."""
    names = [cells[0] for cells in rows[1:] if len(cells) == len(rows[0]) + 1 and cells[0].isdecimal()]
    return len(set(names)) == len(rows) - 1 and any(cells[-1] for cells in rows[1:])


def _tidy(rows: Iterable[list[str]]) -> Rows:
    """Single spaces, and none of the guards that keep a cell text in Excel: `'-3`, `="007"`."""
    cells = (
        (" ".join(unicodedata.normalize("NFC", cell).replace("\u200b", "").split()) for cell in row) for row in rows
    )
    return [[re.sub(r"""^'(?=[=+@\d-])|^="(.*)"$""", r"\1", cell) for cell in row] for row in cells]


def _too_long(path: Path) -> InputError:
    return InputError(f"{path} has more than {MOST_ROWS:,} rows, which is the limit.")


def _worksheets(path: Path, content: bytes) -> list[Table]:
    import openpyxl  # slow to import, and most sheets are text

    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(part.file_size for part in parts if part.filename.endswith(".xml")) > MOST_UNPACKED_BYTES:
            limit = f"the limit of {MOST_UNPACKED_BYTES // 10**6} MB"
            raise InputError(f"{path} unpacks to more than {limit}. Copy the table into a workbook of its own.")
        with warnings.catch_warnings(action="ignore"):  # of styles and drop-down lists that openpyxl would not keep
            shown, typed = (openpyxl.load_workbook(io.BytesIO(content), data_only=only) for only in (True, False))
    except InputError:
        raise
    except (KeyError, OSError, TypeError, ValueError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not an Excel workbook. {SAVE_AS}") from error
    return [_worksheet(path, sheet, typed[sheet.title]) for sheet in shown.worksheets if sheet.sheet_state == "visible"]


def _worksheet(path: Path, shown: Any, typed: Any) -> Table:
    # `iter_rows` would make a million empty cells where whole columns were formatted.
    filled = [(row, column) for (row, column), cell in typed._cells.items() if cell.value is not None]
    cells = {(row - 1, column - 1): shown.cell(row, column) for row, column in filled if column <= MOST_COLUMNS}
    height, width = (max((place[axis] + 1 for place in cells), default=0) for axis in (0, 1))
    if height > MOST_ROWS:
        raise _too_long(path)
    rows, doubts = [[""] * width for _ in range(height)], _swapped_dates(cells)
    for (row, column), cell in cells.items():
        rows[row][column] = _as_shown(cell.value, cell.number_format)
        if cell.value is None and cell.data_type == "n":
            doubts[row, column] = "is a formula that was never calculated. Open the workbook in Excel and save it"
        elif cell.font.strike:
            doubts[row, column] = "is struck through. Delete it, or remove the line"
    for merged in shown.merged_cells.ranges:  # down only: a heading that spans columns is the header's concern
        if merged.min_col <= width:
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    mark = decimal_mark(cell.value for cell in cells.values() if isinstance(cell.value, str))
    return Table(_tidy(rows), mark, shown.title, doubts=doubts)


def _swapped_dates(cells: dict[tuple[int, int], Any]) -> dict[tuple[int, int], str]:
    """An American Excel takes a typed 1/2/2024 for January and leaves 13/2/2024 as text; others do the reverse."""
    dates = {at: cell.value for at, cell in cells.items() if isinstance(cell.value, datetime.date)}
    texts = {
        column: cell.value
        for (_, column), cell in cells.items()
        if (parts := re.fullmatch(r"(\d\d?)[./-](\d\d?)[./-]\d{2,4}", str(cell.value)))
        and max(map(int, parts.groups())) > 12
    }
    suspect = texts.keys() - {column for (_, column), day in dates.items() if day.day > 12}
    return {
        (row, column): f"may have had its day and month swapped by Excel, which took {texts[column]} in the same "
        "column for text. Type the dates again, as in 2024-03-15"
        for (row, column), day in dates.items()
        if column in suspect and day.day != day.month
    }


def _as_shown(value: object, number_format: str) -> str:
    """0.85 formatted as a percentage is `85%`, and 7 as `"P"000` is `P007`."""
    if isinstance(value, datetime.datetime):
        return value.date().isoformat()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if "%" in re.sub(r'"[^"]*"|\\.', "", number_format):
        return f"{value * 100:.12g}%"
    prefix = re.fullmatch(r'((?:"[^"]*"|\\.)*)(0+)', number_format)
    return (
        re.sub(r'["\\]', "", prefix[1]) + unmistakable(value).zfill(len(prefix[2])) if prefix else unmistakable(value)
    )
