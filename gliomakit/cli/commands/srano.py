"""`gliomakit srano train`, `classify`, `follow`, `export` and `demo`."""

import argparse
from pathlib import Path
from typing import Any

import gliomakit
from gliomakit.cli.arguments import (
    Commands,
    Outcome,
    add_command,
    add_group,
    add_output,
    add_overwrite,
    add_scheduler,
    options_of,
)
from gliomakit.cli.commands.export import add_export_options, bundle_written
from gliomakit.cli.commands.rano import add_rano_options
from gliomakit.core.progress import Progress


def add_to(commands: Commands) -> None:
    summary = "tumor and nontumor components of a lesion, from DCE"
    steps = add_group(commands, "srano", summary)
    train = add_command(steps, "train", "train the two classifiers on labeled tissue", run_train)
    train.add_argument("cohort", type=Path, metavar="COHORT", help="cases, each with a file named tissues")
    train.add_argument("--points", type=Path, metavar="SHEET", help="patient, tissue, r, a, s in place of those files")
    train.add_argument(
        "--parameters",
        choices=("paper", "significant"),
        default="paper",
        help="the paper's parameters (default), or those that differ between the tissues",
    )
    add_output(train, "MODEL", "the model file")
    add_scheduler(train)

    classify = add_command(steps, "classify", "divide one case's lesion into the four components", run_classify)
    follow = add_command(steps, "follow", "follow the four volumes over visits, beside RANO", run_follow)
    for parser, name, meaning in (
        (classify, "case", "a case folder"),
        (follow, "cohort", "a patient's date folders, or a folder of such patients"),
    ):
        parser.add_argument("model", type=Path, metavar="MODEL", help="the file that srano train wrote")
        parser.add_argument(name, type=Path, metavar=name.upper(), help=meaning)
        parser.add_argument("--spectra", type=Path, metavar="SHEET", help="spectroscopy voxels, to sort by component")
        add_output(parser, "DIR", "the folder for the results")
    add_rano_options(follow)

    export = add_command(steps, "export", "write the four components for a navigation or planning system", run_export)
    export.add_argument(
        "result", type=Path, metavar="DIR", help="what `classify` wrote, or a visit's folder of `follow`"
    )
    add_export_options(export)

    demo = add_command(steps, "demo", "train and follow on synthetic patients", run_demo)
    demo.add_argument("out", type=Path, metavar="OUT", help="folder for the cohorts, the model and the timeline")
    add_overwrite(demo)


def run_train(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    result = gliomakit.srano_train(**options_of(arguments), progress=progress)
    return result, "\n".join([result["stamp"], f"Model:  {result['model']}", f"Report: {result['report']}"])


def run_classify(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from gliomakit.core.components import Component

    result = gliomakit.srano_classify(**options_of(arguments), progress=progress)
    volumes = [f"{one.title}: {result['volumes_ml'][one.key]:.1f} mL" for one in Component]
    return result, "\n".join([result["stamp"], *volumes, f"Report: {result['report']}"])


def run_follow(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    return _timeline(gliomakit.srano_follow(**options_of(arguments), progress=progress))


def run_export(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    return bundle_written(gliomakit.srano_export(**options_of(arguments), progress=progress))


def run_demo(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from gliomakit.phantom.courses import COURSES
    from gliomakit.workflows.srano_demo import srano_demo

    return _timeline(srano_demo(**options_of(arguments), courses=tuple(COURSES), progress=progress))


def _timeline(result: dict[str, Any]) -> Outcome:
    from gliomakit.core.components import Component

    lines = [result["stamp"]]
    for row in result["visits"]:
        lines += [f"{row['patient']}  {row['date']}  {row['category']}", f"  {row['reason']}"]
        if row["volumes_ml"]:
            volumes = ", ".join(f"{one.title.lower()} {row['volumes_ml'][one.key]:.1f}" for one in Component)
            lines.append(f"  In mL: {volumes}.")
        lines += [f"  Flag: {flag['reason']}." for flag in row["flags"]]
    return result, "\n".join([*lines, f"Report: {result['report']}"])
