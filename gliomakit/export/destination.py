"""The grid and the study that a bundle is written in: the reference's own, wherever the receiver can take them."""

import zlib
from dataclasses import dataclass

import numpy as np

from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume
from gliomakit.export.plan import Plan
from gliomakit.export.receivers import Receiver
from gliomakit.io.dicom_encoding import Tags
from gliomakit.io.dicom_mr import as_axial
from gliomakit.io.dicom_series import Series, Slice
from gliomakit.io.dicom_study import new_study, study_of, valid_value

_AXIAL = np.diag([-1.0, -1.0, 1.0])
_THICKEST_MM, _LARGEST_MATRIX = 2.0, 512  # of an axial series
_LINKING_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "SOPInstanceUID")


@dataclass(frozen=True, eq=False)
class Destination:
    """`slices` are those of `anatomy`. There are none where it is no series that exists and can be referred to."""

    anatomy: Volume
    study: Tags
    slices: list[Slice]


def destination_for(receiver: Receiver, plan: Plan, series: Series | None) -> Destination:
    if series:
        anatomy, study = series.volume, study_of(series.header)
    else:
        anatomy = as_axial(plan.anatomy) if receiver.dicom else plan.anatomy
        study = new_study(_patient_id(plan), plan.origin.patient_id or plan.case, plan.origin.study_date)
    grid = _axial(anatomy) if receiver.axial else _unsheared(anatomy.grid, receiver.square_pixels)
    if not grid.matches(anatomy.grid):
        if np.isinf(anatomy.array).any():  # resampled, it would be a huge number that darkens everything else
            anatomy = anatomy.with_array(np.where(np.isinf(anatomy.array), np.nan, anatomy.array))
        lowest = np.nanmin(anatomy.array)
        return Destination(resample(anatomy, grid, outside=lowest if np.isfinite(lowest) else 0), study, [])
    if not series or (series.slices[0].frame and receiver.classic_only):
        return Destination(anatomy, study, [])
    distinct = len({(image.uid, image.frame) for image in series.slices}) == len(series.slices)
    linkable = distinct and all(valid_value(series.header, keyword) for keyword in _LINKING_UIDS)
    return Destination(anatomy, study, series.slices if linkable else [])


def _patient_id(plan: Plan) -> str:
    """A folder's name, such as `baseline` or `007`, would put the bundle under any other patient who has that ID."""
    checksum = zlib.crc32(plan.anatomy.array[::3, ::3, ::3].tobytes())
    return plan.origin.patient_id or f"GLIOMAKIT-{checksum:08X}"


def _unsheared(grid: Grid, square_pixels: bool) -> Grid:
    """The grid itself or, after a gantry tilt or with oblong pixels, one that has the same slice planes."""
    along_row = grid.affine[:3, 0] / grid.spacing_mm[0]
    normal = np.cross(along_row, grid.affine[:3, 1])
    normal /= np.linalg.norm(normal)
    spacing = np.array([*grid.spacing_mm[:2], normal @ grid.affine[:3, 2]])
    if square_pixels and abs(spacing[0] / spacing[1] - 1) > 1e-6:
        spacing[:2] = spacing[:2].min()
    upright = _covering(grid, np.column_stack([along_row, np.cross(normal, along_row), normal]) * spacing)
    return grid if upright.matches(grid, 0.05) and abs(spacing[1] - grid.spacing_mm[1]) < 1e-5 else upright


def _axial(anatomy: Volume) -> Grid:
    """Untilted slices at most 2 mm apart, with square pixels and a square matrix."""
    source = as_axial(anatomy).grid
    pixel_mm, step_mm = source.spacing_mm[:2].min(), source.spacing_mm[2]
    if np.ptp(source.spacing_mm[:2]) > 1e-4 or np.abs(source.axes - _AXIAL).max() > 1e-4:
        widest_mm = np.ptp(source.corners_ras, axis=0)[:2].max()
        pixel_mm = max(min(pixel_mm, 1.0), widest_mm / (_LARGEST_MATRIX - 3))
    step_mm /= np.ceil(step_mm / _THICKEST_MM - 1e-4)
    grid = _covering(source, _AXIAL * (pixel_mm, pixel_mm, min(step_mm, _THICKEST_MM)))
    spare = np.append(np.subtract(max(grid.shape[:2]), grid.shape[:2]), 0)
    return grid.widened(spare - spare // 2, spare // 2)


def _covering(grid: Grid, steps_mm: np.ndarray) -> Grid:
    """The smallest grid with these steps, as columns, that holds another's voxels and shares its first voxel center."""
    affine = grid.affine.copy()
    affine[:3, :3] = steps_mm
    corners = Grid((1, 1, 1), affine).to_index(grid.corners_ras)
    # A finer grid reaches on to the faces of the coarse voxels, so that nothing in them is cut off.
    margin = np.maximum(np.abs(np.linalg.solve(steps_mm, grid.affine[:3, :3])).max(axis=1) - 1, 0) / 2
    low, high = np.floor(corners.min(axis=0) - margin + 0.05), np.ceil(corners.max(axis=0) + margin - 0.05)
    affine[:3, 3] += steps_mm @ low
    return Grid(tuple((high - low + 1).astype(int).tolist()), affine)
