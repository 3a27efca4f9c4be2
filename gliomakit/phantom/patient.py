"""A synthetic patient's images. All values are ours, chosen to look like 3 T MRI."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gliomakit.core.roles import WEIGHTED
from gliomakit.core.volume import Volume
from gliomakit.phantom.fields import phantom_grid, random_field
from gliomakit.phantom.head import Head, make_head
from gliomakit.phantom.lesion import Hotspots, Lesion, make_lesion

SPACING_MM = (1.25, 1.25, 2.5)

TISSUES = ("white", "gray", "csf", "edema", "enhancing", "necrosis", "bone", "scalp")
_VALUES = {
    "t1c": (600, 470, 140, 480, 1100, 300, 50, 950),
    "t1": (600, 450, 140, 470, 440, 290, 50, 950),
    "t2": (380, 540, 1250, 860, 720, 1150, 40, 620),
    "flair": (430, 530, 90, 880, 760, 620, 40, 600),
    "epic": (520, 610, 850, 660, 660, 760, 20, 150),
    "rcbv": (1.0, 1.9, 0.25, 1.7, 1.7, 0.3, 0, 0),
    "md": (0.74, 0.85, 2.9, 1.35, 1.15, 2.1, 0, 0),  # 10⁻³ mm²/s
    "fa": (0.42, 0.14, 0.06, 0.19, 0.15, 0.07, 0, 0),
}
_NOISE = 0.025  # of the white-matter value


@dataclass(frozen=True, eq=False)
class PhantomPatient:
    """The paper's eight contrasts with T1 and FLAIR (diffusivities in mm²/s), and the truth behind them."""

    images: dict[str, Volume]
    head: Head
    lesion: Lesion

    @property
    def zones(self) -> Volume:
        return Volume(self.lesion.zones, self.head.grid.affine)

    @property
    def density(self) -> Volume:
        return Volume(self.lesion.density, self.head.grid.affine)

    @property
    def brain(self) -> Volume:
        return Volume(self.head.depth_mm > 0, self.head.grid.affine)


def make_patient(
    seed: int, *, skull: bool = False, hotspots: Hotspots = "core", spacing_mm: ArrayLike = SPACING_MM
) -> PhantomPatient:
    """Half of the tumor density shows in the level of rCBV, and half in how fine the grain of EPI+C is.

    The grain changes neither the mean nor the spread of EPI+C, so only texture can see it.
    """
    rng = np.random.default_rng(seed)
    grid = phantom_grid(spacing_mm)
    head = make_head(rng, grid)
    lesion = make_lesion(rng, head, hotspots)
    viable = lesion.tissues["edema"] + lesion.tissues["enhancing"]
    perfusion = np.exp(0.27 * np.clip(lesion.vascularity, -4, 4))
    fineness = np.clip(0.5 + 0.3 * lesion.cellularity, 0, 1)
    fine, coarse = random_field(rng, grid, (1.7, 1.7, 8)), random_field(rng, grid, (6, 6, 8))
    grain = (np.sqrt(fineness) * fine + np.sqrt(1 - fineness) * coarse) * np.exp(0.25 * random_field(rng, grid, 20))
    planted = {"rcbv": 1 + viable * (perfusion - 1), "epic": 1 + 0.17 * viable * grain}

    arrays = {}
    for role, values in _VALUES.items():
        clean = mix_tissues(head, lesion, dict(zip(TISSUES, values, strict=True)), skull)
        clean *= planted.get(role, 1) * (1 + (0.012 + 0.04 * viable) * random_field(rng, grid, 9))
        noisy = np.abs(clean + np.float32(_NOISE * values[0]) * rng.standard_normal(grid.shape, dtype=np.float32))
        gain = rng.uniform(0.6, 1.6) if role in WEIGHTED else 1
        arrays[role] = gain * noisy * (1 if skull and role in WEIGHTED else head.depth_mm > 0)
    arrays["md"] /= 1000
    arrays["p"] = 3**0.5 * arrays["md"]
    arrays["q"] = arrays["p"] * arrays["fa"] / np.sqrt(1.5 - arrays["fa"] ** 2)
    images = {role: Volume(array.astype(np.float32), grid.affine) for role, array in arrays.items()}
    return PhantomPatient(images, head, lesion)


def mix_tissues(head: Head, lesion: Lesion, values: dict[str, float], skull: bool = False) -> np.ndarray:
    """The noise-free image in which each tissue has the given value."""
    healthy = 1 - sum(lesion.tissues.values())
    shown = [name for name in head.tissues if skull or name not in ("bone", "scalp")]
    image = healthy * sum(values[name] * head.tissues[name] for name in shown)
    return np.asarray(image + sum(values[name] * share for name, share in lesion.tissues.items()), np.float32)
