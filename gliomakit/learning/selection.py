"""Hu's two steps of reduction, as scikit-learn transformers."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin

from gliomakit.learning.classifiers import DQDA, TwoClassEstimator

_SHORTLIST = 12


class GroupedPCA(TransformerMixin, BaseEstimator):
    """Standardize, then keep each group's principal components up to a share of its variance.

    `groups` names each column's group; a column alone in its group passes through. Components have unit variance,
    and `transform(X)` is `(X - mean_) @ projection_`.
    """

    def __init__(self, groups: Sequence[str], variance: float = 0.85) -> None:
        self.groups = groups
        self.variance = variance

    def fit(self, X: np.ndarray, y: object = None) -> Self:
        self.mean_, spread = X.mean(axis=0), X.std(axis=0)
        varies = spread > 1e-9 * np.abs(X).max(axis=0)
        self.names_: list[str] = []
        columns = []
        for group in dict.fromkeys(self.groups):
            members = np.asarray(self.groups) == group
            used = members & varies
            if not used.any():
                continue
            standardized = (X[:, used] - self.mean_[used]) / spread[used]
            _, sizes, axes = np.linalg.svd(standardized / np.sqrt(len(X)), full_matrices=False)
            count = np.searchsorted(np.cumsum(sizes**2) / (sizes**2).sum(), self.variance - 1e-9) + 1
            for number, (size, axis) in enumerate(zip(sizes[:count], axes[:count], strict=True), 1):
                column = np.zeros(X.shape[1])
                column[used] = axis * np.sign(axis[np.abs(axis).argmax()]) / (size * spread[used])
                columns.append(column)
                self.names_.append(f"{group} PC{number}" if members.sum() > 1 else group)
        self.projection_ = np.reshape(columns, (-1, X.shape[1])).T
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean_) @ self.projection_


class ForwardSelection(TransformerMixin, BaseEstimator):
    """Add the column that raises the classifier's left-out accuracy most, until the gain is under `least_gain`.

    Accuracy moves in coarse steps, so ties are common: they go to the column with the smaller logistic loss. A
    classifier with no closed form for leave-one-out tries, at each step, only the dozen columns that suit DQDA best.
    """

    def __init__(self, classifier: TwoClassEstimator, least_gain: float = 0.01) -> None:
        self.classifier = classifier
        self.least_gain = least_gain

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        positive = np.asarray(y) == np.max(y)
        self.selected_: list[int] = []
        self.accuracies_: list[float] = []

        def merit(classifier: TwoClassEstimator, column: int) -> tuple[float, float, int]:
            scores = classifier.left_out_scores(X[:, [*self.selected_, column]], positive)
            loss = np.logaddexp(0, np.where(positive, -scores, scores)).mean()
            return float(((scores >= 0) == positive).mean()), -round(float(loss), 6), -column

        with config_context(assume_finite=True, skip_parameter_validation=True):
            while candidates := [column for column in range(X.shape[1]) if column not in self.selected_]:
                if not isinstance(self.classifier, DQDA):
                    candidates = sorted(candidates, key=partial(merit, DQDA()))[-_SHORTLIST:]
                accuracy, _, column = max(merit(self.classifier, column) for column in candidates)
                if self.selected_ and accuracy - self.accuracies_[-1] < self.least_gain - 1e-12:
                    break
                self.selected_.append(-column)
                self.accuracies_.append(accuracy)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.selected_]
