"""Raw series: a 4D image, its BIDS-style JSON sidecar and, for diffusion, its b-values and directions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.roles import role_of
from gliomakit.core.volume import Volume
from gliomakit.io.images import image_stem, read_image
from gliomakit.io.numbers import parse_number
from gliomakit.io.text import read_json, read_text

SIDE_SUFFIXES = (".json", ".bval", ".bvec")
FRAME_TIME_RANGE_S = (0.2, 300)
DAY_S = 86400

_TIME_LISTS = ("VolumeTiming", "FrameTimesStart")


@dataclass(frozen=True, eq=False)
class Series:
    path: Path
    volume: Volume
    sidecar: Mapping[str, Any]

    @property
    def frames(self) -> int:
        return int(self.volume.array.shape[3])

    def number(self, key: str, low: float, high: float, unit: str) -> float:
        """The sidecar's one value for the whole series."""
        values = self.numbers(key, low, high, unit)
        if np.ptp(values):
            raise InputError(f"{side_file(self.path, '.json')}: {key} must be the same in all frames.")
        return float(values[0])

    def numbers(self, key: str, low: float, high: float, unit: str) -> np.ndarray:
        """The sidecar's value for each frame. A single value holds for all."""
        sidecar = side_file(self.path, ".json")
        if self.sidecar.get(key) is None:
            raise InputError(f'{self.path}: {key} is not known. Add "{key}", in {unit}, to {sidecar.name}.')
        stated = self.sidecar[key]
        entries = stated if isinstance(stated, list) else [stated] * self.frames
        if len(entries) != self.frames:
            raise InputError(f"{sidecar}: {key} has {len(entries)} values for {self.frames} frames. Give one for each.")
        try:
            return np.array([parse_number(str(entry), low, high, ".") for entry in entries])
        except ValueError as problem:
            raise InputError(f"{sidecar}: a value of {key} {problem}. Give it in {unit}.") from None

    def frame_times_s(self, frame_time_s: float | None = None) -> np.ndarray:
        """Each frame's time after the first, from `frame_time_s` or the sidecar.

        Neither the image header's step nor `RepetitionTime` counts: in a 3D series they are the time between pulses.
        """
        low, high = FRAME_TIME_RANGE_S
        if frame_time_s is not None:
            times = frame_time_s * np.arange(self.frames, dtype=float)
        elif key := next((key for key in _TIME_LISTS if key in self.sidecar), None):
            times = self.numbers(key, -np.inf, np.inf, "seconds")
        elif "FrameTime" in self.sidecar:
            times = self.number("FrameTime", low, high, "seconds") * np.arange(self.frames)
        elif isinstance(self.sidecar.get("AcquisitionTime"), list):
            times = np.array([clock_s(str(time)) for time in self.sidecar["AcquisitionTime"]], float)
        else:
            raise InputError(
                f"{self.path}: how many seconds apart are its frames? Pass --frame-time, or add "
                f'"FrameTime" or a list "VolumeTiming", in seconds, to {side_file(self.path, ".json").name}.'
            )
        times = elapsed_s(times)
        steps = np.diff(times)
        if len(times) != self.frames or not ((steps > 0).all() and low <= np.median(steps) <= high):
            raise InputError(
                f"{self.path}: each of its {self.frames} frames needs a time, in rising order and {low} to {high} "
                "seconds apart. Correct the sidecar, or pass --frame-time in seconds."
            )
        return times


def read_series(path: Path) -> Series:
    volume, _ = read_image(path)
    if volume.array.ndim != 4:
        raise InputError(f"{path} is a single 3D volume, where a series is needed. Save all frames in one 4D image.")
    return Series(path, volume, read_sidecar(path))


def read_sidecar(image: Path) -> dict[str, Any]:
    """The JSON file beside an image; empty where there is none."""
    path = side_file(image, ".json")
    return read_json(path) if path.exists() else {}


def states_frame_times(sidecar: Mapping[str, Any]) -> bool:
    return any(key in sidecar for key in (*_TIME_LISTS, "FrameTime")) or isinstance(
        sidecar.get("AcquisitionTime"), list
    )


def side_file(image: Path, suffix: str) -> Path:
    """The file of the same name with `suffix`, in any letter case, or its plural (`.bvals`). It may not exist."""
    name = f"{image_stem(image) or image.stem}{suffix}"
    spellings = (name.lower(), f"{name}s".lower())
    return next(
        (path for path in sorted(image.parent.glob("*")) if path.name.lower() in spellings), image.parent / name
    )


