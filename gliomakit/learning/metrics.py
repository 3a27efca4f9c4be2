"""How good predictions are, with 95% intervals from resampling patients."""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gliomakit.core.stamp import Stamp

RESAMPLES = 2000
_Z = 1.959964

Interval = tuple[float, float]


@dataclass(frozen=True)
class Performance:
    """Fractions, at a probability of 0.5. A figure that the samples leave undefined is None, and has no interval."""

    auc: float | None
    accuracy: float | None
    balanced_accuracy: float | None
    sensitivity: float | None
    specificity: float | None
    ppv: float | None
    npv: float | None
    majority_rate: float | None
    intervals: dict[str, Interval]
    counts: dict[str, int]  # tp, fn, fp, tn
    samples: int
    patients: int

    def stamp(self, method: str, demonstration: bool) -> Stamp:
        assert self.auc is not None  # training checks for both classes
        return Stamp(method, self.auc, *self.intervals["auc"], self.patients, demonstration)

    def as_json(self) -> dict[str, object]:
        return asdict(self)


def performance(positive: np.ndarray, probability: np.ndarray, patients: ArrayLike) -> Performance:
    """Resampling few patients gives intervals that are too narrow, and of no width when all calls are right. So the
    percentiles are widened as by Student's t (Hesterberg 2015), and no interval is narrower than its score interval.
    """
    _, patient = np.unique(np.asarray(patients), return_inverse=True)
    weights = _patient_weights(patient)
    called = probability >= 0.5
    tp, fn, fp, tn = (
        weights @ cell for cell in (positive & called, positive & ~called, ~positive & called, ~positive & ~called)
    )
    shares = {
        "accuracy": (tp + tn, tp + fn + fp + tn),
        "sensitivity": (tp, tp + fn),
        "specificity": (tn, tn + fp),
        "ppv": (tp, tp + fp),
        "npv": (tn, tn + fn),
        "majority_rate": (np.maximum(tp + fn, fp + tn), tp + fn + fp + tn),
    }
    with np.errstate(invalid="ignore"):
        draws = {name: part / whole for name, (part, whole) in shares.items()}
    draws["balanced_accuracy"] = (draws["sensitivity"] + draws["specificity"]) / 2
    draws["auc"] = _weighted_auc(positive, probability, weights)

    floors = {name: _wilson(draws[name][0], whole[0]) for name, (_, whole) in shares.items() if whole[0]}
    if np.isfinite(draws["auc"][0]):
        floors["auc"] = _auc_score_interval(draws["auc"][0], *_independent_samples(positive, patient))
        floors["balanced_accuracy"] = tuple(np.mean([floors["sensitivity"], floors["specificity"]], axis=0))
    count = len(set(patient))
    ends = {name: (*_percentiles(draws[name], count), *floor) for name, floor in floors.items()}
    return Performance(
        **{name: float(values[0]) if name in floors else None for name, values in draws.items()},
        intervals={name: (float(min(values)), float(max(values))) for name, values in ends.items()},
        counts={"tp": int(tp[0]), "fn": int(fn[0]), "fp": int(fp[0]), "tn": int(tn[0])},
        samples=len(positive),
        patients=count,
    )


def auc(positive: np.ndarray, scores: np.ndarray) -> float:
    return float(_weighted_auc(positive, scores, np.ones((1, len(scores))))[0])


def auc_difference(
    positive: np.ndarray, first: np.ndarray, second: np.ndarray, patients: ArrayLike
) -> tuple[float, Interval]:
    """AUC(first) − AUC(second) on the same samples, and its interval."""
    names, patient = np.unique(np.asarray(patients), return_inverse=True)
    weights = _patient_weights(patient)
    draws = _weighted_auc(positive, first, weights) - _weighted_auc(positive, second, weights)
    return float(draws[0]), _percentiles(draws, len(names))


def _patient_weights(patient: np.ndarray) -> np.ndarray:
    """How often each sample is drawn in each resample of patients. The first row is the data as they are."""
    count = len(set(patient))
    if not count:
        return np.ones((1, 0))
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.vstack([np.ones(count), drawn])[:, patient]


def _weighted_auc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The Mann-Whitney AUC, ties counting half, under each row of weights."""
    order = np.flatnonzero(~positive)[np.argsort(scores[~positive])]
    below = np.pad(np.cumsum(weights[:, order], axis=1), ((0, 0), (1, 0)))
    beaten = sum(below[:, np.searchsorted(scores[order], scores[positive], side)] for side in ("left", "right")) / 2
    with np.errstate(invalid="ignore"):
        return (weights[:, positive] * beaten).sum(axis=1) / (weights[:, positive].sum(axis=1) * below[:, -1])


def _percentiles(draws: np.ndarray, patients: int) -> Interval:
    freedom = max(patients - 1, 1)
    tail = special.ndtr(-np.sqrt(patients / freedom) * special.stdtrit(freedom, 0.975))
    low, high = np.nanquantile(draws, (tail, 1 - tail))
    return float(low), float(high)


def _wilson(share: float, count: float) -> tuple[float, ...]:
    reach = _Z * np.sqrt(count * share * (1 - share) + _Z**2 / 4)
    return tuple(np.clip((count * share + _Z**2 / 2 + np.array([-reach, reach])) / (count + _Z**2), 0, 1))


def _independent_samples(positive: np.ndarray, patient: np.ndarray) -> np.ndarray:
    """The samples of each class, where those of a patient with one class only count as one."""
    counts = np.array([np.bincount(patient, weights=members) for members in (~positive, positive)])
    return np.where(counts.all(axis=0), counts, counts > 0).sum(axis=1)


def _auc_score_interval(value: float, negatives: float, positives: float) -> Interval:
    """The true AUCs within 1.96 of their own standard errors (Hanley and McNeil's, symmetrized; Newcombe 2006)."""
    true = np.linspace(0, 1, 2001)
    others = (negatives + positives) / 2 - 1
    variance = (
        true * (1 - true) * (1 + others * ((1 - true) / (2 - true) + true / (1 + true))) / (negatives * positives)
    )
    kept = np.append(true[(true - value) ** 2 <= _Z**2 * variance], value)
    return kept.min(), kept.max()
