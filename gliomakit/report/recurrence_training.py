"""The validation report of a recurrence model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gliomakit.core.roles import title_of
from gliomakit.io.outcomes import OUTCOMES
from gliomakit.report.page import Alert, Block, Heading, Picture, Table, Text, listing, write_page
from gliomakit.report.performance import calibration_plot, difference_text, performance_table, roc_plot
from gliomakit.response.recurrence_model import RecurrenceModel
from gliomakit.response.recurrence_study import RecurrenceStudy

_TITLES = {"structural": "Structural", "aptw": "APTw", "both": "Both"}


def write_recurrence_report(
    path: Path,
    name: str,
    model: RecurrenceModel,
    study: RecurrenceStudy,
    left_out: Sequence[str],
    notes: Sequence[str],
    pictures: Mapping[str, bytes],
) -> None:
    """`pictures` show each case's region, in the order of the study's rows."""
    cases = zip(pictures.items(), study.table.recurred.tolist(), study.probabilities[study.stored], strict=True)
    blocks: list[Block] = [
        *map(Alert, model.stamp.warnings),
        Text(f"{model.stamp.figures}."),
        *listing("Left out", left_out),
        *_validation(study),
        *_top_features(study),
        *_method(model),
        *listing("Notes", notes),
        Heading("Measured regions"),
        *(
            Picture(picture, f"{case}: {OUTCOMES[recurred]}; held-out probability of recurrence {probability:.2f}")
            for (case, picture), recurred, probability in cases
        ),
    ]
    write_page(path, f"Recurrence or treatment effect: {name}", blocks)


def _validation(study: RecurrenceStudy) -> list[Block]:
    results = {_TITLES[name]: result for name, result in study.results.items()}
    curves = {_TITLES[name]: values for name, values in reversed(study.probabilities.items())}
    differences = [
        [
            f"{_TITLES[each.first]} − {_TITLES[each.second]}",
            difference_text(each.auc, each.auc_interval),
            difference_text(each.balanced_accuracy, each.balanced_accuracy_interval),
        ]
        for each in study.differences
    ]
    blocks: list[Block] = [
        Heading("Held-out patients"),
        Text(
            "Each patient was predicted by a model whose filters, PCA, tuning and calibration never saw that patient. "
            "Brackets hold 95% intervals from resampling patients; those of AUC and balanced accuracy are widened by "
            "√2, since each patient also trained the others' models. Calls are made at a probability of 0.5; always "
            "calling the commoner outcome would reach the majority rate. "
            f"The stored model is the column {_TITLES[study.stored]}."
        ),
        performance_table(
            results | {study.baseline_name: study.performance_of(study.baseline)}, "Scans", "Recurrences"
        ),
        roc_plot(study.table.recurred, curves | {study.baseline_name: study.baseline}),
        calibration_plot(study.table.recurred, study.probabilities[study.stored]),
    ]
    if differences:
        blocks += [
            Heading("Does APTw add anything?"),
            Text("Differences on the same patients. One whose interval includes 0 is not shown by this cohort."),
            Table(["", "AUC", "Balanced accuracy"], differences),
        ]
    return blocks


def _top_features(study: RecurrenceStudy) -> list[Block]:
    rows = [
        [
            rank,
            "Shape" if feature.contrast == "lesion" else title_of(feature.contrast),
            feature.name.split()[1],
            f"{feature.importance:.3f}",
            f"{feature.chosen_in:.0%}",
        ]
        for rank, feature in enumerate(study.top_features, 1)
    ]
    return [
        Heading(f"Top {len(rows)} features"),
        Text(
            "Importance is how far a held-out patient's log odds of the true outcome fall when the feature takes other "
            "patients' values. A feature also stands for those that correlate with it. If the model is no better than "
            "chance, this ranking is noise."
        ),
        Table(["Rank", "Contrast", "Feature", "Importance", "Chosen in folds"], rows),
    ]


def _method(model: RecurrenceModel) -> list[Block]:
    settings = model.measuring.settings
    region = f"the lesion's largest axial slice (1 × 1 × {settings.slice_mm} mm)"
    if settings.dimensions == 3:
        region = f"the whole lesion ({settings.voxel_mm:g} mm voxels)"
    kept, components = model.arrays["projection"].shape
    lines = [
        f"Contrasts: {', '.join(map(title_of, model.measuring.contrasts))}. Weighted images are corrected by N4 and "
        "normalized to white matter.",
        f"{len(model.names)} features by pyradiomics {model.measuring.pyradiomics}, on {region}: shape, "
        f"first-order and texture, also of {settings.wavelet} wavelet bands.",
        f"Bin widths: {settings.bin_widths['weighted']:g} spreads of normal brain in weighted images, "
        f"{settings.bin_widths['aptw']:g}% in APTw.",
        f"Stored model: {kept} features pass p < 0.05 and |r| ≤ 0.85; {components} components hold 90% of their "
        f"variance; the RBF SVM has γ = {float(model.arrays['gamma']):.3g}, from five folds.",
    ]
    return listing("Method", lines)
