"""The classifier of the APTw radiomics abstract: two filters, PCA, and an RBF SVM whose γ is tuned."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from gliomakit.learning.calibration import platt_scaling
from gliomakit.learning.decisions import Arrays
from gliomakit.learning.validation import patient_folds

RELATIVE_GAMMAS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2)  # γ times the summed variance of the components
TUNING_FOLDS = 5


class _ColumnFilter(TransformerMixin, BaseEstimator):
    kept_: np.ndarray

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.kept_]


class UnivariateFilter(_ColumnFilter):
    """Keep the columns that differ between the classes by the Mann-Whitney test, the clearest first.

    Where none does, the clearest stays, so that there is a model to validate.
    """

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = alpha

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        positive = np.asarray(y) == np.max(y)
        spread = X.std(axis=0)
        varying = np.flatnonzero(spread > 1e-6 * np.abs(X).max(axis=0))
        first, second = X[positive][:, varying], X[~positive][:, varying]
        p = stats.mannwhitneyu(first, second, method="asymptotic").pvalue
        gap = np.abs(first.mean(axis=0) - second.mean(axis=0)) / spread[varying]  # ranks tie often in small cohorts
        self.kept_ = varying[np.lexsort((-gap, p))[: max(1, np.count_nonzero(p < self.alpha))]]
        return self


class CorrelationFilter(_ColumnFilter):
    """Of each pair of columns with a Pearson |r| above `most`, keep the earlier. `stand_ins_` names it for both."""

    def __init__(self, most: float = 0.85) -> None:
        self.most = most

    def fit(self, X: np.ndarray, y: object = None) -> Self:
        unit = (X - X.mean(axis=0)) / (X.std(axis=0) * np.sqrt(len(X)))
        self.stand_ins_ = np.full(X.shape[1], -1)
        for column in range(X.shape[1]):
            if self.stand_ins_[column] < 0:
                self.stand_ins_[(self.stand_ins_ < 0) & (np.abs(unit[:, column] @ unit) > self.most)] = column
        self.kept_ = np.unique(self.stand_ins_)
        return self


def radiomics_pipeline() -> Pipeline:
    return Pipeline(
        [
            ("univariate", UnivariateFilter()),
            ("correlation", CorrelationFilter()),
            ("scale", StandardScaler()),
            ("pca", PCA(0.9, svd_solver="full")),
            ("svm", SVC(class_weight="balanced")),
        ]
    )


def fit_radiomics(features: np.ndarray, positive: np.ndarray, patients: ArrayLike) -> Arrays:
    """The tuned and calibrated pipeline as plain arrays, for `radiomics_decision`.

    γ and Platt's scaling both come from five folds of patients, in each of which the whole pipeline is fitted anew.
    Folds after the filters would not do: their scores are too good, so that noise would get confident probabilities.
    """
    with config_context(assume_finite=True, skip_parameter_validation=True):
        scores = _tuning_scores(features, positive, patients)
        scalings = np.array([steadied_scaling(row, positive) for row in scores])
        odds = scalings[:, :1] * scores + scalings[:, 1:]
        best = np.logaddexp(0, np.where(positive, -odds, odds)).sum(axis=1).argmin()
        pipeline = radiomics_pipeline()
        _fit_svm(pipeline, pipeline[:-1].fit_transform(features, positive), positive, RELATIVE_GAMMAS[best])
    return as_arrays(pipeline, *scalings[best])


def as_arrays(pipeline: Pipeline, slope: float = 1, offset: float = 0) -> Arrays:
    """A fitted pipeline, whose log odds are `slope` times its decision function, plus `offset`."""
    scale, svm = pipeline["scale"], pipeline["svm"]
    return {
        "columns": pipeline["univariate"].kept_[pipeline["correlation"].kept_],
        "mean": scale.mean_,
        "projection": (pipeline["pca"].components_ / scale.scale_).T,
        "support": svm.support_vectors_,
        "gamma": np.asarray(svm.gamma),
        "dual": slope * svm.dual_coef_[0],
        "intercept": np.asarray(slope * svm.intercept_[0] + offset),
    }


def _tuning_scores(features: np.ndarray, positive: np.ndarray, patients: ArrayLike) -> np.ndarray:
    """Left-out scores, one row for each γ. The steps before the SVM do not depend on γ, so a fold fits them once."""
    scores = np.zeros((len(RELATIVE_GAMMAS), len(positive)))
    folds = patient_folds(positive, patients) % TUNING_FOLDS
    for test in (folds == fold for fold in np.unique(folds)):
        if len(np.unique(positive[~test])) < 2:
            continue
        pipeline = radiomics_pipeline()
        components = pipeline[:-1].fit_transform(features[~test], positive[~test])
        left_out = pipeline[:-1].transform(features[test])
        for row, gamma in zip(scores, RELATIVE_GAMMAS, strict=True):
            row[test] = _fit_svm(pipeline, components, positive[~test], gamma).decision_function(left_out)
    return scores


def steadied_scaling(scores: np.ndarray, positive: np.ndarray) -> tuple[float, float]:
    """Platt's scaling under a weak prior: one more sample of each class, two SD out on its own side of the border.

    It steadies the slope where there are a dozen patients, and hardly counts among many.
    """
    reach = 2 * scores.std()
    return platt_scaling(np.append(scores, (reach, -reach)), np.append(positive, (True, False)))


def _fit_svm(pipeline: Pipeline, components: np.ndarray, positive: np.ndarray, relative_gamma: float) -> SVC:
    return pipeline["svm"].set_params(gamma=relative_gamma / components.var(axis=0).sum()).fit(components, positive)
