"""The report on one classified scan, and the parts that sRANO's reports share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.components import Component
from gliomakit.core.stamp import Stamp
from gliomakit.core.volume import Volume
from gliomakit.io.spectra import RATIOS
from gliomakit.report.page import Alert, Block, Heading, Items, Picture, Table, Text, write_page
from gliomakit.report.slices import PROBABILITY_COLORS, View, display_window, side_by_side
from gliomakit.response.srano_spectra import LEAST_SHARE, spectra_by_tissue

LEGEND = "Red: enhancing tumor. Green: enhancing nontumor. Yellow: non-enhancing tumor. Blue: non-enhancing nontumor."


def write_classification_report(
    path: Path, stamp: Stamp, anatomy: Volume, components: Volume, summary: Mapping[str, Any]
) -> None:
    volumes = [(one.title, summary["volumes_ml"][one.key]) for one in Component]
    volumes += [
        ("Of these, unlike the training regions", summary["unlike_training_ml"]),
        ("Without DCE or T1+C data, not classified", summary["not_classified_ml"]),
        ("Necrotic center, not classified", summary["necrosis_ml"]),
    ]
    view, center = component_view(anatomy, components), center_of(components)
    blocks: list[Block] = [
        *stamp_blocks(stamp),
        *map(Alert, summary["warnings"]),
        Table(("Component", "mL"), [(title, f"{ml:.1f}") for title, ml in volumes]),
        Picture(View(anatomy, view.window).three_planes(center, 150, 320)),
        Picture(view.three_planes(center, 150, 320), LEGEND),
        Picture(
            side_by_side([view.plane("axial", center + np.array([0, 0, up]), 150, 192) for up in range(-20, 21, 10)]),
            "Axial slices, 10 mm apart, from below.",
        ),
        *spectra_blocks(spectra_by_tissue(summary["spectra"]), summary["spectra"]),
        Heading("Preparation"),
        Items(summary["notes"]),
    ]
    write_page(path, f"sRANO components of {summary['case']}", blocks)


def stamp_blocks(stamp: Stamp) -> list[Block]:
    return [*map(Alert, stamp.warnings), Text(f"{stamp.figures}, for the weaker of the model's two classifiers.")]


def component_view(anatomy: Volume, components: Volume) -> View:
    """Each component's color is one of the overlay's scale."""
    levels = [PROBABILITY_COLORS.index(one.color) / (len(PROBABILITY_COLORS) - 1) for one in Component]
    overlay = components.with_array(np.array([np.nan, *levels], np.float32)[components.array])
    return View(anatomy, display_window(anatomy), overlay)


def center_of(components: Volume) -> np.ndarray:
    voxels = np.argwhere(components.array)
    return components.grid.to_ras(voxels.mean(axis=0)) if len(voxels) else components.grid.corners_ras.mean(axis=0)


def mean_and_sd(row: Mapping[str, Any], name: str) -> str:
    mean, sd = row[f"{name}_mean"], row[f"{name}_sd"]
    return "–" if mean is None else f"{mean:.3g}" + ("" if sd is None else f" ± {sd:.2g}")


def spectra_blocks(by_tissue: Sequence[Mapping[str, Any]], voxels: Sequence[Mapping[str, Any]]) -> list[Block]:
    if not voxels:
        return []
    summary = [(row["tissue"], row["voxels"], *(mean_and_sd(row, ratio) for ratio in RATIOS)) for row in by_tissue]
    each = [
        (row["case"], row["voxel"], row["tissue"], f"{row['largest_share']:.0%}", *(row[r] or "–" for r in RATIOS))
        for row in voxels
    ]
    return [
        Heading("Spectroscopy"),
        Text(f"A voxel counts for the tissue that fills {LEAST_SHARE:.0%} of it or more."),
        Table(("Tissue", "Voxels", *RATIOS.values()), summary),
        Table(("Case", "Voxel", "Tissue", "Largest share", *RATIOS.values()), each),
    ]
