"""Which rows of a table are its header, and which of our columns each heading names."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest

from gliomakit.io.numbers import UNITS
from gliomakit.io.tables import HEADER_WITHIN_ROWS, Rows

Columns = Mapping[str, Sequence[str]]
"""Our name for each column, and the others that it goes by. One marked `?` counts only where no other is found."""

_OURS, _OTHER, _LAST_RESORT = range(3)
_UNIT = re.compile(rf"(.{{2,}}?|.(?=(?:in)?[mc]m$))(?:in)?({'|'.join(unit for unit in UNITS if unit != 'percent')})")
_REMARK = re.compile(r"(.*?)[(\[](.*)[)\]]\W*")


@dataclass(frozen=True)
class Heading:
    """`remark` is the unit after the name, and whatever stands in brackets. Of two headings, the lower `rank` wins."""

    column: str
    rank: int
    remark: str = ""


@dataclass(frozen=True)
class Header:
    """`end` is the number of its last row. The lists have an entry for each of the table's columns.

    `groups` are what stands above the headings: a cell that spans several of them, or the table's title.
    """

    end: int
    texts: list[str]
    headings: list[Heading | None]
    groups: list[str]

    @property
    def columns(self) -> set[str]:
        return {heading.column for heading in self.headings if heading}

    def places(self, column: str) -> list[int]:
        """Where the best headings for a column stand."""
        ranks = {at: one.rank for at, one in enumerate(self.headings) if one and one.column == column}
        return [at for at, rank in ranks.items() if rank == min(ranks.values())]


class HeaderFinder:
    def __init__(self, columns: Columns) -> None:
        self._names = {
            letters(name): Heading(column, _LAST_RESORT if name.startswith("?") else _OTHER)
            for column, others in columns.items()
            for name in (*others, column)
        }

    def find(self, rows: Rows) -> Header:
        """The first row that, with the one above it, names the most columns. A row of units under it belongs to it."""
        top = [[], *rows[:HEADER_WITHIN_ROWS]]
        headers = [self._header(end, top[end - 1], top[end]) for end in range(1, len(top))]
        best = max(headers, key=lambda header: len(header.columns), default=Header(0, [], [], []))
        if best.end and not any(best.groups):  # an empty row often parts the title from the header
            title = next((" ".join(cells) for cells in reversed(rows[: best.end - 1]) if any(cells)), "")
            best = replace(best, groups=[title] * len(best.groups))
        for cells in rows[best.end : best.end + 1]:
            if (longer := self._header(best.end + 1, best.texts, cells)).columns == best.columns and any(cells):
                return replace(longer, groups=best.groups + [""] * len(cells))
        return best

    def _header(self, end: int, upper: list[str], lower: list[str]) -> Header:
        texts, headings, groups, group = [], [], [], ""
        for above, cell in zip_longest(upper, lower, fillvalue=""):
            group = above or group  # a merged cell's text stands in its first column
            if not cell or cell == above or cell.startswith("Unnamed: "):
                readings, group = [above], "" if above else group  # a heading of its own spans no others
            elif letters(cell) in UNITS or re.fullmatch(r"[(\[].*[)\]]|[dmy]+\W[dmy]+\W[dmy]+", cell.lower()):
                readings = [f"{above} ({cell.strip('()[]')})", cell]
            else:
                readings = [f"{group} {cell}" if group else cell, cell]
            found = [(text, heading) for text in readings if (heading := self.heading(text))]
            texts.append(found[0][0] if found else readings[-1])
            headings.append(found[0][1] if found else None)
            groups.append(group)
        return Header(end, texts, headings, groups)

    def heading(self, text: str) -> Heading | None:
        text = re.sub(r"^(ï\.\.|X\.U\.FEFF\.)|___1$", "", text)  # R's rest of a byte-order mark; REDCap's checkbox
        if whole := self._named(text):
            return replace(whole, rank=_OURS) if text.casefold() == whole.column else whole
        if (parts := _REMARK.fullmatch(text)) and (named := self._named(parts[1])):
            return Heading(named.column, _LAST_RESORT, f"{named.remark} {parts[2]}".strip())
        return None

    def _named(self, text: str) -> Heading | None:
        if (parts := _UNIT.fullmatch(letters(text))) and parts[1] in self._names:
            return replace(self._names[parts[1]], remark=parts[2])
        return self._names.get(letters(text))


def letters(text: str) -> str:
    """What two spellings of a heading or a word share."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("%", "percent").replace("tumour", "tumor")
    return re.sub(r"[\W_]+", "", plain)


@cache
def name_key(name: str) -> str:
    """What two spellings of a name share: letter case, separators and leading zeros do not count."""
    words = re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", name).casefold())
    return " ".join(str(int(word)) if word.isdecimal() else word for word in words)
