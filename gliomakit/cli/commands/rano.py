"""`gliomakit rano`."""

import argparse
from pathlib import Path

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command, add_overwrite, add_scheduler, options_of
from gliomakit.core.progress import Progress
from gliomakit.io.dates import DATE_ORDERS
from gliomakit.response.criteria import DISEASES, MEASURES, VERSIONS


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "rano", "give each visit its RANO category, with the rule and the numbers", run)
    parser.add_argument(
        "visits", type=Path, metavar="VISITS", help="a visit sheet, or a folder of a patient's or a cohort's scans"
    )
    add_rano_options(parser)
    parser.add_argument("--measure", choices=MEASURES, default="either", help="the sizes to judge (default: either)")
    parser.add_argument("--disease", choices=DISEASES, default="auto", help="the kind of tumor (default: auto)")
    parser.add_argument(
        "--further-growth", action="store_true", help="confirm a preliminary PD only by another +25%% (volume: +40%%)"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write tables and a report here")
    add_overwrite(parser)


def add_rano_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--criteria", choices=VERSIONS, default="2.0", help="the version of RANO (default: 2.0)")
    parser.add_argument("--sheet", type=Path, help="a folder's clinical data (default: the file `visits` in it)")
    parser.add_argument("--date-order", choices=DATE_ORDERS, help="how to read dates such as 01/02/2024")
    add_scheduler(parser)


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    rows = gliomakit.rano(**options_of(arguments), progress=progress)
    width = max(len("patient"), *(len(row["patient"]) for row in rows))
    confirmed = ["yes" if row["confirmed"] else "" if row["category"] in ("baseline", "NE") else "no" for row in rows]
    cells = [("patient", "date", "category", "confirmed", "reason")] + [
        (row["patient"], row["date"], row["category"], word, row["reason"])
        for row, word in zip(rows, confirmed, strict=True)
    ]
    lines = [f"{a:{width}}  {b:10}  {c:8}  {d:9}  {reason}" for a, b, c, d, reason in cells]
    return rows, "\n".join(lines + ([f"Report: {arguments.out / 'report.html'}"] if arguments.out else []))
