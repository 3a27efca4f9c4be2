"""What every method of mapping provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.features.texture import BLOCK
from gliomakit.learning.decisions import Arrays
from gliomakit.mapping.catalog import METHODS
from gliomakit.mapping.lattice import Cells
from gliomakit.prepare.pipeline import PreparedCase, Recipe

Extractor = Callable[[np.ndarray], np.ndarray]  # from cell indices `(n, 3)` to features `(n, d)`

_RANGE_MARGIN = 0.25  # of the training range, on either side


@dataclass(frozen=True, eq=False)
class Examples:
    """What a method learns from, one row for each biopsy. `percent` is NaN where only the class is known."""

    features: np.ndarray
    high: np.ndarray
    percent: np.ndarray
    patients: np.ndarray

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.features[rows], self.high[rows], self.percent[rows], self.patients[rows])


@dataclass(frozen=True)
class Method(ABC):
    """A method with its settings, which are its fields and are stored in the model."""

    name: ClassVar[str]
    recipe: ClassVar[Recipe] = Recipe()

    contrasts: tuple[str, ...]
    spacing_mm: tuple[float, ...]

    @abstractmethod
    def feature_names(self) -> list[str]: ...

    @abstractmethod
    def extractor(self, case: PreparedCase, cells: Cells, arrays: Arrays | None = None) -> Extractor:
        """Features of any of the cells, with NaN where data are missing. Given `arrays`, only those that they use."""

    @abstractmethod
    def fit(self, examples: Examples, progress: Progress = SILENT) -> Arrays: ...

    @abstractmethod
    def predict(self, arrays: Arrays, features: np.ndarray) -> Arrays:
        """`probability` and `unfamiliar` (unlike the training data) for each row, and any further maps by name."""

    def adapt(self, arrays: Arrays, examples: Examples) -> Arrays:
        """The arrays for one patient, given some of their own biopsies."""
        raise InputError(f"A {self.name} model cannot adapt to a patient's biopsies. Train a multiscale model.")

    def predict_cells(self, arrays: Arrays, case: PreparedCase, cells: Cells, progress: Progress = SILENT) -> Arrays:
        """`predict` for all cells, with a probability of NaN where data are missing."""
        extract = self.extractor(case, cells, arrays)

        def predict_block(start: int) -> Arrays:
            features = extract(cells.indices[start : start + BLOCK])
            usable = np.isfinite(features).all(axis=1)
            features[~usable] = 0
            block = self.predict(arrays, features)
            block["probability"][~usable] = np.nan
            return block

        with threadpool_limits(1):
            blocks = in_parallel(predict_block, range(0, len(cells.indices), BLOCK), progress, "Mapping")
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def method_named(name: str, **settings: Any) -> Method:
    """The method of `mapping/<name>.py`, which names its class `METHOD`."""
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose one of: {', '.join(METHODS)}.")
    settings = {key: tuple(value) if isinstance(value, list) else value for key, value in settings.items()}
    return import_module(f"gliomakit.mapping.{name}").METHOD(**settings)


def familiar_range(values: np.ndarray) -> np.ndarray:
    """Each column's lowest and highest value that still counts as like the training data."""
    margin = _RANGE_MARGIN * np.ptp(values, axis=0)
    return np.array([values.min(axis=0) - margin, values.max(axis=0) + margin])


def outside(familiar: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.asarray(((values < familiar[0]) | (values > familiar[1])).any(axis=1))
