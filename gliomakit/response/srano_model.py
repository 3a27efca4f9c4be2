"""A trained sRANO model: a linear classifier for each area of the lesion, as plain arrays."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from gliomakit.core.components import AREAS, Component
from gliomakit.core.stamp import Stamp
from gliomakit.core.volume import Volume
from gliomakit.io.model_file import ModelFile, opened_model, write_model
from gliomakit.learning.decisions import probability
from gliomakit.prepare.pipeline import PreparedCase, Recipe
from gliomakit.response.srano_parameters import PARAMETERS, Convention, lesion_parameters

_KIND = "sRANO"
_ARRAYS = ("mean", "scale", "linear", "intercept", "low", "high")


@dataclass(frozen=True, eq=False)
class AreaClassifier:
    """log odds of tumor = intercept + linear·(x − mean) / scale. `low` and `high` bound the training values."""

    parameters: tuple[str, ...]
    mean: np.ndarray
    scale: np.ndarray
    linear: np.ndarray
    intercept: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def tumor_probability(self, values: np.ndarray) -> np.ndarray:
        standardized = (values[:, columns_of(self.parameters)] - self.mean) / self.scale
        return probability({"linear": self.linear, "intercept": self.intercept}, standardized)

    def unlike_training(self, values: np.ndarray) -> np.ndarray:
        """Where some parameter lies more than one SD of the training values beyond their range."""
        used = values[:, columns_of(self.parameters)]
        return np.asarray(((used < self.low - self.scale) | (used > self.high + self.scale)).any(axis=1))


@dataclass(frozen=True, eq=False)
class Classification:
    """On the grid of the prepared case's brain. `components` is 0 outside the lesion's two areas and without data."""

    components: Volume
    probability: Volume
    unlike_training: Volume
    unmeasured: Volume


@dataclass(frozen=True, eq=False)
class SranoModel:
    areas: dict[str, AreaClassifier]
    stamp: Stamp
    recipe: Recipe
    convention: Convention

    def classify(self, case: PreparedCase) -> Classification:
        lesion = lesion_parameters(case, self.convention)
        labels, tumor = np.zeros(len(lesion.voxels), np.uint8), np.zeros(len(lesion.voxels), np.float32)
        unlike = np.zeros(len(lesion.voxels), bool)
        for area, (positive, negative) in AREAS.items():
            rows = (lesion.zones == positive.zone) & lesion.measured
            tumor[rows] = self.areas[area].tumor_probability(lesion.values[rows])
            labels[rows] = np.where(tumor[rows] >= 0.5, positive, negative)
            unlike[rows] = self.areas[area].unlike_training(lesion.values[rows])
        arrays: list[np.ndarray] = [labels, tumor, unlike, ~lesion.measured]
        return Classification(*map(lesion.as_volume, arrays))

    def save(self, path: Path) -> None:
        settings = {
            "parameters": {area: list(one.parameters) for area, one in self.areas.items()},
            "recipe": asdict(self.recipe),
            "convention": asdict(self.convention),
        }
        arrays = {f"{area}_{name}": getattr(one, name) for area, one in self.areas.items() for name in _ARRAYS}
        write_model(ModelFile(_KIND, self.stamp, settings, arrays), path)

    @classmethod
    def load(cls, path: Path) -> "SranoModel":
        with opened_model(path, _KIND) as file:
            areas = {
                area: AreaClassifier(
                    tuple(file.settings["parameters"][area]), *(file.arrays[f"{area}_{name}"] for name in _ARRAYS)
                )
                for area in AREAS
            }
            for one in areas.values():  # so that an array that does not fit is blamed on the file
                for trial in (one.tumor_probability, one.unlike_training):
                    trial(np.ones((1, len(PARAMETERS))))
            return cls(areas, file.stamp, Recipe(**file.settings["recipe"]), Convention(**file.settings["convention"]))


def component_volumes_ml(labels: Volume) -> dict[str, float]:
    return {one.key: round(int((labels.array == one.value).sum()) * labels.grid.voxel_ml, 3) for one in Component}


def columns_of(parameters: tuple[str, ...]) -> list[int]:
    return [list(PARAMETERS).index(name) for name in parameters]
