"""`gliomakit segment`."""

import argparse
from pathlib import Path

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command, add_output, options_of
from gliomakit.core.progress import Progress


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "segment", "outline the lesion, or divide a given outline into zones", run)
    parser.add_argument("case", type=Path, metavar="CASE", help="folder with the patient's images, named by role")
    add_output(parser, "FILE", "labels (1 necrosis, 2 non-enhancing, 4 enhancing), or named segments if .seg.nrrd")


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    result = gliomakit.segment(**options_of(arguments), progress=progress)
    if not result["out"]:
        return result, "No lesion was detected, so no labels were written."
    if not result["found"]:
        return result, f"No lesion: {result['out']} is empty."
    volumes = ", ".join(f"{name.replace('_', '-')} {ml:.1f} mL" for name, ml in result["lesion_ml"].items())
    return result, f"Lesion: {volumes}\nLabels: {result['out']}"
