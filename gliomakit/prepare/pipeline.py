"""The one path from a case as read to the images and masks that features are taken from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gliomakit.core.case import Case, Origin
from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress, Result, in_parallel
from gliomakit.core.resample import resample, resample_like
from gliomakit.core.roles import title_of
from gliomakit.core.volume import Volume, bounding_box
from gliomakit.io.weights import find_site_weights
from gliomakit.prepare.alignment import align_case, alignment_notes
from gliomakit.prepare.coverage import with_gaps_as_nan
from gliomakit.prepare.lesion import LesionSegmenter
from gliomakit.prepare.lesion_division import divide_lesion
from gliomakit.prepare.masks import brain_of, drawn_on, in_place, with_outline
from gliomakit.prepare.morphology import eroded, pieces_touching, volume_ml
from gliomakit.prepare.normalization import Scale, normalize_in_place, scales_and_bias
from gliomakit.prepare.outline import CAVITY, UNSEEN
from gliomakit.prepare.plausibility import check_contrast_names, check_covered, check_distinct, check_outline
from gliomakit.prepare.tissue import (
    FEWEST_SAMPLES,
    Survey,
    coarse_brain,
    coarse_values,
    normal_tissue,
    purest,
)
from gliomakit.prepare.units import unit_factors

_INNER_MM = 7  # alignment and gaps are judged this deep, since skull stripping differs between contrasts


@dataclass(frozen=True)
class Recipe:
    """The choices of preparation. A model stores them, so that training and mapping prepare alike."""

    n4: bool = False


@dataclass(frozen=True, eq=False)
class PreparedCase:
    """`images` are float32 on their own grids, in the reference's frame, NaN where they have no data.

    Weighted images are normalized to white matter; maps are in the units of `prepare.units`. `brain` and `nawm` (bool)
    and `zones` (`Zone` values; None without a lesion) share one grid: the reference's voxels around the brain, in RAS
    order. The brain holds the lesion. `reference` is that image as stored. `notes` tell what was done or found.

    What was done to each image: `transforms` moved it, by `moved_mm` on average; then a weighted one was divided by
    its `bias` field, if any, and normalized by its `scales`, and a map was multiplied by its `factors`. (The factor
    of a weighted image would bring its white matter to 1.)
    """

    name: str
    images: dict[str, Volume]
    brain: Volume
    zones: Volume | None
    reference: Volume
    reference_role: str
    origin: Origin
    notes: list[str]
    nawm: Volume
    lesion_beyond_ml: float = 0.0  # of the user's outline, outside the reference's field of view
    unzoned: Volume | None = None  # the part of an outline that gets no zone, because T1+C has no data there
    is_lesion_undetected: bool = False  # the case has no outline, and the networks found no lesion
    detected_lesion: Volume | None = None  # by the coarse network, whatever the outline; on the brain's grid
    nonviable: Volume | None = None  # possible necrosis or cavity by the networks, on a grid of its own
    transforms: dict[str, np.ndarray] = field(default_factory=dict)
    moved_mm: dict[str, float] = field(default_factory=dict)
    bias: dict[str, Volume] = field(default_factory=dict)
    scales: dict[str, Scale] = field(default_factory=dict)
    factors: dict[str, float] = field(default_factory=dict)

    @cached_property
    def center_ras(self) -> np.ndarray:
        """The brain's center of mass."""
        plane = self.brain.array.sum(axis=2, dtype=np.uint16)
        profiles = (plane.sum(axis=1), plane.sum(axis=0), self.brain.array.sum(axis=0, dtype=np.uint16).sum(axis=0))
        return self.brain.grid.to_ras([np.average(np.arange(len(profile)), weights=profile) for profile in profiles])

    @cached_property
    def lesion(self) -> Volume | None:
        """The whole lesion as a mask, whether its zones are known or not."""
        if not self.zones:
            return self.unzoned
        return self.zones.with_array(np.logical_or(self.zones.array, self.unzoned.array if self.unzoned else False))

    @cached_property
    def visible_lesion(self) -> Volume | None:
        """The lesion that features are measured against: the detected one, and any outlined focus that it misses."""
        if not (self.lesion and self.detected_lesion):
            return self.lesion
        box, visible = bounding_box(self.lesion.array), self.detected_lesion.array.copy()
        outline = self.lesion.crop(box)
        visible[box] |= outline.array & ~pieces_touching(outline, visible[box]).array
        return self.lesion.with_array(visible)

    @property
    def lesion_unmeasured_ml(self) -> float:
        """How much of the user's outline is missing from `zones`."""
        return self.lesion_beyond_ml + (volume_ml(self.unzoned) if self.unzoned else 0.0)

    @property
    def zones_or_empty(self) -> Volume:
        return self.zones or self.brain.with_array(np.zeros(self.brain.grid.shape, np.uint8))

    def with_earlier_notes(self, notes: Sequence[str]) -> "PreparedCase":
        """A case that was prepared before no longer shows what was done to it, such as outlining its lesion."""
        return replace(self, notes=list(dict.fromkeys([*notes, *self.notes])))

    def on_reference(self, volume: Volume, outside: float = 0) -> Volume:
        """A result on the brain's grid, in the reference's own voxel order and extent."""
        return resample_like(volume, self.reference, nearest=True, outside=outside)

    def relative(self, role: str) -> Volume:
        """A weighted image as multiples of its signal in normal-appearing white matter."""
        return self.images[role].with_array(self.scales[role].relative(self.images[role].array))


