"""`gliomakit train-anatomy`."""

import argparse
from pathlib import Path

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command, add_output, options_of
from gliomakit.core.progress import Progress
from gliomakit.io.weights import NETWORK_NAMES, WEIGHTS_VARIABLE


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "train-anatomy", "train the lesion or brain networks on your labelled cases", run)
    parser.add_argument("cohort", type=Path, metavar="COHORT", help="directory of cases, each with its masks")
    add_output(parser, "DIR", "directory for the weights")
    parser.add_argument("--networks", nargs="+", choices=NETWORK_NAMES, help="default: both lesion networks")
    parser.add_argument("--steps", type=int, metavar="N", help="optimizer steps for each network (default: 12000)")
    parser.add_argument("--seed", type=int, metavar="N", help="seed of the weights and the augmentation (default: 0)")


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    result = gliomakit.train_anatomy(**options_of(arguments), progress=progress)
    return result, f"Trained {', '.join(result['weights'])}. To use them, set {WEIGHTS_VARIABLE}={result['out']}"
