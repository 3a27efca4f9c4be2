"""A cohort's repeat scans, measured one by one in the frame of each patient's first, and then judged together."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.labels import Zone
from gliomakit.core.progress import Progress
from gliomakit.core.visit import Visit
from gliomakit.core.volume import Grid, Volume
from gliomakit.export.likeness import head_of, likeness
from gliomakit.io.cache import Stored
from gliomakit.io.cases import CaseFiles
from gliomakit.io.images import read_volume
from gliomakit.learning.decisions import Arrays
from gliomakit.prepare.coarse import trimmed
from gliomakit.prepare.morphology import area_on_faces_mm2, volume_ml
from gliomakit.prepare.pipeline import PreparedCase
from gliomakit.prepare.registration import register
from gliomakit.response.criteria import Criteria
from gliomakit.response.records import Record, assessed_records, diameters_of, diameters_record
from gliomakit.response.tracking import Piece, follow_lesions, pieces_of
from gliomakit.workflows.patients import Job, for_each_patient

_LEAST_AGREEMENT = 0.4  # two heads reach 0.27; one head keeps 0.5 with a cavity and 10 mm of simulated mass effect
_MOST_UNMEASURED = 0.1  # of a lesion
_MOST_CUT = 0.3  # a face that cuts 2% off a ball has this share of its largest section


@dataclass(frozen=True, eq=False)
class Outlined:
    """A scan's lesion in the frame of the patient's first scan, into which the rigid 4×4 `to_first` carries its RAS.

    `field_of_view` holds the data of its reference image, which has none for `unmeasured_ml` of the outline.
    An outline that is `cut_off` ends where the data end, so that nothing tells how much is missing.
    """

    to_first: np.ndarray
    pieces: list[Piece] | None
    field_of_view: Grid
    unmeasured_ml: float = 0.0
    cut_off: bool = False

    def as_arrays(self) -> Arrays:
        pieces = self.pieces or []
        sizes = [(piece.enhancing, piece.volume_ml, diameters_record(piece.diameters)) for piece in pieces]
        points = {f"points {number}": piece.points.astype(np.float32) for number, piece in enumerate(pieces)}
        return points | {
            "to_first": self.to_first,
            "pieces": np.array(json.dumps(sizes), bytes),
            "shape": np.array(self.field_of_view.shape),
            "affine": self.field_of_view.affine,
            "unmeasured_ml": np.array(self.unmeasured_ml),
            "cut_off": np.array(self.cut_off),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Outlined":
        pieces = [
            Piece(enhancing, ml, diameters_of(pair), arrays[f"points {number}"])
            for number, (enhancing, ml, pair) in enumerate(json.loads(arrays["pieces"].item()))
        ]
        view = Grid(tuple(arrays["shape"].tolist()), arrays["affine"])
        return cls(arrays["to_first"], pieces, view, float(arrays["unmeasured_ml"]), bool(arrays["cut_off"]))


UNMEASURED = Outlined(np.eye(4), None, Grid((0, 0, 0), np.eye(4)))


def for_each_scan(
    work: Callable[[CaseFiles], Callable[..., Arrays]],
    patients: Iterable[Sequence[CaseFiles]],
    out: Path | None,
    scheduler: str | None,
    progress: Progress,
) -> dict[str, Stored | InputError]:
    """Results by scan name. `work(scan)` is a function of the scan and, unless it is that, the first usable one.

    No job needs another's result, so one patient's scans share the cores, and a new visit costs only its own work.
    The cache lies beside the output folder `out` or, where it cannot, in it.
    """
    beside = out if out is None or (out.exists() and not os.access(out.parent, os.W_OK)) else out.parent
    results: dict[str, Stored | InputError] = {}
    while patients := [scans for scans in patients if scans]:
        jobs = [Job(work(scan), [scan, own[0]] if n else [scan]) for own in patients for n, scan in enumerate(own)]
        found = for_each_patient(jobs, beside, scheduler, progress, "Measuring the scans")
        results |= zip((job.cases[0].name for job in jobs), found, strict=True)
        patients = [scans[1:] for scans in patients if isinstance(results[scans[0].name], InputError)]
        progress = progress.part(1, 1)
    return results


def measure_outline(case: PreparedCase, first: CaseFiles | None) -> Outlined:
    matrix = np.eye(4)
    if first:
        fixed = read_volume(first.paths[first.reference_role])
        matrix = register(case.reference, fixed)
        if likeness(head_of(fixed), head_of(case.reference).moved(matrix)).agreement < _LEAST_AGREEMENT:
            raise InputError(f"{case.name} cannot be aligned with {first.name}. Do both show the same patient?")
    zones, seen = case.zones_or_empty.moved(matrix), trimmed(case.reference).moved(matrix).grid
    cut_off = not case.lesion_unmeasured_ml and _is_cut_off(zones, seen)
    return Outlined(matrix, pieces_of(zones), seen, case.lesion_unmeasured_ml, cut_off)


def assess_outlines(visits: Sequence[Visit], scans: Sequence[Outlined], criteria: Criteria) -> list[Record]:
    """One patient's rows, in date order, with the end points of diameters in each visit's own frame."""
    visits, pieces = list(visits), [scan.pieces for scan in scans]
    last: list[Piece] = []
    for place, scan in enumerate(scans):
        if gap := _gap(scan, last):
            visits[place], pieces[place] = visits[place].with_remark(gap), None
        last = pieces[place] or last
    lesions = [
        None if found is None else [lesion.moved(np.linalg.inv(scan.to_first)) for lesion in found]
        for found, scan in zip(follow_lesions(pieces), scans, strict=True)
    ]
    rows = assessed_records(visits, criteria, lesions)
    return [row | {"to_first_visit": scan.to_first.tolist()} for row, scan in zip(rows, scans, strict=True)]


def _is_cut_off(zones: Volume, seen: Grid) -> bool:
    """Whether the tumor has a flat face at the edge of the data. Edema around an enhancing one may have."""
    enhancing = zones.array == Zone.ENHANCING
    tumor = zones.with_array(enhancing | (zones.array == Zone.NECROSIS) if enhancing.any() else zones.array > 0)
    radius_mm = np.cbrt(1000 * volume_ml(tumor) * 3 / (4 * np.pi))
    return bool(area_on_faces_mm2(tumor, seen) > _MOST_CUT * np.pi * radius_mm**2)


def _gap(scan: Outlined, before: Sequence[Piece]) -> str:
    """Why a scan cannot be judged: a slab beside the tumor would pass for a response, and then for the nadir."""
    if scan.pieces is None:
        return ""
    if scan.unmeasured_ml > _MOST_UNMEASURED * (scan.unmeasured_ml + sum(piece.volume_ml for piece in scan.pieces)):
        return f"the scan does not cover {scan.unmeasured_ml:.1f} mL of its outline"
    if scan.cut_off:
        return "the outline ends where the scan does, so the tumor may go on beyond it"
    measurable = [piece for piece in before if piece.diameters.measurable]
    judged = [piece for piece in measurable if piece.enhancing] or measurable  # edema may reach beyond the slab
    if any(scan.field_of_view.contains(piece.points).mean() < 1 - _MOST_UNMEASURED for piece in judged):
        return "the scan does not cover the lesion of the visit before"
    return ""
