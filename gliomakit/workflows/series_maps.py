"""What the workflows from a raw series to its parameter maps share."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gliomakit.core.errors import InputError
from gliomakit.core.progress import Progress
from gliomakit.core.roles import title_of
from gliomakit.core.volume import Volume
from gliomakit.io.cases import find_case
from gliomakit.io.images import write_volume
from gliomakit.parametric.motion import Corrected, correct_motion
from gliomakit.parametric.voxels import Voxels, complete
from gliomakit.report.page import Block, Items, Picture, write_page
from gliomakit.report.slices import View, display_window

_LEAST_SIGNAL = 0.05  # of the brightest tissue: above the noise of air, below white matter at any echo time
_WINDOWS = {"aptw": (-5.0, 5.0), "fa": (0.0, 1.0), "rcbv": (0.0, 5.0), "rcbf": (0.0, 5.0)}
_UNITS = {
    **dict.fromkeys(("p", "q", "md", "adc"), "mm²/s"),
    **dict.fromkeys(("rcbv", "rcbf"), "times white matter"),
    "aptw": "%",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class SeriesMaps:
    """Maps on the series' grid, NaN without signal. `notes` say what was done; `curves` are for the report.

    `guide` is the frame that shows the anatomy best, by which all the maps are aligned.
    """

    images: dict[str, Volume]
    motion_mm: float
    notes: list[str]
    guide: Volume
    curves: dict[str, np.ndarray] = field(default_factory=dict)


def one_blas_thread() -> threadpool_limits:
    """The fits' matrices are small: further threads only spin, which triples the processor time."""
    return threadpool_limits(1, "blas")


def find_series(source: Path, role: str) -> Path:
    """The series itself, or the one of this role in a case folder."""
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    if not source.is_dir():
        return source
    paths = find_case(source).paths
    if role not in paths:
        raise InputError(f"{source} has no image named {role}. Name the series {role}.nii.gz, or give its file.")
    return paths[role]


def steadied(series: Volume, target: int, wanted: bool, progress: Progress, dark: Collection[int] = ()) -> Corrected:
    if not wanted:
        unmoved = np.tile(np.eye(4), (series.array.shape[3], 1, 1))
        return Corrected(series.with_array(series.array.astype(np.float32, copy=False)), unmoved, 0)
    return correct_motion(series, target, dark, progress)


def voxels_with_signal(series: Volume, frame: int) -> Voxels:
    """Where a bright frame has tissue, and every frame has data."""
    bright = np.where(complete(series), series.array[..., frame], 0)
    positive = bright[bright > 0]
    if not positive.size:
        raise InputError("holds no signal. Convert the magnitude images again.")
    return Voxels(series.with_array(bright > _LEAST_SIGNAL * np.percentile(positive, 99)))


def frame_of(series: Volume, frame: int) -> Volume:
    return series.with_array(np.array(series.array[..., frame], np.float32))


def motion_notes(largest_mm: float) -> list[str]:
    return [f"Motion of up to {largest_mm:.1f} mm between frames was corrected."] if largest_mm else []


def output_names(job: str, roles: Sequence[str]) -> list[str]:
    return [*(f"{role}.nii.gz" for role in roles), f"{job}.report.html"]


def write_maps(job: str, maps: SeriesMaps, staging: Path, out: Path, more: Sequence[Block] = ()) -> dict[str, Any]:
    """Write the maps, and a page for checking them. Returns the workflow's result."""
    pictures = []
    for role, image in maps.images.items():
        unit = _UNITS.get(role, "")
        write_volume(image, staging / f"{role}.nii.gz", f"{title_of(role)} {unit.replace('²', '^2')}".strip())
        low, high = _window(role, image)
        picture = View(image, (low, high)).three_planes(image.grid.corners_ras.mean(axis=0), 240, 220)
        pictures.append(Picture(picture, f"{title_of(role)}, from {low:.3g} (black) to {high:.3g} (white) {unit}"))
    write_page(staging / f"{job}.report.html", f"{title_of(job)} maps", [Items(maps.notes), *more, *pictures])
    for note in maps.notes:
        log.info("%s", note)
    return {
        "maps": {role: str(out / f"{role}.nii.gz") for role in maps.images},
        "report": str(out / f"{job}.report.html"),
        "motion_mm": maps.motion_mm,
        "notes": maps.notes,
    }


def _window(role: str, image: Volume) -> tuple[float, float]:
    """The usual range, unless the map lies outside it, as APTw does at low saturation power."""
    low, high = _WINDOWS.get(role) or display_window(image)
    return (low, high) if low <= np.nanmedian(image.array) <= high else display_window(image)
