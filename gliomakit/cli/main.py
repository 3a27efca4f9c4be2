"""Parses the command line, runs one command, and prints its result."""

import argparse
import io
import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module

import gliomakit
from gliomakit.cli.display import shown_progress
from gliomakit.core.errors import Cancelled, InputError
from gliomakit.core.stamp import NOTICE

_COMMANDS = (
    "demo import_dicom prepare segment train describe map export dti dsc aptw dce srano rano recurrence train_anatomy"
)


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status 0 on success, 2 on bad input, 1 when the system refuses a read or write, 130 when stopped."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # into a file, Windows prints in a code page that lacks many letters
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = _parser().parse_args(argv)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only spin beside ours
    try:
        with shown_progress() as progress, _stopping_cleanly():
            result, words = arguments.run(arguments, progress)
    except InputError as error:
        status, problem = 2, str(error)
    except OSError as error:
        status, problem = 1, f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except MemoryError:
        status, problem = 1, "The memory ran out. Close other programs, or crop the images to the head."
    except (Cancelled, KeyboardInterrupt):
        status, problem = 130, "Cancelled. Run it again to go on."
    else:
        with suppress(BrokenPipeError):  # as after `| head`
            print(json.dumps(result, indent=2, allow_nan=False) if arguments.json else words)
        return 0
    print(f"gliomakit: {problem}", file=sys.stderr)
    if arguments.json:
        print(json.dumps({"error": problem}))
    return status


def _parser() -> argparse.ArgumentParser:
    description = f"Maps of tumor content in glioma from MRI, their export, and response to treatment. {NOTICE}"
    parser = argparse.ArgumentParser("gliomakit", description=description, epilog="To start: gliomakit demo demo")
    parser.add_argument("--version", action="version", version=gliomakit.__version__)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS.split():
        import_module(f"gliomakit.cli.commands.{module}").add_to(subparsers)
    return parser


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """`kill` and a batch system's time limit act as Ctrl-C does, so that no unfinished files stay behind."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
