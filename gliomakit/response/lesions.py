"""A lesion at one visit, and its diameters."""

from dataclasses import dataclass, replace

import numpy as np

from gliomakit.core.volume import transform_points


@dataclass(frozen=True, eq=False)
class Diameters:
    """Two lines, each as `(2, 3)` end points in RAS mm.

    `thickness_mm` is the width of the largest ball in the lesion. `too_thin` marks a mere rim, or a single slice.
    """

    long_ras: np.ndarray
    short_ras: np.ndarray
    thickness_mm: float
    too_thin: bool
    least_mm: float

    @property
    def long_mm(self) -> float:
        return float(np.linalg.norm(self.long_ras[1] - self.long_ras[0]))

    @property
    def short_mm(self) -> float:
        return float(np.linalg.norm(self.short_ras[1] - self.short_ras[0]))

    @property
    def product_mm2(self) -> float:
        return self.long_mm * self.short_mm

    @property
    def measurable(self) -> bool:
        return round(min(self.long_mm, self.short_mm), 1) >= self.least_mm and not self.too_thin

    def moved(self, matrix: np.ndarray) -> "Diameters":
        long, short = transform_points(matrix, [self.long_ras, self.short_ras])
        return replace(self, long_ras=long, short_ras=short)


def rank(diameters: Diameters) -> tuple[bool, float]:
    """A sort key: measurable above not measurable, then by product."""
    return diameters.measurable, diameters.product_mm2


@dataclass(frozen=True, eq=False)
class Lesion:
    """One lesion at one visit. Its name (`E1`, `N1`: enhancing or not, by age and size) is the same at every visit.

    `diameters` has a pair for each measurable piece or, without any, for the largest piece. `absorbed` names lesions
    that have merged into this one. `chosen` is a reader's word, at baseline, on whether this is a target.
    """

    name: str
    enhancing: bool
    volume_ml: float
    diameters: tuple[Diameters, ...]
    absorbed: tuple[str, ...] = ()
    chosen: bool | None = None

    @property
    def product_mm2(self) -> float:
        return sum(pair.product_mm2 for pair in self.diameters)

    @property
    def measurable(self) -> bool:
        return any(pair.measurable for pair in self.diameters)

    @property
    def names(self) -> set[str]:
        return {self.name, *self.absorbed}

    def moved(self, matrix: np.ndarray) -> "Lesion":
        return replace(self, diameters=tuple(pair.moved(matrix) for pair in self.diameters))
