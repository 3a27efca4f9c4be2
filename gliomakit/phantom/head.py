"""A brain-like head without disease."""

from dataclasses import dataclass

import numpy as np

from gliomakit.core.volume import Grid
from gliomakit.phantom.fields import depth_in_ellipsoid, positions_mm, random_field, step


@dataclass(frozen=True, eq=False)
class Head:
    """Each tissue's share of each voxel. `depth_mm` is positive inside the brain; bone and scalp lie outside."""

    grid: Grid
    depth_mm: np.ndarray
    tissues: dict[str, np.ndarray]


def make_head(rng: np.random.Generator, grid: Grid) -> Head:
    r, a, s = positions_mm(grid)
    # Narrower in front and flatter below, so that no turn of the head looks like another.
    egg = [r * (1 + a / 700), a, np.where(s < 0, s * (1.12 + a / 450), s)]
    radii = np.array([66, 82, 60]) * rng.uniform(0.94, 1.04, 3)
    depth = depth_in_ellipsoid(egg, (0, 0, 0), radii) + 0.7 * random_field(rng, grid, 40)

    to_sulcus = 3.2 * np.abs(random_field(rng, grid, 8)) + np.maximum(depth - 13, 0) / 2
    to_fissure = np.abs(r) + np.maximum(depth_in_ellipsoid([r, a, s], (0, -2, 6), (60, 42, 24)), 0)
    to_fluid = np.minimum(np.minimum(to_sulcus - 0.2, to_fissure - 0.9), depth - 1.2)
    arched = [np.abs(r) - a**2 / 170, a, s + a**2 / 110]
    ventricles = step(depth_in_ellipsoid(arched, (7, -3, 14), np.array([5.5, 33, 8]) * rng.uniform(0.9, 1.15)))
    nuclei = step(depth_in_ellipsoid([np.abs(r), a, s], (17, 2, -6), (9, 18, 9)), 4)

    csf = np.maximum(step(-to_fluid), ventricles)
    gray = np.maximum(step(2.2 - to_fluid), 0.7 * nuclei) * (1 - csf)
    inside, within_bone, within_scalp = step(depth), step(depth + 6), step(depth + 11)
    tissues = {
        "white": inside * (1 - csf - gray),
        "gray": inside * gray,
        "csf": inside * csf,
        "bone": within_bone - inside,
        "scalp": within_scalp - within_bone,
    }
    return Head(grid, depth, tissues)
