"""RANO categories from a visit sheet, or from the outlines in a cohort of repeat scans."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.io.output import staged_output
from gliomakit.io.visits import read_visits
from gliomakit.response.criteria import Criteria
from gliomakit.response.records import Record, assessed_records, by_patient, lesions_of, visit_of

_OUTPUT = ("rano.csv", "rano.json", "lesions.csv", "report.html")


def rano(
    visits: str | Path,
    *,
    criteria: str = "2.0",
    sheet: str | Path | None = None,
    out: str | Path | None = None,
    date_order: str | None = None,
    measure: str = "either",
    disease: str = "auto",
    further_growth: bool = False,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> list[Record]:
    """One row for each visit. `visits` is a visit sheet, or a folder of `patient/date/` cases to which `sheet` adds
    clinical data. With `out`, that folder receives the rows and a report.
    """
    rules, source = Criteria(criteria, measure, disease, further_growth), Path(visits)
    if sheet and not source.is_dir():
        raise InputError(f"{source} is not a folder. --sheet adds clinical data to a cohort folder; leave it out.")
    inputs = [source, *([Path(sheet)] if sheet else [])]
    with staged_output(Path(out), _OUTPUT, overwrite, inputs) if out else nullcontext() as folder:
        if source.is_dir():  # a sheet needs no image library, and no plot unless a report is asked for
            from gliomakit.workflows.rano_cohort import assess_cohort
            from gliomakit.workflows.visits import find_visits

            patients = find_visits(source, sheet, date_order)
            rows, pictures = assess_cohort(
                patients, rules, Path(out) if out else None, scheduler, progress.part(0, 0.95)
            )
        else:
            rows = [row for one in read_visits(source, date_order).values() for row in assessed_records(one, rules)]
            pictures = {}
        if folder:
            from gliomakit.report.rano import write_rano_report, write_rano_tables

            progress(0.95, "Writing the report")
            write_rano_tables(rows, folder)
            write_rano_report(folder / "report.html", rows, rules, pictures)
    return rows


def reassess(
    rows: Sequence[Record],
    criteria: str = "2.0",
    *,
    measure: str = "either",
    disease: str = "auto",
    further_growth: bool = False,
) -> list[Record]:
    """Rows as `rano` gave them, judged again after edits to `entered`, to end points, or to a lesion's `chosen`."""
    rules, judged = Criteria(criteria, measure, disease, further_growth), []
    for own in by_patient(rows).values():
        lesions = [lesions_of(row) for row in own] if "lesions" in own[0] else None
        fresh = assessed_records([visit_of(row) for row in own], rules, lesions)
        judged += [old | new for old, new in zip(own, fresh, strict=True)]
    return judged
