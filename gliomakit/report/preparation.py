"""The pictures by which a user checks each step of preparation."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage.feature import canny

from gliomakit.core.case import Case
from gliomakit.core.resample import resample
from gliomakit.core.roles import title_of
from gliomakit.core.volume import Volume
from gliomakit.prepare.pipeline import PreparedCase
from gliomakit.prepare.zones import ZONE_COLORS, zone_volumes_ml
from gliomakit.report.page import Block, Heading, Items, Picture, Table, Text, write_page
from gliomakit.report.slices import GREEN, YELLOW, Color, View, display_window, places_in, side_by_side

_BLUE = (70, 170, 255)
_PIXELS, _WIDTH_MM = 260, 220


def write_preparation_report(path: Path, read: Case, case: PreparedCase) -> None:
    placed = {role: image.moved(case.transforms[role]) for role, image in read.images.items()}
    reference, center = placed[case.reference_role], case.center_ras
    blocks: list[Block] = [Items(case.notes)] if case.notes else []
    blocks += [
        Table(["Contrast", "Moved (mm)", "Shading removed", "Scaled by"], [_row(case, role) for role in placed]),
        Heading("Brain"),
        Picture(
            _overview(reference, case.brain, [(case.brain, GREEN)]), "The line should run between brain and skull."
        ),
        *_lesion_blocks(case, placed),
        Heading("Normal-appearing white matter"),
        Picture(
            _overview(reference, case.nawm, [(case.nawm, _BLUE)], center),
            "Signal and perfusion are measured against it. It should lie in white matter, opposite the lesion.",
        ),
    ]
    if len(placed) > 1:
        blocks += [
            Heading("Alignment"),
            Text(
                f"Yellow edges are those of {title_of(case.reference_role)} and should follow each contrast's. The "
                "first slice is before alignment. Alignment is rigid, so distortion, as of EPI, is not corrected."
            ),
            *(_alignment(case, role, read.images[role]) for role in placed if role != case.reference_role),
        ]
    if case.bias:
        blocks += [
            Heading("Bias correction"),
            *(_bias(case, role, placed[role]) for role in case.bias),
        ]
    blocks += [
        Heading("Normalization"),
        Text("One gray scale: white matter is mid-gray, and ±4 spreads are black and white."),
    ]
    focus = places_in(case.zones).mean(axis=0) if case.zones else center
    for role in case.scales:
        view = View(case.images[role], (-4, 4))
        blocks.append(Picture(view.plane("axial", np.array([*center[:2], focus[2]]), _WIDTH_MM, 250), title_of(role)))
    write_page(path, f"Preparation of {case.name}", blocks)


def _row(case: PreparedCase, role: str) -> list[str]:
    shading = "–"
    if role in case.bias:
        low, high = np.nanpercentile(_field_in_brain(case, role).array, (1, 99))
        shading = f"{low - 1:+z.0%} to {high - 1:+z.0%}"
    moved = "reference" if role == case.reference_role else f"{case.moved_mm[role]:.1f}"
    return [title_of(role), moved, shading, f"{case.factors[role]:.4g}"]


def _lesion_blocks(case: PreparedCase, placed: dict[str, Volume]) -> list[Block]:
    if not case.zones:
        return [Heading("Lesion"), Text("There is no lesion outline.")]
    outlines = [(case.zones.with_array(case.zones.array == zone), color) for zone, color in ZONE_COLORS.items()]
    volumes = zone_volumes_ml(case.zones)
    shown: list[str] = [role for role in ("t1c", "flair" if "flair" in placed else "t2") if role in placed]
    return [
        Heading("Lesion"),
        Table(["Zone", "Volume (mL)"], [[zone.title, f"{volumes[zone.name.lower()]:.1f}"] for zone in ZONE_COLORS]),
        *(
            Picture(
                _overview(placed[role], case.zones, outlines, case.center_ras),
                f"{title_of(role)}. Green: non-enhancing. Yellow: enhancing. Magenta: necrosis.",
            )
            for role in shown or [case.reference_role]
        ),
    ]


def _overview(
    image: Volume, mask: Volume, outlines: list[tuple[Volume, Color]], middle: np.ndarray | None = None
) -> Image.Image:
    """Two axial slices, a coronal and a sagittal one through a mask, each centered on `middle`."""
    places = places_in(mask)
    middle = places.mean(axis=0) if middle is None else middle
    view = View(image, display_window(image), outlines=outlines)
    cuts = [("axial", 2, 20), ("axial", 2, 65), ("coronal", 1, 50), ("sagittal", 0, 40)]
    return side_by_side(
        [
            view.plane(name, _at(middle, axis, np.percentile(places[:, axis], share)), _WIDTH_MM, _PIXELS)
            for name, axis, share in cuts
        ]
    )


def _alignment(case: PreparedCase, role: str, stored: Volume) -> Picture:
    middle, placed = case.center_ras, stored.moved(case.transforms[role])
    panels = []
    for image, name, axis, through in (
        (stored, "axial", 2, middle),
        (placed, "axial", 2, middle),
        (placed, "axial", 2, middle - 25),
        (placed, "sagittal", 0, middle + 12),
    ):
        center = _at(middle, axis, through[axis])
        reference = case.images[case.reference_role]
        gray = np.asarray(View(reference, (-4, 4)).plane(name, center, _WIDTH_MM, _PIXELS))[..., 0]
        brain = np.asarray(
            View(case.brain.with_array(case.brain.array.view(np.uint8)), (0, 1)).plane(name, center, _WIDTH_MM, _PIXELS)
        )
        panel = np.array(View(image, display_window(image)).plane(name, center, _WIDTH_MM, _PIXELS))
        inside = brain[..., 0] > 127
        edges = canny(gray * inside / 255, 1.8, 0.15, 0.3)
        edges[:16], edges[:, :16] = False, False  # the orientation letters
        panel[edges] = YELLOW
        panels.append(Image.fromarray(panel))
    return Picture(side_by_side(panels), f"{title_of(role)}, moved by {case.moved_mm[role]:.1f} mm.")


def _bias(case: PreparedCase, role: str, before: Volume) -> Picture:
    window = display_window(before)
    low, high = case.scales[role].normalized(np.array(window))
    views = [View(before, window), View(case.images[role], (low, high)), View(_field_in_brain(case, role), (0.6, 1.4))]
    panels = [view.plane("axial", case.center_ras, _WIDTH_MM, 172) for view in views]
    return Picture(side_by_side(panels), f"{title_of(role)} before, after, and the field (black 0.6, white 1.4).")


def _field_in_brain(case: PreparedCase, role: str) -> Volume:
    field = case.bias[role]
    return field.with_array(np.where(resample(case.brain, field.grid).array, field.array, np.nan))


def _at(point: np.ndarray, axis: int, position: float) -> np.ndarray:
    return np.where(np.arange(3) == axis, position, point)
