"""Voxel-wise tasks with a known answer, and the protocol by which methods are compared on them.

The real tasks are proxies: the raters' labels stand in for histology.
"""

from dataclasses import dataclass, replace

import numpy as np

from gliomakit import read_volume
from gliomakit.core.case import Case, Outline
from gliomakit.core.labels import Zone
from gliomakit.core.stamp import Stamp
from gliomakit.io.cases import find_cohort, read_case
from gliomakit.learning.metrics import auc
from gliomakit.mapping.dense import map_region
from gliomakit.mapping.method import Examples, method_named
from gliomakit.mapping.model import Model
from gliomakit.mapping.sampling import features_at
from gliomakit.phantom.cohort import PAPER_CONTRASTS
from gliomakit.phantom.patient import make_patient
from gliomakit.prepare.morphology import dilated
from gliomakit.prepare.pipeline import Recipe, prepare_case

METHODS = ("multiscale", "hu2015")
REAL_CONTRASTS = ("t1c", "t1", "t2", "flair")
VOXELS = 1000
BIOPSIES = 8


@dataclass
class Patient:
    """Random lesion voxels: each method's features by name, the truth, and the zone."""

    features: dict
    truth: np.ndarray
    zone: np.ndarray


def sampled(case, contrasts, truth, eligible):
    case = prepare_case(case, Recipe())
    ras = truth.grid.to_ras(np.random.default_rng(0).choice(np.argwhere(eligible), VOXELS, replace=False))
    features = {}
    for method in (method_named(name, contrasts=contrasts) for name in METHODS):
        features |= dict(zip(method.feature_names(), features_at(case, method, ras).T, strict=True))
    complete = np.isfinite(list(features.values())).all(axis=0)
    return Patient(
        {name: v[complete] for name, v in features.items()}, truth.at(ras)[complete], case.zones.at(ras)[complete]
    )


def real_patients(data):
    """The truth is the raters' label: 1 necrosis or non-enhancing core, 2 edema, 4 enhancing."""
    patients = []
    for files in find_cohort(data / "glioma"):
        labels = read_volume(data / "glioma_labels" / f"{files.name}.nii.gz")
        patients.append(sampled(read_case(files, REAL_CONTRASTS), REAL_CONTRASTS, labels, labels.array > 0))
    return patients


def phantom_patients(hotspots, contrasts=PAPER_CONTRASTS, count=12):
    """The truth is the density, outside necrosis."""
    patients = []
    for patient in (make_patient(seed, hotspots=hotspots) for seed in range(700, 700 + count)):
        images, zones = {role: patient.images[role] for role in {"t1c", *contrasts}}, patient.zones
        case = Case("phantom", images, Outline({1: zones.array > 0}, zones.grid))
        patients.append(sampled(case, contrasts, patient.density, zones.array > Zone.NECROSIS))
    return patients


def examples_of(patients, method, is_high):
    """Every sampled voxel of each patient."""
    return [
        Examples(
            np.column_stack([patient.features[name] for name in method.feature_names()]),
            is_high(patient.truth),
            np.full(len(patient.truth), np.nan),
            np.full(len(patient.truth), number),
        )
        for number, patient in enumerate(patients)
    ]


def draw_biopsies(examples, rng):
    drawn = [vars(patient.take(rng.choice(len(patient.high), BIOPSIES, replace=False))) for patient in examples]
    return Examples(**{field: np.concatenate([patient[field] for patient in drawn]) for field in drawn[0]})


def fit_without_patient(patients, index):
    """A multiscale model of core against edema, from one draw of biopsies of all `patients` but `patients[index]`."""
    method, others = method_named("multiscale", contrasts=REAL_CONTRASTS), patients[:index] + patients[index + 1 :]
    arrays = method.fit(draw_biopsies(examples_of(others, method, is_core), np.random.default_rng(0)))
    return Model(method, Recipe(), None, Stamp("", 0.9, 0.8, 1, len(others), False), arrays, False)


def measure_outline_agreement(model, case, margin_mm=5):
    """The fraction of lesion voxels that keep their class when the outline is dilated by `margin_mm` in the brain."""
    original = prepare_case(case, model.recipe)
    mask = dilated(original.lesion, margin_mm).array & original.brain.array
    widened = prepare_case(replace(case, lesion=Outline({1: mask}, original.brain.grid)), model.recipe)
    ras = original.brain.grid.to_ras(np.argwhere(original.lesion.array))
    before, after = (map_region(model, prepared, prepared.lesion).labels.at(ras) for prepared in (original, widened))
    return (before == after).mean()


def compare(patients, name, contrasts, is_high, draws):
    """For each draw of biopsies, leave out each patient in turn and predict their voxels. A list for each figure."""
    method = method_named(name, contrasts=contrasts)
    examples = examples_of(patients, method, is_high)
    high = np.concatenate([patient.high for patient in examples])
    non_enhancing = np.concatenate([patient.zone == Zone.NON_ENHANCING for patient in patients])
    figures = []
    for rng in map(np.random.default_rng, range(100, 100 + draws)):
        biopsies = draw_biopsies(examples, rng)
        models = [method.fit(biopsies.take(biopsies.patients != number)) for number in range(len(examples))]
        maps = [method.predict(arrays, patient.features) for arrays, patient in zip(models, examples, strict=True)]
        probability = np.concatenate([each["probability"] for each in maps])
        bins = np.minimum(10 * probability, 9).astype(int)
        figure = {
            "auc": auc(high, probability),
            "auc_non_enhancing": auc(high[non_enhancing], probability[non_enhancing]),
            "auc_per_patient": np.nanmean([auc(p.high, m["probability"]) for p, m in zip(examples, maps, strict=True)]),
            "calibration_error": np.abs(np.bincount(bins, probability - high)).sum() / len(high),
        }
        if name == "multiscale":
            wrong, uncertainty = (probability >= 0.5) != high, np.concatenate([each["uncertainty"] for each in maps])
            confident = uncertainty <= np.median(uncertainty)
            figure |= {"error_confident_half": wrong[confident].mean(), "error_other_half": wrong[~confident].mean()}
            figure |= adapting(method, models, biopsies)
        figures.append(figure)
    return {key: np.array([figure[key] for figure in figures]) for key in figures[0]}


def adapting(method, models, biopsies):
    """The error at five of each patient's biopsies, before and after adapting to the other three."""
    misses = []
    for number, arrays in enumerate(models):
        own = biopsies.take(biopsies.patients == number)
        both = (arrays, method.adapt(arrays, own.take(slice(3))))
        misses.append([np.abs(method.predict(a, own.features[3:])["probability"] - own.high[3:]) for a in both])
    errors, briers = (np.array(misses) > 0.5).mean(axis=(0, 2)), np.square(misses).mean(axis=(0, 2))
    return {
        "error_before": errors[0],
        "error_adapted": errors[1],
        "brier_before": briers[0],
        "brier_adapted": briers[1],
    }


def is_core(label):
    return label != 2


def is_enhancing(label):
    return label == 4


def is_rich(density):
    return density >= 0.8
