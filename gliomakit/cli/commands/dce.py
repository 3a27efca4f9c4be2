"""`gliomakit dce`."""

import argparse
from pathlib import Path

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command, options_of
from gliomakit.cli.series_arguments import add_series, maps_written
from gliomakit.core.progress import Progress


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "dce", "Ktrans, vp, ve, kep and bolus arrival from a DCE series", run)
    add_series(parser, "dce")
    add = parser.add_argument
    add("--vfa", type=Path, metavar="FILE", help="variable-flip-angle series (default: vfa beside the series)")
    add("--t1", metavar="FILE|MS", help="a T1 map, or one T1 in ms, in place of that")
    add("--aif", metavar="auto|population|MASK", help="input function (default: aif_mask beside the series, or auto)")
    add("--frame-time", type=float, dest="frame_time_s", metavar="SECONDS", help="between frames (default: sidecar)")
    add("--tr-ms", type=float, metavar="MS", help="time between pulses (default: sidecar)")
    add("--flip-angle", type=float, metavar="DEGREES", help="(default: sidecar)")
    add("--relaxivity", type=float, metavar="R1", help="of the contrast agent, in 1/(mM s) (default: 3.6)")
    add("--hematocrit", type=float, metavar="FRACTION", help="(default: 0.42)")
    add("--model", choices=("nested", "extended_tofts", "patlak", "tofts"), help="(default: nested)")


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    return maps_written(gliomakit.dce(**options_of(arguments), progress=progress))
