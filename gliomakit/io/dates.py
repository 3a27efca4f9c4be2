"""Dates as people type them: `2024-03-15`, `15.3.24`, `3/15/2024 9:30`, `15 Mar 2024`, `20240315`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta

from gliomakit.core.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")

_MONTHS = (  # in English, German, French, Spanish, Italian, Portuguese and Dutch, as far as their spellings differ
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_TIME = re.compile(r"(?<=\d)(t|,? |:(?=\d\d:\d\d:))\d{1,2}:\d\d.*$|(?<=^\d{8})t\d{4,6}.*$")
_EXCEL_EPOCH = date(1899, 12, 30)
_FIRST_YEAR = 1970  # also where two-digit years begin


def read_dates(entries: Iterable[tuple[str, str]], order: str | None = None) -> dict[str, date]:
    """The date that each text spells. An entry is a text and, for messages, the place where it stands.

    A text such as `01/02/2024` is read in the given `order`, or in the only order that fits all of the others.
    """
    if order not in (None, *DATE_ORDERS):
        raise InputError(f"The date order is {order!r}. Choose from {', '.join(DATE_ORDERS)}.")
    orders, settled_by = {order} if order else set(DATE_ORDERS), "--date-order"
    found: dict[str, tuple[str, dict[str, date]]] = {}
    for text, place in entries:
        if text in found:
            continue
        if not (readings := _readings(text)):
            raise InputError(f"{place}: {text!r} is not a date. Write year, month and day, as in 2024-03-15.")
        if not orders & readings.keys():
            raise InputError(
                f"{place}: {text!r} does not fit the order {' or '.join(sorted(orders))}, which follows from "
                f"{settled_by}. Write all dates alike, as in 2024-03-15."
            )
        if not orders <= readings.keys():
            orders, settled_by = orders & readings.keys(), repr(text)
        found[text] = place, readings
    dates = {}
    for text, (place, readings) in found.items():
        dates[text], *others = sorted({readings[order] for order in orders})
        if others:
            raise InputError(
                f"{place}: {text!r} could be {dates[text]} or {others[-1]}, and no other date settles it. "
                f"Pass --date-order {' or '.join(sorted(orders))}, or write dates as in 2024-03-15."
            )
    return dates


def possible_dates(text: str) -> set[date]:
    """Every date that a text could spell."""
    return set(_readings(text).values())


def _readings(text: str) -> dict[str, date]:
    """The date under each order that can give one. A text that needs no order gives its date under all."""
    text = _TIME.sub("", _WEEKDAY.sub("", text.strip().casefold().removeprefix("ses-")))
    if re.fullmatch(r"[34567]\d{4}([.,]\d+)?", text):  # a spreadsheet's date that has lost its format
        return dict.fromkeys(DATE_ORDERS, _EXCEL_EPOCH + timedelta(int(text[:5])))
    if re.fullmatch(r"\d{8}", text):
        year_first = _readings(f"{text[:4]}-{text[4:6]}-{text[6:]}")
        return year_first or _readings(f"{text[:2]}-{text[2:4]}-{text[4:]}")
    parts = re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|\b(of|de)\b|[年月日]", " ", text))
    if len(parts) != 3:
        return {}
    if words := [place for place, part in enumerate(parts) if not part.isdecimal()]:
        name = parts[words[0]]
        months = [n for n, names in enumerate(_MONTHS, 1) if len(name) >= 3 and f" {name}" in f" {names}"]
        if len(months) != 1 or words not in ([0], [1]):
            return {}
        parts[words[0]] = f"{months[0]:02}"
    if words or len(parts[0]) == 4:
        own_order = "ymd" if len(parts[0]) == 4 else "mdy" if words == [0] else "dmy"
        return dict.fromkeys(DATE_ORDERS, day) if (day := _date(parts, own_order)) else {}
    padded = all(len(part) == 2 for part in parts)  # as dates with the year first always are
    return {order: day for order in DATE_ORDERS if (padded or order != "ymd") and (day := _date(parts, order))}


def _date(parts: list[str], order: str) -> date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    with suppress(ValueError, OverflowError):
        number = _FIRST_YEAR + (int(year) - _FIRST_YEAR) % 100 if len(year) == 2 else int(year)
        if _FIRST_YEAR <= number < 2200:
            return date(number, int(month), int(day))
    return None
