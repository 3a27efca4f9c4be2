"""Dice of the brain mask against the reference masks, in every contrast. By default on the three test heads."""

import argparse
from pathlib import Path

import numpy as np

from gliomakit.io.cases import find_case, read_case
from gliomakit.prepare.brain import find_brain
from gliomakit.prepare.morphology import volume_ml
from Testing.benchmarks.timing import data_folder, print_heading, print_row
from Testing.prepare_cases import dice


def compute_scores(directory):
    """Return the Dice and the volume in mL for each contrast of a head. Its mask counts where the image has data."""
    case = read_case(find_case(directory))
    masks = {role: find_brain(image) for role, image in case.images.items()}
    return {
        role: (dice(mask.array, case.brain_mask.array & (case.images[role].array > 0)), volume_ml(mask))
        for role, mask in masks.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heads", nargs="*", type=Path, help="case directories with a brain_mask on the images' grid")
    print_heading("Head", "Contrast", "Dice", "Volume (mL)")
    scores = []
    for directory in parser.parse_args().heads or sorted((data_folder() / "heads/test").iterdir()):
        for role, (score, brain_ml) in compute_scores(directory).items():
            scores.append(score)
            print_row(directory.name, role, f"{score:.3f}", f"{brain_ml:.0f}")
    print_row("Median; minimum", "", f"{np.median(scores):.3f}; {min(scores):.3f}", "")


if __name__ == "__main__":
    main()
