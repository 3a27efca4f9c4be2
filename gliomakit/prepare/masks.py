"""A case's brain and the user's outline, brought onto one grid."""

from functools import reduce

import numpy as np

from gliomakit.core.case import Case
from gliomakit.core.errors import InputError
from gliomakit.core.resample import resample
from gliomakit.core.roles import CONTRASTS
from gliomakit.core.volume import Volume, bounding_box
from gliomakit.prepare.brain import NoBrainError, find_brain
from gliomakit.prepare.morphology import dilated, eroded
from gliomakit.prepare.outline import Segments, lesion_segments

_MARGIN_MM = 12  # kept around the brain, for the windows of voxels at its surface
_BORDER_MM, _CLEARLY_SHARPER = 3, 1.5
_LEAST_INSIDE = 0.25  # of an outline; the rest may be a tumor that the brain mask missed


def brain_of(case: Case, transforms: dict[str, np.ndarray]) -> Volume:
    """The user's brain mask, once the image that it was drawn on is in place, or else ours; on the reference's grid."""
    reference = case.reference.canonical()
    if case.brain_mask and drawn_on(case.brain_mask, case) in transforms:
        brain = resample(in_place(case.brain_mask, case, transforms), reference.grid)
    else:
        try:
            brain = find_brain(reference)
        except NoBrainError as error:
            if not case.brain_mask:
                raise InputError(f"{case.name}: {case.reference_role} {error}") from None
            brain = resample(case.brain_mask, reference.grid)  # not aligned yet, but near enough to align by
    if not brain.array.any():
        raise InputError(f"{case.name}: no brain is found in {case.reference_role}. Check it and the brain mask.")
    return brain


def drawn_on(mask: Volume, case: Case) -> str:
    """The contrast whose voxels a mask shares, and with which it moves. In doubt, that is the reference."""
    order = (case.reference_role, "flair", *CONTRASTS)
    return next((r for r in order if r in case.images and _share_voxels(mask, case.images[r])), case.reference_role)


def _share_voxels(mask: Volume, image: Volume) -> bool:
    steps = (np.linalg.inv(image.affine) @ mask.affine)[:3]
    return np.allclose(steps, np.rint(steps), atol=0.01) and np.isclose(np.abs(steps[:, :3]).sum(), 3, atol=0.01)


def _outline_matrix(outline: Volume, case: Case, transforms: dict[str, np.ndarray]) -> np.ndarray:
    """What moves a lesion outline. On a grid that a moved FLAIR or T2 shares, its fit tells which it was drawn on."""
    usual = transforms[drawn_on(outline, case)]
    roles = [r for r in ("flair", "t2") if r in case.images and _share_voxels(outline, case.images[r])]
    rivals = [transforms[role] for role in roles if not np.array_equal(transforms[role], usual)]
    if not rivals:
        return usual
    outline = outline.crop(bounding_box(outline.array, 2 * _BORDER_MM / outline.grid.spacing_mm))
    shells = outline.array & ~eroded(outline, _BORDER_MM).array, dilated(outline, _BORDER_MM).array & ~outline.array
    places = [outline.grid.to_ras(np.argwhere(shell)) for shell in shells]

    def sharpness(matrix: np.ndarray) -> float:
        """The largest step across the border in any contrast, in SDs."""
        steps = [0.0]
        for role in (case.reference_role, *roles):
            image = case.images[role].moved(np.linalg.inv(matrix) @ transforms[role])
            inner, outer = (values[np.isfinite(values)].astype(float) for values in map(image.at, places))
            if inner.size and outer.size:
                steps.append(abs(inner.mean() - outer.mean()) / (inner.std() + outer.std() + 1e-9))
        return max(steps)

    best = max(rivals, key=sharpness)
    return best if sharpness(best) > _CLEARLY_SHARPER * sharpness(usual) else usual


def in_place(mask: Volume, case: Case, transforms: dict[str, np.ndarray]) -> Volume:
    return mask.moved(transforms[drawn_on(mask, case)])


def with_outline(brain: Volume, case: Case, transforms: dict[str, np.ndarray]) -> tuple[Volume, Segments, float]:
    """The brain, cropped and extended over the user's lesion; its segments on that grid; and its mL beyond the grid."""
    parts, beyond_ml = {}, 0.0
    if case.lesion and (drawn := lesion_segments(case.lesion.segments)):
        outline = Volume(reduce(np.logical_or, drawn.values()), case.lesion.grid.affine)
        outline = outline.moved(_outline_matrix(outline, case, transforms))
        whole = outline.crop(bounding_box(outline.array))
        if not brain.grid.contains(whole.grid.corners_ras).all():
            beyond = ~brain.grid.contains(whole.grid.to_ras(np.argwhere(whole.array)))
            beyond_ml = float(beyond.sum() * whole.grid.voxel_ml)
        parts = {name: outline.with_array(mask).crop(bounding_box(mask)) for name, mask in drawn.items()}
    corners = [part.grid.corners_ras for part in (brain.crop(bounding_box(brain.array)), *parts.values())]
    reach, margin = brain.grid.to_index(np.concatenate(corners)), _MARGIN_MM / brain.grid.spacing_mm
    low, high = np.floor(reach.min(axis=0) - margin + 1e-3), np.ceil(reach.max(axis=0) + margin - 1e-3) + 1
    brain = brain.crop(tuple(map(slice, np.maximum(low, 0).astype(int), high.astype(int))))
    inside = np.array(brain.array, order="C")
    segments = {name: resample(part, brain.grid).array for name, part in parts.items()}
    if parts:
        lesion = np.logical_or.reduce(list(segments.values()))
        drawn_ml = max(np.count_nonzero(part.array) * part.grid.voxel_ml for part in parts.values())
        if np.count_nonzero(lesion & inside) * brain.grid.voxel_ml < _LEAST_INSIDE * drawn_ml:
            raise InputError(f"{case.name}: the lesion mask lies outside the brain. Is it this patient's?")
        inside |= lesion
    return brain.with_array(inside), {name: mask for name, mask in segments.items() if mask.any()}, beyond_ml
