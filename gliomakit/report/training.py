"""The report of `train`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from gliomakit.core.labels import Zone
from gliomakit.core.roles import title_of
from gliomakit.learning.metrics import auc_difference
from gliomakit.learning.validation import patient_folds
from gliomakit.mapping.catalog import CLASSIFIERS, METHODS
from gliomakit.mapping.hu2015 import Hu2015
from gliomakit.mapping.model import Model
from gliomakit.mapping.multiscale import Multiscale
from gliomakit.mapping.sampling import ERRORS_MM
from gliomakit.mapping.study import CLOSE_MM, Scored, Study, Trial
from gliomakit.report.page import Alert, Block, Heading, Items, Picture, Table, Text, listing, write_page
from gliomakit.report.performance import calibration_plot, difference_text, figure_text, performance_table, roc_plot
from gliomakit.report.training_tables import cohorts_of, hu_trials, prediction_records, selected_features

_BASELINE = "Enhancing means tumor-rich"


def write_training_report(
    path: Path,
    name: str,
    model: Model,
    study: Study,
    left_out: Sequence[str],
    notes: Sequence[str],
    pictures: Mapping[str, bytes],
) -> None:
    blocks: list[Block] = [
        *_summary(model, study, len(left_out)),
        *_by_zone(study),
        *_yield(study),
        *_methods(study),
        *_weights(study.chosen),
        *_hu(study),
        *_robustness(study),
        *listing(f"Left out ({len(left_out)})", left_out),
        *listing("Notes", notes),
        *_biopsies(study, pictures),
    ]
    write_page(path, f"Training report: {name}", blocks)


def _title(trial: Trial) -> str:
    method = trial.method
    return f"Hu 2015, {CLASSIFIERS[method.classifier]}" if isinstance(method, Hu2015) else METHODS[method.name]


def _zones(scored: Scored) -> dict[str, np.ndarray]:
    """As in the paper, the enhancing core is all that the rim encloses."""
    zones = np.where(scored.counted, scored.data.zones, 0)
    return {
        "Enhancing core": np.isin(zones, (Zone.ENHANCING, Zone.NECROSIS)),
        "Non-enhancing": zones == Zone.NON_ENHANCING,
    }


def _summary(model: Model, study: Study, left_out: int) -> Iterator[Block]:
    scored = study.chosen.scored
    result = scored.performance()
    rich = "labeled high" if model.threshold_percent is None else f"{model.threshold_percent:g}% tumor nuclei or more"
    folds = len(set(patient_folds(scored.data.high, scored.data.patients)))
    yield from map(Alert, model.stamp.warnings)
    yield Text(
        f"{model.stamp.figures}, {result.samples} biopsies. Accuracy {figure_text(result, 'accuracy')}; always naming "
        f"the larger class would give {figure_text(result, 'majority_rate')}."
    )
    yield Items(
        [
            f"Method: {_title(study.chosen)}, on {', '.join(map(title_of, model.method.contrasts))}.",
            f"Tumor-rich means {rich}. A biopsy is called tumor-rich from a probability of 0.5 up.",
            f"Each biopsy is predicted by a model that never saw its patient ({folds} folds, with all scaling, "
            "selection and tuning inside the fold). Brackets hold 95% intervals from resampling patients.",
        ]
    )
    if virtual := scored.data.virtual.sum():
        counted = "The figures leave them out."
        if scored.counted.all():
            counted = "No real biopsy is tumor-poor, so the figures include them, and may show only the disease."
        yield Alert(f"{virtual} virtual biopsies help to train. {counted}")
    if left_out:
        yield Alert(f"{left_out} rows or points were left out. They are listed below.")


def _by_zone(study: Study) -> Iterator[Block]:
    titles = {"training": "Held-out patients", "validation": "Separate validation cohort"}
    for cohort, scored in cohorts_of(study).items():
        yield Heading(f"{titles[cohort]}, by zone")
        yield _zone_table(scored)


def _zone_table(scored: Scored) -> Table:
    columns = {zone: scored.performance(rows) for zone, rows in _zones(scored).items()}
    return performance_table(columns | {"All": scored.performance()}, "Biopsies", "Tumor-rich")


def _yield(study: Study) -> Iterator[Block]:
    yield Heading("Yield, against biopsy by enhancement alone")
    yield Text("The share of tumor-rich samples among all biopsies of a zone, and among those that the model picks.")
    rows = []
    for cohort, scored in cohorts_of(study).items():
        for zone, kept in _zones(scored).items():
            result = scored.performance(kept)
            picked = result.counts["tp"] + result.counts["fp"]
            alone = f"{scored.data.high[kept].mean():.0%} of {kept.sum()}" if kept.any() else "–"
            rows.append([f"{zone}, {cohort} cohort", alone, f"{figure_text(result, 'ppv')} of {picked}"])
    yield Table(["", "By zone alone", "With the model"], rows)


def _methods(study: Study) -> Iterator[Block]:
    counted = study.chosen.scored.counted
    data = study.chosen.data.where(counted)
    scores = {_title(trial): trial.scored.probability[counted] for trial in study.trials}
    chosen = Scored(data, scores[_title(study.chosen)])
    if data.zones.all():
        scores[_BASELINE] = _zones(chosen)["Enhancing core"].astype(float)
    table = performance_table(
        {name: Scored(data, p).performance() for name, p in scores.items()}, "Biopsies", "Tumor-rich"
    )
    gaps = [auc_difference(data.high, p, chosen.probability, data.patients) for p in list(scores.values())[1:]]
    gap_row = ["AUC minus the saved model's", "", *(difference_text(*gap) for gap in gaps)]
    yield Heading("Methods side by side")
    yield Text(
        "The first column is the saved model; all use the same held-out patients. If you choose the best of these "
        "after reading them, its figure becomes optimistic."
    )
    yield Table(table.header, [*table.rows[3:], gap_row])
    yield roc_plot(data.high, scores)
    yield calibration_plot(data.high, chosen.probability)


def _weights(trial: Trial) -> Iterator[Block]:
    if isinstance(trial.method, Multiscale):
        yield Heading("What the saved model relies on")
        yield Text(
            "The change in log odds for one SD of a feature, below and above its mean. Depth and distance are "
            "measured in the lesion that the networks detect, not in the outline."
        )
        rows = [[name, f"{below:+.2f}", f"{above:+.2f}"] for name, below, above in trial.method.slopes(trial.arrays)]
        yield Table(["Feature", "Below the mean", "Above the mean"], rows[:8])


def _hu(study: Study) -> Iterator[Block]:
    trials = hu_trials(study)
    yield Heading(f"Selected features ({_title(trials[0])})")
    steps = [[s["feature"], f"{s['accuracy']:.1%}", f"{100 * s['gain']:+.1f} points"] for s in selected_features(study)]
    yield Table(["In order of selection", "Paper-style accuracy (optimistic)", "Gain"], steps)
    yield Text(
        "The paper reports the accuracy at which selection ends. That is optimistic: the same biopsies choose and "
        "test the features, and a patient's other biopsies stay in training. Quote the held-out figure."
    )
    rows = [
        [
            _title(trial),
            figure_text(trial.scored.performance(), "accuracy"),
            f"{trial.arrays['accuracies'][-1]:.0%}",
            ", ".join(trial.arrays["selected"]),
        ]
        for trial in trials
    ]
    yield Table(["", "Held-out accuracy", "Paper-style (optimistic)", "Features"], rows)


def _robustness(study: Study) -> Iterator[Block]:
    yield Heading(f"Without biopsies that are closer than {CLOSE_MM:g} mm to another")
    if study.spread_out is None:
        yield Text("Too few biopsies would be left for this subanalysis.")
    elif study.spread_out.data is study.chosen.data:
        yield Text("No two biopsies are that close, so this subanalysis equals the main one.")
    else:
        yield _zone_table(study.spread_out)

    yield Heading("When the points are off")
    yield Text("Held-out patients, read at a distance from the recorded point: the mean over four directions.")
    rows = []
    for error_mm in np.unique(ERRORS_MM):
        results = [scored.performance() for scored in study.chosen.off_by(error_mm)]
        auc, accuracy = np.nanmean(np.array([(result.auc, result.accuracy) for result in results], float), axis=0)
        rows.append([f"{error_mm} mm", f"{auc:.2f}", f"{accuracy:.0%}"])
    yield Table(["Off by", "AUC", "Accuracy"], rows)


def _biopsies(study: Study, pictures: Mapping[str, bytes]) -> Iterator[Block]:
    yield Heading("Each biopsy")
    yield Text(
        "Check that each ring lies where the sample was taken. Green: the lesion. The patient's right is at left."
    )
    used = {f"{record['patient']} {record['biopsy']}": record for record in prediction_records(study)}
    for title, picture in pictures.items():
        if record := used.get(title):
            pathology = record["label"] if record["tumor_percent"] is None else f"{record['tumor_percent']:g}%"
            facts = [
                pathology,
                record["zone"],
                record["source"],
                f"held-out probability {record['held_out_probability']:.2f}",
            ]
            yield Picture(picture, f"{title}: {', '.join(filter(None, facts))}")
        else:
            yield Picture(picture, f"{title}: LEFT OUT")