def image_beside(series: Path, ending: str) -> Path | None:
    """The one image in a series' folder whose name has this ending, which is a regular expression.

    Several series of one kind may be several patients'. Each then takes only an image whose name begins as its own.
    """
    stems = {path: image_stem(path) or "" for path in sorted(series.parent.iterdir()) if path.name[0] != "."}
    own = image_stem(series) or ""
    own_kind, *kinds = (role_of(stem) or re.split("[-_. ]", stem.lower())[-1] for stem in (own, *stems.values()))
    start = re.escape(re.sub(r"[^-_. ]*$", "", own)) if kinds.count(own_kind) > 1 else "(.*[-_. ])?"
    found = [path for path, stem in stems.items() if re.fullmatch(start + ending, stem, re.IGNORECASE)]
    if len(found) > 1:
        raise InputError(f"{series.parent} has both {found[0].name} and {found[1].name}. Keep one, or name it.")
    return found[0] if found else None


def clock_s(time: str) -> float | None:
    """Seconds after midnight, from `23:59:30.5` or DICOM's `235930.5`."""
    parts = re.match(r"\s*(\d?\d):?(\d\d):?(\d\d(?:\.\d*)?)", time)
    return 3600 * int(parts[1]) + 60 * int(parts[2]) + float(parts[3]) if parts else None


def elapsed_s(times_s: np.ndarray) -> np.ndarray:
    """Times after the first, also where they are times of day that run over midnight."""
    return np.asarray(np.unwrap(times_s, period=DAY_S) - times_s[:1])


def read_gradients(image: Path) -> tuple[np.ndarray, np.ndarray]:
    """FSL's b-values `(n,)` in s/mm² and unit directions `(n, 3)`, from rows or columns. No .bvec, no directions."""
    bval, bvec = side_file(image, ".bval"), side_file(image, ".bvec")
    if not bval.exists():
        raise InputError(f"{image} has no b-values. Put {bval.name} and {bvec.name} beside it, or use `import`.")
    bvals = np.array([value for row in read_numbers(bval) for value in row])
    if not (np.isfinite(bvals).all() and bvals.min() >= 0 and 100 <= bvals.max() <= 50_000):
        raise InputError(f"{bval}: the b-values run from {bvals.min():g} to {bvals.max():g}. Give them in s/mm².")
    rows = read_numbers(bvec) if bvec.exists() else [[0.0] * len(bvals)] * 3
    if [len(row) for row in rows] == [len(bvals)] * 3:
        bvecs = np.nan_to_num(np.transpose(rows))
    elif [len(row) for row in rows] == [3] * len(bvals):
        bvecs = np.nan_to_num(rows)
    else:
        raise InputError(f"{bvec} must hold three rows of {len(bvals)} numbers, one for each b-value in {bval.name}.")
    lengths = np.linalg.norm(bvecs, axis=1)
    if (odd := np.flatnonzero((bvals > 50) & (lengths > 0.01) & (np.abs(lengths - 1) > 0.02))).size:
        raise InputError(
            f"{bvec}: direction {odd[0] + 1} has length {lengths[odd[0]]:.2f}. "
            f"Give unit vectors, and each volume's own b-value in {bval.name}."
        )
    return bvals, bvecs / np.where(lengths > 0.01, lengths, np.inf)[:, None]


def read_numbers(path: Path) -> list[list[float]]:
    """The rows of a plain list of numbers. Commas are decimal marks where they cannot be the separator."""
    text = re.sub("#.*", "", read_text(path)).replace("−", "-").replace('"', "")
    if "." not in text and not re.search(r",\s|,[^\s;]*,", text):
        text = text.replace(",", ".")
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            rows.append([float(cell) for cell in re.split(r"[\s,;]+", line) if cell])
        except ValueError:
            if any(rows) or re.search(r"(?<![^\W\d])\d", line):  # else it is a title, such as `B0 offsets`
                problem = f"{line[:40]!r} is not a list of numbers. Remove the rest."
                raise InputError(f"{path}, line {number}: {problem}") from None
    if not any(rows):
        raise InputError(f"{path} holds no numbers.")
    rows = [row for row in rows if row]
    counted = [row[0] - rows[0][0] for row in rows if len(row) > 1] == list(range(len(rows))) and rows[0][0] in (0, 1)
    return [row[1:] for row in rows] if counted and len(rows) > 3 else rows  # pandas and R number their rows
