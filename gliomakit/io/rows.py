"""One row of a sheet, and what its cells mean."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from gliomakit.core.errors import InputError
from gliomakit.io.headings import letters
from gliomakit.io.numbers import UNITS, parse_number

MADE_A_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?\W+[A-Z][a-z]{2}|[A-Z][a-z]{2}\W\d\d")  # from `1-2` or `10-20`

_MISSING = {"", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "#n/a", "#nv", "-", "--", "–", "—", ".", "?"}
_MISSING |= {"unknown", "missing", "nd", "n.d.", "n/d", "not done", "not available"}
_UNIT_FILLERS = re.compile(r"(?i)\b(in(?= )|0 ?[-–] ?100|dex\w*|daily|equivalents?|ratio)\b")
_UNIT_OF_GROUP = re.compile(r"(?:[(\[,;]|\bin\b) ?(?![A-Z]\.)([^\s,;)\]]+)")  # `M.` is a person's initial

Meaning = TypeVar("Meaning")


@dataclass(frozen=True)
class Row:
    """One row's cells, by our name for their column; absent ones read as ''.

    `remarks` and `groups` are the header's.
    """

    path: Path
    number: int
    cells: dict[str, str]
    remarks: Mapping[str, str]
    groups: Mapping[str, str]
    decimal_mark: str | None

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def has(self, column: str) -> bool:
        """Whether the cell holds a value, rather than nothing or a sign for nothing such as `N/A`."""
        return self[column].lower() not in _MISSING

    def name(self, column: str) -> str:
        """The cell without the decimals that pandas gives whole numbers."""
        return re.sub(r"^(\d+)[.,]0+$", r"\1", self[column])

    @property
    def filled(self) -> set[str]:
        return set(filter(self.has, self.cells))

    def above(self, column: str) -> list[str]:
        """The words of the heading's group that could be its unit: those in brackets, or after a comma or `in`."""
        return [letters(word) for word in _UNIT_OF_GROUP.findall(self.groups.get(column, ""))]

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, row {self.number}: {problem}")

    def value(self, column: str, low: float, high: float, unit: str = "", *, implied: bool = True) -> float:
        """The cell as a number between `low` and `high` in `unit`, converted from the unit that is stated.

        Where neither the cell, its heading nor the heading's group states one, `unit` must be `implied`.
        """
        parts = re.fullmatch(r"([^a-zA-Z%]+)(.+)", self[column])
        text, suffix = parts.groups() if parts and letters(parts[2]) in UNITS else (self[column], "")
        remark = self.remarks.get(column, "")
        stated, wanted = letters(suffix or _UNIT_FILLERS.sub("", remark)), UNITS.get(letters(unit), ("", 1.0))
        stated = stated or next((one for one in self.above(column) if one in UNITS and UNITS[one][0] == wanted[0]), "")
        kind, size = UNITS.get(stated, (stated, 1.0)) if stated or not implied else wanted
        if kind != wanted[0]:
            said = f"is in {suffix or remark!r}" if stated else "has no unit"
            raise self.error(f"{column} {said}. Give it in {unit or 'plain numbers'}, and name the column {column}.")
        factor = size / wanted[1]
        try:
            value = parse_number(text, low / factor, high / factor, self.decimal_mark)
        except ValueError as problem:
            dated = " (did Excel turn it into a date?)" if MADE_A_DATE.fullmatch(self[column]) else ""
            raise self.error(f"{column} is {self[column]!r}, which {problem}{dated}.") from None
        return value if factor == 1 else round(value * factor, 9)

    def choice(self, column: str, meanings: Mapping[str, Meaning]) -> Meaning:
        """What the cell means, whatever its letter case, spaces and hyphens, or by a key such as `(1=yes, 2=no)`."""
        cell = self.name(column)
        meant = _key_in(self.remarks.get(column, "")).get(cell, cell)
        for word, meaning in meanings.items():
            if letters(word) == letters(meant) and not re.search(r"^[-−]\d|[?<>]", cell):
                return meaning
        raise self.error(f"{column} is {self[column]!r}. Write one of: {', '.join(list(meanings)[:12])}.")


def _key_in(remark: str) -> dict[str, str]:
    """The word for each code, from `1=yes, 2=no`, `1-yes 2-no`, `yes=1, no=2` or `Y: yes, N: no`."""
    if re.fullmatch(r"\D.*\d", remark):
        return {code: word for word, code in re.findall(r"(\D+)(\d+)", remark) if letters(word)}
    pairs = re.findall(r"(\w+) ?[=:] ?([^\d,;/]+)", remark) + re.findall(r"(\d+)(\D+)", remark)
    return {code: word for code, word in pairs if letters(word)}
