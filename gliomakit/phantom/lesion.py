"""A glioma with a known field of tumor density."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from gliomakit.core.labels import Zone
from gliomakit.phantom.fields import depth_in_ellipsoid, positions_mm, random_field, step
from gliomakit.phantom.head import Head

Hotspots = Literal["core", "edge", "none"]

_LOG_ODDS_AT_80_PERCENT = float(np.log(4))


@dataclass(frozen=True, eq=False)
class Lesion:
    """`tissues` are shares of each voxel, `zones` are `Zone` values, and `density` is the fraction of tumor nuclei.

    Two independent smooth fields, `vascularity` and `cellularity`, make up the density: 0.8 where their mean is 0.
    """

    tissues: dict[str, np.ndarray]
    zones: np.ndarray
    density: np.ndarray
    vascularity: np.ndarray
    cellularity: np.ndarray


def make_lesion(rng: np.random.Generator, head: Head, hotspots: Hotspots = "core") -> Lesion:
    """A necrotic center, an enhancing rim and edema, in either hemisphere.

    With `core`, about 60% of the rim and 20% of the edema are tumor-rich, as in Hu 2015. With `edge` the hotspots
    lie far out in the edema. With `none` the edema is free of tumor, as around a metastasis.
    """
    grid = head.grid
    center = (rng.choice([-1, 1]) * rng.uniform(28, 33), rng.uniform(-28, 18), rng.uniform(4, 16))
    radii = np.array([26, 33, 27]) * rng.uniform(0.9, 1.1, 3)
    depth = depth_in_ellipsoid(positions_mm(grid), center, radii) + 1.3 * random_field(rng, grid, 20)
    whole = step(np.minimum(depth + 1.2 * random_field(rng, grid, 9), head.depth_mm - 4), 2.5)
    lobed = depth + 1.1 * random_field(rng, grid, 8)
    core = whole * step(lobed - 0.33 * float(radii.min()))
    necrosis = whole * step(lobed - 0.68 * float(radii.min()))

    zones = np.zeros(grid.shape, np.uint8)
    for zone, share in ((Zone.NON_ENHANCING, whole), (Zone.ENHANCING, core), (Zone.NECROSIS, necrosis)):
        zones[share > 0.5] = zone
    inward = step(depth - 0.33 * float(radii.min()), 10)
    trend = {"core": 1.5 * inward - 1.0, "edge": 0.5 - 2.2 * inward, "none": 8 * core - 7}[hotspots]
    fields = (random_field(rng, grid, 19) for _ in range(2))
    vascularity, cellularity = (1.4 * (field - field[zones > 0].mean()) + trend for field in fields)
    density = (whole - necrosis) * expit(_LOG_ODDS_AT_80_PERCENT + 0.8 * (vascularity + cellularity))
    tissues = {"edema": whole - core, "enhancing": core - necrosis, "necrosis": necrosis}
    return Lesion(tissues, zones, density.astype(np.float32), vascularity, cellularity)
