"""`train`: from a cohort and its biopsies to a model, its report and its tables."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.io.biopsies import Biopsy
from gliomakit.io.output import staged_output
from gliomakit.mapping.catalog import COMPARED_METHODS, DEFAULT_METHOD, DEFAULT_THRESHOLD_PERCENT
from gliomakit.mapping.method import method_named
from gliomakit.mapping.model import Model
from gliomakit.mapping.study import run_study
from gliomakit.report.training import write_training_report
from gliomakit.report.training_tables import prediction_records, selected_features, write_features, write_predictions
from gliomakit.workflows.biopsy_set import biopsies_of, cases_of, gather
from gliomakit.workflows.cohort import choose_contrasts, identities, model_files, require_contrasts

log = logging.getLogger(__name__)

_SIDE_FILES = {"report": ".report.html", "features": ".features.csv", "predictions": ".predictions.csv"}


def train(
    cohort: str | Path,
    biopsies: str | Path,
    out: str | Path,
    *,
    pathology: str | Path | None = None,
    method: str = DEFAULT_METHOD,
    contrasts: Collection[str] | None = None,
    threshold_percent: float | None = None,
    classifier: str = "dlda",
    levels: int = 256,
    validation_cohort: str | Path | None = None,
    validation_biopsies: str | Path | None = None,
    validation_pathology: str | Path | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Write the model file `out`, with `<out>.report.html`, `<out>.features.csv` and `<out>.predictions.csv`.

    `pathology` is a second sheet with the percents or labels, where `biopsies` has only the coordinates.
    A biopsy is tumor-rich from `threshold_percent` up (80 by default). `classifier` and `levels` belong to `hu2015`.
    The result's `validation` comes from held-out patients; a validation cohort adds `separate_validation`.
    `scheduler` is the address of a Dask cluster that reads the patients.
    """
    out, sheet = Path(out), Path(biopsies)
    threshold = DEFAULT_THRESHOLD_PERCENT if threshold_percent is None else threshold_percent
    if not 1 <= threshold <= 100:
        raise InputError(f"The threshold is {threshold:g}. Give a tumor percent from 1 to 100, such as 80.")
    if method != "hu2015" and (classifier, levels) != ("dlda", 256):
        raise InputError("The classifier and the gray levels belong to Hu's method. Add --method hu2015.")
    names = model_files(out, _SIDE_FILES, "glioma.model")
    if any((validation_cohort, validation_biopsies, validation_pathology)) and not (
        validation_cohort and validation_biopsies
    ):
        raise InputError("A validation cohort needs both its folder and its biopsy sheet.")
    sheets = [Path(path) for path in (sheet, pathology, validation_biopsies, validation_pathology) if path]
    with staged_output(out.parent, names.values(), overwrite, sheets) as staging:
        progress(0, "Reading the sheet")
        rows, left_out = _read(cohort, sheet, pathology, threshold)
        roles = choose_contrasts(cases_of(rows), contrasts)
        options = {"hu2015": {"classifier": classifier, "levels": levels}}
        methods = [
            method_named(m, contrasts=roles, **options.get(m, {})) for m in dict.fromkeys([method, *COMPARED_METHODS])
        ]
        cohorts = []
        if validation_cohort and validation_biopsies:
            others, also_left_out = _read(validation_cohort, validation_biopsies, validation_pathology, threshold)
            _check_separate(rows, others, roles)
            cohorts.append(gather(others, also_left_out, methods, out.parent, scheduler, progress.part(0, 0.2)))
        cohorts.insert(
            0, gather(rows, left_out, methods, out.parent, scheduler, progress.part(0.2 * len(cohorts), 0.6))
        )
        left_out, notes = [n for c in cohorts for n in c.left_out], [n for c in cohorts for n in c.notes]
        for line in (*(f"Left out: {line}" for line in left_out), *notes):
            log.warning("%s", line)

        separate = cohorts[1].data if len(cohorts) > 1 else None
        study = run_study(methods, cohorts[0].data, separate, progress.part(0.6, 0.95))
        validation = study.chosen.scored.performance()
        stamp = validation.stamp(method, cohorts[0].synthetic)
        if (study.chosen.scored.counted & cohorts[0].data.virtual).any():
            stamp = stamp.with_remark("against virtual biopsies only")
        stated_threshold = threshold if any(row.percent is not None for row in rows) else None
        model = Model(
            methods[0], methods[0].recipe, stated_threshold, stamp, study.chosen.arrays, cohorts[0].beyond_lesion
        )

        progress(0.95, "Writing the report")
        model.save(staging / names["model"])
        write_features(study, staging / names["features"])
        write_predictions(study, staging / names["predictions"])
        pictures = {title: picture for part in cohorts for title, picture in part.pictures.items()}
        write_training_report(staging / names["report"], out.name, model, study, left_out, notes, pictures)
        progress(1, "Done")
    return {
        **{key: str(out.with_name(name)) for key, name in names.items()},
        "method": method,
        "contrasts": list(roles),
        "stamp": stamp.text,
        "validation": validation.as_json(),
        "separate_validation": study.separate.performance().as_json() if study.separate else None,
        "selected": selected_features(study),
        "biopsies": prediction_records(study),
        "left_out": left_out,
        "notes": notes,
    }


def _read(
    cohort: str | Path, sheet: str | Path, pathology: str | Path | None, threshold: float
) -> tuple[list[Biopsy], list[str]]:
    rows, left_out = biopsies_of(Path(cohort), Path(sheet), threshold, Path(pathology) if pathology else None)
    labeled = [row for row in rows if row.percent is None and not row.virtual]
    if labeled and threshold != DEFAULT_THRESHOLD_PERCENT:
        raise InputError(
            f"{pathology or sheet}: {labeled[0].title} has a label but no tumor_percent, so a threshold of "
            f"{threshold:g}% cannot be applied to it. Give its percent, or leave the threshold out."
        )
    return rows, left_out


def _check_separate(training: list[Biopsy], validation: list[Biopsy], contrasts: Collection[str]) -> None:
    seen = {key for case in cases_of(training) for key in identities(case)}
    for case in cases_of(validation):
        if seen.intersection(identities(case)):
            raise InputError(
                f"{case.folder} has the name, ID or images of a training patient. A validation cohort needs other "
                "patients: remove it or, if it is another person, rename it."
            )
        require_contrasts(case, contrasts)
