"""A head of plain shapes at known coordinates, on which a site tries its navigation system before any patient."""

import numpy as np

from gliomakit.core.points import Points
from gliomakit.core.volume import Grid, Volume
from gliomakit.phantom.fields import depth_in_ellipsoid, positions_mm, step

RING, LETTER = 1, 2
POINTS = Points(
    ["Center", "Right 40", "Anterior 50", "Superior 30"],
    np.array([[0.0, 0, 0], [40, 0, 0], [0, 50, 0], [0, 0, 30]]),
)
CHECKS = (
    "The letter L must be on the patient's LEFT, and read as an L in an axial slice seen from the feet.",
    "The ring must be on the patient's RIGHT, 36 mm wide, with an open hole of 20 mm.",
    "Each target must sit in the middle of a dark bead. From Center, the others are 40, 50 and 30 mm away.",
)


def site_test_head() -> tuple[Volume, Volume]:
    """The anatomy, and its labels. The shapes show in both, so a shift or a flip between them is plain to see."""
    grid = Grid((181, 211, 161), np.array([[1.0, 0, 0, -90], [0, 1, 0, -105], [0, 0, 1, -80], [0, 0, 0, 1]]))
    r, a, s = position = positions_mm(grid)
    depth = depth_in_ellipsoid(position, (0, 0, 0), (70, 86, 64))
    anatomy = 900 * step(depth + 11) - 800 * step(depth + 6) + 400 * step(depth)  # scalp, bone and brain
    from_axis = np.hypot(r - 40, a)
    ring = (from_axis > 10) & (from_axis < 18) & (np.abs(s) <= 10)
    stem, foot = (np.abs(r + 28) <= 3) & (np.abs(a) <= 20), (np.abs(r + 38) <= 13) & (np.abs(a + 17) <= 3)
    labels = (RING * ring + LETTER * ((stem | foot) & (np.abs(s) <= 10))).astype(np.uint8)
    anatomy[labels > 0] = 800
    for ras in POINTS.ras:
        anatomy -= 450 * step(depth_in_ellipsoid(position, ras, (5, 5, 5)))
    return Volume(np.rint(anatomy).astype(np.uint16), grid.affine), Volume(labels, grid.affine)
