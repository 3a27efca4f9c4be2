"""The one validation routine: every sample is predicted by a model that never saw its patient."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress, in_parallel

FEWEST_PATIENTS = 3
MOST_FOLDS = 10

FitAndPredict = Callable[[np.ndarray, np.ndarray], np.ndarray]


def check_trainable(positive: np.ndarray, patients: ArrayLike, classes: Sequence[str] = ("low", "high")) -> None:
    """Refuse data that cannot be validated. `classes` names the negative and the positive class."""
    patients = np.asarray(patients)
    if len(set(patients)) < FEWEST_PATIENTS:
        raise InputError(
            f"Only {len(set(patients))} patient(s) can be used ({', '.join(sorted(set(patients)))}). "
            f"Validation on held-out patients needs at least {FEWEST_PATIENTS}, and means little below 10."
        )
    for name, members in zip(classes, (~positive, positive), strict=True):
        if len(owners := sorted(set(patients[members]))) < 2:
            found = f"only patient {owners[0]} has it" if owners else "there is one class only"
            raise InputError(f"The class {name!r} is needed in at least two patients, but {found}.")


def patient_folds(positive: np.ndarray, patients: ArrayLike) -> np.ndarray:
    """Each sample's fold: whole patients, two or more to a fold, with the classes spread as evenly as they allow.

    Leaving out one patient at a time would shift the class balance against that patient, and bias pooled scores.
    """
    _, patient = np.unique(np.asarray(patients), return_inverse=True)
    counts = np.column_stack([np.bincount(patient, weights=members) for members in (~positive, positive)])
    shares = counts / counts.sum(axis=0)
    loads = np.zeros((min(max(len(counts) // 2, FEWEST_PATIENTS), MOST_FOLDS, len(counts)), 2))
    folds = np.zeros(len(counts), int)
    for number in np.argsort(-shares.max(axis=1), kind="stable"):
        folds[number] = np.lexsort((loads.sum(axis=1), loads @ shares[number]))[0]
        loads[folds[number]] += shares[number]
    return folds[patient]


def held_out(
    fit_and_predict: FitAndPredict, positive: np.ndarray, patients: ArrayLike, progress: Progress = SILENT
) -> np.ndarray:
    """The predictions of `fit_and_predict(train, test)` for all samples, in their order.

    `train` and `test` are indices. All that is learned from data (scaling, PCA, selection, tuning, calibration) must
    be learned in that call, from `train` alone. It returns one value or one row for each of `test`. Folds run on
    several threads at once.
    """
    folds = patient_folds(positive, patients)
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
    if any(len(np.unique(positive[train])) < 2 for train, _ in splits):
        raise InputError("Too few patients have each class for any to be held out. Add patients.")
    with threadpool_limits(1):
        predictions = in_parallel(
            lambda split: fit_and_predict(*split), splits, progress, "Validating on held-out patients"
        )
    return np.concatenate(predictions)[np.argsort(np.argsort(folds, kind="stable"))]
