"""Reading a bundle's files back, and comparing what they hold with the plan, in world space."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset

from gliomakit.core.errors import InputError
from gliomakit.core.resample import resample
from gliomakit.core.volume import RAS_TO_LPS, Volume, transform_points
from gliomakit.export.bundle import Bundle
from gliomakit.export.contours import filled
from gliomakit.export.files import STL_HEADER_BYTES, TRIANGLE, surface_name
from gliomakit.export.gray_series import PROBABILITY_SCALE
from gliomakit.export.plan import ANATOMY_GRAY, Region, occupied
from gliomakit.io.dicom_mr import as_stored
from gliomakit.io.dicom_series import frame_value, read_series
from gliomakit.io.images import read_volume
from gliomakit.io.points import read_points
from gliomakit.io.sheets import read_sheet

_TOLERANCE_MM = 0.05


def check_drawing(bundle: Bundle) -> None:
    """The voxels to be written lie where the plan has its regions and targets.

    A target may be off by half a voxel. So may a region's center, or by 0.5 mm, plus its sampling error.
    """
    for planned, drawn in zip(bundle.plan.regions, bundle.regions, strict=True):
        points = planned.points_ras
        sampling_mm = 3 * np.sqrt(points.var(axis=0).sum() / np.count_nonzero(drawn.mask.array))
        allowed_mm = max(0.5, np.linalg.norm(bundle.grid.spacing_mm) / 2) + sampling_mm
        _require(np.linalg.norm(drawn.center_ras - points.mean(axis=0)) <= allowed_mm, drawn.name, "the drawing")
    for ras, sphere in zip(bundle.plan.targets.ras, bundle.spheres, strict=True):
        offset = bundle.grid.to_index(sphere.center_ras) - bundle.grid.to_index(ras)
        _require(np.abs(offset).max() <= 0.501, sphere.name, "the drawing")


def check_anatomy(bundle: Bundle, folder: Path) -> None:
    wanted = as_stored(bundle.destination.anatomy).array
    _require(np.array_equal(_series(bundle, folder).array, wanted), "the anatomy", folder.name)


def check_reference(bundle: Bundle, folder: Path) -> None:
    sources = dict.fromkeys(image.path for image in bundle.destination.slices)
    for source, copy in zip(sources, sorted(folder.iterdir()), strict=True):
        _require(source.read_bytes() == copy.read_bytes(), "the anatomy", folder.name)


def check_burn_in(bundle: Bundle, folder: Path) -> None:
    series = _series(bundle, folder)
    marked = occupied(series.with_array(series.array > ANATOMY_GRAY))
    burned = [region for region in bundle.objects if region.gray]
    _require((marked is None) == (not burned), "the burn-in", folder.name)
    if marked:
        _check_painted(
            resample(series, marked.grid, nearest=True), [(r, r.gray or 0) for r in burned], ANATOMY_GRAY, folder.name
        )


def check_probability(bundle: Bundle, folder: Path) -> None:
    _check_values(bundle, _series(bundle, folder), PROBABILITY_SCALE, folder.name)


def check_parametric_map(bundle: Bundle, folder: Path) -> None:
    image = _only_object(bundle, folder)
    frames = image.pixel_array.reshape(-1, image.Rows, image.Columns)
    _check_values(bundle, _stacked(image, frames, range(len(frames))), 1, folder.name)


def check_segmentation(bundle: Bundle, folder: Path) -> None:
    image = _only_object(bundle, folder)
    shape = (image.NumberOfFrames, image.Rows, image.Columns)
    bits = np.unpackbits(np.frombuffer(image.PixelData, np.uint8), count=np.prod(shape), bitorder="little")
    owners = np.array([frame_value(image, number + 1, "ReferencedSegmentNumber") for number in range(shape[0])])
    for segment, region in zip(image.SegmentSequence, bundle.objects, strict=True):
        found = _stacked(
            image, bits.view(bool).reshape(shape), np.flatnonzero(owners == segment.SegmentNumber).tolist()
        )
        _check_mask(found, region, folder.name)


def check_structures(bundle: Bundle, folder: Path) -> None:
    for item, region in zip(_only_object(bundle, folder).ROIContourSequence, bundle.objects, strict=True):
        grid, polygons = region.mask.grid, defaultdict(list)
        to_index = np.linalg.inv(RAS_TO_LPS @ grid.affine)
        for contour in item.ContourSequence:
            text = contour.get_item("ContourData").value  # as bytes: pydicom would make an object of each number
            index = transform_points(to_index, np.array(text.split(b"\\"), float).reshape(-1, 3))
            k = round(index[0, 2])
            within = (index > -0.51).all() and (index < np.subtract(grid.shape, 0.49)).all()
            _require(within and np.abs(index[:, 2] - k).max() < 0.01, region.name, folder.name)
            polygons[k].append(index[:, :2])
        found = np.zeros(grid.shape, bool)
        for k, in_slice in polygons.items():
            found[:, :, k] = filled(in_slice, grid.shape)
        _check_mask(region.mask.with_array(found), region, folder.name)


def check_files(bundle: Bundle, folder: Path) -> None:
    for suffix in ("nii", "nrrd"):
        _require(read_volume(folder / f"anatomy.{suffix}").grid.matches(bundle.grid), "the anatomy", suffix)
        labels = read_volume(folder / f"labels.{suffix}")
        marked = occupied(labels) or labels.crop((slice(1),) * 3)
        _check_painted(marked, [(region, region.label) for region in reversed(bundle.regions)], 0, f"labels.{suffix}")
        if bundle.probability:
            _check_values(bundle, read_volume(folder / f"probability.{suffix}"), 1, f"probability.{suffix}")
    for number, region in enumerate(bundle.objects, 1):
        path = folder / surface_name(number, region)
        lps = np.fromfile(path, TRIANGLE, offset=STL_HEADER_BYTES)["corners"].reshape(-1, 3)
        index = transform_points(np.linalg.inv(RAS_TO_LPS @ region.mask.affine), lps).T.copy()
        gaps = [index.min(axis=1) + 0.5, index.max(axis=1) + 0.5 - region.mask.grid.shape]
        _require(np.abs(gaps).max() < 0.01, region.name, path.name)
    if bundle.spheres:
        rows = read_sheet(folder / "targets.csv", dict.fromkeys("ras", ()), "ras").rows
        lines = (folder / "targets.tag").read_text("ascii").partition("Points =\n")[2].splitlines()
        for name, found in {
            "targets.mrk.json": read_points(folder / "targets.mrk.json").ras,
            "targets.csv": np.array([[row[axis] for axis in "ras"] for row in rows], float),
            "targets.tag": np.array([line.split()[:3] for line in lines], float),
        }.items():
            _require(np.abs(found - bundle.plan.targets.ras).max() < _TOLERANCE_MM, "a target", name)


def _require(holds: object, what: str, where: str) -> None:
    if not holds:
        raise InputError(
            f"Read back from {where}, {what} is not as the map has it, so no bundle was written. "
            "Check the disk, or try a reference series with thinner slices."
        )


def _check_identity(bundle: Bundle, image: Dataset, where: str) -> None:
    for keyword in ("PatientID", "PatientName", "StudyInstanceUID", "FrameOfReferenceUID"):
        _require(str(image.get(keyword) or "") == str(bundle.destination.study[keyword] or ""), keyword, where)


def _series(bundle: Bundle, folder: Path) -> Volume:
    """A gray series, in the bundle's voxel order."""
    series = read_series(folder)
    _check_identity(bundle, series.header, folder.name)
    _require(series.volume.grid.matches(bundle.grid, _TOLERANCE_MM), "the grid", folder.name)
    return series.volume


