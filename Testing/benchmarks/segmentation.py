"""Dice of the automatic lesion against the raters of BraTS and UCSF-PDGM.

By default on the six patients that the packaged weights were not trained on. Any other case directory needs its
raters' labels as `seg`. `GLIOMAKIT_WEIGHTS` selects other weights.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from gliomakit.core.labels import Zone
from gliomakit.io.cases import find_case, read_case
from gliomakit.io.images import read_volume
from gliomakit.prepare.pipeline import Recipe, prepare_case
from Testing.benchmarks.timing import data_folder, print_heading, print_row
from Testing.prepare_cases import dice, zones_on

CONTRAST_SETS = ("t1c,t1,t2,flair", "t1c,t2,flair", "t1c,flair", "t1c,t2")
MIN_ZONE_ML = 1  # a smaller zone has no Dice


def list_test_cases():
    return sorted((data_folder() / "glioma").glob("TCGA-0[26]-*"))


def read_rater_labels(files):
    path = data_folder() / "glioma_labels" / f"{files.name}.nii.gz"
    return read_volume(path if path.exists() else files.paths["lesion"])


def compute_scores(files, contrasts):
    """Return the Dice of lesion, enhancing zone and necrosis, then our and the raters' enhancing volume in mL."""
    raters = read_rater_labels(files)
    case = prepare_case(replace(read_case(files, contrasts), lesion=None), Recipe())
    predicted, expected, voxel_ml = zones_on(case, raters.grid), raters.array, raters.grid.voxel_ml
    enhancing_ml = [np.count_nonzero(zones == Zone.ENHANCING) * voxel_ml for zones in (predicted, expected)]
    # Without an enhancing zone, the raters' label 1 is solid tumor, not necrosis.
    zone_scores = [
        dice(predicted == zone, expected == zone)
        if min(np.count_nonzero(expected == zone) * voxel_ml, enhancing_ml[1]) >= MIN_ZONE_ML
        else np.nan
        for zone in (Zone.ENHANCING, Zone.NECROSIS)
    ]
    return [dice(predicted > 0, expected > 0), *zone_scores, *enhancing_ml]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path)
    parser.add_argument("--contrasts", nargs="+", default=CONTRAST_SETS, help="sets of roles, such as t1c,t2")
    arguments = parser.parse_args()
    cases = [find_case(path) for path in arguments.cases or list_test_cases()]
    for contrasts in arguments.contrasts:
        print_heading(contrasts, "Lesion", "Enhancing", "Necrosis", "Enhancing (mL)", "Raters' (mL)")
        rows = []
        for files in cases:
            rows.append(compute_scores(files, contrasts.split(",")))
            print_row(files.name, *(f"{value:.2f}" for value in rows[-1]))
        for title, summarize in (("Median", np.nanmedian), ("Minimum", np.nanmin)):
            print_row(title, *(f"{value:.3f}" for value in summarize(np.array(rows)[:, :3], axis=0)), "", "")


if __name__ == "__main__":
    main()
