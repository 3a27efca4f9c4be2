"""Radiomic features of a region, by pyradiomics (van Griethuysen 2017)."""

import logging
from collections.abc import Collection
from typing import Any

import numpy as np

from gliomakit.core.itk import to_itk
from gliomakit.core.volume import Volume, bounding_box
from gliomakit.features.radiomics_settings import require_pyradiomics

INTENSITY_CLASSES = ("firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")
MARGIN_VOXELS = 4  # the six taps of coif1 reach three voxels from their center


def intensity_features(image: Volume, mask: Volume, wavelet: str | None = None, **settings: Any) -> dict[str, float]:
    """First-order and texture features of an image and, if `wavelet` names one, of its bands.

    `mask` is bool, on the image's grid; a grid of one slice is treated as 2D. `settings` and the features' names are
    those of pyradiomics. The values are those that it gives for the whole image, but only the region's surroundings
    are filtered, so its own `normalize` and `resampledPixelSpacing` do not belong here.
    """
    image_types: dict[str, Any] = {"Original": {}} | ({"Wavelet": {"wavelet": wavelet}} if wavelet else {})
    return _extract(image, mask, INTENSITY_CLASSES, image_types, settings)


def shape_features(mask: Volume) -> dict[str, float]:
    """The shape and size of a bool mask, in mm."""
    return _extract(mask, mask, ["shape2D" if mask.grid.shape[2] == 1 else "shape"], {}, {})


def pyradiomics_version() -> str:
    require_pyradiomics()
    import radiomics

    return str(radiomics.__version__)


def _extract(
    image: Volume, mask: Volume, classes: Collection[str], image_types: dict[str, Any], settings: dict[str, Any]
) -> dict[str, float]:
    require_pyradiomics()
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.getLogger("radiomics").setLevel(logging.ERROR)  # it warns of redundant features at every call
    extractor = RadiomicsFeatureExtractor(**settings | {"additionalInfo": False})
    extractor.enabledImagetypes = image_types
    extractor.enabledFeatures = {name: [] for name in classes}
    box = bounding_box(mask.array, MARGIN_VOXELS)
    pair = [to_itk(volume.crop(box)) for volume in (image, mask)]
    if mask.grid.shape[2] == 1:
        pair = [volume[:, :, 0] for volume in pair]
    with np.errstate(invalid="ignore", divide="ignore"):
        return {name: float(value) for name, value in extractor.execute(*pair).items()}
