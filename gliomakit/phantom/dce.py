"""A synthetic scan's raw DCE and variable-flip-angle series, with the protocol of Blumenthal 2017 on a coarser grid."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gliomakit.core.components import Component
from gliomakit.core.resample import average_onto, resample
from gliomakit.core.volume import Grid, Volume
from gliomakit.io.images import write_volume
from gliomakit.io.text import write_json
from gliomakit.parametric.dce_aif import parker_blood_mm
from gliomakit.parametric.dce_search import STEP_S, leak_curve, sample_at
from gliomakit.parametric.dce_signal import spgr_signal
from gliomakit.phantom.components import TISSUES, ComponentScan, Tissue
from gliomakit.phantom.fields import phantom_grid, random_field, rigid

TIMES_S = 6.0 * np.arange(60)
TR_S, FLIP_DEG, VFA_DEG = 0.005, 20, (5, 10, 15, 20, 30)
SPACING_MM = (2.5, 2.5, 5)

_SLICES = 14
_SPARE = 1  # slices on either side, which motion can bring into view
_M0, _NOISE = 20_000, 8  # white matter has a signal-to-noise ratio of 50
_RELAXIVITY, _PLASMA = 3.6, 0.58
_VARIANTS = (0.75, 1.25)  # of vp and Ktrans, between which each component varies from place to place


def make_series(scan: ComponentScan, rng: np.random.Generator) -> dict[str, Volume]:
    """`dce` and `vfa` in a slab around the lesion. The head moves by about 2 mm between them, again before the
    bolus has passed, and once more later; and the scanner's flip angles are off by a few percent.
    """
    full = phantom_grid(SPACING_MM)
    middle = full.to_index(scan.truth.grid.to_ras(np.argwhere(scan.truth.array).mean(axis=0)))[2]
    low = int(middle) - _SLICES // 2 - _SPARE + int(rng.integers(0, 2))
    wide = full.crop(np.s_[:, :, low : low + _SLICES + 2 * _SPARE])
    tissues, shares = _tissues(scan, wide, rng)
    angles = np.array(VFA_DEG) * np.exp(rng.normal(0, 0.03, len(VFA_DEG)))
    plasma = rng.uniform(0.8, 1.2) * parker_blood_mm(np.arange(0, 400, STEP_S) - rng.uniform(30, 36)) / _PLASMA
    signals = {
        "vfa": [t.density * spgr_signal(1 / t.t1_s, angles, TR_S) for t in tissues],
        "dce": [t.density * spgr_signal(_r1(t, plasma), angles[VFA_DEG.index(FLIP_DEG)], TR_S) for t in tissues],
    }
    moves = [rigid(rng.normal(0, 0.6, 3), rng.normal(0, 1, 3) * (1, 1, 0.5)) for _ in range(4)]
    poses = {"vfa": np.repeat(moves[:1], len(VFA_DEG), axis=0), "dce": np.repeat(moves[1:], (9, 26, 25), axis=0)}
    slab = wide.crop(np.s_[:, :, _SPARE:-_SPARE])
    series = {}
    for name, curves in signals.items():
        frames = np.tensordot(_M0 * np.array(curves, np.float32).T, shares, 1)
        seen = [
            _seen(Volume(frame, pose @ wide.affine), slab, rng) for frame, pose in zip(frames, poses[name], strict=True)
        ]
        series[name] = Volume(np.moveaxis(np.array(seen), 0, 3), slab.affine)
    return series


def write_series(series: dict[str, Volume], folder: Path) -> None:
    for name, volume in series.items():
        write_volume(volume, folder / f"{name}.nii.gz")
    write_json({"RepetitionTime": TR_S, "FlipAngle": FLIP_DEG, "VolumeTiming": TIMES_S.tolist()}, folder / "dce.json")
    write_json({"RepetitionTime": TR_S, "FlipAngle": VFA_DEG}, folder / "vfa.json")


def _tissues(scan: ComponentScan, grid: Grid, rng: np.random.Generator) -> tuple[list[Tissue], np.ndarray]:
    """This scan's tissues, which differ from other scans' by about 10%, and their shares of each voxel."""
    mix = np.clip(0.5 + 0.3 * random_field(rng, grid, 12), 0, 1)
    tissues, shares = [], []
    for name, fine in scan.shares.items():
        tissue, share = TISSUES[name], np.nan_to_num(average_onto(scan.truth.with_array(fine), grid, 2.5).array)
        if name.upper() not in Component.__members__:
            tissues.append(tissue)
            shares.append(share)
            continue
        vp, ktrans = np.array([tissue.vp, tissue.ktrans]) * np.exp(rng.normal(0, 0.1, 2))
        tissue = replace(tissue, bat_s=tissue.bat_s + rng.normal(0, 0.4))
        tissues += [replace(tissue, vp=factor * vp, ktrans=factor * ktrans) for factor in _VARIANTS]
        shares += [share * (1 - mix), share * mix]
    return tissues, np.array(shares, np.float32)


def _r1(tissue: Tissue, plasma: np.ndarray) -> np.ndarray:
    concentration = tissue.vp * plasma + tissue.ktrans * leak_curve(plasma, tissue.ktrans / tissue.ve)
    return 1 / tissue.t1_s + _RELAXIVITY * sample_at(concentration, TIMES_S - tissue.bat_s)


def _seen(frame: Volume, slab: Grid, rng: np.random.Generator) -> np.ndarray:
    """With noise, and with air set to zero, as scanners' filters leave it."""
    clean = resample(frame, slab, outside=0).array
    head = clean > _NOISE
    image = np.zeros(slab.shape, np.int16)
    image[head] = np.rint(np.abs(clean[head] + _NOISE * rng.standard_normal(head.sum(), dtype=np.float32)))
    return image
