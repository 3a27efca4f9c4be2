"""sRANO from end to end, on synthetic patients."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.io.cache import CACHE_FOLDER
from gliomakit.io.cases import find_cohort
from gliomakit.io.output import staged_output
from gliomakit.phantom.component_aptw import add_aptw, write_outcome_cohort
from gliomakit.phantom.courses import COURSES, write_courses, write_training_cohort
from gliomakit.workflows.follow import srano_follow
from gliomakit.workflows.srano import srano_train

_PLACES = {"training": "training", "follow_up": "follow-up", "model": "srano.model", "out": "timeline"}


def srano_demo(
    out: str | Path, *, courses: Sequence[str] = ("infiltrative",), overwrite: bool = False, progress: Progress = SILENT
) -> dict[str, Any]:
    """Make a labeled cohort and some courses of disease as raw series, train on the first and follow the second."""
    if not courses or not set(courses) <= COURSES.keys():
        raise InputError(f"Choose the courses from: {', '.join(COURSES)}.")
    out = Path(out)
    with staged_output(out, [*_PLACES.values(), "srano.model.report.html", CACHE_FOLDER], overwrite) as staging:
        training, follow_up, model, timeline = (staging / name for name in _PLACES.values())
        write_training_cohort(training, progress=progress.part(0, 0.12))
        write_courses(follow_up, list(dict.fromkeys(courses)), progress.part(0.12, 0.25))
        srano_train(training, model, progress=progress.part(0.25, 0.6))
        result = srano_follow(model, follow_up, timeline, progress=progress.part(0.6, 1))
    places = {key: out / name for key, name in _PLACES.items()}
    places |= {key: places["out"] / Path(result[key]).name for key in ("report", "csv")}
    return result | {key: str(path) for key, path in places.items()}


def timeline_demo(out: Path, progress: Progress = SILENT) -> None:
    """The Slicer module's demo: `srano_demo` in `out`, which it replaces, with APTw at each visit."""
    srano_demo(out, overwrite=True, progress=progress)
    for seed, case in enumerate(find_cohort(out / "follow-up")):
        add_aptw(case.folder, seed)


def outcome_demo(out: Path, patients: int, progress: Progress = SILENT) -> None:
    """The folder `cohort` with its `outcomes.csv`, and `recurrence.model`, unless they are in `out` already."""
    from gliomakit.workflows.recurrence_train import train_recurrence

    if not (out / "cohort").exists():
        with staged_output(out, ["cohort"]) as staging:
            write_outcome_cohort(staging / "cohort", patients, progress.part(0, 0.2))
    if not (out / "recurrence.model").exists():
        paths = out / "cohort", out / "cohort/outcomes.csv", out / "recurrence.model"
        train_recurrence(*paths, contrasts=("t1c", "aptw"), overwrite=True, progress=progress.part(0.2, 1))
