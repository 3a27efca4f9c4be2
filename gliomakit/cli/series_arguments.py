"""What the commands for raw series share."""

import argparse
from pathlib import Path
from typing import Any

from gliomakit.cli.arguments import Outcome, add_output


def add_series(parser: argparse.ArgumentParser, role: str) -> None:
    parser.add_argument("source", type=Path, metavar="CASE", help=f"a case folder with a {role} series, or that file")
    add_output(parser, "DIR", "the folder for the maps")
    parser.add_argument(
        "--no-motion-correction", dest="motion_correction", action="store_false", help="leave the frames where they are"
    )


def maps_written(result: dict[str, Any]) -> Outcome:
    return result, "\n".join([*result["maps"].values(), result["report"]])
