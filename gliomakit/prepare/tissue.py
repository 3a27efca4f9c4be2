"""The brain on a coarse grid, where its normal tissue is chosen and measured whatever the images' own spacing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from gliomakit.core.errors import InputError
from gliomakit.core.resample import average_onto
from gliomakit.core.volume import Grid, Volume, bounding_box
from gliomakit.prepare.coarse import local_level
from gliomakit.prepare.midline import side_mm
from gliomakit.prepare.morphology import depth_mm, distance_mm

STEP_MM = 2.5
FEWEST_SAMPLES = 50

_WHITE_DEPTH_MM = 15
_LESION_CLEARANCE_MM = 5
_MIDLINE_MM = 5


def coarse_brain(brain: Volume) -> Volume:
    """The brain with cubic voxels, and a rim of background around it."""
    tight = brain.grid.crop(bounding_box(brain.array)).with_spacing(STEP_MM)
    grid = tight.widened(0.99, 1.01)  # a whole voxel out, samples would fall just between two voxels
    return Volume(coarse_values(brain, grid) > 0.5, grid.affine)


def coarse_values(image: Volume, grid: Grid) -> np.ndarray:
    return average_onto(image, grid, STEP_MM / 2).array


@dataclass(frozen=True, eq=False)
class Survey:
    """`values` holds each contrast's means over the voxels of the coarse `brain`, NaN where it has no data."""

    brain: Volume
    values: dict[str, np.ndarray]
    reference_role: str

    @cached_property
    def depth_mm(self) -> np.ndarray:
        return depth_mm(self.brain, _WHITE_DEPTH_MM + 1)

    @cached_property
    def inner(self) -> np.ndarray:
        """The brain without its surface, where it mixes with what is around it."""
        return self.depth_mm > 1.1 * STEP_MM

    @cached_property
    def side_mm(self) -> np.ndarray:
        """The signed distance from the midline."""
        return side_mm(self.brain.with_array(self.values[self.reference_role]), self.brain)

    def known(self, role: str, where: np.ndarray) -> np.ndarray:
        values = self.values[role][where]
        return values[np.isfinite(values)].astype(float)


@dataclass(frozen=True, eq=False)
class NormalTissue:
    """Masks on a survey's grid: normal `brain`, `white` matter on both sides, and that opposite the lesion, `nawm`."""

    brain: np.ndarray
    white: np.ndarray
    nawm: np.ndarray


def normal_tissue(survey: Survey, lesion: Volume | None, nawm: Volume | None) -> NormalTissue:
    """White matter is deep, even, and near the commonest gray value of such places. The user's `nawm` wins.

    Only the reference is looked at, so the choice does not depend on which other contrasts were read.
    """
    grid, normal = survey.brain.grid, survey.inner
    sick = coarse_values(lesion, grid) > 0.25 if lesion else np.zeros_like(normal)
    normal = normal & (distance_mm(survey.brain.with_array(sick), _LESION_CLEARANCE_MM) > _LESION_CLEARANCE_MM + 0.1)
    values = survey.brain.with_array(survey.values[survey.reference_role])
    white = _white_matter(values, normal & (survey.depth_mm >= min(_WHITE_DEPTH_MM, survey.depth_mm.max() / 2)))
    if white.sum() < FEWEST_SAMPLES:
        white = normal
    if nawm:
        return NormalTissue(normal, white, coarse_values(nawm, grid) > 0.5)
    if sick.any() and abs(lesion_mm := survey.side_mm[sick].mean()) > _MIDLINE_MM:
        return NormalTissue(normal, white, white & (survey.side_mm * np.sign(lesion_mm) < -_MIDLINE_MM))
    return NormalTissue(normal, white, white)


def normal_values(survey: Survey, role: str, tissue: NormalTissue) -> tuple[np.ndarray, np.ndarray]:
    """An image's values in normal brain and in white matter. A slab that misses the NAWM makes do with what it has."""
    normal = survey.known(role, tissue.brain)
    if len(normal) < FEWEST_SAMPLES:
        raise InputError("covers no normal brain. Is it this patient's?")
    choices = (survey.known(role, where) for where in (tissue.nawm, tissue.white))
    return normal, next((white for white in choices if len(white) >= FEWEST_SAMPLES / 5), normal)


def purest(survey: Survey, nawm: np.ndarray) -> np.ndarray:
    """Our NAWM without its third that is brightest on T2, and that darkest on T1.

    A spin-echo T1+C hardly tells gray matter from white, and gray matter has twice the blood volume.
    """
    kept = nawm.copy()
    for role, sign in (("t2", -1), ("t1", 1)):
        if role in survey.values and len(survey.known(role, nawm)) > nawm.sum() / 2:
            whiteness = sign * _without_shading(survey.brain.with_array(survey.values[role]), nawm)
            kept &= ~(whiteness < np.nanquantile(whiteness[nawm], 1 / 3))
    return kept


def mode_of(values: np.ndarray) -> float:
    """The peak of a kernel density estimate, by mean shift from the median."""
    values = np.quantile(values, np.linspace(0, 1, 1001))
    center = float(np.median(values))
    width = float(np.median(np.abs(values - center)))
    for _ in range(40 if width else 0):
        center = float(np.average(values, weights=np.exp(-0.5 * ((values - center) / width) ** 2)))
    return center


def _white_matter(image: Volume, deep: np.ndarray) -> np.ndarray:
    deep = deep & np.isfinite(image.array)
    if not deep.any():
        return deep
    unevenness = ndimage.morphological_gradient(np.nan_to_num(image.array), 3)
    even = deep & (unevenness <= np.median(unevenness[deep]))
    values = _without_shading(image, even)
    distance = np.abs(values - mode_of(values[even]))
    return even & (distance <= np.quantile(distance[even], 0.75))


def _without_shading(image: Volume, where: np.ndarray) -> np.ndarray:
    return image.array - local_level(image, where, float(np.nanmedian(image.array[where])))
