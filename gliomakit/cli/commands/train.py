"""`gliomakit train`."""

import argparse
from pathlib import Path

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command, add_contrasts, add_output, add_scheduler, options_of
from gliomakit.core.progress import Progress
from gliomakit.mapping.catalog import CLASSIFIERS, DEFAULT_METHOD, METHODS


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "train", "train a model on biopsies, and validate it on held-out patients", run)
    parser.add_argument("cohort", type=Path, metavar="COHORT", help="folder with one case folder for each patient")
    parser.add_argument("--biopsies", type=Path, required=True, metavar="SHEET", help="CSV or xlsx of the biopsies")
    parser.add_argument("--pathology", type=Path, metavar="SHEET", help="the pathology, if it is in a second sheet")
    add_output(parser, "MODEL", "the model file; its report and tables are named after it")
    parser.add_argument(
        "--method", type=str.lower, choices=METHODS, default=DEFAULT_METHOD, help="default: %(default)s"
    )
    add_contrasts(parser)
    parser.add_argument(
        "--threshold",
        type=float,
        dest="threshold_percent",
        metavar="PERCENT",
        help="tumor-rich from here up (default: 80)",
    )
    parser.add_argument(
        "--classifier", type=str.lower, choices=CLASSIFIERS, default="dlda", help="for hu2015 (default: dlda)"
    )
    parser.add_argument(
        "--levels", type=int, default=256, help="GLCM gray levels for hu2015: 8, 16, 32 or 256 (default)"
    )
    parser.add_argument("--validation-cohort", type=Path, metavar="COHORT", help="other patients to test the model on")
    parser.add_argument("--validation-biopsies", type=Path, metavar="SHEET", help="their biopsies")
    parser.add_argument(
        "--validation-pathology", type=Path, metavar="SHEET", help="their pathology, if in a second sheet"
    )
    add_scheduler(parser)


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    result = gliomakit.train(**options_of(arguments), progress=progress)
    lines = [result["stamp"]]
    for title, key in (("Held-out patients", "validation"), ("Validation cohort", "separate_validation")):
        if figures := result[key]:
            accuracy, majority = figures["accuracy"], figures["majority_rate"]
            lines.append(
                f"{title}: {accuracy:.0%} of {figures['samples']} biopsies right (majority rate {majority:.0%})"
            )
    return result, "\n".join([*lines, f"Model:  {result['model']}", f"Report: {result['report']}"])
