"""Our own method, for 50 to 300 biopsies: a few features at several scales, in a Bayesian logistic model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.core.resample import average_onto
from gliomakit.core.volume import Grid, bounding_box
from gliomakit.features.multiscale import IS_TEXTURE, NAMES, REACH_MM, scale_features, smoother
from gliomakit.learning.bayes import Posterior, fit_posterior
from gliomakit.learning.decisions import Arrays
from gliomakit.mapping.lattice import Cells, cells_of, tissue_on
from gliomakit.mapping.method import Examples, Extractor, Method, familiar_range, outside
from gliomakit.prepare.pipeline import PreparedCase

_DEPTHS = ("depth_in_lesion_mm", "distance_to_normal_brain_mm")
_LARGEST_Z = 3.0
_PRIOR_VARIANCE = 6.0  # of the log odds, shared among the features; their bends get half as much again
_TRIALS = {"probability": 1.0, "tumor_percent": 5.0}  # a percent scatters about as a share of five trials would
_FEWEST_PERCENTS = 10


@dataclass(frozen=True)
class Multiscale(Method):
    """Its arrays: `mean` and `spread` standardize; `<map>_weights` and `<map>_covariance` are the posterior for
    `probability` and, if the sheet had it, `tumor_percent`; `familiar` is the usual range of the image features.

    Position in the lesion is a feature like any other: its weight starts at zero, and may take either sign. It is
    measured in the lesion that the images show, so the width of a user's outline does not change it.
    """

    name = "multiscale"

    spacing_mm: tuple[float, ...] = (1.2, 1.2, 2.0)

    def feature_names(self) -> list[str]:
        return [*(f"{role}_{name}" for role in self.contrasts for name in NAMES), *_DEPTHS]

    def extractor(self, case: PreparedCase, cells: Cells, arrays: Arrays | None = None) -> Extractor:
        before, after = _room_for_lesion(case, cells)
        grid, share, at, features = self._image_features(case, cells, before, after)
        table = np.hstack([features - self._normal_texture(case), _depths_mm(case, grid, share, at)])
        rows = np.zeros(cells.grid.shape, np.int32)
        rows[tuple(cells.indices.T)] = np.arange(len(table))
        return lambda indices: table[rows[tuple(indices.T)]].astype(float)

    def fit(self, examples: Examples, progress: Progress = SILENT) -> Arrays:
        features = examples.features
        arrays = {
            "mean": features.mean(axis=0),
            "spread": np.where(np.ptp(features, axis=0) > 1e-6, features.std(axis=0), np.inf),
            "familiar": familiar_range(features[:, : -len(_DEPTHS)]),
        }
        terms = _terms(arrays, features)
        variances = np.repeat([_PRIOR_VARIANCE, _PRIOR_VARIANCE / 2], features.shape[1]) / features.shape[1]
        for name, (rows, shares) in _observed(examples).items():
            if name == "probability" or rows.sum() >= _FEWEST_PERCENTS:
                arrays |= _store(
                    name, fit_posterior(terms[rows], shares, _TRIALS[name], examples.patients[rows], variances)
                )
        return arrays

    def predict(self, arrays: Arrays, features: np.ndarray) -> Arrays:
        terms, posteriors = _terms(arrays, features), _posteriors(arrays)
        probability, uncertainty = posteriors["probability"].predict(terms)
        unfamiliar = outside(arrays["familiar"], features[:, : -len(_DEPTHS)])
        maps = {"probability": probability, "uncertainty": uncertainty, "unfamiliar": unfamiliar}
        if "tumor_percent" in posteriors:
            maps["tumor_percent"] = 100 * posteriors["tumor_percent"].predict(terms)[0]
        return maps

    def adapt(self, arrays: Arrays, examples: Examples) -> Arrays:
        """Bayes' rule on the patient's own biopsies, which mostly settles their offset (after Hu 2019)."""
        terms, observed = _terms(arrays, examples.features), _observed(examples)
        for name, posterior in _posteriors(arrays).items():
            rows, shares = observed[name]
            arrays = arrays | _store(name, posterior.given(terms[rows], shares, _TRIALS[name]))
        return arrays

    def slopes(self, arrays: Arrays) -> list[tuple[str, float, float]]:
        """Each feature's log odds per SD below and above its mean, the steepest first."""
        straight, bend = arrays["probability_weights"][:-1].reshape(2, -1)
        slopes = zip(self.feature_names(), (straight - bend).tolist(), (straight + bend).tolist(), strict=True)
        return sorted(slopes, key=lambda slope: -abs(slope[1]) - abs(slope[2]))

    def _image_features(
        self, case: PreparedCase, cells: Cells, before: ArrayLike = 0, after: ArrayLike = 0
    ) -> tuple[Grid, np.ndarray, tuple[np.ndarray, ...], np.ndarray]:
        """A grid around the cells, the brain's share of it, the cells' places in it, and their features."""
        reach = np.ceil(REACH_MM / self.spacing_mm).astype(int) + 1
        grid = cells.grid.widened(reach + before, reach + after)
        share, images = tissue_on(case, self.contrasts, grid)
        smooth, at = smoother(share, self.spacing_mm), tuple((cells.indices + reach + before).T)

        def features_of(image: np.ndarray) -> np.ndarray:
            gaps = np.isnan(image)
            own = smoother(share * ~gaps, self.spacing_mm) if gaps.any() else smooth
            features = np.column_stack([values[at] for values in scale_features(np.nan_to_num(image), own)])
            features[gaps[at]] = np.nan
            return features

        return grid, share, at, np.hstack(in_parallel(features_of, images))

    def _normal_texture(self, case: PreparedCase) -> np.ndarray:
        """Each texture feature's median in normal brain, at the level of the lesion, and 0 for the means.

        Texture is taken relative to it, because noise, voxel size and interpolation change both alike.
        """
        lesion = (case.visible_lesion or case.brain).array
        level = round(np.average(np.arange(lesion.shape[2]), weights=lesion.sum(axis=0, dtype=np.uint16).sum(axis=0)))
        normal = case.brain.array[..., level] & (~lesion[..., level] if case.visible_lesion else True)
        voxels = np.argwhere(normal if normal.any() else np.ones_like(normal))
        cells = cells_of(case, self.spacing_mm, np.column_stack([voxels, np.full(len(voxels), level)]))
        features = np.ma.masked_invalid(self._image_features(case, cells)[3])
        return np.ma.median(features, axis=0).filled(0) * np.tile(IS_TEXTURE, len(self.contrasts))


