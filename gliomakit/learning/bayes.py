"""Bayesian logistic regression in which every patient has an offset of their own, by Laplace's approximation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gliomakit.learning.decisions import logistic

_INTERCEPT_VARIANCE = 10.0
_PATIENT_VARIANCE = 1.0
_PRIOR_FREEDOM = 3  # Student's t: a few terms may stand far out from the rest
_ROUNDS = 8


@dataclass(frozen=True, eq=False)
class Posterior:
    """What is known of the weights for one new patient. The last weight is the intercept, their offset included."""

    weights: np.ndarray
    covariance: np.ndarray

    def predict(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected share (MacKay 1992), and half the range that it spans within one SD of the log odds."""
        design = _with_intercept(terms)
        odds = design @ self.weights
        spread = np.sqrt(((design @ self.covariance) * design).sum(axis=1))
        expected = logistic(odds / np.sqrt(1 + np.pi * spread**2 / 8))
        return expected, (logistic(odds + spread) - logistic(odds - spread)) / 2

    def given(self, terms: np.ndarray, shares: np.ndarray, trials: float) -> "Posterior":
        """What is known after seeing samples of this patient."""
        no_offsets, precision = np.zeros((0, len(terms))), np.linalg.inv(self.covariance)
        return _laplace(_with_intercept(terms), no_offsets, shares, trials, self.weights, precision)[0]


def fit_posterior(
    terms: np.ndarray, shares: np.ndarray, trials: float, patients: np.ndarray, variances: np.ndarray
) -> Posterior:
    """Fit `shares` (0 or 1 for classes), each as sure as a share of so many `trials`.

    Each weight starts at 0 with its prior variance, which then grows or shrinks with the evidence for it.
    """
    from scipy.sparse import csr_array  # here, because mapping does without

    design, prior = _with_intercept(terms), np.append(variances, _INTERCEPT_VARIANCE)
    members = csr_array((np.ones(len(terms)), (np.unique(patients, return_inverse=True)[1], np.arange(len(terms)))))
    for _ in range(_ROUNDS):
        fit, squared_offsets = _laplace(design, members, shares, trials, np.zeros(len(prior)), np.diag(1 / prior))
        evidence = (fit.weights**2 + np.diag(fit.covariance))[:-1]
        prior[:-1] = (_PRIOR_FREEDOM * variances + evidence) / (_PRIOR_FREEDOM + 1)
    fit.covariance[-1, -1] += squared_offsets.mean()
    return fit


def _with_intercept(terms: np.ndarray) -> np.ndarray:
    return np.column_stack([terms, np.ones(len(terms))])


def _laplace(
    design: np.ndarray, members: Any, shares: np.ndarray, trials: float, mean: np.ndarray, precision: np.ndarray
) -> tuple[Posterior, np.ndarray]:
    """The weights, and the expected square of each patient's offset. `members` is 0 or 1, `(patients, samples)`.

    Newton's method, in steps that move no log odds by more than 2: a full step can overshoot without end. The offsets
    are eliminated from each step (Schur's complement), so that time grows in step with the patients.
    """
    weights, offsets = mean, np.zeros(members.shape[0])
    for _ in range(100):
        fitted = logistic(design @ weights + members.T @ offsets)
        residuals, variances = trials * (shares - fitted), trials * fitted * (1 - fitted)
        weighted = design * variances[:, None]
        own_curvature = members @ variances + 1 / _PATIENT_VARIANCE
        own_gradient = members @ residuals - offsets / _PATIENT_VARIANCE
        coupling = members @ weighted / own_curvature[:, None]
        curvature = design.T @ weighted + precision - (coupling.T * own_curvature) @ coupling
        gradient = design.T @ residuals - precision @ (weights - mean) - coupling.T @ own_gradient
        step = np.linalg.solve(curvature, gradient)
        own_step = own_gradient / own_curvature - coupling @ step
        size = np.abs(design @ step + members.T @ own_step).max(initial=0)
        weights, offsets = weights + step / max(size / 2, 1), offsets + own_step / max(size / 2, 1)
        if size < 1e-6:
            break
    covariance = np.linalg.inv(curvature)
    return Posterior(weights, covariance), offsets**2 + 1 / own_curvature + (coupling @ covariance * coupling).sum(
        axis=1
    )
