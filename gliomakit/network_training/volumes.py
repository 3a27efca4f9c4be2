"""Cases as the arrays that the networks are trained on."""

import numpy as np

from gliomakit.core.labels import Zone
from gliomakit.core.resample import average_onto
from gliomakit.core.roles import ANATOMY
from gliomakit.core.volume import Grid, Volume, bounding_box
from gliomakit.phantom.components import Burden, make_scan
from gliomakit.phantom.patient import make_patient
from gliomakit.prepare.network_inputs import compute_intensity_scales, scale_head, standardize_contrasts
from gliomakit.prepare.tissue import Survey, coarse_brain, coarse_values

_MARGIN_MM = 6
_FIRST_PHANTOM_SEED = 90_000  # no demo or test uses these seeds
_PHANTOM_BURDENS = (Burden(), Burden(9, 19), Burden(18, 29))


def build_brain_volume(image: Volume, brain: Volume) -> np.ndarray:
    """Return the scaled head and its brain fraction as two channels, with a border of zeros."""
    head = scale_head(image)
    return np.pad([head.array, _average_mask(brain, head.grid)], [(0, 0), (1, 1), (1, 1), (1, 1)]).astype(np.float16)


def build_lesion_volume(images: dict[str, Volume], brain: Volume, zones: Volume, spacing_mm: float) -> np.ndarray:
    """Return the channels that `lesion_examples` documents, from aligned images and `Zone` labels."""
    images = {role: images[role] for role in ANATOMY if role in images}
    coarse = coarse_brain(brain := brain.canonical())
    survey = Survey(coarse, {role: coarse_values(image, coarse.grid) for role, image in images.items()}, "")
    grid = brain.grid.crop(bounding_box(brain.array, _MARGIN_MM / brain.grid.spacing_mm)).with_spacing(spacing_mm)
    values = {role: average_onto(image, grid).array for role, image in images.items()}
    contrasts = standardize_contrasts(values, compute_intensity_scales(survey), grid)
    masks = (zones.array > 0, zones.array == Zone.ENHANCING, zones.array == Zone.NECROSIS)
    fractions = [_average_mask(mask, grid) for mask in (brain, *map(zones.with_array, masks))]
    return np.concatenate([contrasts.clip(-50, 50), fractions]).astype(np.float16)


def build_phantom_volumes(network_name: str, spacing_mm: float) -> list[np.ndarray]:
    """Return training volumes of the demos' phantoms, on which the networks must work too."""
    patients = [
        make_patient(_FIRST_PHANTOM_SEED + index, skull=index != 1, spacing_mm=spacing)
        for index, spacing in enumerate(((1.25, 1.25, 2.5), (2, 2, 2.5), (2, 2, 4)))
    ]
    if network_name == "brain":
        return [build_brain_volume(each.images[role], each.brain) for each in patients for role in (*ANATOMY, "epic")]
    cases = [(patient.images, patient.brain, patient.zones) for patient in patients]
    for index, burden in enumerate(_PHANTOM_BURDENS):
        scan = make_scan(_FIRST_PHANTOM_SEED + index, burden)
        cases.append((scan.images, scan.zones.with_array(scan.images["t1c"].array > 0), scan.zones))
    return [build_lesion_volume(*case, spacing_mm) for case in cases]


def _average_mask(mask: Volume, grid: Grid) -> np.ndarray:
    return np.nan_to_num(average_onto(mask.with_array(mask.array.astype(np.uint8)), grid).array)
