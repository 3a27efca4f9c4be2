"""A trained mapping model, and its place in the model file."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from gliomakit.core.stamp import Stamp
from gliomakit.io.model_file import ModelFile, opened_model, write_model
from gliomakit.learning.decisions import Arrays
from gliomakit.mapping.method import Method, method_named
from gliomakit.prepare.pipeline import Recipe

_KIND = "tumor map"


@dataclass(frozen=True, eq=False)
class Model:
    method: Method
    recipe: Recipe
    threshold_percent: float | None  # None when the sheet gave only `high` and `low`
    stamp: Stamp
    arrays: Arrays
    beyond_lesion: bool  # whether any training biopsy lay outside a lesion

    def save(self, path: Path) -> None:
        settings = {
            "method": {"name": self.method.name, **asdict(self.method)},
            "recipe": asdict(self.recipe),
            "threshold_percent": self.threshold_percent,
            "beyond_lesion": self.beyond_lesion,
        }
        write_model(ModelFile(_KIND, self.stamp, settings, self.arrays), path)

    @staticmethod
    def load(path: Path) -> "Model":
        with opened_model(path, _KIND) as file:
            method, recipe = method_named(**file.settings["method"]), Recipe(**file.settings["recipe"])
            if names := method.feature_names():  # a trial shows whether the arrays fit the settings
                method.predict(file.arrays, np.ones((2, len(names))))
            threshold, beyond_lesion = file.settings["threshold_percent"], file.settings["beyond_lesion"]
            return Model(method, recipe, threshold, file.stamp, file.arrays, beyond_lesion)
