"""The voxels of a series that are fitted, as rows."""

from dataclasses import dataclass

import numpy as np

from gliomakit.core.resample import resample_like
from gliomakit.core.volume import Volume


@dataclass(frozen=True, eq=False)
class Voxels:
    """Those of a bool `mask`, in the order in which a file holds them, which is the quickest to gather."""

    mask: Volume

    def rows(self, array: np.ndarray) -> np.ndarray:
        """`(n,)` values of a 3D array on the mask's grid, or `(n, frames)` of a 4D one."""
        return array.swapaxes(0, 2)[self.mask.array.T]

    def sample(self, volume: Volume) -> np.ndarray:
        """The values of a 3D volume on any grid."""
        return self.rows(resample_like(volume, self.mask).array)

    def as_volume(self, values: np.ndarray, outside: float = np.nan) -> Volume:
        """Floats with NaN elsewhere, or labels with the one that is given."""
        array = np.full(self.mask.grid.shape[::-1], outside, np.float32 if np.isnan(outside) else np.uint8)
        array[self.mask.array.T] = values
        return self.mask.with_array(array.T)


def complete(series: Volume) -> np.ndarray:
    """Where every frame has data."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.isfinite(series.array.sum(axis=3, dtype=np.float32)))
