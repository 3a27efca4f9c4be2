"""The columns in which a pathologist says how much of a biopsy is tumor."""

import logging
import re
from dataclasses import replace

from gliomakit.core.errors import InputError
from gliomakit.io.headings import letters
from gliomakit.io.rows import Row
from gliomakit.io.sheets import Sheet

_SHARE_NAMES = [f"tumor {of}" for of in ("nuclei", "content", "cells", "cell", "cellularity", "purity", "fraction")]
PATHOLOGY_COLUMNS: dict[str, list[str]] = {
    "tumor_percent": [
        *(f"?{name}" for name in _SHARE_NAMES),
        *(f"{name} {word}" for name in ("tumor", *_SHARE_NAMES) for word in ("%", "pct", "percentage")),
        *(f"{word} {name}" for name in ("tumor", *_SHARE_NAMES) for word in ("%", "pct", "percentage", "% of")),
    ],
    "label": ["?class"],
}
_LABELS = {"high": True, "low": False, "tumor-rich": True, "tumor-poor": False}
_NO_DIAGNOSIS = {"indeterminate", "inconclusive", "nondiagnostic", "insufficient", "pending", ""}


def in_percent(sheet: Sheet) -> list[Row]:
    """The rows, with a column of fractions such as 0.85 and 0.1 as percentages. A lone fraction could be either."""
    if not sheet.columns & {"tumor_percent", "label"}:
        raise InputError(f"{sheet.path} needs a column tumor_percent (0 to 100) or label (high, low).")
    stated = [row for row in sheet.rows if _stated(row, "tumor_percent")]
    plain = [row for row in stated if re.fullmatch(r"[\d.,]+([eE]-\d+)?", row["tumor_percent"])]
    values = {row.number: row.value("tumor_percent", 0, 100, "%") for row in plain}
    if len(plain) == len(stated) and len(set(values.values()) - {0, 1}) > 1 and max(values.values()) <= 1:
        logging.getLogger(__name__).info("%s: tumor_percent holds fractions, so 1 is read as 100%%.", sheet.path)
        percents = {number: {"tumor_percent": f"{100 * value:.10f}"} for number, value in values.items()}
        return [replace(row, cells=row.cells | percents.get(row.number, {})) for row in sheet.rows]
    for row in plain:
        if 0 < (value := values[row.number]) < 1 or value == 1 == max(values.values()):
            raise row.error(
                f"tumor_percent is {value:g}, which looks like a fraction. Write 0.85 as 85, or add a % sign."
            )
    return sheet.rows


def finding_of(row: Row, threshold_percent: float) -> tuple[bool, float | None] | None:
    """Whether the biopsy is tumor-rich, and its percentage if that is one number. None where there is no diagnosis."""
    if _stated(row, "tumor_percent"):
        (low, high), shown = _percent_range(row), row["tumor_percent"].removesuffix("%")
        label = {letters(word): rich for word, rich in _LABELS.items()}.get(letters(row["label"]))
        if low < threshold_percent <= high:
            if label is None:
                raise row.error(
                    f"tumor_percent is {shown!r}, which lies on both sides of the threshold of {threshold_percent:g}%. "
                    "Write one number, or add a column label with high or low."
                )
            return label, None
        if label not in (None, low >= threshold_percent, low >= 80):  # the labels may be the paper's
            raise row.error(f"{shown}% is not {row['label']} at a threshold of {threshold_percent:g}%. Correct one.")
        return low >= threshold_percent, low if low == high else None
    if _stated(row, "label"):
        return row.choice("label", _LABELS), None
    return None


def _percent_range(row: Row) -> tuple[float, float]:
    """The least and the most that a pathologist's `85`, `~85`, `<5` or `80-90` allows."""
    sign, text = re.findall(r"(?i)^([<>]=?|[≤≥~≈]|ca\.?|approx\.?|about)? ?(.*)", row["tumor_percent"])[0]
    ends = re.fullmatch(r"([\d.,]+) ?%? ?(?:[-–—]|to) ?([\d.,]+ ?%?)", text)
    parts = ends.groups() if ends else [text]
    values = [replace(row, cells={"tumor_percent": part}).value("tumor_percent", 0, 100, "%") for part in parts]
    low, high = min(values), max(values)
    if (low < high <= 1 or (sign and 0 < high < 1)) and "%" not in text:
        raise row.error(f"tumor_percent is {text!r}, which looks like fractions. Write 0.8 as 80, or add a % sign.")
    if sign.startswith(("<", "≤")):
        return 0, high - (1e-6 if sign == "<" else 0)
    return low, 100 if sign.startswith((">", "≥")) else high


def _stated(row: Row, column: str) -> bool:
    return row.has(column) and letters(row[column]) not in _NO_DIAGNOSIS
