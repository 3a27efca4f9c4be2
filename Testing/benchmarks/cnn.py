"""The CNN on the real cohort: its accuracy on held-out patients."""

import argparse

import numpy as np
from sklearn.metrics import brier_score_loss, roc_auc_score

from gliomakit.io.images import read_volume
from gliomakit.learning.validation import patient_folds
from gliomakit.mapping.cnn import CNN
from gliomakit.mapping.lattice import cells_of
from gliomakit.mapping.method import Examples
from gliomakit.mapping.sampling import features_at
from gliomakit.prepare.pipeline import prepare_case
from gliomakit.workflows.biopsy_set import biopsies_of, cases_of
from gliomakit.workflows.loading import load_case
from Testing.benchmarks.timing import data_folder, use_one_core

CONTRASTS = ("t1", "t1c", "t2", "flair")
LEAST_AUC = 0.72
EDEMA, ENHANCING = 2, 4  # the raters' labels


def cohort(count=None):
    """The prepared cases, and the examples of their proxy biopsies, with each case's number as its patient."""
    biopsies, _ = biopsies_of(data_folder() / "glioma", data_folder() / "glioma/biopsies.csv", 80)
    cases, rows = [], []
    for number, files in enumerate(cases_of(biopsies)[:count]):
        cases.append(prepare_case(load_case(files, CONTRASTS), CNN.recipe))
        own = [biopsy for biopsy in biopsies if biopsy.case.name == files.name]
        features = features_at(cases[-1], CNN(CONTRASTS), np.array([biopsy.ras for biopsy in own]))
        rows += [(patch, biopsy.high, np.nan, number) for patch, biopsy in zip(features, own, strict=True)]
    examples = Examples(*map(np.array, zip(*rows, strict=True)))
    return cases, examples.take(np.isfinite(examples.features).all(axis=1))


def lesion_cells(case):
    return cells_of(case, (1, 1, 1), np.argwhere(case.zones.array > 0))


def accuracy(seed, random_labels):
    """On every lesion voxel of patients whom the network never saw: the raters' core against their edema."""
    cases, examples = cohort()
    if random_labels:
        high = np.random.default_rng(seed).permutation(examples.high)
        examples = Examples(examples.features, high, examples.percent, examples.patients)
    method, folds, found = CNN(CONTRASTS, seed=seed), patient_folds(examples.high, examples.patients), []
    for fold in np.unique(folds):
        arrays = method.fit(examples.take(folds != fold))
        for case in (cases[number] for number in np.unique(examples.patients[folds == fold])):
            cells, rated = lesion_cells(case), read_volume(data_folder() / f"glioma_labels/{case.name}.nii.gz")
            labels = rated.at(case.brain.grid.to_ras(np.argwhere(case.zones.array > 0)))
            probability = method.predict_cells(arrays, case, cells)["probability"][cells.of_voxel]
            found.append((labels, np.nan_to_num(probability)))  # as in the map's file
    labels, probability = map(np.concatenate, zip(*found, strict=True))
    core, dark = labels != EDEMA, labels != ENHANCING
    auc = roc_auc_score(core, probability)
    print(
        f"AUC {auc:.3f}; non-enhancing {roc_auc_score(core[dark], probability[dark]):.3f}; "
        f"mean of patients {np.mean([roc_auc_score(own != EDEMA, values) for own, values in found]):.3f}; "
        f"Brier {brier_score_loss(core, probability):.3f}"
    )
    return random_labels or auc >= LEAST_AUC


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--random-labels", action="store_true")
    options = parser.parse_args()
    use_one_core()
    raise SystemExit(0 if accuracy(options.seed, options.random_labels) else "Below the target.")
