"""The abstract's study: structural features, APTw features and both, compared on held-out patients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.roles import WEIGHTED, title_of
from gliomakit.learning.classifiers import DLDA
from gliomakit.learning.decisions import logistic
from gliomakit.learning.metrics import Interval, Performance, auc_difference, performance
from gliomakit.learning.radiomics_decision import permutation_losses, radiomics_log_odds
from gliomakit.learning.radiomics_pipeline import CorrelationFilter, fit_radiomics, steadied_scaling
from gliomakit.learning.validation import held_out

TOP_COUNT = 20

_AGAINST_CHANCE = ("auc", "balanced_accuracy")
_BASELINE_ROLES = ("aptw", "t1c", "flair", "t2", "t1")  # the first that the cohort has


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """One row for each case. `names` begin with the feature's role, or with `lesion` for shape."""

    names: Sequence[str]
    values: np.ndarray
    recurred: np.ndarray
    patients: np.ndarray

    @cached_property
    def roles(self) -> np.ndarray:
        return np.array([name.split()[0] for name in self.names])


@dataclass(frozen=True)
class Difference:
    """`first` minus `second`, on the same patients."""

    first: str
    second: str
    auc: float
    auc_interval: Interval
    balanced_accuracy: float
    balanced_accuracy_interval: Interval


@dataclass(frozen=True)
class RankedFeature:
    """`importance` is in held-out log odds; `chosen_in` is the share of cases whose model used the feature."""

    name: str
    contrast: str
    importance: float
    chosen_in: float


@dataclass(frozen=True, eq=False)
class RecurrenceStudy:
    """Held-out probabilities for each set of features. The last set holds them all, and is the one that is stored."""

    table: FeatureTable
    probabilities: dict[str, np.ndarray]
    top_features: list[RankedFeature]
    baseline_name: str
    baseline: np.ndarray

    @property
    def stored(self) -> str:
        return list(self.probabilities)[-1]

    @cached_property
    def results(self) -> dict[str, Performance]:
        return {name: self.performance_of(values) for name, values in self.probabilities.items()}

    @cached_property
    def differences(self) -> list[Difference]:
        def difference(first: np.ndarray, second: np.ndarray) -> tuple[float, Interval]:
            value, interval = auc_difference(self.table.recurred, first, second, self.table.patients)
            return value, _widened(value, interval, -1)

        return [  # the AUC of yes-or-no calls is their balanced accuracy
            Difference(first, second, *difference(one, other), *difference(one >= 0.5, other >= 0.5))
            for (second, other), (first, one) in combinations(self.probabilities.items(), 2)
        ]

    def performance_of(self, probability: np.ndarray) -> Performance:
        result = performance(self.table.recurred, probability, self.table.patients)
        wider = {name: _widened(getattr(result, name), result.intervals[name], 0) for name in _AGAINST_CHANCE}
        return replace(result, intervals=result.intervals | wider)


def run_recurrence_study(table: FeatureTable, progress: Progress = SILENT) -> RecurrenceStudy:
    """Shape belongs to every set, as in the abstract, where each sequence brought its own copy."""
    parts = {"structural": np.isin(table.roles, WEIGHTED), "aptw": table.roles == "aptw"}
    sets = {name: part | (table.roles == "lesion") for name, part in parts.items() if part.any()}
    if len(sets) == 2:
        sets["both"] = np.ones(len(table.names), bool)
    probabilities = {}
    for done, (name, columns) in enumerate(sets.items()):
        part = progress.part(done / len(sets), (done + 1) / len(sets))
        probabilities[name], rises = _validate(table, table.values[:, columns], columns.all(), part)
    return RecurrenceStudy(table, probabilities, _ranked(table, rises), *_baseline(table))


def _validate(table: FeatureTable, values: np.ndarray, rank: bool, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Held-out probabilities and, to `rank` the features, each case's permutation losses."""

    def fit_and_predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        decision = fit_radiomics(values[train], table.recurred[train], table.patients[train])
        odds = radiomics_log_odds(decision, values[test]) + _prior_shift(table.recurred, train)
        rises = [permutation_losses(decision, values[test], table.recurred[test], values[train])] if rank else []
        return np.column_stack([logistic(odds), *rises])

    predicted = held_out(fit_and_predict, table.recurred, table.patients, progress)
    return predicted[:, 0], predicted[:, 1:]


def _prior_shift(recurred: np.ndarray, train: np.ndarray) -> float:
    """Log odds that bring a fold's model to the whole cohort's rate of recurrence.

    Holding out a recurrence makes recurrence rarer in training. Uncorrected, weak models would rank below chance.
    """
    whole, part = (steadied_scaling(np.zeros(len(labels)), labels)[1] for labels in (recurred, recurred[train]))
    return whole - part


def _widened(value: float, interval: Interval, least: float) -> Interval:
    """Resampling held-out predictions treats them as independent, but each patient also shaped the others' models.

    A chance likeness of two patients then counts twice, which doubles the variance where features are mostly noise.
    """
    low, high = np.clip(value + np.sqrt(2) * (np.array(interval) - value), least, 1)
    return float(low), float(high)


def _ranked(table: FeatureTable, rises: np.ndarray) -> list[RankedFeature]:
    """Folds keep different members of a set of correlated features. The set counts as one, under its best member."""
    chosen, importance = np.isfinite(rises), np.nan_to_num(rises).mean(axis=0)
    used = np.array([column for column in np.argsort(-importance, kind="stable") if chosen[:, column].any()])
    stand_ins = used[CorrelationFilter().fit(table.values[:, used]).stand_ins_]
    ranked = []
    for column in np.unique(stand_ins):
        members = used[stand_ins == column]
        total, share = importance[members].sum(), chosen[:, members].any(axis=1).mean()
        ranked.append(RankedFeature(table.names[column], str(table.roles[column]), float(total), float(share)))
    return sorted(ranked, key=lambda feature: -feature.importance)[:TOP_COUNT]


def _baseline(table: FeatureTable) -> tuple[str, np.ndarray]:
    """What one number achieves: the region's mean, under a threshold that is learned in each fold."""
    role = next(role for role in _BASELINE_ROLES if role in table.roles)
    means = table.values[:, [list(table.names).index(f"{role} original_firstorder_Mean")]]

    def fit_and_predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        odds = DLDA().fit(means[train], table.recurred[train]).decision_function(means[test])
        return logistic(odds + _prior_shift(table.recurred, train))

    return f"Mean {title_of(role)} alone", held_out(fit_and_predict, table.recurred, table.patients)
