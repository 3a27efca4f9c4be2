"""The infiltration CNN: a 3D network on patches of all contrasts at 1 mm, which maps a lesion in one pass."""

from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.learning.decisions import Arrays, logistic
from gliomakit.mapping.lattice import Cells, tissue_on
from gliomakit.mapping.method import Examples, Extractor, Method, familiar_range, outside
from gliomakit.prepare.pipeline import PreparedCase, Recipe

PATCH = 13  # cells a side: all that `learning.network` sees of one place
_REACH = PATCH // 2
_WATCHED = (3, PATCH)  # means over cubes of these sides tell whether a place is like the training biopsies
_TILE = 48  # cells a side in one pass; with `_TILES_AT_ONCE` it bounds memory
_TILES_AT_ONCE = 4
_PATCHES_AT_ONCE = 64


@dataclass(frozen=True)
class CNN(Method):
    """Its arrays: each contrast's `mean` and `scale` in the training patches, the `familiar` range of its means,
    and the weights of `learning.network`. That module is imported late, because PyTorch takes seconds to load.
    """

    name = "cnn"
    recipe = Recipe(n4=True)

    spacing_mm: tuple[float, ...] = (1.0, 1.0, 1.0)
    epochs: int = 64
    seed: int = 0

    def __post_init__(self) -> None:
        if find_spec("torch") is None:
            raise InputError(
                "The method cnn needs PyTorch, which is not installed. In 3D Slicer, install the PyTorch extension "
                "and then PyTorch from its PyTorch Utils module. Elsewhere, install GliomaKit's cnn extra: "
                'pip install ".[cnn]" in its folder. The other methods work without it.'
            )

    def feature_names(self) -> list[str]:
        return []

    def extractor(self, case: PreparedCase, cells: Cells, arrays: Arrays | None = None) -> Extractor:
        patches = np.moveaxis(sliding_window_view(self._channels(case, cells), (PATCH,) * 3, axis=(1, 2, 3)), 0, 3)
        return lambda indices: patches[tuple(indices.T)].reshape(len(indices), -1)

    def fit(self, examples: Examples, progress: Progress = SILENT) -> Arrays:
        from gliomakit.learning import network

        patches = self._patches(examples.features)
        if not np.ptp(patches, axis=0).any():
            raise InputError("All biopsies look the same in every image. Check their coordinates.")
        tissue = np.moveaxis(patches[:, 1:], 1, -1)[patches[:, 0] > 0].astype(float)
        spread = tissue.std(axis=0)
        arrays = {
            "mean": tissue.mean(axis=0),
            "scale": np.where(spread > 0, spread, 1),
            "familiar": familiar_range(_watched_in(patches)),
        }
        return arrays | network.train(_standardized(arrays, patches), examples.high, self.epochs, self.seed, progress)

    def predict(self, arrays: Arrays, features: np.ndarray) -> Arrays:
        from gliomakit.learning import network

        patches = self._patches(features)
        batches = np.split(patches, range(_PATCHES_AT_ONCE, len(patches), _PATCHES_AT_ONCE))
        log_odds = np.concatenate([network.patch_log_odds(arrays, _standardized(arrays, batch)) for batch in batches])
        return _prediction(arrays, log_odds, _watched_in(patches))

    def predict_cells(self, arrays: Arrays, case: PreparedCase, cells: Cells, progress: Progress = SILENT) -> Arrays:
        channels, tiles = self._channels(case, cells), _tiles(cells.indices)
        predict = partial(_predict_tile, arrays, channels)
        with threadpool_limits(1, "blas"):
            parts = in_parallel(predict, [cells.indices[rows] for rows in tiles], progress, "Mapping", _TILES_AT_ONCE)
        order = np.argsort(np.concatenate(tiles), kind="stable")
        return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}

    def _channels(self, case: PreparedCase, cells: Cells) -> np.ndarray:
        """The brain's mask, then each contrast, over the cells and as far around them as a patch reaches."""
        share, images = tissue_on(case, self.contrasts, cells.grid.widened(_REACH, _REACH))
        return np.stack([share, *images])

    def _patches(self, features: np.ndarray) -> np.ndarray:
        return features.astype(np.float32, copy=False).reshape(-1, 1 + len(self.contrasts), PATCH, PATCH, PATCH)


METHOD = CNN


def _tiles(indices: np.ndarray) -> list[np.ndarray]:
    """The rows of the cells in each tile that has any. The tiles share the cells' extent evenly."""
    extent = indices.max(axis=0) + 1
    counts = -(-extent // _TILE)
    tile = np.ravel_multi_index(tuple((indices * counts // extent).T), tuple(counts))
    return [np.flatnonzero(tile == number) for number in np.flatnonzero(np.bincount(tile))]


def _predict_tile(arrays: Arrays, channels: np.ndarray, indices: np.ndarray) -> Arrays:
    """What `CNN.predict` gives for the patches of these cells, from one pass over the box around them."""
    from gliomakit.learning import network

    low = indices.min(axis=0)
    box = channels[:, *map(slice, low, indices.max(axis=0) + PATCH)]
    where = tuple((indices - low).T)
    incomplete = np.zeros(len(indices), bool)
    if not (known := np.isfinite(box)).all():
        incomplete, box = _cube_sums(~known.all(axis=0), PATCH)[where] > 0, np.where(known, box, 0)
    log_odds = network.dense_log_odds(arrays, _standardized(arrays, box[None])[0])[where]
    watched = _watched([_cube_sums(box, side)[:, *where].T for side in _WATCHED])
    return _prediction(arrays, np.where(incomplete, np.nan, log_odds), watched)


def _cube_sums(box: np.ndarray, side: int) -> np.ndarray:
    """Over the last three axes, the sum of a cube at the center of every patch that fits."""
    x, y, z = (  # bands of ones: matrix products are quicker here than a running sum
        (np.abs(np.arange(length) - np.arange(_REACH, length - _REACH)[:, None]) <= side // 2).astype(np.float32)
        for length in box.shape[-3:]
    )
    return np.asarray((x @ (y @ (box @ z.T)).swapaxes(-3, -2)).swapaxes(-3, -2))


def _watched_in(patches: np.ndarray) -> np.ndarray:
    cubes = (slice(_REACH - side // 2, _REACH + side // 2 + 1) for side in _WATCHED)
    return _watched([patches[..., cube, cube, cube].sum(axis=(2, 3, 4)) for cube in cubes])


def _watched(sums: list[np.ndarray]) -> np.ndarray:
    """From each cube's sums of all channels to each contrast's mean over the brain in it."""
    return np.hstack([of_cube[:, 1:] / np.maximum(of_cube[:, :1], 1) for of_cube in sums])


def _prediction(arrays: Arrays, log_odds: np.ndarray, watched: np.ndarray) -> Arrays:
    return {"probability": logistic(log_odds.astype(float)), "unfamiliar": outside(arrays["familiar"], watched)}


def _standardized(arrays: Arrays, channels: np.ndarray) -> np.ndarray:
    """The network's input. Outside the brain it is the training mean: a zero there would pass for a very low ADC."""
    mean, scale = (arrays[name].astype(np.float32).reshape(-1, 1, 1, 1) for name in ("mean", "scale"))
    return (channels[:, 1:] - mean) / scale * channels[:, :1]