def prepare_case(case: Case, recipe: Recipe, progress: Progress = SILENT) -> PreparedCase:
    progress(0, "Finding the brain")
    brain = brain_of(case, {case.reference_role: np.eye(4)})
    inner = eroded(coarse := coarse_brain(brain), _INNER_MM)
    inner_ras = inner.grid.to_ras(np.argwhere(inner.array if inner.array.any() else coarse.array))
    if len(inner_ras) < FEWEST_SAMPLES:
        raise InputError(f"{case.name}: {case.reference_role} shows too little brain. Check it and the brain mask.")
    placements = align_case(case, inner_ras, progress.part(0.15, 0.5))
    transforms = {role: placements[role].matrix for role in case.images}
    notes = [*case.notes, *alignment_notes(placements)]
    if case.brain_mask and drawn_on(case.brain_mask, case) != case.reference_role:
        coarse = coarse_brain(brain := brain_of(case, transforms))

    progress(0.5, "Finding the lesion and normal tissue")
    brain, segments, beyond_ml = with_outline(brain, case, transforms)
    if segments:  # the outline may reach into the reference's own padding
        deep = eroded(coarse_brain(brain), _INNER_MM)
        inner_ras = np.vstack([inner_ras, deep.grid.to_ras(np.argwhere(deep.array))])
    placed = {role: image.moved(transforms[role]).canonical() for role, image in case.images.items()}
    images = _for_each(placed, lambda role, image: with_gaps_as_nan(image, role, brain, inner_ras))
    survey = Survey(coarse, _for_each(images, lambda _, image: coarse_values(image, coarse.grid)), case.reference_role)
    check_distinct(case.name, survey)
    notes += check_contrast_names(case, survey)
    segmenter, fine_logits = LesionSegmenter(survey, images, brain), None
    if not case.lesion:
        if segmented := segmenter.segment():
            segments, fine_logits = {"lesion": segmented[0].array}, segmented[1]
        notes.append(_describe_search(list(segmenter.scales), is_found=bool(segmented)))
    elif not segments:
        notes.append("The lesion mask is empty, so there is no lesion.")
        if segmenter.detected:
            notes.append(f"Yet {volume_ml(segmenter.detected):.0f} mL of the brain look like a lesion. Check the mask.")
    if site_weights := find_site_weights():
        notes.append(f"The site's own weights were used for these networks: {', '.join(site_weights)}.")
    if beyond_ml:
        notes.append(f"{beyond_ml:.1f} mL of the lesion lie beyond the reference image, and are not measured.")
    lesion = brain.with_array(np.logical_or.reduce(list(segments.values()))) if segments else None
    nawm = in_place(case.nawm, case, transforms) if case.nawm else None
    tissue = normal_tissue(survey, lesion, nawm)
    if nawm and (tissue.nawm & coarse.array).sum() <= tissue.nawm.sum() / 2:
        raise InputError(f"{case.name}: the nawm mask is empty or lies outside the brain. Is it this patient's?")

    zones, unzoned, nonviable = None, None, None
    if lesion and not case.lesion:
        check_covered(case.name, survey, lesion)

    progress(0.7, "Normalizing")
    scales, bias = scales_and_bias(case.name, recipe.n4, survey, tissue)
    if lesion:
        labels, nonviable, remarks = divide_lesion(lesion, segments, segmenter, fine_logits, scales)
        if case.lesion:
            outline = labels.with_array((labels.array > 0) | (labels.array == UNSEEN))
            notes += check_outline(case, outline, segmenter)
        notes += remarks
        parts = (labels.array.clip(0).view(np.uint8), labels.array == UNSEEN, labels.array == CAVITY)
        zones, unzoned, cavity = (
            resample(labels.with_array(part), brain.grid, nearest=True) if part.any() else None for part in parts
        )
        brain = brain.with_array(brain.array & ~cavity.array) if cavity else brain
    normalize_in_place(images, scales, bias)

    tissue = tissue if nawm else replace(tissue, nawm=purest(survey, tissue.nawm))
    factors = unit_factors(case, survey, tissue, zones)
    for role, factor in factors.items():
        images[role].array[...] *= np.float32(factor)
    white = resample(nawm or coarse.with_array(tissue.nawm), brain.grid)
    return PreparedCase(
        name=case.name,
        images=images,
        brain=brain,
        zones=zones,
        reference=case.reference,
        reference_role=case.reference_role,
        origin=case.origin,
        notes=notes,
        nawm=white,
        lesion_beyond_ml=beyond_ml,
        unzoned=unzoned,
        is_lesion_undetected=not (case.lesion or lesion),
        detected_lesion=segmenter.interpolate_detected() if lesion else None,
        nonviable=nonviable,
        transforms=transforms,
        moved_mm={role: placements[role].shift_mm for role in images},
        bias=bias,
        scales=scales,
        factors=factors | {role: 1 / (scale.white - scale.black) for role, scale in scales.items()},
    )


def _describe_search(roles: list[str], is_found: bool) -> str:
    titles = ", ".join(map(title_of, roles))
    if not roles:
        return "No lesion was looked for: that needs T1, T1+C, T2 or FLAIR. If there is one, outline it."
    if not is_found:
        return f"No lesion was found in {titles}, which does not show that there is none. If there is one, outline it."
    caveat = "" if "flair" in roles else f" Without FLAIR{'' if 't2' in roles else ' and T2'} that is less certain."
    return f"The lesion was outlined automatically from {titles}.{caveat} Check it."


def _for_each(images: dict[str, Volume], work: Callable[[str, Volume], Result]) -> dict[str, Result]:
    return dict(zip(images, in_parallel(lambda item: work(*item), list(images.items())), strict=True))
