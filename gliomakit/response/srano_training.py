"""Training and validating the two linear SVMs of sRANO (Blumenthal 2017)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu
from sklearn import config_context
from sklearn.svm import SVC

from gliomakit.core.components import AREAS, Component
from gliomakit.learning.classifiers import SVM
from gliomakit.learning.metrics import Performance, performance
from gliomakit.learning.validation import check_trainable, held_out
from gliomakit.response.srano_model import AreaClassifier, columns_of
from gliomakit.response.srano_parameters import CANDIDATES, PARAMETERS

PAPER_PARAMETERS = {"enhancing": ("t1c", "vp", "ktrans"), "nonenhancing": ("t1c", "flair", "vp", "ktrans", "bat")}
SPLITS = 300

_MOST_PER_REGION, _FEWEST_PER_REGION = 100, 5  # the paper's regions have 5 to 10 voxels
_VOXELS_PER_AREA = 2000  # an SVM's time grows with their square, and one region's voxels are much alike


@dataclass(frozen=True, eq=False)
class Region:
    """What one scan has labeled as one tissue: the `means` of `PARAMETERS`, and their values at a few random voxels.

    So a large region counts for little more than a small one.
    """

    patient: str
    tissue: Component
    means: np.ndarray
    sample: np.ndarray

    @classmethod
    def of(cls, patient: str, tissue: Component, values: np.ndarray) -> "Region":
        sample = values[np.random.default_rng(0).permutation(len(values))[:_MOST_PER_REGION]]
        return cls(patient, tissue, np.ma.masked_invalid(values).mean(axis=0).filled(np.nan), sample)


@dataclass(frozen=True, eq=False)
class AreaStudy:
    """`tumor`, `predicted` (by a classifier that never saw the patient) and `patients` have one entry per voxel."""

    classifier: AreaClassifier
    tumor: np.ndarray
    predicted: np.ndarray
    patients: np.ndarray
    performance: Performance
    wilcoxon: list[dict[str, Any]]
    two_fold: dict[str, dict[str, float]]


def study_area(area: str, regions: Sequence[Region], significant_only: bool) -> AreaStudy:
    """With `significant_only`, the parameters are chosen anew in every fold, from its training regions."""
    regions = [region for region in regions if region.tissue in AREAS[area]]
    is_tumor = np.array([region.tissue.is_tumor for region in regions], bool)
    owners = np.array([region.patient for region in regions])
    check_trainable(is_tumor, owners, [tissue.title for tissue in AREAS[area][::-1]])
    each = max(_FEWEST_PER_REGION, _VOXELS_PER_AREA // len(regions))
    means, samples = np.array([region.means for region in regions]), [region.sample[:each] for region in regions]
    region_of = np.repeat(np.arange(len(regions)), list(map(len, samples)))
    values, tumor, patients = np.concatenate(samples), is_tumor[region_of], owners[region_of]

    def fit(rows: np.ndarray) -> AreaClassifier:
        used = np.unique(region_of[rows])
        found = _significant(means[used], is_tumor[used]) if significant_only else ()
        return _fit(values[rows], tumor[rows], found or PAPER_PARAMETERS[area])

    predicted = held_out(lambda train, test: fit(train).tumor_probability(values[test]), tumor, patients)
    classifier = fit(np.arange(len(values)))
    return AreaStudy(
        classifier,
        tumor,
        predicted,
        patients,
        performance(tumor, predicted, patients),
        wilcoxon_table(means, is_tumor),
        two_fold(means[:, columns_of(classifier.parameters)], is_tumor),
    )


def wilcoxon_table(means: np.ndarray, tumor: np.ndarray) -> list[dict[str, Any]]:
    """Each parameter's mean and SD over the regions of each class, and the p of Wilcoxon's rank-sum test."""
    table = []
    for name, column in zip(PARAMETERS, means.T.astype(float), strict=True):
        groups = {"tumor": column[tumor & np.isfinite(column)], "nontumor": column[~tumor & np.isfinite(column)]}
        row: dict[str, Any] = {"parameter": name}
        for group, values in groups.items():
            row[f"{group}_regions"] = len(values)
            row[f"{group}_mean"] = float(values.mean()) if len(values) else None
            row[f"{group}_sd"] = float(values.std(ddof=1)) if len(values) > 1 else None
        p = mannwhitneyu(*groups.values()).pvalue if all(map(len, groups.values())) else np.nan
        table.append(row | {"p": float(p) if np.isfinite(p) else None})
    return table


def two_fold(means: np.ndarray, tumor: np.ndarray) -> dict[str, dict[str, float]]:
    """The paper's check: the regions are halved at random, whoever the patient, and each half predicts the other."""
    rng = np.random.default_rng(0)
    called = np.empty((SPLITS, len(tumor)), bool)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for calls in called:
            odd = np.argsort(np.lexsort((rng.random(len(tumor)), tumor))) % 2 == 1
            for train in (odd, ~odd):
                scaled = (means - means[train].mean(axis=0)) / _spread(means[train])
                svm = SVC(kernel="linear").fit(scaled[train], tumor[train])
                calls[~train] = scaled[~train] @ svm.coef_[0] + svm.intercept_[0] >= 0
    rates = {"sensitivity": called[:, tumor].mean(axis=1), "specificity": (~called[:, ~tumor]).mean(axis=1)}
    return {
        name: dict(zip(("median", "p5", "p90"), np.percentile(values, (50, 5, 90)).tolist(), strict=True))
        for name, values in rates.items()
    }


def _significant(means: np.ndarray, tumor: np.ndarray) -> tuple[str, ...]:
    tested = [row for row in wilcoxon_table(means, tumor) if row["parameter"] in CANDIDATES and row["p"] is not None]
    return tuple(row["parameter"] for row in tested if row["p"] < 0.05)


def _fit(values: np.ndarray, tumor: np.ndarray, parameters: tuple[str, ...]) -> AreaClassifier:
    used = values[:, columns_of(parameters)].astype(float)
    mean, scale = used.mean(axis=0), _spread(used)
    decision = SVM(kernel="linear").fit((used - mean) / scale, tumor).decision_
    # How many regions of each class were drawn says nothing about a new lesion, so the odds start even.
    intercept = decision["intercept"] - np.log(tumor.sum() / (~tumor).sum())
    return AreaClassifier(parameters, mean, scale, decision["linear"], intercept, used.min(axis=0), used.max(axis=0))


def _spread(values: np.ndarray) -> np.ndarray:
    return np.maximum(values.std(axis=0), 1e-9)
