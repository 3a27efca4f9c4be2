"""Putting a case's contrasts onto its reference. Those that lie there already are left exactly where they are."""

from dataclasses import dataclass

import numpy as np

from gliomakit.core.case import Case
from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.roles import ANATOMY, WEIGHTED, title_of
from gliomakit.core.volume import transform_points
from gliomakit.prepare.coverage import as_slab
from gliomakit.prepare.midline import reflection
from gliomakit.prepare.registration import Pyramid, climb, edge_agreement, merit, pyramid_of, search

# What one acquisition gives, the image that shows the anatomy best first.
_ACQUISITIONS = (("md", "adc", "p", "fa", "q"), ("epic", "rcbv", "rcbf"), ("vp", "ktrans", "ve", "kep", "bat"))
_ORDER = (*ANATOMY, *(role for roles in _ACQUISITIONS for role in roles), "aptw")

_ALIGNED_MM = 0.7  # about as far as registration programs disagree between real contrasts
_TOGETHER_MM = 2.0  # a map leaves the others of its acquisition only if it is clearly elsewhere
_NEAR_MM = 10.0  # a map that shows only the lesion is moved no farther, since a round lesion fits at any angle
_SAME_ANATOMY = 0.1  # edge agreement: two different patients stay below this
_SOME_ANATOMY = 0.03  # and noise below this
_BEYOND_DOUBT = 0.3  # and the two halves of one head below this
_CLEAR_GAIN = 1.01  # a round head without features matches about as well at any angle
_LEAST_COVERED = 0.1  # of the brain; one thick slice covers less, and its tilt cannot be told


@dataclass(frozen=True, eq=False)
class Placement:
    """`matrix` puts an image on the reference, moving the brain by `shift_mm` on average.

    `checked` is false for a map that shows too little anatomy to tell whether it is in place.
    """

    matrix: np.ndarray
    shift_mm: float
    checked: bool = True


