"""`gliomakit dsc`."""

import argparse

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command, options_of
from gliomakit.cli.series_arguments import add_series, maps_written
from gliomakit.core.progress import Progress


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "dsc", "rCBV, rCBF, EPI+C and tumor burden from a DSC series", run)
    add_series(parser, "dsc")
    parser.add_argument(
        "--frame-time",
        type=float,
        dest="frame_time_s",
        metavar="SECONDS",
        help="between frames (default: the sidecar's)",
    )


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    return maps_written(gliomakit.dsc(**options_of(arguments), progress=progress))
