"""RANO's tables and report, from the rows of `response.records`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from gliomakit.core.visit import SIZES
from gliomakit.io.sheets import write_sheet
from gliomakit.io.text import write_json
from gliomakit.report.page import Block, Heading, Picture, Table, Text, as_jpeg, write_page
from gliomakit.report.plots import new_plot, picture_of
from gliomakit.response.criteria import Criteria
from gliomakit.response.records import Record, by_patient, weeks_of

_CALL_COLUMNS = ("patient", "date", "category", "confirmed", "reason", "rule_category", "preliminary", *SIZES)
_OUTCOME_COLUMNS = ("best_response", "progression_date")
_LESION_COLUMNS = ("name", "enhancing", "target", "new", "measurable", "volume_ml")
_LINES = ("long", "short")


def write_rano_tables(rows: Sequence[Record], folder: Path) -> None:
    """`rano.json`, `rano.csv` and, from outlines, `lesions.csv` with a row for each pair of diameters."""
    write_json(list(rows), folder / "rano.json")
    columns = (*_CALL_COLUMNS, *_OUTCOME_COLUMNS)
    write_sheet(folder / "rano.csv", columns, ([row[column] for column in columns] for row in rows))
    if not any("lesions" in row for row in rows):
        return
    ends = [f"{line}_{end}_{axis}" for line in _LINES for end in (1, 2) for axis in "ras"]
    pairs = (
        [
            row["patient"],
            row["date"],
            *(lesion[column] for column in _LESION_COLUMNS),
            *(pair[f"{line}_mm"] for line in _LINES),
            *np.round([pair[f"{line}_ras"] for line in _LINES], 2).ravel(),
        ]
        for row in rows
        for lesion in row["lesions"] or []
        for pair in lesion["diameters"]
    )
    write_sheet(folder / "lesions.csv", ("patient", "date", *_LESION_COLUMNS, "long_mm", "short_mm", *ends), pairs)


def write_rano_report(
    path: Path, rows: Sequence[Record], criteria: Criteria, pictures: Mapping[str, Sequence[Picture]]
) -> None:
    blocks: list[Block] = [
        Text("Response is judged against baseline, and progression against the nadir. SPD is the sum of products of "
             "perpendicular diameters. A call is confirmed if a scan four weeks or more later sustains it.")
    ]  # fmt: skip
    for patient, own in by_patient(rows).items():
        blocks += [Heading(patient), *call_blocks(own), *_size_plots(own, criteria), *pictures.get(patient, ())]
    write_page(path, f"Response by RANO {criteria.version}", blocks)


def call_blocks(rows: Sequence[Record]) -> list[Block]:
    """One patient's outcome, and every call with its reason."""
    calls = [(row["date"], row["category"], "yes" if row["confirmed"] else "", row["reason"]) for row in rows]
    return [
        Text(f"Best response: {rows[0]['best_response']}. Progression: {rows[0]['progression_date'] or 'none'}."),
        Table(("Date", "Category", "Confirmed", "Reason"), calls),
    ]


def _size_plots(rows: Sequence[Record], criteria: Criteria) -> list[Picture]:
    plots = []
    for measure in criteria.measures:
        known = [row for row in rows if row[measure.field] is not None]
        if not any(row[measure.field] for row in known):
            continue
        weeks = weeks_of([rows[0], *known])[1:]
        axes = new_plot(f"Weeks from {rows[0]['date']}", f"{measure.title} ({measure.unit})", (4.4, 2.6))
        axes.plot(weeks, [row[measure.field] for row in known], "o-")
        for week, row in zip(weeks, known, strict=True):
            place = (week, row[measure.field])
            axes.annotate(row["category"], place, xytext=(0, 7), textcoords="offset points", ha="center")
        axes.margins(x=0.12)
        axes.set_ylim(0, 1.2 * max(row[measure.field] for row in known))
        plots.append(Picture(as_jpeg(picture_of(axes))))
    return plots
