"""The tables and plots in which every study's validation is shown."""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.metrics import roc_curve

from gliomakit.learning.figures import FIGURE_TITLES
from gliomakit.learning.metrics import Interval, Performance, auc
from gliomakit.report.page import Picture, Table
from gliomakit.report.plots import new_plot, picture_of


def figure_text(result: Performance, name: str) -> str:
    """One figure with its interval."""
    value = getattr(result, name)
    if value is None:
        return "–"
    low, high = result.intervals[name]
    if name == "auc":
        return f"{value:.2f} ({low:.2f}–{high:.2f})"
    return f"{value:.0%}" if name == "majority_rate" else f"{value:.0%} ({100 * low:.0f}–{100 * high:.0f})"


def difference_text(value: float, interval: Interval) -> str:
    return f"{value:+.2f} ({interval[0]:+.2f} to {interval[1]:+.2f})"


def performance_table(
    columns: Mapping[str, Performance], samples: str = "Samples", positive: str = "Positive"
) -> Table:
    """All figures with their 95% intervals, and the counts behind them, in one column for each result."""
    results = columns.values()
    rows: list[Sequence[object]] = [
        ["Patients", *(result.patients for result in results)],
        [samples, *(result.samples for result in results)],
        [positive, *(result.counts["tp"] + result.counts["fn"] for result in results)],
        ["TP / FN / FP / TN", *(" / ".join(map(str, result.counts.values())) for result in results)],
        *([title, *(figure_text(result, name) for result in results)] for name, title in FIGURE_TITLES.items()),
    ]
    return Table(["", *columns], rows)


def roc_plot(positive: np.ndarray, scores: Mapping[str, np.ndarray]) -> Picture:
    axes = new_plot("1 − specificity", "Sensitivity")
    axes.plot((0, 1), (0, 1), ":", color="gray")
    for rank, (name, values) in enumerate(scores.items()):
        curve = roc_curve(positive, values)[:2]
        axes.plot(*curve, linewidth=1 if rank else 2.5, label=f"{name} ({auc(positive, values):.2f})")
    axes.legend(loc="lower right", frameon=False, title="AUC", fontsize="small")
    return Picture(picture_of(axes), "ROC curves of held-out patients.")


def calibration_plot(positive: np.ndarray, probability: np.ndarray) -> Picture:
    groups = np.array_split(np.argsort(probability, kind="stable"), min(5, len(probability)))
    axes = new_plot("Predicted probability", "Observed share")
    axes.plot((0, 1), (0, 1), ":", color="gray")
    axes.plot([probability[group].mean() for group in groups], [positive[group].mean() for group in groups], "o-")
    axes.plot(probability, np.where(positive, 1.04, -0.04), "|", color="black", alpha=0.4)
    caption = (
        f"Calibration in {len(groups)} groups of equal size. On the dotted line, probabilities mean what they say."
    )
    return Picture(picture_of(axes), caption)
