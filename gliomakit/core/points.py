"""Named points in the patient."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Points:
    """`ras` is `(n, 3)`, in mm. `unplaced` names the points of a file that had no position."""

    labels: list[str]
    ras: np.ndarray
    unplaced: tuple[str, ...] = ()


NO_POINTS = Points([], np.empty((0, 3)))
