"""`recurrence demo`: the radiomics study from end to end, on the phantom."""

from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from gliomakit.core.progress import SILENT, Progress
from gliomakit.features.radiomics_settings import RADIOMICS_CONTRASTS, require_pyradiomics
from gliomakit.io.outcomes import OUTCOMES
from gliomakit.io.output import staged_output
from gliomakit.phantom.cohort import write_case
from gliomakit.phantom.recurrence import SPACING_MM, make_treated_patient, write_recurrence_cohort
from gliomakit.workflows.recurrence_train import train_recurrence

_NEW_PATIENT_SEED = 0  # the cohort's seeds start at 1
_NEW_PATIENTS = {outcome: "new-" + outcome.replace(" ", "-") for outcome in OUTCOMES}
_PATHS = {
    "cohort": "cohort",
    "outcomes": "cohort/outcomes.csv",
    "model": "model/recurrence.model",
    "report": "model/recurrence.model.report.html",
    "features_sheet": "model/recurrence.model.features.csv",
}


def recurrence_demo(
    out: str | Path,
    *,
    patients: int = 30,
    spacing_mm: ArrayLike = SPACING_MM,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Make a synthetic cohort in `out` and train on it. Beside it lies one new head, with each of the two outcomes."""
    require_pyradiomics()
    out = Path(out)
    with staged_output(out, ["cohort", "model", *_NEW_PATIENTS.values()], overwrite) as staging:
        at = {name: staging / path for name, path in _PATHS.items()}
        write_recurrence_cohort(at["cohort"], patients, spacing_mm=spacing_mm, progress=progress.part(0, 0.25))
        for recurrence, folder in enumerate(_NEW_PATIENTS.values()):
            patient = make_treated_patient(_NEW_PATIENT_SEED, bool(recurrence), spacing_mm)
            write_case(patient, staging / folder, RADIOMICS_CONTRASTS)
        training = train_recurrence(at["cohort"], at["outcomes"], at["model"], progress=progress.part(0.25, 1))
    paths = {name: str(out / path) for name, path in _PATHS.items()}
    return paths | {
        "new_patients": {outcome: str(out / folder) for outcome, folder in _NEW_PATIENTS.items()},
        "training": training | {name: path for name, path in paths.items() if name in training},
    }
