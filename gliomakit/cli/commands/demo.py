"""`gliomakit demo`."""

import argparse
from pathlib import Path

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command, add_overwrite, options_of
from gliomakit.core.progress import Progress


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "demo", "make a synthetic cohort, train, map a new patient and export the map", run)
    parser.add_argument("out", type=Path, metavar="OUT", help="folder for all of it")
    parser.add_argument("--patients", type=int, metavar="N", help="in the cohort; fewer are quicker (default: 14)")
    add_overwrite(parser)


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    result = gliomakit.demo(**options_of(arguments), progress=progress)
    return result, (
        f"{result['stamp']}\n"
        f"Open in a browser:\n  {result['map_report']}\n  {result['training_report']}\n  {result['target_sheet']}\n"
        f"Or drop the files in {result['map']} onto 3D Slicer.\n"
        f"Next, start from a scanner's files: gliomakit import {result['dicom']} --out cohort"
    )
