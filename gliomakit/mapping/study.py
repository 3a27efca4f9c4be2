"""Training a model, and everything that is measured about it on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.learning.decisions import Arrays
from gliomakit.learning.metrics import Performance, performance
from gliomakit.learning.validation import check_trainable, held_out
from gliomakit.mapping.catalog import CLASSIFIERS
from gliomakit.mapping.hu2015 import Hu2015
from gliomakit.mapping.method import Method
from gliomakit.mapping.sampling import ERRORS_MM, BiopsySet

CLOSE_MM = 10.0
_MOST_BIOPSIES_TO_COMPARE_SVM = 500  # its selection grows with the square of their number


@dataclass(frozen=True, eq=False)
class Scored:
    """Biopsies with probabilities from models that never saw their patients."""

    data: BiopsySet
    probability: np.ndarray

    @property
    def counted(self) -> np.ndarray:
        """Virtual biopsies are easy negatives from another disease, so they count only where no real one is low."""
        real = ~self.data.virtual
        return real | (len(np.unique(self.data.high[real])) < 2)

    def performance(self, kept: np.ndarray | bool = True) -> Performance:
        rows = np.isfinite(self.probability) & self.counted & kept
        return performance(self.data.high[rows], self.probability[rows], self.data.patients[rows])


@dataclass(frozen=True, eq=False)
class Trial:
    """One method: its `arrays` from all biopsies, and its held-out probabilities.

    The chosen method has a column of them for each of `ERRORS_MM`, and the others have one.
    """

    method: Method
    arrays: Arrays
    data: BiopsySet
    probabilities: np.ndarray

    @property
    def scored(self) -> Scored:
        return Scored(self.data, self.probabilities[:, 0])

    def off_by(self, error_mm: float) -> list[Scored]:
        return [Scored(self.data, column) for column in self.probabilities[:, error_mm == ERRORS_MM].T]

    def apply_to(self, data: BiopsySet) -> Scored:
        """The final model's predictions."""
        return Scored(data, self.method.predict(self.arrays, data.examples(self.method).features)["probability"])


@dataclass(frozen=True, eq=False)
class Study:
    """`trials` start with the chosen method. `spread_out` is it again without close biopsies, if enough are left."""

    trials: list[Trial]
    spread_out: Scored | None
    separate: Scored | None

    @property
    def chosen(self) -> Trial:
        return self.trials[0]


def run_study(
    methods: Sequence[Method], data: BiopsySet, separate: BiopsySet | None = None, progress: Progress = SILENT
) -> Study:
    """Train and validate the first method. The others, and Hu's three classifiers, are only compared with it."""
    check_trainable(data.high, data.patients)
    classifiers = [name for name in CLASSIFIERS if name != "svm" or len(data.high) <= _MOST_BIOPSIES_TO_COMPARE_SVM]
    variants = [replace(m, classifier=name) for m in methods if isinstance(m, Hu2015) for name in classifiers]
    methods = list(dict.fromkeys([*methods, *variants]))
    steps = [progress.part(n / (len(methods) + 1), (n + 1) / (len(methods) + 1)) for n in range(len(methods) + 1)]
    trials = [_trial(method, data, method is methods[0], step) for method, step in zip(methods, steps, strict=False)]
    if np.ptp(trials[0].apply_to(data).probability) < 1e-4:  # its map would be flat, under the AUC of other folds
        raise InputError(
            f"The method {methods[0].name} learned nothing from these biopsies: it gives them all one probability. "
            "Check their coordinates and pathology, add biopsies, or choose another method."
        )
    return Study(trials, _without_close(trials[0], steps[-1]), trials[0].apply_to(separate) if separate else None)


def _trial(method: Method, data: BiopsySet, with_errors: bool, progress: Progress) -> Trial:
    probabilities = _held_out(method, data, with_errors, progress.part(0, 0.8))
    return Trial(method, method.fit(data.examples(method), progress.part(0.8, 1)), data, probabilities)


def _held_out(method: Method, data: BiopsySet, with_errors: bool, progress: Progress) -> np.ndarray:
    examples = data.examples(method)

    def predict(arrays: Arrays, points: np.ndarray) -> np.ndarray:
        features = np.concatenate(points)
        predicted = method.predict(arrays, np.nan_to_num(features))["probability"]
        return np.where(np.isfinite(features).all(axis=1), predicted, np.nan).reshape(len(points), -1)

    def fit_and_predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        arrays = method.fit(examples.take(train), progress.muted())
        parts = data.around(test) if with_errors else [examples.features[test, None]]
        return np.concatenate([predict(arrays, points) for points in parts])

    return held_out(fit_and_predict, data.high, data.patients, progress)


def _without_close(trial: Trial, progress: Progress) -> Scored | None:
    apart = trial.data.gaps_mm() >= CLOSE_MM - 1e-3
    if apart.all():
        return trial.scored
    data = trial.data.where(apart)
    try:
        check_trainable(data.high, data.patients)
        return Scored(data, _held_out(trial.method, data, False, progress)[:, 0])
    except InputError:
        return None
