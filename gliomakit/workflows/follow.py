"""`srano follow`: the four component volumes over a patient's visits, beside RANO's calls."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.visit import Visit
from gliomakit.io.cache import Stored
from gliomakit.io.cases import CaseFiles
from gliomakit.io.output import staged_output
from gliomakit.io.spectra import read_spectra
from gliomakit.io.text import write_json
from gliomakit.io.timelines import has_timeline, read_timeline
from gliomakit.response.criteria import Criteria
from gliomakit.response.records import Record
from gliomakit.response.review import carry_over, edited
from gliomakit.response.srano_flags import MOST_UNSEEN, unseen_share
from gliomakit.response.srano_model import SranoModel
from gliomakit.workflows.follow_scan import follow_scan, shared_volumes, write_visit
from gliomakit.workflows.outlines import UNMEASURED, Outlined, assess_outlines, for_each_scan
from gliomakit.workflows.rano import reassess
from gliomakit.workflows.srano_scans import lacking
from gliomakit.workflows.timeline import TABLES, write_timeline
from gliomakit.workflows.visits import Timeline, find_visits

log = logging.getLogger(__name__)


def srano_follow(
    model: str | Path | None,
    cohort: str | Path,
    out: str | Path,
    *,
    sheet: str | Path | None = None,
    criteria: str = "2.0",
    date_order: str | None = None,
    spectra: str | Path | None = None,
    earlier: Sequence[Record] | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Classify every scan of a cohort of `patient/date/` folders, and write each patient's timeline into `out`.

    `sheet` adds clinical data and a reader's own calls; by default it is the cohort's `visits` file. The reader's edits
    to the `earlier` rows (by default, those in `out`) are kept, and `lost_edits` names those that no longer fit.
    Without a `model`, the timeline has RANO's calls and each visit's images, but no components.
    """
    out, loaded, rules = Path(out), SranoModel.load(Path(model)) if model else None, Criteria(criteria)
    if out.resolve() == Path(cohort).resolve():
        raise InputError(f"{out} is the cohort, which must not change. Choose another folder for the results.")
    patients = find_visits(cohort, sheet, date_order).values()
    cases = [files for timeline in patients for _, files in timeline if files]
    if loaded and all(map(lacking, cases)):
        raise InputError(f"No scan of {cohort} can be classified: {cases[0].name} lacks {lacking(cases[0])}.")
    voxels, unplaced = read_spectra(Path(spectra), cases) if spectra else ([], [])
    for line in unplaced:
        log.warning("Left out: %s", line)
    if earlier is None:
        earlier = read_timeline(out)["visits"] if has_timeline(out) and overwrite else []
    backup = next(name for n in count(1) if not (out / (name := f"timeline.earlier-{n}.json")).exists())
    names = [*TABLES, "visits", backup, *(["recurrence"] if any(row.get("recurrence") for row in earlier) else [])]
    inputs = [Path(path) for path in (model, cohort, sheet, spectra) if path]
    with staged_output(out, names, overwrite, inputs) as staging:
        results = for_each_scan(
            lambda scan: partial(follow_scan, loaded, [voxel for voxel in voxels if voxel.case == scan.name]),
            ([files for _, files in timeline if files and "t1c" in files.paths] for timeline in patients),
            out,
            scheduler,
            progress.part(0, 0.85),
        )
        rows: list[Record] = []
        for done, timeline in enumerate(patients):
            progress(0.85 + 0.05 * done / len(patients), "Following the lesions")
            rows += _follow(timeline, results, rules, staging, len(rows))
        if not any(row["files"] if loaded else "anatomy" in row for row in rows):
            first = next(row for row in rows if row["warnings"])
            raise InputError(
                f"No scan of {cohort} can be used. {first['patient']}, {first['date']}: {first['warnings'][0]}"
            )
        rows, lost = carry_over(earlier, rows)
        if kept := [f"{row['patient']}, {row['date']}" for row in rows if edited(row)]:
            log.warning("The reader's edits are kept, and count before the sheet: %s.", "; ".join(kept))
            rows = reassess(rows, criteria)
        if lost:
            write_json({"visits": list(earlier)}, staging / backup)
            lost.append(f"The earlier rows are in {out / backup}.")
            log.warning("%s", "\n".join(lost))
        result = write_timeline(
            rows, loaded.stamp if loaded else None, criteria, staging, staging, out, progress.part(0.9, 1)
        )
    return result | {"lost_edits": lost}


def _follow(
    timeline: Timeline, results: Mapping[str, Stored | InputError], rules: Criteria, staging: Path, rows_before: int
) -> list[Record]:
    found = [results.get(files.name) if files else None for _, files in timeline]
    drawn = any(files and files.name in results and "lesion" in files.paths for _, files in timeline)
    visits, outlines = zip(*(_for_rano(*at, one, drawn) for at, one in zip(timeline, found, strict=True)), strict=True)
    rows = assess_outlines(visits, outlines, rules)
    compared = [one for one, row in zip(found, rows, strict=True) if row["lesions"] is not None]
    classified = [one for one in compared if isinstance(one, Stored) and "slab" in one]
    for number, (row, result, (_, files)) in enumerate(zip(rows, found, timeline, strict=True), rows_before + 1):
        row |= {"volumes_ml": None, "outside_shared_slab_ml": None, "files": None, "spectra": [], "warnings": []}
        if isinstance(result, Stored):
            row |= write_visit(result, staging, f"visits/{number:03}")
            row |= shared_volumes(result, classified) if row["files"] else {}
        elif files:
            row["warnings"].append(f"Not classified: {result or f'it lacks {lacking(files)}.'}")
        if unseen_share(row) > MOST_UNSEEN:
            row["warnings"].append(f"{unseen_share(row):.0%} of the lesion lies outside the slab that all share.")
        for warning in row["warnings"]:
            log.warning("%s, %s: %s", row["patient"], row["date"], warning)
    return rows


def _for_rano(
    visit: Visit, files: CaseFiles | None, result: Stored | InputError | None, others_drawn: bool
) -> tuple[Visit, Outlined]:
    """What to judge. A found outline beside drawn ones would pass for a change, and a failed search for CR."""
    if files is None:
        return visit, UNMEASURED
    if not isinstance(result, Stored):
        remark = f"the scan cannot be used: {result}" if result else "the visit has no t1c image"
        return visit.with_remark(remark.removesuffix(".")), UNMEASURED
    outline = Outlined.from_arrays(result)
    if "lesion" in files.paths:
        return visit, outline
    if others_drawn:
        remark = "the visit has no outline, while others have one"
    elif not result["has_lesion"]:
        remark = "no lesion was found. If none is left, give the visit an empty outline"
    else:
        return visit.with_remark("the outline was found automatically"), outline
    return visit.with_remark(remark), replace(outline, pieces=None)
