"""The labeled regions of a cohort, with the parameters at their voxels."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from gliomakit.core.components import Component
from gliomakit.core.errors import InputError
from gliomakit.core.progress import Progress, in_parallel
from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume
from gliomakit.io.cache import Stored
from gliomakit.io.cases import CaseFiles, find_cohort
from gliomakit.io.tissues import Labeled, read_tissue_file, read_tissue_points, tissue_files
from gliomakit.learning.decisions import Arrays
from gliomakit.prepare.pipeline import Recipe
from gliomakit.response.srano_parameters import Convention, LesionParameters, lesion_parameters
from gliomakit.response.srano_training import Region
from gliomakit.workflows.cohort import patients_of
from gliomakit.workflows.patients import Job, all_usable, for_each_patient
from gliomakit.workflows.srano_scans import prepare_scan, require_images

POINT_RADIUS_MM = 2.5  # 65 mm³, about the size of the paper's regions

_LEAST_USABLE = 0.3


def gather_regions(
    cohort: Path,
    points: Path | None,
    recipe: Recipe,
    convention: Convention,
    beside: Path,
    scheduler: str | None,
    progress: Progress,
) -> tuple[list[Region], list[CaseFiles], list[str]]:
    """One region for each tissue of each scan; the cases that gave some; and a line for all that is left out."""
    cases = find_cohort(cohort)
    from_sheet, left_out = read_tissue_points(points, cases) if points else ({}, [])
    labeled = [case for case in cases if (case.name in from_sheet if points else tissue_files(case))]
    if not labeled:
        raise InputError(
            f"No case of {cohort} has labeled tissue. Add tissues.seg.nrrd, tissues.nii.gz or tissues.mrk.json to the "
            f"cases, or pass a sheet as --points. {'; '.join(left_out[:3])}".strip()
        )
    left_out += [f"{case.name}: it has no labeled tissue" for case in cases if case not in labeled]
    for case in labeled:
        require_images(case)
    patients = patients_of(labeled)
    jobs = [Job(partial(_parameters, recipe, convention), [case]) for case in labeled]
    stored = all_usable(for_each_patient(jobs, beside, scheduler, progress.part(0, 0.95), "Measuring the lesions"))

    def sample(pair: tuple[CaseFiles, Stored]) -> tuple[list[Region], list[str]]:
        case, arrays = pair[0], dict(pair[1])
        read = [(from_sheet[case.name], [])] if points else [read_tissue_file(path) for path in tissue_files(case)]
        lesion = LesionParameters(Grid(tuple(arrays.pop("shape").tolist()), arrays.pop("affine")), **arrays)
        regions, unusable = _regions(patients[case.name], [one for found, _ in read for one in found], lesion)
        return regions, [*(line for _, lines in read for line in lines), *unusable]

    pairs = list(zip(labeled, stored, strict=True))
    results = in_parallel(sample, pairs, progress.part(0.95, 1), "Reading the labeled tissue", most_at_once=4)
    used = [case for case, (regions, _) in zip(labeled, results, strict=True) if regions]
    left_out += [line for _, lines in results for line in lines]
    return [region for regions, _ in results for region in regions], used, left_out


def _parameters(recipe: Recipe, convention: Convention, case: CaseFiles) -> Arrays:
    found = lesion_parameters(prepare_scan(case, recipe), convention)
    grid = {"shape": np.array(found.grid.shape), "affine": found.grid.affine}
    return grid | {"voxels": found.voxels.astype(np.int16), "zones": found.zones, "values": found.values}


def _regions(patient: str, labels: Sequence[Labeled], lesion: LesionParameters) -> tuple[list[Region], list[str]]:
    """Only those voxels count that the tissue's classifier would be given: in its area of the lesion, and measured."""
    chosen = np.zeros((len(Component), len(lesion.voxels)), bool)
    ras, left_out = lesion.grid.to_ras(lesion.voxels), []
    for label in labels:
        if isinstance(label.place, Volume):
            mask = resample(label.place, lesion.grid).array
            inside, size = mask[tuple(lesion.voxels.T)], mask.sum()
        else:
            holds_it = (lesion.voxels == lesion.grid.nearest_voxel(label.place)).all(axis=1)
            inside = holds_it.any() & (holds_it | (np.linalg.norm(ras - label.place, axis=1) <= POINT_RADIUS_MM))
            size = inside.sum()
        in_area = inside & (lesion.zones == label.tissue.zone)
        if in_area.sum() <= _LEAST_USABLE * size:
            left_out.append(f"{label.title}: it lies outside the {label.tissue.zone.title} part of the lesion")
        elif not (in_area & lesion.measured).any():
            left_out.append(f"{label.title}: it lies outside the DCE slab, or has no fit")
        else:
            chosen[label.tissue - 1] |= in_area & lesion.measured
    if (twice := chosen.sum(axis=0) > 1).any():
        left_out.append(f"{patient}: {twice.sum()} voxels are labeled as both tumor and nontumor")
    rows = zip(Component, chosen & ~twice, strict=True)
    return [Region.of(patient, tissue, lesion.values[own]) for tissue, own in rows if own.any()], left_out
