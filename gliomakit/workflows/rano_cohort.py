"""RANO from the outlines in a cohort of repeat scans."""

import logging
from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.progress import Progress
from gliomakit.core.roles import ANATOMY
from gliomakit.io.cases import CaseFiles
from gliomakit.learning.decisions import Arrays
from gliomakit.prepare.pipeline import Recipe, prepare_case
from gliomakit.report.page import Picture
from gliomakit.report.rano_diameters import diameter_pictures, pictures_that_matter
from gliomakit.response.criteria import Criteria
from gliomakit.response.records import Record
from gliomakit.workflows.loading import load_case
from gliomakit.workflows.outlines import UNMEASURED, Outlined, assess_outlines, for_each_scan, measure_outline
from gliomakit.workflows.patients import all_usable
from gliomakit.workflows.visits import Timeline

log = logging.getLogger(__name__)


def assess_cohort(
    patients: dict[str, Timeline], rules: Criteria, out: Path | None, scheduler: str | None, progress: Progress
) -> tuple[list[Record], dict[str, list[Picture]]]:
    """The rows, and each patient's pictures of the diameters that matter to a call."""
    timelines = [_measurable(timeline) for timeline in patients.values()]
    scans = ([files for _, files in timeline if files] for timeline in timelines)
    results = for_each_scan(lambda _: _measure, scans, out, scheduler, progress.part(0, 0.95))
    stored = dict(zip(results, all_usable(list(results.values())), strict=True))
    rows: list[Record] = []
    pictures: dict[str, list[Picture]] = {patient: [] for patient in patients}
    for done, (patient, timeline) in enumerate(zip(patients, timelines, strict=True)):
        progress(0.95 + 0.05 * done / len(patients), "Following the lesions")
        outlines = [Outlined.from_arrays(stored[files.name]) if files else UNMEASURED for _, files in timeline]
        own = assess_outlines([visit for visit, _ in timeline], outlines, rules)
        rows += own
        for row, outline, (_, files) in zip(own, outlines, timeline, strict=True):
            if files and row["lesions"] is not None:
                arrays = stored[files.name]
                for note in arrays["notes"]:
                    log.info("%s: %s", files.name, note)
                drawn = {p.diameters: bytes(arrays[f"picture {n}"]) for n, p in enumerate(outline.pieces or [])}
                pictures[patient] += pictures_that_matter(row, drawn)
    return rows, pictures


def _measurable(timeline: Timeline) -> Timeline:
    """Without the files of a visit that has no outline, or lacks the T1+C that others have."""
    needed = ["lesion", *(["t1c"] if any(files and "t1c" in files.paths for _, files in timeline) else [])]
    kept: Timeline = []
    for visit, files in timeline:
        if visit.measured:
            log.warning("%s: sizes come from the outlines, so those in the sheet are not used.", visit.place)
        if files and (absent := [role for role in needed if role not in files.paths]):
            log.warning("%s has no %s image, so it is not measured.", files.folder, absent[0])
            kept.append((visit.with_remark(f"the visit has no {absent[0]} image"), None))
        else:
            kept.append((visit, files))
    if not any(files for _, files in kept):
        raise InputError(
            f"No visit of {kept[0][0].patient} has an outline. Add lesion.nii.gz to each, beside the images."
        )
    return kept


def _measure(files: CaseFiles, first: CaseFiles | None = None) -> Arrays:
    case = prepare_case(load_case(files, ANATOMY), Recipe())
    outline = measure_outline(case, first)
    jpegs = diameter_pictures(case.reference.moved(outline.to_first), [one.diameters for one in outline.pieces or []])
    pictures = {f"picture {number}": np.frombuffer(jpeg, np.uint8) for number, jpeg in enumerate(jpegs)}
    return outline.as_arrays() | pictures | {"notes": np.array(case.notes, str)}
