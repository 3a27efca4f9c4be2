"""N4 bias correction (Tustison 2010)."""

import numpy as np
import SimpleITK as sitk

from gliomakit.core.itk import from_itk, to_itk
from gliomakit.core.resample import resample_like
from gliomakit.core.volume import Volume
from gliomakit.prepare.tissue import FEWEST_SAMPLES

_STRIDE = 3  # the field is smooth, so every third voxel of the survey is enough
_ITERATIONS = (30, 30)


def bias_field(coarse: Volume, normal: np.ndarray) -> Volume | None:
    """The factor by which a coarse weighted image is too bright, 1 on average in `normal` brain, where it is fitted.

    The lesion is left out of the fit, which would take it for shading. An image that was standardized has no field.
    """
    sampled = (slice(None, None, _STRIDE),) * 3
    values = np.nan_to_num(coarse.array)
    usable = normal & (values > 0)
    if usable[sampled].sum() < FEWEST_SAMPLES or (values[normal] < 0).mean() > 0.02:
        return None
    image = coarse.with_array(np.where(usable, values / np.median(values[usable]), 1).astype(np.float32))
    corrector = sitk.N4BiasFieldCorrectionImageFilter()
    corrector.SetMaximumNumberOfIterations(_ITERATIONS)
    small = to_itk(image.crop(sampled))
    corrector.Execute(small, to_itk(coarse.with_array(usable).crop(sampled)))
    log_field = from_itk(corrector.GetLogBiasFieldAsImage(small))
    return log_field.with_array(np.exp(log_field.array - log_field.array[usable[sampled]].mean()))


def corrected(image: Volume, field: Volume) -> Volume:
    """The image over the field, as float32 on its own grid. Beyond the field's edge, its last value holds."""
    reach = field.grid.to_index(image.grid.corners_ras)
    room = np.ceil(np.maximum(0, [-reach.min(axis=0), reach.max(axis=0) + 1 - field.grid.shape])).astype(int)
    extended = Volume(np.pad(field.array, room.T, mode="edge"), field.grid.widened(*room).affine)
    divisor = resample_like(extended, image, outside=1).array
    return image.with_array(np.divide(image.array, divisor, out=divisor))
