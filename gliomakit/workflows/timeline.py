"""A timeline's tables and report: written by `srano follow`, and again after a reader's edits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.stamp import Stamp
from gliomakit.io.output import staged_output
from gliomakit.io.text import write_json
from gliomakit.io.timelines import TIMELINE_FILE, read_timeline
from gliomakit.report.srano_timeline import write_timeline_report, write_timeline_sheet
from gliomakit.response.records import Record
from gliomakit.response.review import with_edits_listed
from gliomakit.response.srano_flags import agreement, with_flags
from gliomakit.response.srano_spectra import spectra_by_tissue
from gliomakit.workflows.rano import reassess

TABLES = ("timeline.csv", TIMELINE_FILE, "report.html")


def srano_review(
    out: str | Path,
    rows: Sequence[Record],
    *,
    criteria: str | None = None,
    overwrite: bool = True,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Judge the rows of `srano_follow` again after a reader's edits, and rewrite the tables and report in `out`.

    Visits that are not among `rows` stay in the timeline. The `criteria` are by default the timeline's own.
    """
    out = Path(out)
    saved = read_timeline(out)
    criteria = criteria or saved["criteria"]
    with staged_output(out, TABLES, overwrite) as staging:
        rows = reassess(with_edits_listed(saved["visits"], rows), criteria)
        return write_timeline(rows, saved["model"] and Stamp(**saved["model"]), criteria, out, staging, out, progress)


def write_timeline(
    rows: Sequence[Record],
    stamp: Stamp | None,
    criteria: str,
    images: Path,
    staging: Path,
    out: Path,
    progress: Progress,
) -> dict[str, Any]:
    """Write `TABLES` into `staging`, on their way to `out`. The rows' files lie under `images`."""
    rows = with_flags(rows)
    spectra = spectra_by_tissue([voxel for row in rows for voxel in row["spectra"]])
    text = stamp.text if stamp else ""
    record = {"stamp": text, "criteria": criteria, "visits": rows, "cohort": agreement(rows), "spectra": spectra}
    write_json(record | {"model": stamp and vars(stamp)}, staging / TIMELINE_FILE)
    write_timeline_sheet(staging / "timeline.csv", rows, text)
    write_timeline_report(staging / "report.html", stamp, record, images, progress)
    return {"out": str(out), "report": str(out / "report.html"), "csv": str(out / "timeline.csv"), **record}
