"""Slices through volumes, in radiological convention, with color overlays, outlines and marks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gliomakit.core.labels import PROBABILITY_COLORS
from gliomakit.core.points import Points
from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume, bounding_box

Color = tuple[int, int, int]
GREEN, YELLOW, MAGENTA, WHITE = (60, 230, 90), (255, 225, 0), (235, 90, 235), (255, 255, 255)

# The RAS directions of the screen's right and down, and the letters at its left and top edges.
_PLANES = {
    "axial": ((-1, 0, 0), (0, -1, 0), "RA"),
    "coronal": ((-1, 0, 0), (0, 0, -1), "RS"),
    "sagittal": ((0, -1, 0), (0, 0, -1), "AS"),
}
_MARK_WITHIN_MM = 1.5


@dataclass(frozen=True, eq=False)
class View:
    """What to draw. `outlines` are bool masks.

    `overlay` runs from 0 to `overlay_top`, and is clear where it is NaN or `overlay_where` is 0.
    """

    image: Volume
    window: tuple[float, float]
    overlay: Volume | None = None
    outlines: Sequence[tuple[Volume, Color]] = ()
    marks: Points | None = None
    overlay_where: Volume | None = None
    overlay_top: float = 1

    def plane(self, name: str, center_ras: np.ndarray, width_mm: float = 200, pixels: int = 300) -> Image.Image:
        """The axial, coronal or sagittal slice through a point."""
        right, down, letters = _PLANES[name]
        affine = np.eye(4)
        affine[:3, :3] = np.column_stack([down, right, np.cross(down, right)]) * width_mm / pixels
        affine[:3, 3] = center_ras - affine[:3, :2].sum(axis=1) * (pixels - 1) / 2
        grid = Grid((pixels, pixels, 1), affine)
        picture = Image.fromarray(self._colors(grid))
        draw = ImageDraw.Draw(picture)
        write_on(draw, (7, pixels / 2), letters[0])
        write_on(draw, (pixels / 2, 8), letters[1])
        if self.marks:
            for label, (row, column, depth) in zip(self.marks.labels, grid.to_index(self.marks.ras), strict=True):
                if abs(depth) * width_mm / pixels <= _MARK_WITHIN_MM:
                    draw.circle((column, row), 6, outline=(0, 0, 0), width=4)
                    draw.circle((column, row), 5, outline=WHITE, width=2)
                    write_on(draw, (column, row - 15), label)
        return picture

    def three_planes(self, center_ras: np.ndarray, width_mm: float = 200, pixels: int = 300) -> Image.Image:
        return side_by_side([self.plane(name, center_ras, width_mm, pixels) for name in _PLANES])

    def _colors(self, grid: Grid) -> np.ndarray:
        gray = np.interp(np.nan_to_num(resample(self.image, grid).array, nan=-np.inf), self.window, (0, 255))
        colors = np.repeat(gray, 3, axis=2)
        if self.overlay:
            values = resample(self.overlay, grid, nearest=True).array[..., 0] / self.overlay_top
            shown = np.isfinite(values)
            if self.overlay_where:
                shown &= resample(self.overlay_where, grid, nearest=True).array[..., 0] > 0
            colors[shown] = 0.45 * colors[shown] + 0.55 * probability_colors(values[shown])
        for mask, color in self.outlines:
            inside = np.pad(resample(mask, grid).array[..., 0], 1, mode="edge")
            surrounded = inside[:-2, 1:-1] & inside[2:, 1:-1] & inside[1:-1, :-2] & inside[1:-1, 2:]
            colors[inside[1:-1, 1:-1] & ~surrounded] = color
        return colors.astype(np.uint8)


def display_window(image: Volume) -> tuple[float, float]:
    """The gray range that shows the anatomy: all but the extremes of the voxels that are not background."""
    sample = sample_of(image)
    low, high = np.percentile(sample[sample != 0], (0.5, 99.7)) if sample.any() else (0, 1)
    return min(float(low), 0), float(high)


def sample_of(image: Volume) -> np.ndarray:
    """The finite values of up to 64 voxels along each axis."""
    sample = image.array[tuple(slice(None, None, 1 + size // 64) for size in image.grid.shape)]
    return sample[np.isfinite(sample)]


def places_in(mask: Volume) -> np.ndarray:
    """Points spread through a mask, in RAS; of an empty one, its grid's corners."""
    if not mask.array.any():
        return mask.grid.corners_ras
    tight = mask.crop(bounding_box(mask.array))
    voxels = np.flatnonzero(tight.array)
    return tight.grid.to_ras(np.transpose(np.unravel_index(voxels[:: 1 + len(voxels) // 20_000], tight.grid.shape)))


def probability_colors(values: np.ndarray) -> np.ndarray:
    stops = np.linspace(0, 1, len(PROBABILITY_COLORS))
    return np.stack([np.interp(values, stops, channel) for channel in np.transpose(PROBABILITY_COLORS)], axis=-1)


def color_bar(pixels: int = 300, top: float = 1, bottom: float = 0, unit: str = "") -> Image.Image:
    """The overlay's scale, as high as a slice."""
    picture = Image.new("RGB", (52, pixels))
    ramp = probability_colors(np.linspace(1, 0, pixels - 30))[:, None].repeat(14, axis=1)
    picture.paste(Image.fromarray(ramp.astype(np.uint8)), (6, 15))
    for height, value in zip(np.linspace(15, pixels - 15, 3), np.linspace(top, bottom, 3), strict=True):
        write_on(ImageDraw.Draw(picture), (36, height), f"{value:g}{unit}")
    return picture


def side_by_side(pictures: Sequence[Image.Image]) -> Image.Image:
    return Image.fromarray(np.hstack([np.asarray(picture) for picture in pictures]))


def write_on(draw: ImageDraw.ImageDraw, center: tuple[float, float], text: str) -> None:
    line = " ".join(text.split())
    draw.text(center, line, WHITE, ImageFont.load_default(12), anchor="mm", stroke_width=1, stroke_fill=(0, 0, 0))
