"""`gliomakit dti`."""

import argparse

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command, options_of
from gliomakit.cli.series_arguments import add_series, maps_written
from gliomakit.core.progress import Progress


def add_to(commands: Commands) -> None:
    add_series(add_command(commands, "dti", "p, q, MD, FA and ADC from a diffusion series", run), "dwi")


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    return maps_written(gliomakit.dti(**options_of(arguments), progress=progress))
