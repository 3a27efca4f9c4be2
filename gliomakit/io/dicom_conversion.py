"""DICOM series as NIfTI images with sidecars, through dcm2niix."""

import errno
import hashlib
import math
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dcm2niix
import nibabel as nib
import numpy as np

import gliomakit
from gliomakit.core.progress import Progress, in_parallel
from gliomakit.io.dicom_frames import frame_facts, timing
from gliomakit.io.dicom_headers import DicomSeries, Study
from gliomakit.io.series import read_sidecar, side_file
from gliomakit.io.text import read_json, write_json

# Ignore the user's saved defaults; sidecars without names or dates; no comment in the header; quick compression.
_OPTIONS = ("-g", "i", "-b", "y", "-ba", "y", "-c", "", "-z", "i", "-1", "-f", "image", "-o", ".", "dicom")
_BYPRODUCT = re.compile(r"_(ADC|ROI\d+)\.nii")
_GAP = "slices are missing or unevenly spaced; copy it again"
_FINISHED = "finished.json"
_KILLED = (-2, -9, -15, 0xC000013A)  # by Ctrl-C or for lack of memory, not by a crash on a damaged file


@dataclass(frozen=True, eq=False)
class Converted:
    """One image. Its `label` is the series number, with a letter where that gives several, as with two echoes.

    `times_s` are times of day, one for each frame or none. `path` is None where the conversion failed.
    """

    label: str
    source: DicomSeries
    path: Path | None
    sidecar: dict[str, Any]
    shape: tuple[int, ...] = ()
    voxel_mm3: float = 0
    times_s: tuple[float, ...] = ()
    problem: str = ""

    @property
    def description(self) -> str:
        return self.source.text("SeriesDescription") or self.source.text("ProtocolName")

    @property
    def uid(self) -> str:
        return self.source.text("SeriesInstanceUID")

    @property
    def frames(self) -> int:
        return math.prod(self.shape[3:])


def convert_study(study: Study, cache: Path, at_once: int, progress: Progress) -> tuple[list[Converted], bool]:
    """Its images, and whether `cache` had them all. Each series is converted alone, so that no two are ever joined."""
    folders = {series: cache / _fingerprint(series) for series in study.read_series()}
    finished = all((folder / _FINISHED).exists() for folder in folders.values())
    parts = in_parallel(lambda series: _images(series, folders[series]), list(folders), progress, "", at_once)
    images = [image for part in parts for image in part]
    totals, seen = Counter(image.label for image in images), Counter[str]()
    for place, image in enumerate(images):
        if totals[image.label] > 1:
            images[place] = replace(image, label=image.label + _letters(seen[image.label]))
            seen[image.label] += 1
    return images, finished


def _fingerprint(series: DicomSeries) -> str:
    files = [(str(path.absolute()), (status := path.stat()).st_size, status.st_mtime_ns) for path in series.files]
    return hashlib.sha256(repr((gliomakit.__version__, dcm2niix.__version__, files)).encode()).hexdigest()[:20]


def _images(series: DicomSeries, folder: Path) -> list[Converted]:
    """`folder` keeps a series that was converted whole, for a run after this one."""
    if not (folder / _FINISHED).exists():
        shutil.rmtree(folder, ignore_errors=True)
        images = _convert(series, folder)
        kept = [vars(image) | {"source": None, "path": image.path and image.path.name} for image in images]
        write_json({"images": kept}, folder / "finishing")
        (folder / "finishing").rename(folder / _FINISHED)
        return images
    kept = read_json(folder / _FINISHED)["images"]
    return [
        replace(
            Converted(**fields),
            source=series,
            path=fields["path"] and folder / fields["path"],
            shape=tuple(fields["shape"]),
            times_s=tuple(fields["times_s"]),
        )
        for fields in kept
    ]


def _convert(series: DicomSeries, folder: Path) -> list[Converted]:
    (folder / "dicom").mkdir(parents=True)
    try:
        for number, path in enumerate(series.files):  # short plain names: dcm2niix fails on others in Windows
            shutil.copyfile(path, folder / "dicom" / f"{number}.dcm")
        room = shutil.disk_usage(folder).free
        run = subprocess.run([dcm2niix.bin, *_OPTIONS], cwd=folder, capture_output=True, text=True, errors="replace")
        if min(room, shutil.disk_usage(folder).free) < 2 * sum(path.stat().st_size for path in series.files):
            raise OSError(errno.ENOSPC, "No space left on device")  # dcm2niix does not say when it could not write
    finally:
        shutil.rmtree(folder / "dicom")
    if run.returncode in _KILLED:
        raise OSError(f"dcm2niix was stopped in the series of {next(iter(series.files))}. Run the import again.")
    said = (run.stdout + run.stderr).splitlines()
    complaints = [line for line in said if re.search("^Error|FileSize <|File not large enough|not divisible", line)]
    problem = f"damaged or incomplete; copy it again (dcm2niix: {complaints[0].strip()})" if complaints else ""
    paths = [
        path for path in sorted(folder.glob("*.nii.gz")) if run.returncode >= 0 and not _BYPRODUCT.search(path.name)
    ]
    # dcm2niix still writes an image of a stack with a gap, in which the anatomy lies in the wrong place.
    if any(re.search("Interslice distance varies|not divisible", line) for line in said):
        paths, problem = [], _GAP
    failed = Converted(str(series.number), series, None, {}, problem=problem or "dcm2niix made no image of it")
    images = [_described(replace(failed, problem=problem), path) for path in paths]
    return [replace(failed, problem=_GAP)] if any(map(_has_gap, images)) else images or [failed]


def _described(image: Converted, path: Path) -> Converted:
    header, sidecar = nib.load(path).header, read_sidecar(path)
    shape, voxel_mm3 = tuple(map(int, header.get_data_shape())), float(np.prod(header.get_zooms()[:3]))
    problem = image.problem if header.get_data_dtype().kind in "iuf" else "a color picture"
    image = replace(image, path=path, sidecar=sidecar, shape=shape, voxel_mm3=voxel_mm3, problem=problem)
    if side_file(path, ".bval").exists():
        return image
    if image.frames > 1:  # dcm2niix puts its own estimate of the frame time in TR's place, wrongly so over midnight
        stated_s = float(image.source.text("RepetitionTime") or 0) / 1000 or sidecar.get("RepetitionTimeExcitation")
        sidecar |= {"RepetitionTime": stated_s} if stated_s else {}
    times_s, flip_angles = frame_facts(image.source, image.frames)
    sidecar |= timing(times_s, sidecar)
    if len(flip_angles) == image.frames and len(set(flip_angles)) > 1:
        sidecar["FlipAngle"] = flip_angles
    write_json(sidecar, side_file(path, ".json"))
    return replace(image, times_s=times_s)


def _has_gap(image: Converted) -> bool:
    """Whether a slice is missing from every frame, which dcm2niix does not notice."""
    places = set(image.source.files.values()) - {b""}
    if image.frames == 1 or len(places) != image.shape[2] or len(places) < 3:
        return False
    positions = np.array([place.split(b"\\") for place in places], float)
    steps_mm = np.diff(np.sort(positions[:, np.ptp(positions, axis=0).argmax()]))
    return bool(steps_mm.max() > 1.2 * steps_mm.min())


def _letters(number: int) -> str:
    """a, b, … z, aa, ab, …"""
    return (_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("a") + number % 26)
