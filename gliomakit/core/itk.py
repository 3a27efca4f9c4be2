"""Volumes as SimpleITK images, and back. ITK works in LPS."""

import numpy as np
import SimpleITK as sitk

from gliomakit.core.volume import RAS_TO_LPS, Volume


def to_itk(volume: Volume) -> sitk.Image:
    """A copy of a 3D volume."""
    image = sitk.GetImageFromArray(volume.array.T.view(np.uint8) if volume.array.dtype == bool else volume.array.T)
    lps = RAS_TO_LPS @ volume.affine
    spacing = volume.grid.spacing_mm
    image.SetSpacing(spacing.tolist())
    image.SetDirection((lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    return image


def from_itk(image: sitk.Image) -> Volume:
    """A copy of an image. Its fourth dimension, or its components, become the last axis."""
    dimension = image.GetDimension()
    lps = np.eye(4)
    lps[:3, :3] = (np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing())[:3, :3]
    lps[:3, 3] = image.GetOrigin()[:3]
    array = sitk.GetArrayFromImage(image).T
    if image.GetNumberOfComponentsPerPixel() > 1:
        array = np.moveaxis(array, 0, -1)
    return Volume(array, RAS_TO_LPS @ lps)
