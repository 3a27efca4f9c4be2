"""One DICOM image series, classic or enhanced, as a volume whose slices remember their files."""

import struct
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.pixels import pixel_array
from pydicom.uid import CTImageStorage, EnhancedMRImageStorage, MRImageStorage

from gliomakit.core.errors import InputError
from gliomakit.core.volume import RAS_TO_LPS, Volume
from gliomakit.io.images import MOST_VOXELS, check_field_of_view

MOST_FILES = 20_000

_SAME_PLACE_MM = 0.1
_SLICE_CLASSES = (MRImageStorage, EnhancedMRImageStorage, CTImageStorage)
_DAMAGED = (AttributeError, BytesLengthException, EOFError, LookupError, RuntimeError, TypeError, ValueError)
_GROUPS = {  # where an enhanced image keeps what a classic one has at its top level
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    **dict.fromkeys(("PixelSpacing", "SliceThickness"), "PixelMeasuresSequence"),
    **dict.fromkeys(("RescaleSlope", "RescaleIntercept"), "PixelValueTransformationSequence"),
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
}


@dataclass(frozen=True)
class Slice:
    """What another object needs to refer to a slice. `frame` counts from 1, in an enhanced image."""

    path: Path
    sop_class: str
    uid: str
    series_uid: str
    frame: int | None = None


@dataclass(frozen=True, eq=False)
class Series:
    """`volume` has i along the rows and k along the slices' normal; a gantry tilt shows as shear in its affine.

    Of a series that repeats its positions, it is the first volume. `header` is that of one slice.
    """

    volume: Volume
    slices: list[Slice]
    header: Dataset


@dataclass(frozen=True, eq=False)
class _Frame:
    image: Dataset
    slice: Slice
    position: np.ndarray
    plane: tuple[float, ...]  # orientation, pixel spacing, rows and columns


def read_series(folder: Path, series: str | None = None, wanted: Callable[[Volume], bool] | None = None) -> Series:
    """The image series under a folder. Of several, the one with the number or UID `series`, else the `wanted` one."""
    with warnings.catch_warnings(action="ignore"):  # pydicom warns of each vendor's tag that bends the standard
        groups: dict[tuple[str, str], list[Dataset]] = {}
        for image in _images(folder):
            groups.setdefault((image.get("PatientID", ""), image.get("SeriesInstanceUID", "")), []).append(image)
        offered = {key: g for key, g in groups.items() if g[0].get("SOPClassUID") in _SLICE_CLASSES} or groups
        found = [g for (_, uid), g in groups.items() if series in (uid, str(g[0].get("SeriesNumber")))]
        found = found if series else list(offered.values())
        if len(found) == 1:
            return _assembled(folder, found[0])
        known, unusable = [], ""
        for images in found if wanted and not series else ():
            try:
                candidate = _assembled(folder, images)
                known += [candidate] if wanted and wanted(candidate.volume) else []
            except InputError as problem:  # a localizer, or the wanted series with a damaged file
                unusable += f"\nSeries {images[0].get('SeriesNumber')} cannot be used: {problem}"
        if len(known) == 1:
            return known[0]
        listed = "; ".join(
            f"{g[0].get('SeriesNumber')} {g[0].get('SeriesDescription', '')!r} in {Path(g[0].filename).parent}"
            for g in list(found or offered.values())[:20]
        )
    raise InputError(
        f"{folder} holds {len(found) or 'no'} series{f' numbered {series}' if series else ''}. Give the folder of "
        f"the one that the surgeon navigates on, or its number as --series. There are: {listed}.{unusable}"
    )


def frame_value(image: Dataset, frame: int | None, keyword: str) -> Any:
    """A tag of a classic image, or of one frame of an enhanced image."""
    if frame is None:
        return image.get(keyword)
    for groups in (image.PerFrameFunctionalGroupsSequence[frame - 1], *image.get("SharedFunctionalGroupsSequence", ())):
        if group := groups.get(_GROUPS[keyword]):
            return group[0].get(keyword)
    return None


def _images(folder: Path) -> list[Dataset]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the DICOM series.")
    paths = []
    for path in folder.rglob("*"):
        paths.append(path)
        if len(paths) > MOST_FILES:
            raise InputError(f"{folder} holds more than {MOST_FILES:,} files. Give the folder of the one series.")
    images: list[Dataset] = []
    for path in sorted(filter(Path.is_file, paths)):
        try:
            image = pydicom.dcmread(path, defer_size="1 MB" if len(paths) < 600 else "8 KB")
        except InvalidDicomError:
            continue
        except (*_DAMAGED, struct.error) as error:
            raise InputError(f"{path} is damaged ({error}). Copy the series again.") from error
        if "Rows" in image:
            images.append(image)
        elif image.file_meta.get("MediaStorageSOPClassUID") in _SLICE_CLASSES:
            raise InputError(f"{path} is damaged: it ends before its image. Copy the series again.")
    if not images:
        raise InputError(f"{folder} holds no DICOM image. Give the folder that holds the series.")
    return images


def _assembled(folder: Path, images: list[Dataset]) -> Series:
    if "MOSAIC" in images[0].get("ImageType", ()):
        raise InputError(
            f"{folder} is a Siemens mosaic: its slices are tiles of one picture, which no other DICOM object can "
            "refer to. Give the anatomical series that the surgeon navigates on."
        )
    stack, affine = _stack(folder, [frame for image in images for frame in _readable(image, _frames)])
    volume = Volume(_voxels(folder, stack), affine)
    check_field_of_view(folder, volume.grid.shape, volume.grid.spacing_mm)
    return Series(volume, [frame.slice for frame in stack], stack[0].image)


