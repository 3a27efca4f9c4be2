"""`gliomakit prepare`."""

import argparse
from pathlib import Path

from gliomakit.cli.arguments import Commands, Outcome, add_command, add_output, options_of
from gliomakit.core.progress import Progress


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "prepare", "align and correct a case, and find its masks", run)
    parser.add_argument("case", type=Path, metavar="CASE", help="folder with the patient's images, named by role")
    add_output(parser, "DIR", "folder for the prepared case and its report")
    parser.add_argument("--no-n4", dest="n4", action="store_false", help="leave the coil's shading as it is")
    parser.add_argument("--resample", action="store_true", help="put every image on the reference's grid")


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from gliomakit.workflows.prepare import prepare

    result = prepare(**options_of(arguments), progress=progress)
    return result, f"Prepared {', '.join(result['images'])}.\nCheck each step in {result['report']}"
