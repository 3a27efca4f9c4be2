"""A study's per-biopsy features and predictions, for spreadsheets and scripts."""

from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.labels import Zone
from gliomakit.io.sheets import write_sheet
from gliomakit.mapping.hu2015 import Hu2015
from gliomakit.mapping.study import Scored, Study, Trial


def cohorts_of(study: Study) -> dict[str, Scored]:
    return {"training": study.chosen.scored} | ({"validation": study.separate} if study.separate else {})


def hu_trials(study: Study) -> list[Trial]:
    return [trial for trial in study.trials if isinstance(trial.method, Hu2015)]


def selected_features(study: Study) -> list[dict[str, Any]]:
    """What Hu's method selects from all biopsies. Each gain is over the step before, or over the majority rate."""
    trial = hu_trials(study)[0]
    accuracies = trial.arrays["accuracies"].tolist()
    majority = float(max(trial.data.high.mean(), 1 - trial.data.high.mean()))
    steps = zip(trial.arrays["selected"].tolist(), accuracies, [majority, *accuracies], strict=False)
    return [{"feature": name, "accuracy": accuracy, "gain": accuracy - before} for name, accuracy, before in steps]


def prediction_records(study: Study) -> list[dict[str, Any]]:
    """`held_out_probability` is honest. `model_probability` is the saved model's, and so what its map shows there.

    `counted` says whether the biopsy enters the validation's figures.
    """
    return [
        {
            "patient": biopsy.case.name,
            "biopsy": biopsy.name,
            "cohort": cohort,
            **dict(zip("ras", biopsy.ras.tolist(), strict=True)),
            "zone": Zone(zone).title if zone else "",
            "source": "virtual" if biopsy.virtual else "",
            "tumor_percent": biopsy.percent,
            "label": "high" if biopsy.high else "low",
            "held_out_probability": float(held_out),
            "model_probability": float(final),
            "counted": bool(counted),
        }
        for cohort, scored in cohorts_of(study).items()
        for biopsy, zone, held_out, final, counted in zip(
            scored.data.biopsies,
            scored.data.zones,
            scored.probability,
            study.chosen.apply_to(scored.data).probability,
            scored.counted & np.isfinite(scored.probability),
            strict=True,
        )
    ]


def write_predictions(study: Study, path: Path) -> None:
    records = prediction_records(study)
    write_sheet(path, list(records[0]), [list(record.values()) for record in records])


def write_features(study: Study, path: Path) -> None:
    """The named features of every method in the study."""
    methods = {trial.method.name: trial.method for trial in study.trials}.values()
    rows = []
    for scored in cohorts_of(study).values():
        for number, biopsy in enumerate(scored.data.biopsies):
            values = {
                name: float(value)
                for method in methods
                for name, value in zip(method.feature_names(), scored.data.features[method.name][number], strict=False)
            }
            rows.append([biopsy.case.name, biopsy.name, "high" if biopsy.high else "low", *values.values()])
    write_sheet(path, ["patient", "biopsy", "label", *values], rows)
