"""The report on a trained sRANO model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gliomakit.core.stamp import Stamp
from gliomakit.report.page import Block, Heading, Table, Text, listing, write_page
from gliomakit.report.performance import performance_table, roc_plot
from gliomakit.report.srano import mean_and_sd, stamp_blocks
from gliomakit.response.srano_parameters import PARAMETERS
from gliomakit.response.srano_training import SPLITS, AreaStudy

_TITLES = {"enhancing": "Enhancing area", "nonenhancing": "Non-enhancing area"}


def write_training_report(
    path: Path, name: str, stamp: Stamp, studies: Mapping[str, AreaStudy], left_out: Sequence[str]
) -> None:
    blocks: list[Block] = [
        *stamp_blocks(stamp),
        Heading("Held-out patients"),
        Text(
            "Each voxel was classified by a model that never saw its patient. The figures count voxels, not patients. "
            "Intervals (95%) resample patients: those of a few patients who are alike are narrow, and say little "
            "about others."
        ),
        performance_table({_TITLES[area]: study.performance for area, study in studies.items()}, "Voxels", "Tumor"),
        *(roc_plot(study.tumor, {_TITLES[area]: study.predicted}) for area, study in studies.items()),
        Heading("The paper's check, which is optimistic"),
        Text(
            f"Region means were halved at random {SPLITS} times, so that one patient can be in both halves. "
            "Medians, with the 5th and 90th percentiles."
        ),
        Table(
            ("", "Sensitivity", "Specificity"),
            [
                (_TITLES[area], *("{median:.0%} ({p5:.0%}–{p90:.0%})".format(**r) for r in study.two_fold.values()))
                for area, study in studies.items()
            ],
        ),
        Heading("Parameters"),
        Text(
            "Mean ± SD over regions (their count in brackets), relative to normal-appearing white matter; Ktrans and "
            "kep per minute, BAT in seconds. Wilcoxon's rank-sum test treats the scans of one patient as independent, "
            "as the paper does. The weight is the change in the log odds of tumor for one SD."
        ),
        *(_parameter_table(_TITLES[area], study) for area, study in studies.items()),
        *listing("Left out", left_out),
    ]
    write_page(path, f"sRANO model {name}", blocks)


def _parameter_table(title: str, study: AreaStudy) -> Table:
    weights = dict(zip(study.classifier.parameters, study.classifier.linear, strict=True))
    rows = [
        (
            PARAMETERS[row["parameter"]],
            *(f"{mean_and_sd(row, group)} ({row[f'{group}_regions']})" for group in ("tumor", "nontumor")),
            "–" if row["p"] is None else f"{row['p']:.2g}",
            f"{weights[row['parameter']]:+.2f}" if row["parameter"] in weights else "not used",
        )
        for row in study.wilcoxon
    ]
    return Table((title, "Tumor", "Nontumor", "p", "Weight"), rows)
