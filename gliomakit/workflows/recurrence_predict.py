"""`recurrence predict`: from a model and a case to the probability of recurrence."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.features.radiomics_settings import require_pyradiomics
from gliomakit.io.cases import CaseFiles, find_case, find_cohort
from gliomakit.io.images import write_volume
from gliomakit.io.outcomes import OUTCOMES
from gliomakit.io.output import staged_output
from gliomakit.report.recurrence_case import write_prediction_report
from gliomakit.response.recurrence_model import RecurrenceModel
from gliomakit.workflows.cohort import require_contrasts
from gliomakit.workflows.recurrence_case import Measured, measure_case
from gliomakit.workflows.visits import find_visits

log = logging.getLogger(__name__)

_FILES = {"report": "report.html", "region": "region.nii.gz", "aptw": "aptw.nii.gz"}


def predict_recurrence(
    model: str | Path,
    case: str | Path,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """The calibrated `probability` of recurrence, and whether the patient is `unlike_cohort`.

    The folder `out` gets a report, the measured region, and the aligned APTw map if the model uses one.
    """
    require_pyradiomics()
    loaded, files = RecurrenceModel.load(Path(model)), find_case(Path(case))
    inputs = files.paths.values()
    with staged_output(Path(out), _FILES.values(), overwrite, inputs) if out else nullcontext() as staging:
        return _predict(loaded, files, staging, Path(out or ""), progress)


def predict_recurrence_visits(
    model: str | Path,
    cases: Sequence[str | Path],
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> list[dict[str, Any]]:
    """As `predict_recurrence`, with files in `out/1`, `out/2`... A case that cannot be used gives its `problem`."""
    require_pyradiomics()
    loaded, folder = RecurrenceModel.load(Path(model)), Path(out or "")
    scans = {str(number): find_case(Path(case)) for number, case in enumerate(cases, 1)}
    earlier = [path.parent.name for path in folder.glob(f"*/{_FILES['region']}") if path.parent.name.isdecimal()]
    inputs = [Path(model), *(files.folder for files in scans.values())]
    with staged_output(folder, {*scans, *earlier}, overwrite, inputs) if out else nullcontext() as staging:

        def attempt(name: str) -> dict[str, Any]:
            try:
                return _predict(loaded, scans[name], staging and staging / name, folder / name, progress.muted())
            except InputError as problem:
                return {"case": scans[name].name, "probability": None, "problem": str(problem)}

        results = in_parallel(attempt, list(scans), progress, "Extracting radiomic features", most_at_once=4)
        if all(result["probability"] is None for result in results):
            raise InputError(results[0]["problem"])
    return results


def recurrence_by_date(
    model: Path, cohort: Path, patient: str, out: Path, *, sheet: Path | None = None, progress: Progress = SILENT
) -> dict[str, dict[str, Any]]:
    """`predict_recurrence` at each of a patient's scans, with files in the new folder `out`."""
    scans = {str(visit.date): files.folder for visit, files in find_visits(cohort, sheet).get(patient, []) if files}
    if not scans:
        raise InputError(f"{cohort} has no scan of {patient}. Choose the cohort that the timeline was made from.")
    results = predict_recurrence_visits(model, list(scans.values()), out=out, overwrite=True, progress=progress)
    return dict(zip(scans, results, strict=True))


def scans_in(folder: Path) -> list[Path]:
    """The cases in a patient's or a cohort's folder; none if it is a case itself."""
    with suppress(InputError):
        find_case(folder)
        return []
    with suppress(InputError):
        return [case.folder for case in find_cohort(folder)]
    return []


def _predict(
    model: RecurrenceModel, files: CaseFiles, staging: Path | None, out: Path, progress: Progress
) -> dict[str, Any]:
    """With `staging`, write there the files that will move to `out`."""
    require_contrasts(files, model.measuring.contrasts)
    measured = measure_case(files, model.measuring, progress.part(0, 0.9))
    result = _summary(model, measured)
    for line in (*result["notes"], *result["warnings"]):
        log.warning("%s", line)
    if staging:
        staging.mkdir(exist_ok=True)
        write_prediction_report(staging / _FILES["report"], model, measured.case, measured.region, result)
        write_volume(measured.region.mask, staging / _FILES["region"])
        if "aptw" in model.measuring.contrasts:
            write_volume(measured.case.images["aptw"], staging / _FILES["aptw"])
        result |= {key: str(out / name) if (staging / name).exists() else None for key, name in _FILES.items()}
    progress(1, "Done")
    return result


def _summary(model: RecurrenceModel, measured: Measured) -> dict[str, Any]:
    probability, unlike_in = model.assess(measured.features)
    unlike = f"This patient is unlike the training cohort in {', '.join(unlike_in)}. Do not rely on the probability."
    return {
        "case": measured.case.name,
        "probability": probability,
        "call": OUTCOMES[probability >= 0.5],
        "unlike_cohort": bool(unlike_in),
        "unlike_in": unlike_in,
        "stamp": model.stamp.text,
        "validated": model.stamp.validated,
        "demonstration": model.stamp.demonstration,
        "center_ras": measured.region.center_ras.tolist(),
        "warnings": [unlike] if unlike_in else [],
        "notes": measured.notes,
    }
