"""What all commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from gliomakit.core.progress import Progress

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Outcome = tuple[object, str]  # what `--json` prints, and the same in words


def add_command(
    commands: Commands, name: str, summary: str, run: Callable[[argparse.Namespace, Progress], Outcome]
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.add_argument("--json", action="store_true", help="print only JSON on standard output")
    parser.set_defaults(run=run)
    return parser


def add_group(commands: Commands, name: str, summary: str) -> Commands:
    parser = commands.add_parser(name, help=summary, description=summary)
    return parser.add_subparsers(title="commands", metavar="COMMAND", required=True)


def options_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """A command's own arguments, for the workflow whose parameters have the same names and know the defaults."""
    return {name: value for name, value in vars(arguments).items() if name not in ("run", "json") and value is not None}


def add_output(parser: argparse.ArgumentParser, metavar: str, meaning: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar=metavar, help=meaning)
    add_overwrite(parser)


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace earlier output")


def add_contrasts(parser: argparse.ArgumentParser) -> None:
    meaning = "the contrasts to use, such as t1c,t2,rcbv (default: those that every case has)"
    parser.add_argument("--contrasts", nargs="+", action=_CommaSeparated, metavar="ROLE", help=meaning)


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    meaning = "do each patient's work on the Dask cluster at this address (default: on all local cores)"
    parser.add_argument("--scheduler", metavar="ADDRESS", help=meaning)


class _CommaSeparated(argparse.Action):
    def __call__(self, parser: object, namespace: argparse.Namespace, values: Any, option: str | None = None) -> None:
        setattr(namespace, self.dest, " ".join(values).replace(",", " ").split())