def align_case(case: Case, inner_ras: np.ndarray, progress: Progress = SILENT) -> dict[str, Placement]:
    """The placement of each contrast, judged at `(n, 3)` points spread through the reference's brain."""
    placements = {case.reference_role: Placement(np.eye(4), 0.0)}
    roles = [role for role in _ORDER if role in case.images and role not in placements]
    anatomy = [pyramid_of(case.reference)] if roles else []
    probes = inner_ras[:: 1 + len(inner_ras) // 20_000]
    for done, role in enumerate(roles):
        progress(done / len(roles), f"Aligning {title_of(role)}")
        image = case.guides.get(role, case.images[role])
        if twin := next((r for r in placements if case.guides.get(r) is image), None):
            placements[role] = placements[twin]
            continue
        leader = next((placements[r] for r in _companions(role, case) if r in placements), None)
        leader = leader if leader and leader.checked else None
        placement = _place(moving := pyramid_of(image), anatomy, probes, leader)
        if not placement or placement.shift_mm:
            slab = as_slab(image, transform_points(np.linalg.inv(placement.matrix if placement else np.eye(4)), probes))
            placement = _place(moving := pyramid_of(slab), anatomy, probes, leader) if slab else placement
        if (
            not placement
            or (role in WEIGHTED and not placement.checked)
            or _is_mirrored(moving, placement, anatomy[0], probes)
        ):
            raise InputError(
                f"{case.name}: {role} cannot be aligned with {case.reference_role}: in no position do they show the "
                f"same anatomy. Check that it is this patient's {title_of(role)} and is neither mirrored nor spoiled."
            )
        placements[role] = placement
        if role in WEIGHTED:
            anatomy.append(moving.moved(placement.matrix))
    return placements


def alignment_notes(placements: dict[str, Placement]) -> list[str]:
    """One line for the contrasts that fared alike."""
    alike: dict[tuple[float, bool], list[str]] = {}
    for role, placement in placements.items():
        if placement.shift_mm or not placement.checked:
            alike.setdefault((placement.shift_mm, placement.checked), []).append(title_of(role))
    return [
        f"{', '.join(titles)} {'was' if len(titles) == 1 else 'were'} out of alignment, and moved by {shift_mm:.1f} mm."
        if checked
        else f"{', '.join(titles)}: too little anatomy to check the alignment by. Nothing was moved, so look at it."
        for (shift_mm, checked), titles in alike.items()
    ]


def _companions(role: str, case: Case) -> list[str]:
    grid = case.images[role].canonical().grid
    together = next((roles for roles in _ACQUISITIONS if role in roles), ())
    return [r for r in together if r in case.images and case.images[r].canonical().grid.matches(grid)]


def _place(moving: Pyramid, anatomy: list[Pyramid], probes: np.ndarray, leader: Placement | None) -> Placement | None:
    """None if the image is out of place and no position is right. `anatomy` begins with the reference."""
    fixed, start = anatomy[0], leader.matrix if leader else np.eye(4)
    tolerance_mm = _TOGETHER_MM if leader else _ALIGNED_MM

    def apart_mm(one: np.ndarray, other: np.ndarray) -> float:
        return float(np.linalg.norm(transform_points(one @ np.linalg.inv(other), probes) - probes, axis=1).mean())

    def agreement(matrix: np.ndarray) -> float:
        """With the first image in place that confirms it: thick slices may match each other and not the reference."""
        best = -1.0
        for image in anatomy:
            if (best := max(best, edge_agreement(moving, image, matrix, probes))) >= _SAME_ANATOMY:
                break
        return best

    def only_by_lesion(matrix: np.ndarray) -> bool:
        """Whether the edges agree, but hardly at all without the strongest fifth of them."""
        overall, faint = agreement(matrix), (edge_agreement(moving, image, matrix, probes, 0.8) for image in anatomy)
        return overall >= _SAME_ANATOMY and max(faint) < overall / 4

    def covered(matrix: np.ndarray) -> float:
        return float(np.isfinite(moving.fine.volume.moved(matrix).at(probes, np.nan)).mean())

    stays, here = Placement(start, apart_mm(start, np.eye(4))), agreement(start)
    if here >= _SAME_ANATOMY and apart_mm(climb(moving.fine, fixed.fine, start), start) < tolerance_mm:
        return stays
    best = search(moving, fixed, start)
    if apart_mm(best, start) > _NEAR_MM and only_by_lesion(best):
        best = climb(moving.fine, fixed.fine, climb(moving.medium, fixed.medium, start))
        if apart_mm(best, start) > _NEAR_MM or agreement(best) < _SAME_ANATOMY:
            return leader
    if 0 < max(covered(start), covered(best)) < _LEAST_COVERED:
        return leader or (Placement(start, 0.0, checked=here >= _SAME_ANATOMY) if covered(start) else None)
    before, after = (merit(moving.fine, fixed.fine, matrix) for matrix in (start, best))
    if apart_mm(best, start) < tolerance_mm or after <= _CLEAR_GAIN * before:
        return stays if leader or here >= _SOME_ANATOMY else Placement(start, 0.0, checked=False)
    # A shared grid flatters the edges' agreement a little. A slab's tilt is less certain, so its edges must confirm it.
    if agreement(best) >= max(_SAME_ANATOMY, here * (0.8 if covered(best) > 0.9 else 1)):
        return Placement(best, apart_mm(best, np.eye(4)))
    if leader or here >= _SAME_ANATOMY:
        return stays
    # No anatomy to go by. Its outline can still show that it is elsewhere, by a gain that noise cannot give.
    return None if after > 1.25 * before + 0.03 else Placement(start, 0.0, checked=False)


def _is_mirrored(moving: Pyramid, placement: Placement, fixed: Pyramid, probes: np.ndarray) -> bool:
    """A head resembles its mirror image enough to be aligned with it. The mirror image of that then fits better."""
    agreement = edge_agreement(moving, fixed, placement.matrix, probes)
    if agreement >= _BEYOND_DOUBT:
        return False
    starts = (reflection(axis, probes.mean(axis=0)) @ placement.matrix for axis in fixed.volume.grid.axes.T)
    ends = [climb(moving.coarse, fixed.coarse, start) for start in starts]
    best = max(ends, key=lambda end: merit(moving.medium, fixed.medium, end))
    best = climb(moving.fine, fixed.fine, climb(moving.medium, fixed.medium, best))
    return edge_agreement(moving, fixed, best, probes) > max(_SAME_ANATOMY, 1.5 * agreement)
