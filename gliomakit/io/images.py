"""Image files: NIfTI, NRRD and MetaImage.

NIfTI goes through nibabel, because ITK's reader turns NaN into 0 and drops shear.
"""

import math
import os
import zlib
from pathlib import Path
from typing import IO, Any

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from numpy.typing import ArrayLike

from gliomakit.core.errors import InputError
from gliomakit.core.itk import from_itk, to_itk
from gliomakit.core.volume import Grid, Volume, packed

NIFTI_SUFFIXES = (".nii.gz", ".nii")
SUFFIXES = (*NIFTI_SUFFIXES, ".nrrd", ".nhdr", ".mha", ".mhd")
MOST_VOXELS = 2**30  # per file, frames included: 1024 × 1024 × 1024
MAX_FIELD_OF_VIEW_MM = 1200  # over twice an MR scanner's, and less than 10 times the length of any brain

_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_SCANNER_CODE, _COMMENT_CODE = 1, 6
_NO_FRAME = "{} does not say where its voxels lie in the patient. Convert it from DICOM again."
_ISAL_ERROR: Any = isal_zlib.error  # its stub declares the class as an instance
_DAMAGED = (OSError, EOFError, RuntimeError, zlib.error, _ISAL_ERROR, ImageFileError, HeaderDataError)


def image_stem(path: Path) -> str | None:
    """A file's name without its image suffix, or None if it is no image."""
    return next((path.name[: -len(suffix)] for suffix in SUFFIXES if path.name.lower().endswith(suffix)), None)


def read_volume(path: str | Path) -> Volume:
    """A 3D image, as stored."""
    volume, _ = read_image(Path(path))
    if volume.array.ndim != 3:
        raise InputError(f"{path} holds {volume.array.shape[3]} volumes where one is needed. Save a single 3D volume.")
    return volume


def read_image(path: Path) -> tuple[Volume, dict[str, str]]:
    """A 3D or 4D image, and the text fields of its header."""
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    try:
        volume, fields = _read_nifti(path) if _is_nifti(path) else _read_with_itk(path)
    except _DAMAGED as error:  # the libraries' own words mislead: a cut MetaImage is "no such file"
        if not os.access(path, os.R_OK):
            raise InputError(f"{path} may not be read. Change its permissions.") from error
        beside = ", with the data file that it names" if path.suffix.lower() in (".nhdr", ".mhd") else ""
        raise InputError(f"{path} is damaged, cut short or no image. Copy or convert it again{beside}.") from error
    if volume.array.dtype.kind not in "iuf":
        raise InputError(f"{path} holds color or complex values. Save the magnitude image.")
    if not np.isfinite(volume.affine).all() or volume.grid.voxel_ml < 1e-9:
        raise InputError(_NO_FRAME.format(path))
    shape = volume.array.shape
    frames = math.prod(shape[3:])
    return volume.with_array(volume.array.reshape(shape[:3] + ((frames,) if frames > 1 else ()), order="A")), fields


def voxel_count(path: Path) -> int:
    """Frames included, from the header alone. 0 if that cannot be read."""
    try:
        return math.prod(nib.load(path).shape if _is_nifti(path) else _shape_of(_itk_reader(path)))
    except _DAMAGED:
        return 0


def read_comments(path: Path) -> list[bytes]:
    """The comments in the header of a NIfTI file that is known to be readable. Other formats have none."""
    extensions = nib.load(path).header.extensions if _is_nifti(path) else []
    return [extension.content for extension in extensions if extension.get_code() == _COMMENT_CODE]


def check_field_of_view(path: Path, shape: ArrayLike, spacing_mm: ArrayLike) -> None:
    """Refuse a voxel size in the wrong unit, which would exhaust memory once the image is resampled to 1 mm."""
    extent_mm = np.multiply(shape, spacing_mm).max()
    if extent_mm > MAX_FIELD_OF_VIEW_MM:
        voxel_size = " × ".join(f"{size:.4g}" for size in np.ravel(spacing_mm))
        raise InputError(
            f"{path} states a voxel size of {voxel_size} mm, which gives a field of view of {extent_mm:,.0f} mm; the "
            f"limit for a head scan is {MAX_FIELD_OF_VIEW_MM:,} mm. The voxel size or its unit is wrong. Correct the "
            "header, or convert the scanner's original files again."
        )


def write_volume(volume: Volume, path: str | Path, description: str = "", comment: bytes = b"") -> None:
    """Write by suffix: NIfTI (3D or 4D, with both qform and sform, and any `comment`), or 3D NRRD or MetaImage."""
    if not _is_nifti(Path(path)):
        itk_image = to_itk(volume)
        if description:
            itk_image.SetMetaData("description", description)
        write_itk(itk_image, Path(path))
        return
    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    if array.ndim == 3 and array.strides[0] != array.itemsize:
        array = packed(array.T).T
    image = nib.Nifti1Image(array, volume.affine, dtype=array.dtype)
    image.set_sform(volume.affine, _SCANNER_CODE)
    image.set_qform(volume.affine, _SCANNER_CODE)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description.encode("ascii", "replace")[:79]
    if comment:
        image.header.extensions.append(nib.nifti1.Nifti1Extension(_COMMENT_CODE, comment))
    with _opened(Path(path), "wb") as stream:
        image.to_stream(stream)


