"""A synthetic scan whose lesion has the four sRANO components, and the tissue values behind it. All values are ours."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gliomakit.core.components import Component
from gliomakit.core.volume import Volume
from gliomakit.phantom.fields import depth_in_ellipsoid, phantom_grid, positions_mm, random_field, step
from gliomakit.phantom.head import make_head


@dataclass(frozen=True)
class Tissue:
    """Signals on T1, T1+C and FLAIR; proton density and T1; and kinetics, with Ktrans per minute."""

    t1: float
    t1c: float
    flair: float
    density: float
    t1_s: float
    vp: float = 0
    ktrans: float = 0
    ve: float = 0.2
    bat_s: float = 0


TISSUES = {
    "white": Tissue(600, 600, 430, 0.70, 0.9, 0.010, bat_s=2.5),
    "gray": Tissue(450, 470, 530, 0.82, 1.4, 0.022, bat_s=1.5),
    "csf": Tissue(140, 140, 90, 1.0, 3.8),
    "artery": Tissue(420, 1150, 150, 0.85, 1.65, 0.58),
    "vein": Tissue(420, 1150, 150, 0.85, 1.65, 0.58, bat_s=5),
    "enhancing_tumor": Tissue(440, 1120, 760, 0.85, 1.6, 0.050, 0.120, 0.30, 1.0),
    "enhancing_nontumor": Tissue(440, 1020, 760, 0.85, 1.6, 0.007, 0.035, 0.35, 2.0),
    "nonenhancing_tumor": Tissue(470, 500, 850, 0.85, 1.5, 0.022, 0.004, 0.15, 1.8),
    "nonenhancing_nontumor": Tissue(470, 480, 890, 0.85, 1.5, 0.006, 0.0005, 0.15, 3.2),
}
_NOISE = 15


@dataclass(frozen=True)
class Burden:
    """The lesion at one visit: the radii of its enhancing core and of the whole, and how much of each is tumor."""

    core_mm: float = 15
    whole_mm: float = 27
    core_tumor: float = 0.55
    infiltrated: float = 0.45


@dataclass(frozen=True, eq=False)
class ComponentScan:
    """`shares` are each tissue's part of each voxel. `truth` holds `Component` values."""

    images: dict[str, Volume]
    shares: dict[str, np.ndarray]
    truth: Volume

    @property
    def zones(self) -> Volume:
        return self.truth.with_array(
            np.array([0, *(component.zone for component in Component)], np.uint8)[self.truth.array]
        )


def make_scan(patient: int, burden: Burden, visit: int = 0, spacing_mm: ArrayLike = 2.0) -> ComponentScan:
    """The head, and the lesion's place and outline, belong to the patient; noise and gain to the visit."""
    rng, grid = np.random.default_rng([patient, 2]), phantom_grid(spacing_mm)
    head = make_head(rng, grid)
    r, a, s = position = positions_mm(grid)
    center = np.array([rng.choice([-1, 1]) * rng.uniform(29, 32), rng.uniform(-15, 5), rng.uniform(6, 12)])
    lobes, shape = random_field(rng, grid, 20), np.array([0.92, 1.15, 0.92])
    whole = step(np.minimum(depth_in_ellipsoid(position, center, burden.whole_mm * shape) + lobes, head.depth_mm - 3))
    core = whole * step(depth_in_ellipsoid(position, center, burden.core_mm * shape) + 0.6 * lobes)
    angle = rng.uniform(0, 2 * np.pi)

    def leading(area: np.ndarray, share: float, toward: float) -> np.ndarray:
        if share in (0, 1):
            return area * share
        across = np.cos(toward) * r + np.sin(toward) * a + 0.2 * s + 1.5 * lobes
        return area * step(across - np.float32(np.quantile(across[area > 0.5], 1 - share)))

    # At right angles, so that each enhancing component borders on each non-enhancing one.
    tumor = leading(core, burden.core_tumor, angle)
    infiltration = leading(whole - core, burden.infiltrated, angle + np.pi / 2)
    parts = [tumor, core - tumor, infiltration, whole - core - infiltration]
    in_core, in_lesion = core > 0.5, whole > 0.5
    truth = np.where(in_core, 1 + (parts[1] > parts[0]), 3 + (parts[3] > parts[2])) * in_lesion

    inside = step(head.depth_mm - 1)
    vessels = {
        "artery": inside * step(4.5 - np.hypot(r, a - 52 + s / 10)),
        "vein": inside * step(5.5 - np.hypot(r, a + 66 - s / 10)),
    }
    healthy = np.maximum(1 - whole - sum(vessels.values()), 0)
    shares = {name: healthy * head.tissues[name] for name in ("white", "gray", "csf")} | vessels
    shares |= {component.key: part for component, part in zip(Component, parts, strict=True)}

    rng = np.random.default_rng([patient, 3, visit])
    images = {}
    for role in ("t1", "t1c", "flair"):
        clean = sum(getattr(TISSUES[name], role) * rng.normal(1, 0.02) * share for name, share in shares.items())
        noisy = np.abs(clean + _NOISE * rng.standard_normal(grid.shape, dtype=np.float32)) * (head.depth_mm > 0)
        images[role] = Volume(np.rint(rng.uniform(0.6, 1.6) * noisy).astype(np.int16), grid.affine)
    return ComponentScan(images, shares, Volume(truth.astype(np.uint8), grid.affine))
