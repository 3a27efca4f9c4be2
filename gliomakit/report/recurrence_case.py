"""One patient's measured region, and the report of a prediction."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from gliomakit.core.resample import resample
from gliomakit.core.roles import title_of
from gliomakit.core.volume import Grid, Volume
from gliomakit.features.radiomics_settings import APTW_DISPLAY_PERCENT
from gliomakit.prepare.pipeline import PreparedCase
from gliomakit.report.page import Alert, Block, Heading, Items, Picture, Text, write_page
from gliomakit.report.slices import (
    GREEN,
    WHITE,
    View,
    color_bar,
    display_window,
    probability_colors,
    side_by_side,
    write_on,
)
from gliomakit.response.recurrence_features import Region
from gliomakit.response.recurrence_model import RecurrenceModel

_WIDTH_MM = 150


def region_picture(case: PreparedCase, region: Region, pixels: int = 220) -> Image.Image:
    """Every contrast through the region's center, with its outline. APTw has its usual rainbow of ±5%."""
    pictures = []
    for role in region.images:
        image = case.images[role]
        if role == "aptw":
            picture = _aptw_plane(image, region, pixels)
        else:
            picture = _plane(View(image, display_window(image), None, [(region.mask, GREEN)]), region, pixels)
        write_on(ImageDraw.Draw(picture), (24, pixels - 10), title_of(role))
        pictures.append(picture)
    if "aptw" in region.images:
        low, high = APTW_DISPLAY_PERCENT
        pictures.append(color_bar(pixels, high, low, "%"))
    return side_by_side(pictures)


def write_prediction_report(
    path: Path, model: RecurrenceModel, case: PreparedCase, region: Region, result: Mapping[str, Any]
) -> None:
    blocks: list[Block] = [
        *map(Alert, [*model.stamp.warnings, *result["warnings"]]),
        Heading(f"Probability of recurrence: {result['probability']:.2f}"),
        Text(
            f"{model.stamp.figures}. The probability is calibrated to the training cohort, in which "
            f"{model.recurrence_rate:.0%} had a recurrence and the rest a treatment effect."
        ),
        Picture(region_picture(case, region), "The measured region. Check that it outlines the lesion in each image."),
        *([Items(result["notes"])] if result["notes"] else []),
    ]
    write_page(path, f"Recurrence or treatment effect: {case.name}", blocks)


def _plane(view: View, region: Region, pixels: int) -> Image.Image:
    return view.plane("axial", region.center_ras, _WIDTH_MM, pixels)


def _aptw_plane(aptw: Volume, region: Region, pixels: int) -> Image.Image:
    """In full color, one channel at a time; black where there is no data."""
    affine = np.eye(4)
    affine[:3, 3] = region.center_ras - (_WIDTH_MM / 2, _WIDTH_MM / 2, 0)
    values = resample(aptw, Grid((_WIDTH_MM + 1, _WIDTH_MM + 1, 1), affine)).array
    colors = probability_colors(np.interp(values, APTW_DISPLAY_PERCENT, (0, 1))) * (values != 0)[..., None]
    views = (View(Volume(colors[..., n], affine), (0, 255), None, [(region.mask, WHITE)]) for n in range(3))
    return Image.merge("RGB", [_plane(view, region, pixels).getchannel(0) for view in views])
