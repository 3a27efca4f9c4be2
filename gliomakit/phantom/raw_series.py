"""The raw DTI, DSC and CEST series behind a synthetic patient's maps. All values are ours."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume
from gliomakit.io.images import write_volume
from gliomakit.io.text import write_json
from gliomakit.phantom.fields import depth_in_ellipsoid, positions_mm, random_field, rigid, step
from gliomakit.phantom.patient import TISSUES, PhantomPatient, mix_tissues

ZSPECTRUM_PPM = (300.0, *np.arange(-6, 6.1, 0.5).tolist())
SIX_OFFSETS_PPM = (300.0, 3.0, -3.0, 3.5, -3.5, 4.0, -4.0)

_APTW_PERCENT = (0.0, 0.6, 0.0, 1.0, 2.0, 2.0, 0.0, 0.0)
_WATER_SIGNAL = (700, 850, 1200, 950, 950, 1100, 20, 300)
_NOISE = 0.01  # of the brain's median signal


@dataclass(frozen=True, eq=False)
class RawSeries:
    """Frames with their sidecar and, for diffusion, b-values and directions in RAS."""

    volume: Volume
    sidecar: dict[str, Any] = field(default_factory=dict)
    bvals: np.ndarray | None = None
    directions_ras: np.ndarray | None = None


def diffusion_series(patient: PhantomPatient, grid: Grid, rng: np.random.Generator, directions: int = 12) -> RawSeries:
    """S = S0·exp(−b·gᵀDg) at b = 1000, for cigar-shaped tensors with the patient's MD and q, along smooth fibers."""
    md, q, s0 = (resample(patient.images[role], grid, outside=0).array for role in ("md", "q", "t2"))
    fibers = np.stack([_on(patient, random_field(rng, patient.head.grid, 25), grid) for _ in range(3)], axis=-1)
    fibers /= np.linalg.norm(fibers, axis=-1, keepdims=True) + 1e-9
    height = (np.arange(directions) + 0.5) / directions  # a spiral over half the sphere
    turn, radius = np.arange(directions) * np.pi * (3 - 5**0.5), np.sqrt(1 - height**2)
    gradients = np.vstack([np.zeros(3), np.column_stack([radius * np.cos(turn), radius * np.sin(turn), height])])
    bvals = np.array([0] + [1000] * directions, np.float32)
    diffusivity = md[..., None] + 1.5**0.5 * q[..., None] * ((fibers @ np.float32(gradients.T)) ** 2 - 1 / 3)
    fat_suppressed = s0 * (0.25 + 0.75 * _on(patient, step(patient.head.depth_mm + 2), grid))
    signal = fat_suppressed[..., None] * np.exp(-bvals * np.where(md[..., None] > 0, diffusivity, 1e-3))
    return RawSeries(_measured(signal, grid, rng), {"RepetitionTime": 6.0, "EchoTime": 0.08}, bvals, gradients)


def perfusion_series(
    patient: PhantomPatient, grid: Grid, rng: np.random.Generator, frames: int = 40, leakage: float = 0.02
) -> RawSeries:
    """A bolus through tissue with the patient's rCBV, and through two arteries. The enhancing rim leaks at the rate
    `leakage` (1/s): where it is positive T1 effects raise the signal, and where negative T2* effects lower it.
    """
    times_s = np.arange(0, frames * 1.5, 0.1)
    late = np.maximum(times_s - 13, 0)
    artery = (late / 4.5) ** 3 * np.exp(3 - late / 1.5) + 0.1 * np.clip(late / 8 - 1, 0, 1) * np.exp(-late / 60)
    tissue = np.convolve(artery, np.exp(-times_s / 4) / 40)[: len(times_s)]
    curves = np.array([0.14 * tissue, -0.14 * leakage * np.cumsum(tissue) * 0.1, 1.6 * artery], np.float32)[:, ::15]
    r, a, s = positions_mm(patient.head.grid)
    arteries = step(depth_in_ellipsoid([np.abs(r), a, s], (8, 48, 0), (3.5, 3.5, 32)))
    shares = (patient.images["rcbv"].array * (1 - arteries), patient.lesion.tissues["enhancing"], arteries)
    exponent = np.stack([_on(patient, share, grid) for share in shares], axis=-1) @ curves
    signal = resample(patient.images["epic"], grid, outside=0).array[..., None] * np.exp(-exponent)
    return RawSeries(_measured(signal, grid, rng), {"RepetitionTime": 1.5, "EchoTime": 0.03})


