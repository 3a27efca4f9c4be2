"""A volume as a plain MR series: one slice per file, unsigned 16 bit, one window, no rescaling."""

from pathlib import Path

import numpy as np
from pydicom.uid import MRImageStorage

from gliomakit.core.volume import RAS_TO_LPS, Grid, Volume, transform_points
from gliomakit.io.dicom_encoding import Tags, write_instances
from gliomakit.io.dicom_series import Slice
from gliomakit.io.dicom_study import new_series, new_uid

_MOST_STORED = 32767  # some receivers read 16 bits as signed


def write_mr_series(
    volume: Volume, folder: Path, study: Tags, number: int, description: str, tags: Tags | None = None
) -> list[Slice]:
    """Write slice k as file k + 1, with i along its rows. `tags` add to the series' own, or replace them.

    Unsigned 16-bit voxels are written as they are, and others through `as_stored`.
    """
    array = as_stored(volume).array
    brightest = max(int(array.max()), 1)
    shared = {
        **new_series(study, MRImageStorage, "MR", number, description),
        **dict.fromkeys(("PatientPosition", "ScanOptions", "RepetitionTime", "EchoTime", "EchoTrainLength")),
        **plane_tags(volume.grid),
        **pixel_tags(volume.grid, 16),
        "ImageType": ["DERIVED", "SECONDARY", "OTHER"],
        "BodyPartExamined": "BRAIN",
        "ScanningSequence": "RM",
        "SequenceVariant": "NONE",
        "MRAcquisitionType": "3D",
        "WindowCenter": brightest / 2,
        "WindowWidth": brightest,
        **(tags or {}),
    }
    folder.mkdir(parents=True)
    slices = [
        Slice(folder / f"IM{k + 1:05}.dcm", MRImageStorage, new_uid(), shared["SeriesInstanceUID"])
        for k in range(array.shape[2])
    ]
    files = {
        image.path: {
            "SOPInstanceUID": image.uid,
            "InstanceNumber": k + 1,
            "ImagePositionPatient": position,
            "PixelData": array[:, :, k].tobytes(order="F"),
        }
        for k, (image, position) in enumerate(zip(slices, slice_positions_lps(volume.grid), strict=True))
    }
    write_instances(shared, files)
    return slices


def as_stored(volume: Volume) -> Volume:
    """Unsigned 16-bit voxels: whole numbers that fit are kept, and all else is stretched over 0 to 32767."""
    if volume.array.dtype == np.uint16:
        return volume
    finite = np.isfinite(volume.array)
    low, high = (float(end(volume.array, initial=0, where=finite)) for end in (np.min, np.max))
    array = volume.array if finite.all() else np.where(finite, volume.array, low)
    if low < 0 or high > _MOST_STORED or (array != np.rint(array)).any():
        array = np.rint((array - low) * (_MOST_STORED / (high - low)))
    return volume.with_array(array.astype(np.uint16))


def as_axial(volume: Volume) -> Volume:
    """A view in the voxel order of an axial series: i toward the left, j toward the back, k toward the top."""
    return volume.canonical().crop((slice(None, None, -1), slice(None, None, -1), slice(None)))


def plane_tags(grid: Grid) -> Tags:
    """The orientation and the spacings of a grid's slices. The first pixel spacing is that between rows."""
    directions = (RAS_TO_LPS @ grid.affine)[:3, :2] / grid.spacing_mm[:2]
    step_mm = abs(np.cross(*(grid.affine[:3, :2] / grid.spacing_mm[:2]).T) @ grid.affine[:3, 2])
    return {
        "ImageOrientationPatient": directions.T.round(10) + 0.0,
        "PixelSpacing": grid.spacing_mm[1::-1],
        "SliceThickness": step_mm,
        "SpacingBetweenSlices": step_mm,
    }


def pixel_tags(grid: Grid, bits: int) -> Tags:
    """Unsigned gray pixels."""
    return {
        "Columns": grid.shape[0],
        "Rows": grid.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": 0,
    }


def slice_positions_lps(grid: Grid) -> np.ndarray:
    return transform_points(RAS_TO_LPS @ grid.affine, np.outer(np.arange(grid.shape[2]), (0, 0, 1))).round(6) + 0.0