def write_itk(image: sitk.Image, path: Path) -> None:
    """Compressed, and read back, because ITK does not always tell that a write failed."""
    try:
        sitk.WriteImage(image, path, useCompression=True, compressionLevel=1)
        sitk.ReadImage(path)
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written. Check its name and folder, and the free space.") from error


def _is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI_SUFFIXES)


def _opened(path: Path, mode: str) -> igzip.IGzipFile | IO[Any]:
    """ISA-L's gzip reads twice and writes several times as fast as Python's own."""
    return igzip.IGzipFile(path, mode, compresslevel=1, mtime=0) if path.suffix.lower() == ".gz" else path.open(mode)


def _read_nifti(path: Path) -> tuple[Volume, dict[str, str]]:
    image = nib.load(path, mmap=False)
    _check_shape(path, image.shape)
    qform, qform_code = image.header.get_qform(coded=True)
    sform, sform_code = image.header.get_sform(coded=True)
    if not (qform_code or sform_code):
        raise InputError(_NO_FRAME.format(path))
    # With any other sform code, Slicer goes by the qform, and FSL and SPM by the sform.
    shape = image.shape[:3]
    if qform_code and sform_code > _SCANNER_CODE and not Grid(shape, qform).matches(Grid(shape, sform), 0.1):
        raise InputError(
            f"{path} states two different positions (qform and sform), and viewers disagree on which counts. "
            "Open it in the program in which it looks right and save it again, or make the two equal."
        )
    affine = image.affine.copy()
    affine[:3] *= _MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    check_field_of_view(path, shape, Grid(shape, affine).spacing_mm)
    if qform_code and sform_code == _SCANNER_CODE and _is_sform_ambiguous(image.header):
        raise InputError(
            f"{path} has an sform that is sheared or scaled relative to its qform, and viewers disagree on which "
            "counts. Open it in the program in which it looks right and save it again, or make the two equal."
        )
    with _opened(path, "rb") as stream:
        stored = type(image).from_stream(stream).dataobj
        scaled = (stored.slope, stored.inter) != (1, 0)
        array = np.empty(stored.shape, np.float32 if scaled else stored.dtype.newbyteorder("="), order="F")
        try:
            for last in range(array.shape[-1]):  # all at once, the image would be in memory twice
                array[..., last] = stored[..., last]
        except ValueError:
            raise EOFError("it ends too early") from None
        stream.read(1)  # gzip checks its sum at the end
    return Volume(array, affine), {}


def _is_sform_ambiguous(header: Any) -> bool:
    """Whether the sform has a shear or scale that ITK drops, and the qform is not merely its shear-free encoding.

    A qform cannot hold shear, so `write_volume` stores the nearest rotation in it. Such a file states one position.
    """
    sform = Grid(header.get_data_shape()[:3], header.get_sform())
    if not np.isfinite(sform.affine).all() or not sform.voxel_ml:
        return False  # `read_image` refuses it
    as_in_itk = sform.affine.copy()
    as_in_itk[:3, :3] = sform.axes * header["pixdim"][1:4]
    if sform.matches(Grid(sform.shape, as_in_itk), 0.1):
        return False
    encoded = header.copy()
    encoded.set_qform(sform.affine)
    # The stored quaternions are compared, since decoding one near 180° amplifies its float32 rounding.
    actual, expected = (np.array([one[f"quatern_{name}"] for name in "bcd"]) for one in (header, encoded))
    return not (
        any(np.allclose(actual, sign * expected, atol=1e-5) for sign in (1, -1))
        and np.allclose(header["pixdim"][:4], encoded["pixdim"][:4])
        and np.allclose(header.get_qform()[:3, 3], sform.affine[:3, 3], atol=0.01)
    )


def _read_with_itk(path: Path) -> tuple[Volume, dict[str, str]]:
    reader = _itk_reader(path)
    _check_shape(path, _shape_of(reader), reader.GetDimension())
    check_field_of_view(path, reader.GetSize()[:3], reader.GetSpacing()[:3])
    fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    if fields.get("ITK_InputFilterName") == "NrrdImageIO" and "NRRD_space" not in fields:
        raise InputError(_NO_FRAME.format(path))
    return from_itk(reader.Execute()), fields


def _itk_reader(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _shape_of(reader: sitk.ImageFileReader) -> tuple[int, ...]:
    return (*reader.GetSize(), reader.GetNumberOfComponents())


def _check_shape(path: Path, shape: tuple[int, ...], dimension: int = 3) -> None:
    if min(len(shape), dimension) < 3:
        raise InputError(f"{path} is a 2D picture. Save the whole 3D volume.")
    if math.prod(shape) > MOST_VOXELS:
        raise InputError(f"{path} has {math.prod(shape):,} voxels; the limit is {MOST_VOXELS:,}. Crop it.")
