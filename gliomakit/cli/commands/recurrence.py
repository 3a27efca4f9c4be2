"""`gliomakit recurrence train`, `predict` and `demo`."""

import argparse
import shlex
from pathlib import Path
from typing import Any

import gliomakit
from gliomakit.cli.arguments import (
    Commands,
    Outcome,
    add_command,
    add_contrasts,
    add_group,
    add_output,
    add_overwrite,
    add_scheduler,
    options_of,
)
from gliomakit.core.progress import Progress


def add_to(commands: Commands) -> None:
    summary = "tell recurrence from treatment effect by radiomics of APTw and structural MRI"
    steps = add_group(commands, "recurrence", summary)
    train = add_command(steps, "train", "train a model on outcomes, and validate it on held-out patients", _train)
    train.add_argument("cohort", type=Path, metavar="COHORT", help="folder with one case folder for each patient")
    train.add_argument("--outcomes", type=Path, required=True, metavar="SHEET", help="CSV or xlsx: patient, outcome")
    add_output(train, "MODEL", "the model file; its report and table are named after it")
    add_contrasts(train)
    add_scheduler(train)
    train.add_argument(
        "--3d", dest="dimensions", action="store_const", const=3, default=2, help="measure the whole lesion in 3D"
    )

    predict = add_command(steps, "predict", "give one patient's probability of recurrence", _predict)
    predict.add_argument("model", type=Path, metavar="MODEL", help="the file that recurrence train wrote")
    predict.add_argument("case", type=Path, metavar="CASE", help="a case folder, or a folder of them for one row each")
    predict.add_argument("--out", type=Path, metavar="DIR", help="folder for a report and the measured region")
    add_overwrite(predict)

    demo = add_command(steps, "demo", "make a synthetic cohort and train on it", _demo)
    demo.add_argument("out", type=Path, metavar="OUT", help="folder for the cohort, the model and a new patient")
    add_overwrite(demo)


def _train(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    result = gliomakit.train_recurrence(**options_of(arguments), progress=progress)
    return result, _training_in_words(result)


def _predict(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from gliomakit.workflows.recurrence_predict import predict_recurrence, predict_recurrence_visits, scans_in

    options = {"out": arguments.out, "overwrite": arguments.overwrite, "progress": progress}
    if scans := scans_in(arguments.case):
        rows = predict_recurrence_visits(arguments.model, scans, **options)
        stamp = next(row["stamp"] for row in rows if "stamp" in row)
        return rows, "\n".join([stamp, *(f"{row['case']}: {'. '.join(_prediction_in_words(row))}" for row in rows)])
    result = predict_recurrence(arguments.model, arguments.case, **options)
    return result, "\n".join([result["stamp"], *_prediction_in_words(result)])


def _prediction_in_words(result: dict[str, Any]) -> list[str]:
    if result["probability"] is None:
        return [result["problem"]]
    doubt = " (UNLIKE THE TRAINING COHORT)" if result["unlike_cohort"] else ""
    report = [f"Report: {result['report']}"] if "report" in result else []
    return [f"Probability of recurrence: {result['probability']:.2f}{doubt}", *report]


def _demo(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from gliomakit.workflows.recurrence_demo import recurrence_demo

    result = recurrence_demo(**options_of(arguments), progress=progress)
    predict = shlex.join(["gliomakit", "recurrence", "predict", result["model"], result["new_patients"]["recurrence"]])
    return result, f"{_training_in_words(result['training'])}\nNext:   {predict}"


def _training_in_words(result: dict[str, Any]) -> str:
    sets = (
        f"{name}: AUC {figures['auc']:.2f}, accuracy {figures['accuracy']:.0%} "
        f"(majority rate {figures['majority_rate']:.0%})"
        for name, figures in result["comparison"].items()
    )
    left_out = [f"{len(result['left_out'])} left out: see the report"] if result["left_out"] else []
    return "\n".join([result["stamp"], *sets, *left_out, f"Model:  {result['model']}", f"Report: {result['report']}"])