def _only_object(bundle: Bundle, folder: Path) -> Dataset:
    image = pydicom.dcmread(next(folder.iterdir()))
    _check_identity(bundle, image, folder.name)
    return image


def _stacked(image: Dataset, frames: np.ndarray, numbers: Sequence[int]) -> Volume:
    """Frames that follow each other, as a volume placed by their own tags."""
    positions = np.array([list(frame_value(image, n + 1, "ImagePositionPatient")) for n in numbers], float)
    directions = np.array(frame_value(image, 1, "ImageOrientationPatient"), float).reshape(2, 3)
    lps = np.eye(4)
    lps[:3, :2] = directions.T * np.array(frame_value(image, 1, "PixelSpacing"), float)[::-1]
    alone = np.cross(*directions) * float(frame_value(image, 1, "SliceThickness"))
    lps[:3, 2] = (positions[-1] - positions[0]) / (len(numbers) - 1) if len(numbers) > 1 else alone
    lps[:3, 3] = positions[0]
    expected = transform_points(lps, np.outer(range(len(numbers)), (0, 0, 1)))
    _require(np.abs(positions - expected).max() < _TOLERANCE_MM, "a frame", image.Modality)
    return Volume(frames[numbers[0] : numbers[-1] + 1].T, RAS_TO_LPS @ lps)


def _check_mask(found: Volume, region: Region, where: str) -> None:
    part = occupied(found)
    same = part and part.grid.matches(region.mask.grid, _TOLERANCE_MM) and np.array_equal(part.array, region.mask.array)
    _require(same, region.name, where)


def _check_painted(found: Volume, painted: Sequence[tuple[Region, int]], background: int, where: str) -> None:
    """`found` holds these values, each painted over the earlier ones, and nothing else above the background."""
    wanted = np.zeros(found.grid.shape, found.array.dtype)
    for region, value in painted:
        index = found.grid.to_index(region.points_ras)
        voxels = np.rint(index).astype(int)
        on_voxels = np.abs(index - voxels).max() * found.grid.spacing_mm.min() < _TOLERANCE_MM
        _require(on_voxels and voxels.min() >= 0 and (voxels < found.grid.shape).all(), region.name, where)
        wanted[tuple(voxels.T)] = value
    _require(np.array_equal(np.where(found.array > background, found.array, 0), wanted), "a region", where)


def _check_values(bundle: Bundle, found: Volume, scale: float, where: str) -> None:
    assert bundle.probability is not None
    values = resample(found, bundle.probability.grid, nearest=True, outside=0).array
    nothing_else = np.count_nonzero(found.array != 0) == np.count_nonzero(values)
    _require(nothing_else and np.abs(values / scale - bundle.probability.array).max() < 2e-3, "the probability", where)
