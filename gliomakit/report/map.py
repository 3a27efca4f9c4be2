"""The report of `map`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gliomakit.core.labels import MapLabel
from gliomakit.core.points import Points
from gliomakit.core.roles import title_of
from gliomakit.mapping.catalog import METHODS
from gliomakit.mapping.dense import TumorMap
from gliomakit.mapping.model import Model
from gliomakit.prepare.pipeline import PreparedCase
from gliomakit.report.page import Alert, Block, Heading, Picture, Table, Text, listing, write_page
from gliomakit.report.slices import GREEN, MAGENTA, View, color_bar, display_window, places_in, sample_of, side_by_side

_VOLUME_TITLES = {
    "tumor_rich": "Tumor-rich",
    "tumor_rich_non_enhancing": "… of it in the non-enhancing zone",
    "tumor_poor": "Tumor-poor",
    "outside_training_range": "Outside the training range (magenta outline)",
    "not_mapped": "Not mapped: an image has no data",
}
_FURTHER_MAPS = {
    "uncertainty": (0.5, "Uncertainty: how far the probability could be off, either way."),
    "tumor_percent": (100, "The expected percent of tumor nuclei."),
}


def write_map_report(
    path: Path, model: Model, case: PreparedCase, tumor_map: TumorMap, targets: Points, summary: dict[str, Any]
) -> None:
    labels, probability = tumor_map.labels, tumor_map.values["probability"]
    outlines = [(case.lesion, GREEN)] if case.lesion else []
    marked = [*outlines, (labels.with_array(labels.array == MapLabel.OUTSIDE_TRAINING_RANGE), MAGENTA)]
    overlay = View(case.reference, display_window(case.reference), probability, marked, targets, labels)
    levels = _levels(case)
    rich = "as labeled" if model.threshold_percent is None else f"{model.threshold_percent:g}% tumor nuclei or more"
    volumes_ml = {title: summary["volumes_ml"][key] for key, title in _VOLUME_TITLES.items()}
    volumes = [[title, "not measured" if ml is None else f"{ml:.1f}"] for title, ml in volumes_ml.items()]
    blocks: list[Block] = [
        *map(Alert, model.stamp.warnings + summary["warnings"]),
        Text(
            f"Colors show the probability that tissue is tumor-rich ({rich}). Model: {METHODS[model.method.name]}, on "
            f"{', '.join(map(title_of, model.method.contrasts))}. {model.stamp.figures}."
        ),
        *_overview(case, levels, overlay),
        *_further_maps(tumor_map, levels[1], overlay),
        Heading(f"Volumes in the {summary['region']}"),
        Table(["", "mL"], volumes),
        *_targets(overlay, summary["targets"]),
        *listing("Notes", case.notes),
    ]
    write_page(path, f"Tumor map: {case.name}", blocks)


def _levels(case: PreparedCase) -> list[np.ndarray]:
    """The centers of three axial slices through the lesion, from the top down."""
    grid, heights = case.brain.grid, places_in(case.lesion or case.brain)[:, 2]
    return [np.array([*grid.corners_ras.mean(axis=0)[:2], level]) for level in np.percentile(heights, (80, 50, 20))]


def _further_maps(tumor_map: TumorMap, center: np.ndarray, overlay: View) -> Iterator[Block]:
    for name, (top, caption) in _FURTHER_MAPS.items():
        if values := tumor_map.values.get(name):
            view = replace(overlay, overlay=values, overlay_top=top)
            picture = view.plane("axial", center, pixels=330)
            yield Picture(side_by_side([picture, color_bar(330, top)]), caption)


def _overview(case: PreparedCase, levels: list[np.ndarray], overlay: View) -> Iterator[Block]:
    """As in the paper's figure: T1+C, a T2-weighted image and the overlay, on three axial levels."""
    plain = {case.reference_role: View(case.reference, overlay.window, None, overlay.outlines[:-1], overlay.marks)}
    for role in [role for role in ("t2", "flair") if role in case.images and role not in plain][:1]:
        image = case.images[role]
        low, high = np.percentile(sample_of(image), (1, 99.7))
        plain[role] = View(image, (low, high), None, overlay.outlines[:-1], overlay.marks)
    rows = [
        side_by_side(
            [*(view.plane("axial", center, pixels=330) for view in (*plain.values(), overlay)), color_bar(330)]
        )
        for center in levels
    ]
    yield Picture(
        Image.fromarray(np.vstack([np.asarray(row) for row in rows])),
        f"{', '.join(map(title_of, plain))} and the map, on three levels. Green: the lesion.",
    )


def _targets(overlay: View, targets: list[dict[str, Any]]) -> Iterator[Block]:
    if not targets:
        return
    yield Heading("Targets")
    yield Text(
        "Best first, by the map around each point. Targets say nothing about a safe path to them, "
        "or about the function of the tissue."
    )
    rows = [[t["label"], *(f"{mm:.1f}" for mm in t["ras"]), t["zone"], f"{t['probability']:.2f}"] for t in targets]
    yield Table(["", "R (mm)", "A (mm)", "S (mm)", "Zone", "Probability"], rows)
    for target in targets:
        yield Picture(side_by_side([overlay.three_planes(np.array(target["ras"]), 130), color_bar()]), target["label"])
