"""A reader's edits to a timeline's rows. Each row lists its own under `edits`, so that a new run can keep them.

The edited rows must be assessed again.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np

from gliomakit.response.records import Record

OF_THE_PATIENT = ("rt_end", "flair_is")  # fields that hold for all visits, whichever states them

_MOVED = "the reader moved the diameters of "
_SAME_LINE_MM = 1.0  # a new run registers the visits anew


def diameter_lines(row: Record) -> dict[str, list[list[float]]]:
    """Each diameter's end points in RAS, by a name such as `E1 long`, or `E1.2 long` for a second piece."""
    return {name: pair[field] for name, _, pair, field in _lines(row)}


def with_entered(row: Record, fields: Record) -> Record:
    """With these fields of the `Visit` as the reader gave them."""
    row = deepcopy(row)
    changed = {name: value for name, value in fields.items() if value != row["entered"][name]}
    row["entered"] |= changed
    row.setdefault("edits", {}).setdefault("entered", {}).update(changed)
    return row


def with_diameters(row: Record, moved: dict[str, list[list[float]]]) -> Record:
    """With the named lines at these end points. The call's reason will say which lesions the reader measured."""
    row = deepcopy(row)
    automatic, lesions = row.setdefault("edits", {}).setdefault("automatic", {}), {}
    for name, lesion, pair, field in _lines(row):
        if name in moved:
            automatic.setdefault(name, pair[field])
            pair[field] = moved[name]
        if name in automatic and automatic[name] == pair[field]:
            del automatic[name]
        if name in automatic:
            lesions[lesion] = True
    others = [remark for remark in row["entered"]["remarks"] if not remark.startswith(_MOVED)]
    row["entered"]["remarks"] = [*others, *([_MOVED + ", ".join(lesions)] if lesions else [])]
    return row


def automatic_diameters(row: Record) -> dict[str, list[list[float]]]:
    """Where the lines that the reader moved were at first."""
    return dict(row.get("edits", {}).get("automatic", {}))


def edited(row: Record) -> bool:
    return any(row.get("edits", {}).values()) or bool(_choices(row))


def with_edits_listed(saved: Sequence[Record], rows: Sequence[Record]) -> list[Record]:
    """The `saved` rows, with those that a script has changed in their place and its changes under `edits`."""
    listed = {_key(row): row for row in saved}
    for row in rows:
        old = listed.get(_key(row), row)
        entered = {name: value for name, value in row["entered"].items() if name != "remarks"}
        known = diameter_lines(old)
        moved = {name: ends for name, ends in diameter_lines(row).items() if ends != known.get(name)}
        noted = with_diameters(with_entered(old, entered), moved)
        changes = {name: noted[name] for name in ("entered", "edits")} if edited(noted) or edited(old) else {}
        listed[_key(row)] = row | changes
    return list(listed.values())


def carry_over(earlier: Sequence[Record], rows: Sequence[Record]) -> tuple[list[Record], list[str]]:
    """New rows with the edits of the earlier ones, and a line for each edit that no longer has a place."""
    fresh, lost = {_key(row): row for row in rows}, []
    for old in filter(edited, earlier):
        key, entered = _key(old), old.get("edits", {}).get("entered", {})
        if key not in fresh:
            lost.append(f"{', '.join(key)}: the visit is gone, and with it the reader's edits.")
            continue
        now, automatic = diameter_lines(fresh[key]), automatic_diameters(old)
        first = diameter_lines(old) | automatic
        same = {n for n in first.keys() & now if np.allclose(now[n], first[n], atol=_SAME_LINE_MM, rtol=0)}
        moved = {name: diameter_lines(old)[name] for name in automatic if name in same}
        fresh[key] = with_diameters(with_entered(fresh[key], entered), moved)
        choices = _choices(old)
        for lesion in fresh[key]["lesions"] or []:
            if lesion["name"] in choices and f"{lesion['name']} long" in same:
                lesion["chosen"] = choices.pop(lesion["name"])
        dropped = [*(name for name in automatic if name not in same), *(f"choice of {name}" for name in choices)]
        lost += [f"{', '.join(key)}: the outline changed, so the reader's {name} was not kept." for name in dropped]
        if shared := {name: value for name, value in entered.items() if name in OF_THE_PATIENT}:
            fresh |= {other: with_entered(row, shared) for other, row in fresh.items() if other[0] == key[0]}
    return list(fresh.values()), lost


def _key(row: Record) -> tuple[str, str]:
    return row["patient"], row["date"]


def _choices(row: Record) -> dict[str, bool]:
    """The lesions that the reader has made targets, or no targets."""
    return {lesion["name"]: lesion["chosen"] for lesion in row.get("lesions") or [] if lesion["chosen"] is not None}


def _lines(row: Record) -> Iterator[tuple[str, str, Record, str]]:
    for lesion in row.get("lesions") or []:
        for number, pair in enumerate(lesion["diameters"], 1):
            piece = lesion["name"] + (f".{number}" if number > 1 else "")
            for axis in ("long", "short"):
                yield f"{piece} {axis}", lesion["name"], pair, f"{axis}_ras"