def _readable(image: Dataset, read: Callable[[Dataset], Any]) -> Any:
    try:
        return read(image)
    except _DAMAGED as error:
        raise InputError(
            f"{image.filename} is damaged, or is no gray slice with a position in the patient ({error}). "
            "Export the original series again."
        ) from error


def _frames(image: Dataset) -> list[_Frame]:
    numbers = range(1, image.NumberOfFrames + 1) if "PerFrameFunctionalGroupsSequence" in image else [None]
    uid, series_uid = image.get("SOPInstanceUID", ""), image.get("SeriesInstanceUID", "")
    whole = Slice(Path(image.filename), image.SOPClassUID, uid, series_uid)
    frames = []
    for number in numbers:
        position, orientation, spacing = (
            np.asarray_chkfinite(list(frame_value(image, number, keyword)), float).reshape(count)
            for keyword, count in (("ImagePositionPatient", 3), ("ImageOrientationPatient", 6), ("PixelSpacing", 2))
        )
        plane = (*orientation, *spacing, image.Rows, image.Columns)
        frames.append(_Frame(image, replace(whole, frame=number), position, plane))
    return frames


def _stack(folder: Path, frames: list[_Frame]) -> tuple[list[_Frame], np.ndarray]:
    """The first frame at each position, in order along the normal, and their affine."""
    plane = np.array(Counter(frame.plane for frame in frames).most_common(1)[0][0])
    parallel = np.abs(np.array([frame.plane for frame in frames]) - plane).max(axis=1) < 1e-3
    if (~parallel).sum() > 1:  # one odd picture is the scout that some scanners put into a reformatted series
        raise InputError(f"The slices in {folder} differ in direction or size, as in a localizer. Give a 3D series.")
    frames = [frame for frame, keep in zip(frames, parallel, strict=True) if keep]
    along_row, along_column = plane[:3], plane[3:6]
    normal = np.cross(along_row, along_column)
    if abs(np.linalg.norm(normal) - 1) > 1e-2 or plane[6:8].min() <= 0:
        raise InputError(f"{folder} states an impossible orientation or pixel spacing. Export the series again.")
    depths = np.array([frame.position for frame in frames]) @ normal
    order = np.argsort(depths, kind="stable")
    places = np.split(order, np.flatnonzero(np.diff(depths[order]) > _SAME_PLACE_MM) + 1)
    stack = [frames[at[0]] if len(at) == 1 else min((frames[n] for n in at), key=_acquisition_order) for at in places]
    if len(stack) < 2:
        raise InputError(f"{folder} holds a single slice. Give the whole series.")
    positions = np.array([frame.position for frame in stack])
    step = (positions[-1] - positions[0]) / (len(stack) - 1)
    if np.linalg.norm(positions - positions[0] - np.outer(range(len(stack)), step), axis=1).max() > _SAME_PLACE_MM:
        steps_mm = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        raise InputError(
            f"The slices in {folder} are unevenly spaced: {steps_mm.max():.2f} mm after "
            f"{stack[steps_mm.argmax()].slice.path.name}, {steps_mm.min():.2f} mm elsewhere. Is a file missing? "
            "Copy the whole series again."
        )
    lps = np.eye(4)
    lps[:3] = np.column_stack([along_row * plane[7], along_column * plane[6], step, positions[0]])
    return stack, RAS_TO_LPS @ lps


def _acquisition_order(frame: _Frame) -> tuple[float, ...]:
    """Diffusion series begin with their unweighted volume here, since Philips numbers its images in any order."""
    return frame.image.get("DiffusionBValue") or 0, frame.image.get("InstanceNumber") or 0, frame.slice.frame or 0


def _voxels(folder: Path, stack: list[_Frame]) -> np.ndarray:
    if (count := len(stack) * stack[0].image.Rows * stack[0].image.Columns) > MOST_VOXELS:
        raise InputError(f"{folder} has {count:,} voxels; the limit is {MOST_VOXELS:,}.")
    files = {frame.slice.path: frame.image for frame in stack}
    pixels = {path: _readable(image, _pixels) for path, image in files.items()}
    planes = []
    for frame in stack:
        plane = pixels[frame.slice.path][(frame.slice.frame or 1) - 1]
        slope = frame_value(frame.image, frame.slice.frame, "RescaleSlope") or 1
        intercept = frame_value(frame.image, frame.slice.frame, "RescaleIntercept") or 0
        planes.append(plane if (slope, intercept) == (1, 0) else plane * np.float32(slope) + np.float32(intercept))
    return np.stack(planes).T


def _pixels(image: Dataset) -> np.ndarray:
    """A file's stored values, by frame, row and column."""
    shape = (int(image.get("NumberOfFrames") or 1), image.Rows, image.Columns)
    syntax = image.file_meta.TransferSyntaxUID
    if syntax.is_compressed:  # ITK decodes lossless JPEG, the archives' usual choice, and pydicom alone does not
        rescaled = sitk.GetArrayFromImage(sitk.ReadImage(str(image.filename), imageIO="GDCMImageIO")).reshape(shape)
        first = 1 if "PerFrameFunctionalGroupsSequence" in image else None
        slope, intercept = (frame_value(image, first, f"Rescale{part}") for part in ("Slope", "Intercept"))
        return rescaled if (slope or 1, intercept or 0) == (1, 0) else (rescaled - (intercept or 0)) / (slope or 1)
    return pixel_array(image, view_only=True).reshape(shape)
