"""From a case as it came to an aligned, corrected case with its masks."""

import logging
import shutil
from collections.abc import Callable
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from gliomakit.core.case import ORIGIN_FILE, Case
from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.core.resample import resample_like
from gliomakit.core.roles import CONTRASTS, MAPS_OF_SERIES, role_of
from gliomakit.core.volume import RAS_TO_LPS, Volume
from gliomakit.io.bias_fields import as_comment
from gliomakit.io.cases import find_case
from gliomakit.io.images import write_volume
from gliomakit.io.output import staged_output
from gliomakit.io.tissues import tissue_files
from gliomakit.prepare.bias import corrected
from gliomakit.prepare.outline import lesion_segments
from gliomakit.prepare.pipeline import PreparedCase, Recipe, prepare_case
from gliomakit.prepare.zones import zone_volumes_ml
from gliomakit.report.preparation import write_preparation_report
from gliomakit.workflows.loading import load_case
from gliomakit.workflows.segment import write_zones

log = logging.getLogger(__name__)

_IMAGES = [f"{role}.nii.gz" for role in (*CONTRASTS, "baseline", "brain_mask", "nawm", "lesion")]
_NAMES = [*_IMAGES, "lesion.seg.nrrd", "normalized", "transforms", ORIGIN_FILE, "report.html"]
_WRITERS_AT_ONCE = 3  # each holds one whole image


def prepare(
    case: str | Path,
    out: str | Path,
    *,
    n4: bool = True,
    resample: bool = False,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Write a case folder that lies in the reference's frame, with its masks, transforms and a report to check it by.

    Images keep their own voxels, so that a later map resamples them only once; `resample` puts them on the reference's.
    """
    out, files = Path(out), find_case(Path(case))
    if out.resolve() == files.folder.resolve():
        raise InputError(f"{out} is the case itself, and inputs are never changed. Choose another folder for output.")
    if not (out / "transforms").is_dir() and any((out / name).exists() for name in _IMAGES):
        raise InputError(f"{out} holds images that prepare did not write. Choose another folder for output.")
    carried = sorted({*filter(_is_carried, files.folder.iterdir()), *tissue_files(files)})
    names = [*_NAMES, *(path.name for path in carried)]
    with staged_output(out, names, overwrite, [*files.paths.values(), *carried]) as staging:
        progress(0, "Reading the images")
        read = load_case(files, progress=progress.part(0, 0.15))
        prepared = prepare_case(read, Recipe(n4=n4), progress.part(0.15, 0.6))
        for note in prepared.notes:
            log.warning("%s", note)

        report = partial(write_preparation_report, staging / "report.html", read, prepared)
        writers: list[Callable[[], None]] = [report, *_image_writers(read, prepared, staging, resample)]
        in_parallel(call, writers, progress.part(0.6, 0.95), "Writing the case", _WRITERS_AT_ONCE)
        mask_files = {name: f"{name}.nii.gz" for name in ("brain_mask", "nawm")}
        if prepared.lesion or read.lesion:
            named = read.lesion and any(isinstance(name, str) for name in lesion_segments(read.lesion.segments))
            mask_files["lesion"] = "lesion.seg.nrrd" if named and not prepared.unzoned else "lesion.nii.gz"
            if prepared.lesion and prepared.unzoned:  # as zones, the outline would lose the part that has none
                write_volume(prepared.on_reference(prepared.lesion), staging / mask_files["lesion"])
            else:
                write_zones(prepared, staging / mask_files["lesion"])
        (staging / "transforms").mkdir()
        for role, matrix in prepared.transforms.items():
            _write_transform(matrix, staging / "transforms" / f"{role}.tfm")
        for path in carried:
            shutil.copyfile(path, staging / path.name)
    return {
        "out": str(out),
        "report": str(out / "report.html"),
        "reference": prepared.reference_role,
        "images": {role: str(out / f"{role}.nii.gz") for role in read.images},
        "masks": {name: str(out / file) for name, file in mask_files.items()},
        "transforms": {role: str(out / "transforms" / f"{role}.tfm") for role in read.images},
        "matrices_ras": {role: matrix.tolist() for role, matrix in prepared.transforms.items()},
        "moved_mm": prepared.moved_mm,
        "lesion_ml": None if prepared.is_lesion_undetected else zone_volumes_ml(prepared.zones),
        "notes": prepared.notes,
    }


def _is_carried(path: Path) -> bool:
    """The case's origin and points, which lie in the reference's frame and so stay valid."""
    is_sidecar = role_of(path.stem) is not None and path.suffix.lower() == ".json"
    return path.is_file() and path.suffix.lower() in (".json", ".fcsv") and not is_sidecar


def _image_writers(read: Case, case: PreparedCase, folder: Path, on_reference: bool) -> list[Callable[[], None]]:
    """One for each file, so that only the images that are being written are in memory."""

    def write(volume: Volume, name: str, resampled: bool, field: Volume | None = None) -> None:
        volume = resample_like(volume, case.reference) if resampled else volume
        write_volume(volume, folder / f"{name}.nii.gz", comment=as_comment(field, volume) if field else b"")

    def write_contrast(role: str) -> None:
        """The whole image in place: a weighted one over its bias field and white-matter signal, a map in our units."""
        image, factor = read.images[role].moved(case.transforms[role]), np.float32(case.factors[role])
        if field := case.bias.get(role):
            write(corrected(image, field.with_array(field.array / factor)), role, on_reference, field)
        else:
            write(image.with_array(np.multiply(image.array, factor, dtype=np.float32)), role, on_reference)

    (folder / "normalized").mkdir()
    # DCE maps keep their baseline, which tells later work that their units are ours.
    guides = [read.guides[role].moved(case.transforms[role]) for role in MAPS_OF_SERIES["dce"] if role in read.guides]
    return [
        *(partial(write_contrast, role) for role in read.images),
        *(partial(write, case.images[role], f"normalized/{role}", on_reference) for role in case.scales),
        *(partial(write, guide, "baseline", on_reference) for guide in guides[:1]),
        partial(write, case.brain, "brain_mask", True),
        partial(write, case.nawm, "nawm", True),
    ]


def _write_transform(matrix: np.ndarray, path: Path) -> None:
    """ITK's convention, which Slicer, ANTs and SimpleITK read: from the reference to the original image, in LPS."""
    lps = RAS_TO_LPS @ np.linalg.inv(matrix) @ RAS_TO_LPS
    sitk.WriteTransform(sitk.AffineTransform(lps[:3, :3].ravel().tolist(), lps[:3, 3].tolist()), str(path))
