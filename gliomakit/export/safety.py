"""What must hold before a map may leave: a model that may be used, the right patient, and the right anatomy."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from gliomakit.core.errors import InputError
from gliomakit.core.volume import Volume, transform_points
from gliomakit.export.likeness import LEAST_AGREEMENT, Head, Likeness, head_of, is_same_image, likeness
from gliomakit.export.plan import Plan
from gliomakit.io.dicom_series import Series
from gliomakit.prepare.registration import register

# Registration across contrasts is itself uncertain by some tenths of a mm. A shift this small must earn its place.
_SMALL_SHIFT_MM, _LEAST_GAIN = 1.5, 1.08
_CLEAR_SHIFT_MM = 10  # were the head in place, its patches could not agree this far off
_THINNEST_MM = 30
_BEYOND_SYMMETRY = 0.9  # a head agrees with its own mirror image more than with a stranger's, but not this much
_MIRROR = np.diag([-1.0, 1, 1, 1])


@dataclass(frozen=True, eq=False)
class Alignment:
    """`matrix` carries the map into the reference's frame, and moves no part of it by more than `moved_mm`."""

    matrix: np.ndarray
    moved_mm: float
    agreement: float
    same_image: bool = False

    @property
    def registered(self) -> bool:
        return self.moved_mm > 0

    @property
    def turned_deg(self) -> float:
        return float(np.degrees(Rotation.from_matrix(self.matrix[:3, :3]).magnitude()))


def check_model(plan: Plan, unvalidated: bool) -> None:
    if plan.stamp and plan.stamp.demonstration and not plan.origin.synthetic:
        raise InputError(
            f"The map of {plan.case} comes from a demonstration model, trained on synthetic data, and {plan.case} is "
            "not synthetic. It cannot be exported. Train a model on real biopsies, and make the map again."
        )
    if plan.stamp and not plan.stamp.validated and not unvalidated:
        raise InputError(
            f"The model behind the map of {plan.case} is not shown to be better than chance. {plan.stamp.figures}. "
            "Train on more patients, or pass --unvalidated to export the map stamped as such."
        )


def check_patient(plan: Plan, series: Series, folder: Path, other_date: bool) -> list[str]:
    """Refuse a series of another patient or day than the DICOM study that the case came from. Returns warnings."""
    patient_id, date = (str(series.header.get(keyword) or "").strip() for keyword in ("PatientID", "StudyDate"))
    if plan.origin.patient_id and plan.origin.patient_id.strip() != patient_id:
        raise InputError(
            f"{folder} belongs to patient {patient_id!r}, but the map was made for patient "
            f"{plan.origin.patient_id!r}. Give that patient's series."
        )
    if not plan.origin.study_date or plan.origin.study_date == date:
        return []
    dates = f"study date {date or 'unknown'}, but the map was made on the study of {plan.origin.study_date}"
    if not other_date:
        raise InputError(
            f"{folder} has the {dates}. Give a series of that study or, if the lesion cannot have changed since, "
            "pass --other-date."
        )
    return [f"The reference has the {dates}. The map does not show what changed between them."]


def align(plan: Plan, reference: Volume, folder: Path) -> Alignment:
    """Where the map lies on the reference. A reference that shows another head is refused."""
    if is_same_image(plan.anatomy, reference):
        return Alignment(np.eye(4), 0.0, 1.0, same_image=True)
    own, other = head_of(plan.anatomy), head_of(reference)
    matrix, found = _settled(own, other, register(own.image, other.image))
    reach = np.vstack([plan.targets.ras, *(region.mask.grid.corners_ras for region in plan.regions)])
    moved_mm = float(np.linalg.norm(transform_points(matrix, reach) - reach, axis=1).max())
    if moved_mm < _CLEAR_SHIFT_MM or found.agreement < LEAST_AGREEMENT:
        as_it_lies = likeness(own, other)
        if as_it_lies.fit * (_LEAST_GAIN if moved_mm < _SMALL_SHIFT_MM else 1) >= found.fit:
            matrix, moved_mm, found = np.eye(4), 0.0, as_it_lies
    made_on = f"the anatomy that the map of {plan.case} was made on"
    if found.agreement < LEAST_AGREEMENT:
        raise InputError(
            f"{folder} does not show {made_on}: at their best alignment, {found.agreement:.0%} of the brain matches, "
            f"and one head gives {LEAST_AGREEMENT:.0%} or more. It is another patient, a mirror image, or too thin or "
            "coarse to tell. Give this patient's anatomical series."
        )
    if moved_mm and min((v.grid.spacing_mm * v.grid.shape).min() for v in (plan.anatomy, reference)) < _THINNEST_MM:
        raise InputError(
            f"{folder} does not lie on {made_on}, and a slab under {_THINNEST_MM} mm thick cannot be registered. "
            "Give the series that the map was made on."
        )
    if found.agreement < _BEYOND_SYMMETRY:
        mirrored = own.moved(_MIRROR)
        if likeness(mirrored.moved(register(mirrored.image, other.image)), other).fit > found.fit:
            raise InputError(
                f"{folder} is the mirror image of {made_on}: left and right are swapped in one of them. "
                "Convert the case from DICOM again, and make the map anew."
            )
    return Alignment(matrix, moved_mm, found.agreement)


def _settled(own: Head, other: Head, matrix: np.ndarray) -> tuple[np.ndarray, Likeness]:
    """A registration, shifted to where the patches inside the brain ask for: a shared mask's edge can hold it back."""
    found = likeness(own.moved(matrix), other)
    if np.linalg.norm(found.offset_mm) < _SMALL_SHIFT_MM / 2:
        return matrix, found
    shifted = matrix.copy()
    shifted[:3, 3] += found.offset_mm
    return max((matrix, found), (shifted, likeness(own.moved(shifted), other)), key=lambda tried: tried[1].fit)