METHOD = Multiscale


def _terms(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    """Each standardized feature z, and |z|: a bend at the mean, so that middle values can be the richest."""
    z = np.clip((features - arrays["mean"]) / arrays["spread"], -_LARGEST_Z, _LARGEST_Z)
    return np.hstack([z, np.abs(z) - np.sqrt(2 / np.pi)])


def _observed(examples: Examples) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each map, the biopsies that tell of it, and their shares."""
    known = np.isfinite(examples.percent)
    return {
        "probability": (np.ones_like(known), examples.high.astype(float)),
        "tumor_percent": (known, examples.percent[known] / 100),
    }


def _store(name: str, posterior: Posterior) -> Arrays:
    return {f"{name}_weights": posterior.weights, f"{name}_covariance": posterior.covariance}


def _posteriors(arrays: Arrays) -> dict[str, Posterior]:
    stored = (name for name in _TRIALS if f"{name}_weights" in arrays)
    return {name: Posterior(arrays[f"{name}_weights"], arrays[f"{name}_covariance"]) for name in stored}


def _room_for_lesion(case: PreparedCase, cells: Cells) -> np.ndarray:
    """How many more cells before and after the grid would hold the whole lesion, which depth is measured in."""
    if not case.visible_lesion:
        return np.zeros((2, 3), int)
    corners = cells.grid.nearest_voxel(
        case.visible_lesion.grid.crop(bounding_box(case.visible_lesion.array)).corners_ras
    )
    return np.maximum([-corners.min(axis=0), corners.max(axis=0) + 1 - cells.grid.shape], 0)


def _depths_mm(case: PreparedCase, grid: Grid, brain_share: np.ndarray, at: tuple[np.ndarray, ...]) -> np.ndarray:
    """The distances from cells to the lesion's border, and to that part of it which touches normal brain."""
    depths = np.zeros((len(at[0]), len(_DEPTHS)), np.float32)
    if case.visible_lesion:
        lesion = (
            average_onto(case.visible_lesion.with_array(case.visible_lesion.array.view(np.uint8)), grid).array >= 0.499
        )
        if lesion.any():
            box = bounding_box(lesion, 1)
            for column, far_side in enumerate((~lesion[box], ~lesion[box] & (brain_share[box] >= 0.499))):
                distances = np.zeros(grid.shape, np.float32)
                if far_side.any():
                    distances[box] = ndimage.distance_transform_edt(~far_side, grid.spacing_mm) * lesion[box]
                depths[:, column] = distances[at]
    return depths
