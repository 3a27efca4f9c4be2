"""`gliomakit import`."""

import argparse
from pathlib import Path
from typing import Any

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command, add_output, options_of
from gliomakit.core.progress import Progress


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "import", "case folders from a DICOM export", run)
    parser.add_argument("dicom_dir", type=Path, metavar="DICOM_DIR", help="a folder with any number of patients")
    add_output(parser, "COHORT", "the cohort to make, or to add to")
    parser.add_argument("--table", type=Path, metavar="SHEET", help="corrected roles (default: COHORT/contrasts.csv)")


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    result = gliomakit.import_dicom(**options_of(arguments), progress=progress)
    cases = result["cases"]
    place = f"The case: {cases[0]['folder']}" if len(cases) == 1 else f"The cohort of these cases: {arguments.out}"
    advice = f"To correct {result['table']}, edit it and repeat with --overwrite."
    return result, f"{_table(result)}\n\nNumbers are series; series.csv says why. {advice}\n{place}"


def _table(result: dict[str, Any]) -> str:
    roles = [role for role in result["columns"] if any(role in [*c["roles"], *c["gaps"]] for c in result["cases"])]
    rows = [["case", *roles, "unused"]]
    for case in result["cases"]:
        labels = (case["roles"].get(role, ["missing"]) for role in roles)
        cells = ["+".join(found) if len(found) < 4 else f"{found[0]}..{found[-1]}" for found in labels]
        rows.append([case["case"], *cells, " ".join(line["series"] for line in case["series"] if not line["role"])])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
