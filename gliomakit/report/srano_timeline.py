"""The table and report of `srano follow`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.components import Component
from gliomakit.core.progress import Progress, in_parallel
from gliomakit.core.stamp import Stamp
from gliomakit.core.volume import Volume
from gliomakit.io.images import read_volume
from gliomakit.io.sheets import write_sheet
from gliomakit.report.page import Alert, Block, Heading, Items, Picture, Table, Text, as_jpeg, write_page
from gliomakit.report.plots import new_plot, picture_of
from gliomakit.report.rano import call_blocks
from gliomakit.report.srano import LEGEND, center_of, component_view, spectra_blocks, stamp_blocks
from gliomakit.response.records import Record, by_patient, weeks_of
from gliomakit.response.srano_flags import THRESHOLDS

_CALL_COLUMNS = ("patient", "date", "category", "confirmed", "rule_category", "reason", "spd_mm2")
_RECURRENCE_COLUMNS = ("recurrence_probability", "recurrence_remarks")


def write_timeline_sheet(path: Path, rows: Sequence[Record], stamp: str) -> None:
    volumes = [f"{component.key}_ml" for component in Component]
    header = (
        *_CALL_COLUMNS,
        *volumes,
        "outside_shared_slab_ml",
        "flags",
        "flag_reasons",
        "warnings",
        "model",
        "folder",
    )
    predicted = any(row.get("recurrence") for row in rows)
    header += _RECURRENCE_COLUMNS * predicted
    lines = (
        [
            *(row[column] for column in _CALL_COLUMNS),
            *((row["volumes_ml"] or {}).get(component.key) for component in Component),
            row["outside_shared_slab_ml"],
            *(_flags(row, part) for part in ("kind", "reason")),
            " ".join(row["warnings"]),
            stamp,
            row["files"] and row["files"]["components"].rpartition("/")[0],
            *(_recurrence(row) if predicted else ()),
        ]
        for row in rows
    )
    write_sheet(path, header, lines)


def write_timeline_report(
    path: Path, stamp: Stamp | None, record: Mapping[str, Any], images: Path, progress: Progress
) -> None:
    """`images` is the folder that the rows' `files` are relative to."""
    blocks: list[Block] = [
        *(stamp_blocks(stamp) if stamp else ()),
        Text(f"Categories follow RANO {record['criteria']}."),
    ]
    if stamp:
        blocks += [
            Text(
                "sRANO stands beside them and never changes one. Volumes are those within the DCE slab that a "
                f"patient's visits share. {THRESHOLDS}"
            ),
            Text(LEGEND),
            *_cohort_blocks(record["cohort"]),
        ]
    patients = by_patient(record["visits"])
    for done, (patient, rows) in enumerate(patients.items()):
        progress(done / len(patients), "Writing the report")
        blocks += [
            Heading(patient),
            *(Alert(f"{row['date']}: {_flags(row, 'reason')}.") for row in rows if row["flags"]),
        ]
        blocks.append(Items([f"{row['date']}: {warning}" for row in rows for warning in row["warnings"]]))
        if classified := [row for row in rows if row["volumes_ml"]]:
            blocks += [_plot(rows), _volume_table(classified), *_slices(classified, images)]
        blocks += call_blocks(rows)
        blocks.append(Items([f"{row['date']}: {note}" for row in rows for note in row.get("notes", [])]))
        if predicted := [(row["date"], *_recurrence(row)) for row in rows if row.get("recurrence")]:
            cells = [(day, "–" if value is None else f"{value:.2f}", remarks) for day, value, remarks in predicted]
            blocks.append(Table(("Date", "Probability of recurrence", "Model and remarks"), cells))
    voxels = [voxel for row in record["visits"] for voxel in row["spectra"]]
    write_page(path, "sRANO follow-up" if stamp else "Follow-up", [*blocks, *spectra_blocks(record["spectra"], voxels)])


def _recurrence(row: Record) -> tuple[float | None, str]:
    """What the Slicer module's Recurrence step has added to a row, if anything."""
    found = row.get("recurrence") or {}
    remarks = [*found.get("warnings", []), found.get("problem", ""), found.get("stamp", "")]
    return found.get("probability"), " ".join(filter(None, remarks))


def _flags(row: Record, part: str) -> str:
    return "; ".join(flag[part] for flag in row["flags"])


def _cohort_blocks(cohort: Mapping[str, Any]) -> list[Block]:
    if not cohort["patients"]:
        return []
    lead = cohort["median_lead_days"]
    rows = [["–" if value is None else value for value in patient.values()] for patient in cohort["patients"]]
    return [
        Heading("Agreement"),
        Text(
            f"Tumor growth and the call of PD agree at {cohort['visits_agreeing']} of {cohort['visits']} follow-up "
            f"visits; {cohort['reader_calls']} of these calls are a reader's, and the rest the rules'."
            + ("" if lead is None else f" Where growth came first, it led by a median of {lead:g} days.")
        ),
        Table(("Patient", "Tumor growth", "Progression", "Lead (days)", "sRANO against RANO"), rows),
    ]


def _plot(rows: Sequence[Record]) -> Picture:
    weeks = weeks_of(rows)
    known = [place for place, row in enumerate(rows) if row["volumes_ml"]]
    axes = new_plot(f"Weeks from {rows[0]['date']}", "Volume (mL)", (8, 3.2))
    for component in Component:
        volumes = [rows[place]["volumes_ml"][component.key] for place in known]
        style = "o-" if component.is_tumor else "o--"
        axes.plot(weeks[known], volumes, style, color=np.array(component.color) / 255, label=component.title)
    axes.set_ylim(bottom=0)
    calls = [row["category"] + ("\nflagged" if row["flags"] else "") for row in rows]
    axes.secondary_xaxis("top").set_xticks(weeks, calls)
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return Picture(as_jpeg(picture_of(axes)), "The four volumes, under each visit's RANO category.")


def _volume_table(rows: Sequence[Record]) -> Table:
    lines = [
        (row["date"], *(f"{ml:.1f}" for ml in (*row["volumes_ml"].values(), row["outside_shared_slab_ml"])))
        for row in rows
    ]
    return Table(("mL", *(component.title for component in Component), "Outside the shared slab"), lines)


def _slices(rows: Sequence[Record], images: Path) -> list[Picture]:
    """The same slice of every visit, through the middle of the largest lesion."""

    def read(row: Record, name: str) -> Volume:
        return read_volume(images / row["files"][name]).moved(np.array(row["to_first_visit"]))

    center = center_of(read(max(rows, key=lambda row: sum(row["volumes_ml"].values())), "components"))

    def picture(row: Record) -> Picture:
        view = component_view(read(row, "anatomy"), read(row, "components"))
        return Picture(as_jpeg(view.plane("axial", center, 140, 240)), f"{row['date']}: {row['category']}")

    return in_parallel(picture, rows, most_at_once=4)
