"""`gliomakit map`."""

import argparse
from pathlib import Path

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command, add_output, options_of
from gliomakit.core.progress import Progress


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "map", "map tumor content in one patient, and rank biopsy targets", run)
    parser.add_argument("model", type=Path, metavar="MODEL", help="the file that train wrote")
    parser.add_argument("case", type=Path, metavar="CASE", help="folder with the patient's images, named by role")
    add_output(parser, "DIR", "folder for the map, the targets and the report")
    parser.add_argument("--biopsies", type=Path, metavar="SHEET", help="adapt the model to this patient's own biopsies")
    parser.add_argument("--whole-brain", action="store_true", help="map the whole brain, not only the lesion")
    parser.add_argument("--targets", type=int, default=5, metavar="N", help="the most targets to give (default: 5)")


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    result = gliomakit.map_case(**options_of(arguments), progress=progress)
    rich_ml = result["volumes_ml"]["tumor_rich"]
    found = (
        "No lesion detected" if rich_ml is None else f"{rich_ml:.1f} mL tumor-rich; {len(result['targets'])} targets"
    )
    return result, f"{result['stamp']}\n{found}\nReport: {result['report']}"
