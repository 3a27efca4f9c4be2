"""False refusals and misses of the checks on contrast names and on outlines, on real patients in one atlas frame.

By default on the six patients that the packaged weights were not trained on.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.resample import resample
from gliomakit.core.roles import ANATOMY
from gliomakit.core.volume import bounding_box
from gliomakit.io.cases import find_case, read_case
from gliomakit.prepare.brain import find_brain
from gliomakit.prepare.lesion import LesionSegmenter
from gliomakit.prepare.morphology import dilated
from gliomakit.prepare.plausibility import check_contrast_names, check_outline
from gliomakit.prepare.tissue import Survey, coarse_brain, coarse_values
from Testing.benchmarks.segmentation import list_test_cases, read_rater_labels
from Testing.benchmarks.timing import print_heading, print_row
from Testing.prepare_cases import degrade_to_slab, dice

MAX_WRONG_DICE = 0.5  # a mirrored or foreign outline that fits better than this is not counted as wrong


def is_refused(check, *arguments):
    try:
        check(*arguments)
    except InputError:
        return True
    return False


def run_contrast_trials(case, survey):
    """Yield (trial name, whether it was refused)."""
    slab = degrade_to_slab(case.images["t1"], case.reference.grid.corners_ras.mean(axis=0))
    poor_t1 = coarse_values(slab, survey.brain.grid)
    for suffix, values in (("", survey.values), (", poor T1", survey.values | {"t1": poor_t1})):
        yield f"Correct names{suffix}", is_refused(check_contrast_names, case, replace(survey, values=values))
        for first, second in [("t1c", "t1")] if suffix else combinations(ANATOMY, 2):
            exchanged = replace(survey, values=values | {first: values[second], second: values[first]})
            yield f"Wrong: {first} and {second} exchanged{suffix}", is_refused(check_contrast_names, case, exchanged)


def run_outline_trials(case, segmenter, labels, other_labels):
    lesion = labels.with_array(labels.array > 0)
    cropped = lesion.crop(bounding_box(lesion.array, 11))
    correct = {"the raters'": lesion, "the core only": labels.with_array(np.isin(labels.array, (1, 4)))}
    correct |= {f"{mm} mm wider": dilated(cropped, mm) for mm in (5, 10)}
    for name, outline in correct.items():
        yield f"Correct outline: {name}", is_refused(check_outline, case, outline, segmenter)
    wrong = [("mirrored", lesion.with_array(lesion.array[::-1]))]
    wrong += [("another patient's", other.with_array(other.array > 0)) for other in other_labels]
    for name, outline in wrong:
        if dice(resample(outline, lesion.grid).array, lesion.array) < MAX_WRONG_DICE:
            yield f"Wrong outline: {name}", is_refused(check_outline, case, outline, segmenter)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path)
    cases = [find_case(path) for path in parser.parse_args().cases or list_test_cases()]
    labels, outcomes = {files.name: read_rater_labels(files) for files in cases}, defaultdict(list)
    for files in cases:
        case = read_case(files, ANATOMY)
        brain = case.brain_mask.canonical() if case.brain_mask else find_brain(case.reference.canonical())
        coarse = coarse_brain(brain)
        survey = Survey(coarse, {role: coarse_values(image, coarse.grid) for role, image in case.images.items()}, "t1c")
        trials = list(run_contrast_trials(case, survey))
        other_labels = [volume for name, volume in labels.items() if name != files.name]
        for roles in (ANATOMY, ("t1c", "t2"), ("t1c",)):
            segmenter = LesionSegmenter(
                replace(survey, values={r: survey.values[r] for r in roles}), case.images, brain
            )
            results = run_outline_trials(case, segmenter, labels[files.name], other_labels)
            trials += [(f"{name} ({', '.join(roles)})", refused) for name, refused in results]
        for name, refused in trials:
            outcomes[name].append(refused)
    print_heading("Input", "Refused")
    for name, refusals in sorted(outcomes.items()):
        print_row(name, f"{sum(refusals)} of {len(refusals)}")


if __name__ == "__main__":
    main()
