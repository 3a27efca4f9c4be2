"""From a map to a folder that a navigation system imports."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gliomakit.core.case import Origin
from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.export import safety
from gliomakit.export.bundle import check_coverage, draw
from gliomakit.export.destination import destination_for
from gliomakit.export.edits import read_edited_labels
from gliomakit.export.forms import write_forms
from gliomakit.export.lesion_change import check_lesion
from gliomakit.export.likeness import is_same_image
from gliomakit.export.plan import COLORS, REGION_GRAY, Plan, plan_of, regions_of
from gliomakit.export.receivers import ANATOMY, BURN_IN, FOLDERS, RECEIVERS, Receiver
from gliomakit.export.summary import summary_of
from gliomakit.io.dicom_series import Series, read_series
from gliomakit.io.output import staged_output
from gliomakit.io.points import read_points
from gliomakit.io.results import read_result
from gliomakit.io.text import write_json
from gliomakit.phantom import site_test
from gliomakit.report.target_sheet import write_target_sheet

SHEET, RECORD = "target_sheet.html", "export.json"

_log = logging.getLogger(__name__)


def export_map(
    result: str | Path,
    out: str | Path,
    *,
    to: str,
    reference: str | Path | None = None,
    series: str | None = None,
    labels: str | Path | None = None,
    targets: str | Path | None = None,
    unvalidated: bool = False,
    other_date: bool = False,
    changed_lesion: bool = False,
    outline: bool = False,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Export the folder that `map` wrote, for the receiver `to`, onto the DICOM series in `reference`.

    `labels` and `targets` are edited files that stand in for the folder's own. `series` picks one of several series
    by number or UID; by default, the one that the map was made on. With no reference, the bundle is a new study
    that holds the map's anatomy too. `changed_lesion` accepts a reference whose lesion differs.
    """
    progress(0, "Reading the map")
    return export_plan(
        _read_plan(Path(result), labels, targets),
        out,
        to=to,
        reference=reference,
        series=series,
        inputs=tuple(Path(path) for path in (result, labels, targets) if path),
        unvalidated=unvalidated,
        other_date=other_date,
        changed_lesion=changed_lesion,
        outline=outline,
        overwrite=overwrite,
        progress=progress.part(0.2, 1),
    )


def export_site_test(
    out: str | Path, *, to: str, overwrite: bool = False, progress: Progress = SILENT
) -> dict[str, Any]:
    """Export a phantom with a left/right marker and known points, as a patient of its own."""
    anatomy, labels = site_test.site_test_head()
    legend = {
        site_test.RING: ("Ring on the RIGHT", COLORS["red"], REGION_GRAY),
        site_test.LETTER: ("Letter L on the LEFT", COLORS["green"], REGION_GRAY - 200),
    }
    regions = regions_of(labels, legend)
    ring = regions[0].mask
    probability = ring.with_array(0.75 * ring.array.astype("float32"))
    name = "GLIOMAKIT-PHANTOM"
    plan = Plan(name, anatomy, regions, site_test.POINTS, probability, None, Origin(synthetic=True, patient_id=name))
    return export_plan(plan, out, to=to, checks=site_test.CHECKS, overwrite=overwrite, progress=progress)


def export_plan(
    plan: Plan,
    out: str | Path,
    *,
    to: str,
    reference: str | Path | None = None,
    series: str | None = None,
    inputs: tuple[Path, ...] = (),
    checks: tuple[str, ...] = (),
    unvalidated: bool = False,
    other_date: bool = False,
    changed_lesion: bool = False,
    outline: bool = False,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Export any named regions and targets. `inputs` are never replaced; `checks` join the sheet's import steps."""
    out, folder, receiver = Path(out), Path(reference) if reference else None, _receiver(to, outline)
    if folder and out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out} lies inside the reference {folder}, which must not change. Choose another place.")
    safety.check_model(plan, unvalidated)
    with staged_output(out, (*FOLDERS, SHEET, RECORD), overwrite, [*inputs, *([folder] if folder else [])]) as staged:
        source, alignment, warnings = None, None, []
        if folder:
            progress(0, "Checking the reference series")
            source = read_series(folder, series, partial(is_same_image, plan.anatomy))
            warnings = safety.check_patient(plan, source, folder, other_date)
            alignment = safety.align(plan, source.volume, folder)
            plan = plan.moved(alignment.matrix)
        check_coverage(plan, (source.volume if source else plan.anatomy).grid, str(folder or "the map's anatomy"))
        if folder and source:
            warnings += check_lesion(plan, source.volume, folder, changed_lesion)
        bundle = draw(plan, destination_for(receiver, plan, source))
        write_forms(bundle, receiver, staged, source is None, outline, progress.part(0.3, 0.9))
        progress(0.9, "Drawing the target sheet")
        summary = {
            "receiver": to,
            **summary_of(bundle, receiver, alignment, warnings),
            "anatomy": ANATOMY if (staged / ANATOMY).exists() else _name_of(source),
            "folders": sorted(path.name for path in staged.iterdir()),
        }
        summary["steps"] += checks
        outlines = [(region.mask, region.color) for region in bundle.regions if receiver.shows(region.gray)]
        scanned = bool(source or plan.origin.study_date)
        compared = plan.anatomy if alignment and not alignment.same_image else None
        write_target_sheet(staged / SHEET, summary, bundle.destination.anatomy, outlines, compared, scanned)
        write_json(summary, staged / RECORD)
    for warning in summary["warnings"]:
        if warning not in (summary["stamp"] or ""):  # which whoever shows the result shows
            _log.warning(warning)
    return {**summary, "folder": str(out), "sheet": str(out / SHEET)}


def _read_plan(result: Path, labels: str | Path | None, targets: str | Path | None) -> Plan:
    found = read_result(result)
    found = replace(found, labels=read_edited_labels(Path(labels), found.labels)) if labels else found
    return plan_of(replace(found, targets=read_points(targets)) if targets else found)


def _receiver(to: str, outline: bool) -> Receiver:
    if to not in RECEIVERS:
        raise InputError(f"There is no receiver {to!r}. Choose one of: {', '.join(RECEIVERS)}.")
    if outline and BURN_IN not in RECEIVERS[to].forms:
        raise InputError(f"Only a burn-in can be drawn as an outline, and {to} gets none. Leave out --outline.")
    return RECEIVERS[to]


def _name_of(series: Series | None) -> str:
    if series is None:
        return "the map's own image"
    return " ".join(str(series.header.get(keyword) or "") for keyword in ("SeriesNumber", "SeriesDescription")).strip()
