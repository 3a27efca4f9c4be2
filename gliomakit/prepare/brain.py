"""Brain extraction by a network, from any weighted image, with or without skull."""

import numpy as np
from scipy import ndimage

from gliomakit.core.errors import InputError
from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume
from gliomakit.prepare.coarse import trimmed
from gliomakit.prepare.coverage import has_data, padding_of
from gliomakit.prepare.inference import interpolate_mask, run_network
from gliomakit.prepare.morphology import area_on_faces_mm2, filled, largest_piece, volume_ml
from gliomakit.prepare.network_inputs import scale_head
from gliomakit.prepare.tissue import STEP_MM

_MIN_STRIPPED_FRACTION = 0.8  # of an image's data; the brain is at most about 0.7 of any slab through a head
_MIN_BRAIN_ML, _MAX_BRAIN_ML = 500, 2500
_MAX_STRIPPED_ML = 2000
_MIN_STRIPPED_SD_MM = 21  # along the thinnest direction; that of a slab 73 mm thick
_MIN_TRUNCATED_AREA_MM2 = 3000  # a brain with this much area at the border of the data may have any volume
_MAX_UNCERTAIN_FRACTION = 0.5
_INCLUSION_LOGIT = 0.5  # losing tumor at the surface is worse than including dura
_CERTAIN_LOGIT = 2.2  # a probability of 0.9


class NoBrainError(InputError):
    """The image shows no plausible brain. The message lacks its subject, which the caller adds."""


def find_brain(image: Volume) -> Volume:
    """Return the brain mask on the grid of `image`. Of a skull-stripped image, it is all voxels with data.

    Raises:
        NoBrainError: If the network finds no plausible brain.
    """
    head = scale_head(image)
    logits = run_network("brain", head.array[None])[0] + _INCLUSION_LOGIT
    mask = filled(largest_piece(head.with_array(logits > 0)))
    defect = _find_defect(mask, head, uncertain_ml=volume_ml(head.with_array(np.abs(logits) < _CERTAIN_LOGIT)))
    data = has_data(trimmed(image), padding_of(image))
    if _is_stripped(data, image.grid, None if defect else mask):
        return resample(filled(data), image.grid)
    if defect:
        raise NoBrainError(
            f"shows no plausible brain: {defect}. Check the image and its voxel size. "
            "If both are right, add a brain_mask to the case."
        )
    return interpolate_mask(mask, logits, image.grid)


def _find_defect(mask: Volume, head: Volume, uncertain_ml: float) -> str:
    """Return why the network's mask is implausible, or an empty string."""
    brain_ml = volume_ml(mask)
    is_at_border = mask.array & ~ndimage.binary_erosion(head.array > 0)
    is_truncated = is_at_border.sum() * STEP_MM**2 > _MIN_TRUNCATED_AREA_MM2
    if brain_ml > _MAX_BRAIN_ML or (brain_ml < _MIN_BRAIN_ML and not is_truncated):
        return f"the brain mask has {brain_ml:.0f} mL, and {_MIN_BRAIN_ML} to {_MAX_BRAIN_ML} mL are expected"
    if uncertain_ml > _MAX_UNCERTAIN_FRACTION * brain_ml:
        return f"the brain mask has {brain_ml:.0f} mL, and {uncertain_ml:.0f} mL are uncertain"
    return ""


def _is_stripped(data: Volume, grid: Grid, brain: Volume | None) -> bool:
    """Return whether the voxels with `data` are a brain alone.

    Without a plausible `brain` from the network, they must be too few for a head and too thick for a slab of one,
    with padding on every side of `grid`.
    """
    data_ml = volume_ml(data)
    if brain:
        return volume_ml(brain) > _MIN_STRIPPED_FRACTION * data_ml
    if not _MIN_BRAIN_ML <= data_ml <= _MAX_STRIPPED_ML or area_on_faces_mm2(data, grid) > _MIN_TRUNCATED_AREA_MM2:
        return False
    sparse = data.crop(np.s_[::3, ::3, ::3])
    return bool(np.linalg.eigvalsh(np.cov(sparse.grid.to_ras(np.argwhere(sparse.array)).T))[0] > _MIN_STRIPPED_SD_MM**2)
