"""`gliomakit aptw`."""

import argparse
from pathlib import Path

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command, options_of
from gliomakit.cli.series_arguments import add_series, maps_written
from gliomakit.core.progress import Progress


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "aptw", "a B0-corrected APTw map from a CEST series", run)
    add_series(parser, "cest")
    parser.add_argument(
        "--offsets", type=Path, dest="offsets_ppm", metavar="FILE", help="each frame's ppm (default: the sidecar's)"
    )
    parser.add_argument("--b0-map", type=Path, metavar="IMAGE", help="the water frequency's offset")
    parser.add_argument("--b0-unit", type=str.lower, choices=("ppm", "hz"), help="(default: the B0 map's sidecar's)")
    parser.add_argument("--wassr", type=Path, metavar="IMAGE", help="a WASSR series, with offsets in its sidecar")


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    return maps_written(gliomakit.aptw(**options_of(arguments), progress=progress))
