"""`demo`: the main job from end to end, on the phantom."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.io.output import staged_output
from gliomakit.learning.validation import FEWEST_PATIENTS
from gliomakit.mapping.catalog import DEFAULT_METHOD
from gliomakit.phantom.cohort import PAPER_CONTRASTS, write_case, write_cohort
from gliomakit.phantom.dicom_tree import write_study
from gliomakit.phantom.patient import make_patient
from gliomakit.phantom.raw_series import write_raw_series
from gliomakit.workflows.export import export_map
from gliomakit.workflows.map import map_case
from gliomakit.workflows.train import train

_NEW_PATIENT_SEED = 0  # the cohort's seeds start at 1
_MOST_PATIENTS = 999
_PATHS = {
    "cohort": "cohort",
    "biopsies": "cohort/biopsies.csv",
    "case": "new-patient",
    "dicom": "dicom",
    "raw_series": "raw-series",
    "model": "model/demo.model",
    "training_report": "model/demo.model.report.html",
    "map": "map",
    "map_report": "map/report.html",
    "bundle": "bundle",
    "target_sheet": "bundle/target_sheet.html",
}


def demo(
    out: str | Path,
    *,
    patients: int = 14,
    contrasts: Collection[str] = PAPER_CONTRASTS,
    method: str = DEFAULT_METHOD,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Make a synthetic cohort in `out`, train on it, map a new patient and export the map. Returns the paths.

    The new patient is also written as a scanner's DICOM and as a CEST series, to try the other commands on.
    """
    if not FEWEST_PATIENTS <= patients <= _MOST_PATIENTS:
        raise InputError(f"The demo takes {FEWEST_PATIENTS} to {_MOST_PATIENTS} patients, not {patients}.")
    with staged_output(Path(out), {Path(path).parts[0] for path in _PATHS.values()}, overwrite) as staging:
        at = {name: staging / path for name, path in _PATHS.items()}
        write_cohort(at["cohort"], patients, contrasts=contrasts, progress=progress.part(0, 0.3))
        patient = make_patient(_NEW_PATIENT_SEED)
        write_case(patient, at["case"], contrasts)
        write_raw_series(patient, at["raw_series"], ["cest"])
        write_study(make_patient(_NEW_PATIENT_SEED, skull=True), at["dicom"], "P01")
        trained = train(at["cohort"], at["biopsies"], at["model"], method=method, progress=progress.part(0.3, 0.85))
        mapped = map_case(at["model"], at["case"], at["map"], progress=progress.part(0.85, 0.95))
        # A cohort of a few patients may not validate; its bundle is then stamped so.
        export_map(at["map"], at["bundle"], to="brainlab", unvalidated=True, progress=progress.part(0.95, 1))
    paths = {name: str(Path(out) / path) for name, path in _PATHS.items()}
    return paths | {"stamp": trained["stamp"], "validation": trained["validation"], "targets": mapped["targets"]}
