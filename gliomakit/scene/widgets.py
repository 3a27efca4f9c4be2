"""Dialogs, tables and status texts that the steps share. Users' text is always shown as plain text."""

import errno
import tempfile
import traceback
from functools import cache
from pathlib import Path
from typing import Any

import qt
import slicer

from gliomakit.core.case import CONFIRMABLE_CHECKS
from gliomakit.core.errors import InputError
from gliomakit.scene.jobs import no_scratch_space

# The library's messages speak of the command line's options.
_CONTROLS = {
    **{
        f'add "confirmed": ["{name}"] to case.json in the case': 'tick "I checked the contrasts and the outline"'
        for name in CONFIRMABLE_CHECKS
    },
    "pass --other-date": 'tick "Accept a series of this patient from another day"',
    "pass --changed-lesion": 'tick "Accept a series whose lesion differs"',
    "as --series": 'under "Series number"',
    ": --contrasts": ' by typing them under "Contrasts":',
    ", or pass --overwrite": "",
    "Pass --date-order dmy or mdy, or write": "Write",
    "Pass --date-order dmy or mdy or ymd, or write": "Write",
    "pass it as --aif MASK, or pass --aif population": 'select it under "Input function", or take the population\'s',
    "run `gliomakit import` on it first": 'take it through "Import DICOM" first',
    "Choose one with --sheet": 'Choose one under "Visit sheet"',
    "use --criteria 2.0": "choose RANO 2.0",
    "Pass --frame-time": 'Type the "Frame time"',
    "pass --frame-time": 'type the "Frame time"',
    "pass --vfa FILE, --t1 FILE or --t1 MS to `gliomakit dce`": 'choose one under "T1 from"',
}


def open_outside(path: Path) -> None:
    """Open a page in the browser, or a folder in the file manager."""
    if not path.exists():
        raise InputError(f"{path} is no longer there. Run the step again.")
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))


def open_page(node: Any) -> None:
    """Open a report that is kept in the scene as a text node."""
    path = Path(_pages().name, "report.html")
    path.parent.mkdir(mode=0o700, exist_ok=True)  # Slicer's temporary folder may have been emptied
    path.write_text(node.GetText(), encoding="utf-8")
    open_outside(path)


@cache
def _pages() -> "tempfile.TemporaryDirectory[str]":
    """Reports show patients, so their folder is private, and goes when Slicer ends."""
    return tempfile.TemporaryDirectory(dir=slicer.app.temporaryPath, ignore_cleanup_errors=True)


def confirm(question: str) -> bool:
    return bool(slicer.util.confirmOkCancelDisplay(question, textFormat=qt.Qt.PlainText))


def confirm_replacing(what: str) -> bool:
    return confirm(f"Replace {what}?")


def fill_table(table: Any, rows: list[list[str]], editable: tuple[int, ...] = ()) -> None:
    """Show text in a table. Cells that stay the same are not touched, so that typing in one is not disturbed."""
    table.rowCount = len(rows)
    for row, texts in enumerate(rows):
        for column, text in enumerate(texts):
            if table.item(row, column) is None:
                item = qt.QTableWidgetItem()
                if column not in editable:
                    item.setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable)
                table.setItem(row, column, item)
            if table.item(row, column).text() != text:
                table.item(row, column).setText(text)


def set_headings(table: Any, headings: list[str]) -> None:
    table.setHorizontalHeaderLabels(headings)
    table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
    table.verticalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    table.verticalHeader().visible = False
    table.maximumHeight = 170


def show_error(error: Exception) -> str:
    """Show a dialog, and return its text."""
    text, details = str(error), {}
    if isinstance(error, OSError) and _is_about_scratch(error):
        text = no_scratch_space()
    elif not isinstance(error, InputError | OSError):
        text, details = text.partition("\n")[0], {"detailedText": "".join(traceback.format_exception(error))}
    for option, control in _CONTROLS.items():
        text = text.replace(option, control)
    slicer.util.errorDisplay(text, textFormat=qt.Qt.PlainText, **details)
    return text


def _is_about_scratch(error: OSError) -> bool:
    """A write that finds no room names no file. The main thread writes only into the temporary folder."""
    if error.filename:
        return Path(error.filename).is_relative_to(slicer.app.temporaryPath)
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def lines(*texts: str) -> str:
    """A status of several lines, without empty or repeated ones."""
    return "\n".join(dict.fromkeys(line for text in texts for line in text.splitlines() if line))
