"""From a cohort and its biopsy sheet to features, one patient at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, groupby
from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.points import Points
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.roles import WEIGHTED
from gliomakit.io.biopsies import Biopsy, UnstatedFrame, read_biopsies
from gliomakit.io.cases import CaseFiles, find_cohort
from gliomakit.learning.decisions import Arrays
from gliomakit.mapping.method import Method
from gliomakit.mapping.sampling import (
    OTHER_FRAME,
    BiopsySet,
    Place,
    check_frame,
    places_of,
    sample_biopsies,
    with_virtual_placed,
    zones_at,
)
from gliomakit.prepare.pipeline import Recipe, prepare_case
from gliomakit.report.page import as_jpeg
from gliomakit.report.slices import GREEN, View, display_window
from gliomakit.workflows.cohort import any_synthetic, patients_of
from gliomakit.workflows.loading import load_case
from gliomakit.workflows.patients import Job, all_usable, for_each_patient

_SAME_TISSUE_MM = 5.0


@dataclass(frozen=True, eq=False)
class Gathered:
    """The usable biopsies, what was left out, what else the user should know, and each point's JPEG by its title."""

    data: BiopsySet
    left_out: list[str]
    notes: list[str]
    pictures: dict[str, bytes]
    synthetic: bool
    beyond_lesion: bool


def biopsies_of(
    cohort: Path, sheet: Path, threshold_percent: float, pathology: Path | None = None
) -> tuple[list[Biopsy], list[str]]:
    try:
        return read_biopsies(sheet, find_cohort(cohort), threshold_percent, pathology)
    except UnstatedFrame as error:
        found = all_usable(for_each_patient(_jobs(_count_in_lesion, error.biopsies), None, None, SILENT, ""))
        counts = sum((result["counts"] for result in found), np.zeros(2, int))
        raise InputError(
            f"{error} Of {len(error.biopsies)} points, {counts[0]} lie inside the lesion as RAS and {counts[1]} as LPS."
        ) from None


def cases_of(biopsies: Sequence[Biopsy]) -> list[CaseFiles]:
    return [group[0].case for group in _by_case(biopsies)]


def gather(
    biopsies: list[Biopsy],
    left_out: list[str],
    methods: Sequence[Method],
    beside: Path,
    scheduler: str | None,
    progress: Progress,
) -> Gathered:
    """Sample every case for the `methods`, prepared by the first one's recipe, with a cache `beside` the output."""
    jobs = _jobs(partial(_sample, methods), biopsies)
    samples = all_usable(for_each_patient(jobs, beside, scheduler, progress, "Reading the patients"))

    def joined(name: str) -> np.ndarray:
        return np.concatenate([sample[name] for sample in samples])

    biopsies = [replace(biopsy, ras=ras) for biopsy, ras in zip(biopsies, joined("ras"), strict=True)]
    places, patients = joined("places"), patients_of(cases_of(biopsies))
    check_frame(places, joined("places_in_other_frame"))
    data = BiopsySet(
        biopsies,
        np.array([patients[biopsy.case.name] for biopsy in biopsies]),
        np.array([biopsy.zone or zone for biopsy, zone in zip(biopsies, joined("zones"), strict=True)]),
        {method.name: joined(method.name) for method in methods},
        [(sample, row) for sample in samples for row in range(len(sample["ras"]))],
    )
    complete = np.all([np.isfinite(features).all(axis=1) for features in data.features.values()], axis=0)
    usable = complete & (places >= Place.BRAIN)
    left_out = left_out + [f"{biopsies[n].title}: {Place(places[n]).problem}" for n in np.flatnonzero(~usable)]
    if not usable.any():
        raise InputError("No biopsy can be used. " + "; ".join(left_out[:5]))
    data = data.where(usable)
    close = compress(data.biopsies, data.gaps_mm() < _SAME_TISSUE_MM)
    notes = [
        *joined("notes").tolist(),
        *(f"{biopsy.title} lies within 5 mm of another biopsy, so both see much the same tissue" for biopsy in close),
        *(f"{b.title} lies outside the lesion" for b in compress(biopsies, usable & joined("outside_lesion"))),
    ]
    pictures = dict(zip((biopsy.title for biopsy in biopsies), map(bytes, joined("pictures")), strict=True))
    synthetic = any_synthetic(cases_of(biopsies))
    return Gathered(data, left_out, notes, pictures, synthetic, bool((places[usable] == Place.BRAIN).any()))


def _by_case(biopsies: Sequence[Biopsy]) -> list[list[Biopsy]]:
    return [list(group) for _, group in groupby(biopsies, lambda biopsy: biopsy.case.name)]


def _jobs(work: Callable[[np.ndarray, CaseFiles], Arrays], biopsies: Sequence[Biopsy]) -> list[Job]:
    return [Job(partial(work, np.array([b.ras for b in group])), [group[0].case]) for group in _by_case(biopsies)]


def _sample(methods: Sequence[Method], ras: np.ndarray, files: CaseFiles) -> Arrays:
    case = prepare_case(load_case(files, {*methods[0].contrasts, *WEIGHTED}), methods[0].recipe)
    outlines = [(case.lesion, GREEN)] if case.lesion else []
    window, ras = display_window(case.reference), with_virtual_placed(case, ras)
    nowhere, ras = np.isnan(ras[:, 0]), np.nan_to_num(ras)
    places = np.where(nowhere, Place.NOWHERE, places_of(case, ras))
    views = (View(case.reference, window, None, outlines, Points([""], point[None])) for point in ras)
    return sample_biopsies(case, methods, ras) | {
        "ras": ras,
        "places": places,
        "places_in_other_frame": places_of(case, ras * OTHER_FRAME),
        "outside_lesion": (places == Place.BRAIN) & bool(case.lesion),
        "zones": zones_at(case, ras),
        "notes": np.array([f"{case.name}: {note}" for note in case.notes], str),
        "pictures": np.array([as_jpeg(v.three_planes(p, 140, 170)) for v, p in zip(views, ras, strict=True)]),
    }


def _count_in_lesion(ras: np.ndarray, files: CaseFiles) -> Arrays:
    case, ras = prepare_case(load_case(files, WEIGHTED), Recipe()), np.nan_to_num(ras)
    return {
        "counts": np.array([(places_of(case, points) == Place.LESION).sum() for points in (ras, ras * OTHER_FRAME)])
    }
