"""Numbers as people type them: `12,5`, `−3.0`, `1 234.5`."""

import re
from collections.abc import Iterable

UNITS = {  # by its letters and digits: what a unit measures, and its size
    **dict.fromkeys(("mm", "millimeter", "millimeters", "millimetre", "millimetres"), ("length", 1.0)),
    **dict.fromkeys(("cm", "centimeter", "centimeters", "centimetre", "centimetres"), ("length", 10.0)),
    **dict.fromkeys(("mm2", "sqmm"), ("area", 1.0)),
    **dict.fromkeys(("cm2", "sqcm"), ("area", 100.0)),
    "mm3": ("volume", 0.001),
    **dict.fromkeys(("ml", "cm3", "cc"), ("volume", 1.0)),
    **dict.fromkeys(("mg", "mgd", "mgday", "mgperday", "mgdaily", "mg24h"), ("daily dose", 1.0)),
    "percent": ("share", 1.0),
}

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234: a decimal or a thousand


def unmistakable(number: float) -> str:
    """Text that reads as this number whatever the decimal mark of the text around it."""
    return f"{text}0" if _EITHER_WAY.fullmatch(text := f"{number:.15g}") else text


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that a sheet's unmistakable numbers share, if there is one."""
    found = (re.fullmatch(r"[+-]?\d+([.,])\d+", cell) for cell in cells if not _EITHER_WAY.fullmatch(cell))
    marks = {match[1] for match in found if match}
    return marks.pop() if len(marks) == 1 else None


def parse_number(text: str, low: float, high: float, mark: str | None) -> float:
    """The number between `low` and `high` that `text` spells. Raises ValueError with the end of a sentence."""
    text = re.sub(r"^[−–] ?(.*)|^\((.*)\)$", r"-\1\2", text.translate(_FULL_WIDTH).strip())  # Excel can show −3 as (3)
    text = re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", "", text)
    readings = {decimal: value for decimal in ".," if (value := _read(text, decimal)) is not None}
    if not readings:
        raise ValueError("is not a number")
    if _EITHER_WAY.fullmatch(text) and mark:
        readings = {mark: readings[mark]}
    values = {value for value in readings.values() if low <= value <= high}
    if not values:
        raise ValueError(f"is not between {low:g} and {high:g}")
    if len(values) > 1:
        raise ValueError(f"could mean {min(values):g} or {max(values):g}. Write it without a thousands separator")
    return values.pop()


def _read(text: str, decimal: str) -> float | None:
    group = "," if decimal == "." else "."
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+(?!.*[eE]))"
    if not re.fullmatch(rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?", text):
        return None
    return float(text.replace(group, "").replace(decimal, "."))
