"""Validity of the recurrence study. Name parts to run only those: noise, real, phantom."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from gliomakit.features.radiomics import pyradiomics_version
from gliomakit.features.radiomics_settings import RadiomicsSettings
from gliomakit.io.cases import find_cohort
from gliomakit.io.images import read_volume
from gliomakit.prepare.pipeline import Recipe
from gliomakit.response.recurrence_model import Measuring
from gliomakit.response.recurrence_study import FeatureTable, run_recurrence_study
from gliomakit.workflows.recurrence_case import measure_case
from gliomakit.workflows.recurrence_demo import recurrence_demo
from Testing.benchmarks.timing import data_folder, use_one_core

MEASURING = Measuring(("t1", "t2", "flair", "t1c"), RadiomicsSettings(), Recipe(n4=True), pyradiomics_version())


def noise_table(seed):
    roles = ("t1", "t2", "flair", "t1c", "aptw")
    names = [f"{role} {number or 'original_firstorder_Mean'}" for role in roles for number in range(520)]
    return FeatureTable(names, np.random.default_rng(seed).normal(size=(89, 2600)), np.arange(89) < 26, np.arange(89))


def summary(aucs):
    return f"mean {np.mean(aucs):.2f}, SD {np.std(aucs):.2f}, from {min(aucs):.2f} to {max(aucs):.2f}"


def noise(runs=10):
    results = []
    for table in map(noise_table, range(runs)):
        one_set = replace(table, names=[name.replace("aptw", "epic") for name in table.names])
        results.append(run_recurrence_study(one_set).results["structural"])
    print(f"89 x 2,600 noise features, {runs} cohorts: AUC {summary([result.auc for result in results])}")
    print(f"  {sum(result.intervals['auc'][0] > 0.5 for result in results)} would pass as validated")


def real(runs=30):
    """The outcomes are proxies, read from the raters' labels. None of these patients has APTw."""
    cases = find_cohort(data_folder() / "glioma")
    features = [measure_case(case, MEASURING).features for case in cases]
    labels = [read_volume(data_folder() / "glioma_labels" / f"{case.name}.nii.gz") for case in cases]
    enhancing_ml = np.array([(volume.array == 4).sum() * volume.grid.voxel_ml for volume in labels])
    values = np.array([list(found.values()) for found in features])

    def result_of(outcome):
        table = FeatureTable(list(features[0]), values, outcome, np.arange(len(cases)))
        return run_recurrence_study(table).results["structural"]

    for least_ml in (10, 1):
        result = result_of(outcome := enhancing_ml > least_ml)
        low, high = result.intervals["auc"]
        print(
            f"Over {least_ml} ml enhance ({outcome.sum()} of {len(cases)}): AUC {result.auc:.2f} ({low:.2f}-{high:.2f})"
        )
    results = [result_of(np.random.default_rng(seed).permutation(enhancing_ml > 10)) for seed in range(runs)]
    print(f"{runs} random outcomes: AUC {summary([result.auc for result in results])}")
    print(f"  {sum(result.intervals['auc'][0] > 0.5 for result in results)} would pass as validated")


def phantom():
    with tempfile.TemporaryDirectory() as folder:
        training = recurrence_demo(Path(folder, "demo"))["training"]
    print("Phantom AUC:", {name: round(result["auc"], 2) for name, result in training["comparison"].items()})
    print("  Difference:", training["differences"][0])
    print("  Top 20:", *(feature["contrast"] for feature in training["top_features"]))


if __name__ == "__main__":
    use_one_core()
    parts = {part.__name__: part for part in (noise, real, phantom)}
    for name in sys.argv[1:] or parts:
        parts[name]()
