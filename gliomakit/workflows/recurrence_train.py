"""`recurrence train`: from a cohort and its outcomes to a radiomics model, its report and its table."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.features.radiomics import pyradiomics_version
from gliomakit.features.radiomics_settings import RADIOMICS_CONTRASTS, RadiomicsSettings, require_pyradiomics
from gliomakit.io.cache import Stored
from gliomakit.io.cases import CaseFiles, find_cohort
from gliomakit.io.outcomes import OUTCOMES, read_outcomes
from gliomakit.io.output import staged_output
from gliomakit.io.sheets import write_sheet
from gliomakit.learning.decisions import Arrays
from gliomakit.learning.radiomics_pipeline import fit_radiomics
from gliomakit.learning.unlikeness import cohort_profile
from gliomakit.learning.validation import check_trainable
from gliomakit.prepare.pipeline import Recipe
from gliomakit.report.page import as_jpeg
from gliomakit.report.recurrence_case import region_picture
from gliomakit.report.recurrence_training import write_recurrence_report
from gliomakit.response.recurrence_model import Measuring, RecurrenceModel, feature_groups
from gliomakit.response.recurrence_study import FeatureTable, RecurrenceStudy, run_recurrence_study
from gliomakit.workflows.cohort import any_synthetic, choose_contrasts, model_files, patients_of
from gliomakit.workflows.patients import Job, for_each_patient
from gliomakit.workflows.recurrence_case import measure_case

log = logging.getLogger(__name__)

_SIDE_FILES = {"report": ".report.html", "features_sheet": ".features.csv"}


def train_recurrence(
    cohort: str | Path,
    outcomes: str | Path,
    out: str | Path,
    *,
    contrasts: Collection[str] | None = None,
    dimensions: int = 2,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Write the model file `out`, with `<out>.report.html` and `<out>.features.csv`.

    Features come from the lesion's largest slice or, with `dimensions=3`, from all of it. A case that cannot be
    measured is left out and named. The result's `validation` comes from held-out patients.
    """
    require_pyradiomics()
    out, sheet, settings = Path(out), Path(outcomes), RadiomicsSettings(dimensions)
    names = model_files(out, _SIDE_FILES, "recurrence.model")
    with staged_output(out.parent, names.values(), overwrite, [sheet]) as staging:
        progress(0, "Reading the sheet")
        rows, left_out = read_outcomes(sheet, find_cohort(Path(cohort)))
        cases, recurred = [case for case, _ in rows], {case.name: outcome for case, outcome in rows}
        patients = patients_of(cases)
        _check_classes(sheet, cases, recurred, patients, left_out)
        roles = choose_contrasts(cases, contrasts, RADIOMICS_CONTRASTS)
        measuring = Measuring(roles, settings, Recipe(n4=True), pyradiomics_version())

        measured, problems = _measure_all(cases, measuring, out.parent, scheduler, progress.part(0, 0.85))
        cases, left_out = [case for case in cases if case.name in measured], [*problems, *left_out]
        _check_classes(sheet, cases, recurred, patients, left_out)
        notes = [f"{name}: {note}" for name, arrays in measured.items() for note in arrays["notes"]]
        for line in (*(f"Left out: {line}" for line in left_out), *notes):
            log.warning("%s", line)
        table = FeatureTable(
            measured[cases[0].name]["names"].astype(str).tolist(),
            np.array([arrays["values"] for arrays in measured.values()]),
            np.array([recurred[name] for name in measured]),
            np.array([patients[name] for name in measured]),
        )
        study = run_recurrence_study(table, progress.part(0.85, 0.97))
        model = _final_model(study, measuring, any_synthetic(cases))

        progress(0.97, "Writing the report")
        model.save(staging / names["model"])
        _write_features(staging / names["features_sheet"], list(measured), study)
        pictures = {name: bytes(arrays["picture"]) for name, arrays in measured.items()}
        write_recurrence_report(staging / names["report"], out.name, model, study, left_out, notes, pictures)
        progress(1, "Done")
    held_out = zip(measured, table.recurred.tolist(), study.probabilities[study.stored].tolist(), strict=True)
    return {
        **{key: str(out.with_name(name)) for key, name in names.items()},
        "contrasts": list(measuring.contrasts),
        "feature_count": len(table.names),
        "stamp": model.stamp.text,
        "validation": study.results[study.stored].as_json(),
        "comparison": {name: result.as_json() for name, result in study.results.items()},
        "differences": [asdict(difference) for difference in study.differences],
        "top_features": [asdict(feature) for feature in study.top_features],
        "held_out": [dict(zip(("case", "recurrence", "probability"), row, strict=True)) for row in held_out],
        "left_out": left_out,
        "notes": notes,
    }


def _check_classes(
    sheet: Path, cases: Sequence[CaseFiles], recurred: dict[str, bool], patients: dict[str, str], left_out: list[str]
) -> None:
    try:
        check_trainable(np.array([recurred[c.name] for c in cases], bool), [patients[c.name] for c in cases], OUTCOMES)
    except InputError as error:
        raise InputError("\n".join([f"{sheet}: {error}", *(f"Left out: {line}" for line in left_out[:10])])) from None


def _measure_all(
    cases: Sequence[CaseFiles], measuring: Measuring, beside: Path, scheduler: str | None, progress: Progress
) -> tuple[dict[str, Stored], list[str]]:
    """Each usable case's features, and what is wrong with the others."""
    jobs = [Job(partial(_measure, measuring), [case]) for case in cases]
    results = for_each_patient(jobs, beside, scheduler, progress, "Extracting radiomic features")
    measured, problems = {}, []
    for case, result in zip(cases, results, strict=True):
        if isinstance(result, InputError):
            problems.append(f"{case.name}: {str(result).removeprefix(f'{case.name}: ')}")
        else:
            measured[case.name] = result
    return measured, problems


def _measure(measuring: Measuring, files: CaseFiles) -> Arrays:
    found = measure_case(files, measuring)
    return {
        "names": np.array(list(found.features), bytes),
        "values": np.array(list(found.features.values())),
        "notes": np.array(found.notes, str),
        "picture": np.frombuffer(as_jpeg(region_picture(found.case, found.region, 170)), np.uint8),
    }


def _final_model(study: RecurrenceStudy, measuring: Measuring, synthetic: bool) -> RecurrenceModel:
    table, result = study.table, study.results[study.stored]
    stamp = result.stamp("radiomics", synthetic)
    decision = fit_radiomics(table.values, table.recurred, table.patients)
    profile = cohort_profile(table.values, np.array(list(feature_groups(table.names, decision).values())))
    return RecurrenceModel(measuring, table.names, float(table.recurred.mean()), stamp, decision | profile)


def _write_features(path: Path, cases: Sequence[str], study: RecurrenceStudy) -> None:
    table = study.table
    header = ["patient", "outcome", *(f"held_out_{name}" for name in study.probabilities), *table.names]
    numbers = np.column_stack([*study.probabilities.values(), table.values]).tolist()
    rows = zip(cases, table.recurred.tolist(), numbers, strict=True)
    write_sheet(path, header, ([case, OUTCOMES[recurred], *row] for case, recurred, row in rows))
