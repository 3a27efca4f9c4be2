"""DLDA, DQDA and SVM as two-class scikit-learn estimators. After `fit`, `decision_` holds them as plain arrays."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from gliomakit.learning.calibration import platt_scaling
from gliomakit.learning.decisions import Arrays, log_odds, logistic

_INNER_FOLDS = 5


class TwoClassEstimator(ClassifierMixin, BaseEstimator):
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if type_of_target(labels) != "binary" or len(self.classes_) != 2:
            raise ValueError(f"Only binary classification is supported, but y has {len(self.classes_)} class(es).")
        self.decision_ = self._fit(features, labels == self.classes_[1])
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return log_odds(self.decision_, validate_data(self, X, dtype=float, reset=False))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        positive = logistic(self.decision_function(X))
        return np.column_stack([1 - positive, positive])

    def predict(self, X: ArrayLike) -> np.ndarray:
        positive = self.decision_function(X) >= 0
        return self.classes_[positive.astype(int)]

    def left_out_scores(self, features: np.ndarray, positive: np.ndarray) -> np.ndarray:
        """Each sample's score (positive from 0 up) by a classifier that was trained without it."""
        raise NotImplementedError

    def _fit(self, features: np.ndarray, positive: np.ndarray) -> Arrays:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class DQDA(TwoClassEstimator):
    """Diagonal quadratic discriminant analysis: independent Gaussians, with a variance for each class (Dudoit 2002)."""

    def _fit(self, features: np.ndarray, positive: np.ndarray) -> Arrays:
        return self._from_moments(_class_moments(features, positive).sum(axis=2))

    def left_out_scores(self, features: np.ndarray, positive: np.ndarray) -> np.ndarray:
        """Leave-one-out, in closed form: each sample is taken out of its class's sums."""
        moments = _class_moments(features, positive)
        fits = self._from_moments(moments.sum(axis=2, keepdims=True) - moments)
        return fits["intercept"] + (features * fits["linear"] + features**2 * fits["quadratic"]).sum(axis=1)

    def _from_moments(self, moments: np.ndarray) -> Arrays:
        counts = np.maximum(moments[0], 1e-9)
        means = moments[1] / counts
        scatter = np.maximum(moments[2] - counts * means**2, 0)
        overall = (scatter.sum(axis=0) + (means[1] - means[0]) ** 2) / counts.sum(axis=0)
        variances = self._variances(scatter, counts) + 1e-6 * overall + 1e-12  # a constant feature must not divide by 0
        constant = -(means**2 / variances + np.log(variances)).sum(axis=-1) / 2 + np.log(counts[..., 0])
        terms = {"intercept": constant, "linear": means / variances, "quadratic": -0.5 / variances}
        return {name: np.asarray(term[1] - term[0]) for name, term in terms.items()}

    def _variances(self, scatter: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return scatter / np.maximum(counts - 1, 1)


class DLDA(DQDA):
    """Diagonal linear discriminant analysis: as DQDA, but both classes share each feature's variance."""

    def _variances(self, scatter: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.broadcast_to(scatter.sum(axis=0) / np.maximum(counts.sum(axis=0) - 2, 1), scatter.shape)


class SVM(TwoClassEstimator):
    """A support vector machine with an `rbf` or `linear` kernel, for standardized features.

    `gamma` defaults to 1 / the number of features. Probabilities are Platt's, from five inner folds.
    """

    def __init__(self, kernel: str = "rbf", C: float = 1.0, gamma: float | None = None) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma

    def _fit(self, features: np.ndarray, positive: np.ndarray) -> Arrays:
        slope, offset = platt_scaling(self.left_out_scores(features, positive), positive)
        margin = self._margin(features, positive)
        scaled = {name: slope * margin[name] for name in ("dual", "linear") if name in margin}
        return margin | scaled | {"intercept": np.asarray(slope * margin["intercept"] + offset)}

    def left_out_scores(self, features: np.ndarray, positive: np.ndarray) -> np.ndarray:
        """Five stratified folds, since an SVM has no closed form for leave-one-out."""
        folds = np.argsort(np.argsort(positive, kind="stable")) % _INNER_FOLDS
        scores = np.zeros(len(positive))
        for test in (folds == fold for fold in np.unique(folds)):
            if len(np.unique(positive[~test])) == 2:
                scores[test] = log_odds(self._margin(features[~test], positive[~test]), features[test])
        return scores

    def _margin(self, features: np.ndarray, positive: np.ndarray) -> Arrays:
        if self.kernel not in ("rbf", "linear"):
            raise ValueError(f"The kernel must be 'rbf' or 'linear', not {self.kernel!r}.")
        gamma = self.gamma or 1 / features.shape[1]
        svc = SVC(kernel=self.kernel, C=self.C, gamma=gamma).fit(features, positive)
        intercept = np.asarray(svc.intercept_[0])
        if self.kernel == "linear":
            return {"intercept": intercept, "linear": svc.coef_[0]}
        return {
            "intercept": intercept,
            "support": svc.support_vectors_,
            "dual": svc.dual_coef_[0],
            "gamma": np.asarray(gamma),
        }


CLASSIFIERS = {"dlda": DLDA, "dqda": DQDA, "svm": SVM}


def _class_moments(features: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Each sample's part in the count, sum and sum of squares of each class: `(3, 2, samples, features)`."""
    member = np.stack([~positive, positive])[..., None]
    return np.stack([member * features**power for power in range(3)])