def true_aptw(patient: PhantomPatient) -> Volume:
    """APTw in percent, which rises with tumor density."""
    tissues = mix_tissues(patient.head, patient.lesion, dict(zip(TISSUES, _APTW_PERCENT, strict=True)))
    return patient.density.with_array(tissues + 1.5 * patient.density.array)


def true_b0_ppm(grid: Grid) -> Volume:
    """A shim's residue, of up to 0.4 ppm over the brain."""
    r, a, s = np.moveaxis(grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    return Volume((a / 400 + r / 700 + 0.15 * (s / 60) ** 2).astype(np.float32), grid.affine)


def cest_series(
    patient: PhantomPatient, grid: Grid, rng: np.random.Generator, offsets_ppm: Sequence[float] = ZSPECTRUM_PPM
) -> RawSeries:
    """Lorentzian water and magnetization transfer, and an amide line as deep as `true_aptw`, shifted by B0."""
    water = mix_tissues(patient.head, patient.lesion, dict(zip(TISSUES, _WATER_SIGNAL, strict=True)))
    offsets = np.array(offsets_ppm, np.float32) - true_b0_ppm(grid).array[..., None]
    amide = resample(true_aptw(patient), grid, outside=0).array[..., None] / 100 / (1 + (offsets - 3.5) ** 2)
    z = 1 - 0.72 / (1 + (offsets / 1.4) ** 2) - 0.2 / (1 + (offsets / 25) ** 2) - amide
    signal = _measured(_on(patient, water, grid)[..., None] * z, grid, rng, _NOISE / 5)
    return RawSeries(signal, {"OffsetsPpm": list(offsets_ppm), "ImagingFrequency": 127.74})


_MAKERS: dict[str, Callable[..., RawSeries]] = {"dwi": diffusion_series, "dsc": perfusion_series, "cest": cest_series}


def head_motion(rng: np.random.Generator, shift_mm: float, turn_deg: float) -> np.ndarray:
    """A rigid RAS matrix of this size, in a random direction."""
    shift, axis = (direction / np.linalg.norm(direction) for direction in rng.standard_normal((2, 3)))
    return rigid(turn_deg * axis, shift_mm * shift)


def write_raw_series(patient: PhantomPatient, folder: Path, roles: Collection[str] = ("dwi", "dsc", "cest")) -> None:
    """Add series at 2.5 × 2.5 × 5 mm, with their side files, to a case folder."""
    grid = patient.head.grid.with_spacing((2.5, 2.5, 5))
    for role in roles:
        write_series(_MAKERS[role](patient, grid, np.random.default_rng([0, 2])), folder, role)


def write_series(series: RawSeries, folder: Path, name: str) -> Path:
    """Write a series whose axes run toward R, A and S."""
    folder.mkdir(parents=True, exist_ok=True)
    write_volume(series.volume, folder / f"{name}.nii.gz")
    write_json(series.sidecar, folder / f"{name}.json")
    if series.bvals is not None and series.directions_ras is not None:
        np.savetxt(folder / f"{name}.bval", series.bvals[None], "%g")
        np.savetxt(folder / f"{name}.bvec", (series.directions_ras * (-1, 1, 1)).T, "%.6f")  # FSL's first axis is left
    return folder / f"{name}.nii.gz"


def _on(patient: PhantomPatient, array: np.ndarray, grid: Grid) -> np.ndarray:
    return resample(Volume(array, patient.head.grid.affine), grid, outside=0).array


def _measured(signal: np.ndarray, grid: Grid, rng: np.random.Generator, noise: float = _NOISE) -> Volume:
    first = signal[..., 0]
    sd = noise * np.median(first[first > first.mean()])
    noisy = np.abs(signal + sd * rng.standard_normal(signal.shape, dtype=np.float32))
    return Volume(np.rint(noisy).astype(np.uint16), grid.affine)
