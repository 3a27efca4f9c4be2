"""`gliomakit describe`."""

import argparse
from pathlib import Path

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command
from gliomakit.core.progress import Progress


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "describe", "say which contrasts a mapping model needs, and how well it did", run)
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model file from `train`")


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    result = gliomakit.describe_model(arguments.model)
    rich = f"{result['threshold_percent']:g}% tumor or more" if result["threshold_percent"] else "labeled high"
    return result, f"{result['stamp']}\nNeeds: {', '.join(result['contrasts'])}\nTumor-rich means: {rich}"
