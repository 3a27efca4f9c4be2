"""A lesion's zones, from the segments of its outline and from the fine network."""

from functools import cache

import numpy as np

from gliomakit.core.labels import Zone
from gliomakit.core.resample import resample
from gliomakit.core.volume import Volume, bounding_box
from gliomakit.prepare.fluid import fluid_on
from gliomakit.prepare.lesion import LesionLogits, LesionSegmenter
from gliomakit.prepare.morphology import opened
from gliomakit.prepare.normalization import Scale
from gliomakit.prepare.outline import Segments
from gliomakit.prepare.zones import zones_of

_MIN_NODULE_SPREADS, _MIN_NODULE_RADIUS_MM = 3, 2  # clearly enhancing, and thicker than a vessel


def divide_lesion(
    lesion: Volume,
    segments: Segments,
    segmenter: LesionSegmenter,
    fine_logits: LesionLogits | None,
    scales: dict[str, Scale],
) -> tuple[Volume, Volume, list[str]]:
    """Return the labels of `zones_of` around the lesion, the possibly nonviable voxels, and notes."""
    grid = lesion.grid.crop(bounding_box(lesion.array, 2))
    images = {role: resample(segmenter.images[role], grid) for role in scales}
    cropped = {name: resample(lesion.with_array(mask), grid).array for name, mask in segments.items()}
    get_fine_logits = cache(lambda: fine_logits or segmenter.predict_fine(lesion))
    enhancement = None
    if "t1c" in segmenter.scales:
        enhancement = Volume(segmenter.scales["t1c"].standardize(images["t1c"].array, grid), grid.affine)
    normalized = {role: image.with_array(scales[role].normalized(image.array)) for role, image in images.items()}
    fluid = fluid_on(grid, normalized, scales)

    def predict_zones() -> np.ndarray:
        zones = get_fine_logits().assign_zones(grid)
        if enhancement and not (zones == Zone.ENHANCING)[resample(lesion, grid).array].any():
            # A nodule that the network misses must not pass for a complete response.
            native = segmenter.scales["t1"].standardize(images["t1"].array, grid) if "t1" in segmenter.scales else 0
            is_bright = enhancement.array - np.fmax(native, 0) > _MIN_NODULE_SPREADS
            zones[opened(enhancement.with_array(is_bright), _MIN_NODULE_RADIUS_MM).array] = Zone.ENHANCING
        return zones

    labels, notes = zones_of(cropped, enhancement, fluid, predict_zones)
    logits = get_fine_logits() if fine_logits or get_fine_logits.cache_info().currsize else segmenter.coarse_logits
    return Volume(labels, grid.affine), logits.find_nonviable(), notes
