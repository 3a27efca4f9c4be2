"""The printable sheet that goes to the operating room with a bundle."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gliomakit.core.points import Points
from gliomakit.core.volume import Volume
from gliomakit.report.page import Alert, Block, Heading, Items, Picture, Table, Text, write_page
from gliomakit.report.slices import Color, View, display_window

_WIDTH_MM, _TILE_PIXELS = 180, 50


def write_target_sheet(
    path: Path,
    summary: Mapping[str, Any],
    anatomy: Volume,
    outlines: Sequence[tuple[Volume, Color]],
    map_anatomy: Volume | None,
    scanned: bool,
) -> None:
    """`summary` is what the export returns. `map_anatomy`, if given, is shown in a checkerboard with `anatomy`.

    `scanned` says whether the study date is that of a scan, rather than that of the export.
    """
    patient, targets = summary["patient"], summary["targets"]
    points_ras = np.array([target["ras"] for target in targets])
    view = View(anatomy, display_window(anatomy), outlines=outlines[::-1])  # the first on top
    center = outlines[0][0].grid.corners_ras.mean(axis=0) if outlines else points_ras[0]
    facts = {
        "Patient": patient["name"].replace("^", " "),
        "ID": patient["id"],
        **({"Born": _date(patient["birth_date"])} if patient["birth_date"] else {}),
        "Study date" if scanned else "Exported on": _date(patient["study_date"]),
        "Anatomical series": summary["anatomy"],
        "Made for": summary["receiver_title"],
    }
    blocks: list[Block] = [
        *map(Alert, summary["warnings"]),
        Table(tuple(facts), [tuple(facts.values())]),
        *([Text(f"Model: {summary['stamp']}.")] if summary["stamp"] else []),
        *_targets(targets),
        *_regions(summary["regions"]),
        Heading("Import"),
        Text(f"Folders: {', '.join(summary['folders'])}. These steps have not been tried on this system."),
        Items([*summary["steps"], "Before use, compare each target on the system's screen with its pictures here."]),
        Heading("Pictures"),
        Text("Axial, coronal and sagittal, with the target ringed in white. The patient's right is on the left."),
    ]
    for target, ras in zip(targets, points_ras, strict=True):
        caption = f"{target['label']}, patient {patient['id']}: LPS {_coordinates(target['lps'])}"
        blocks.append(Picture(replace(view, marks=Points([""], ras[None])).three_planes(ras, _WIDTH_MM), caption))
    if not targets:
        blocks.append(Picture(view.three_planes(center, _WIDTH_MM), "Through the middle of the first region"))
    if summary["alignment"]:
        blocks += [Heading("Match with the reference"), Text(_match(summary["alignment"]))]
    if map_anatomy:
        blocks.append(_checkerboard(view, map_anatomy, center))
    write_page(path, f"Target sheet: {summary['case']}", blocks)


def _targets(targets: Sequence[Mapping[str, Any]]) -> list[Block]:
    if not targets:
        return []
    rows = [
        (
            target["label"],
            target["name"],
            _coordinates(target["lps"]),
            _coordinates(target["ras"]),
            target["region"] or "none",
            "" if target["probability"] is None else f"{target['probability']:.2f}",
        )
        for target in targets
    ]
    header = ("Target", "Name of its sphere", "LPS (DICOM), mm", "RAS (Slicer), mm", "Region", "Probability")
    return [Heading("Targets"), Table(header, rows), Text("Coordinates are in the frame of the anatomical series.")]


def _regions(regions: Sequence[Mapping[str, Any]]) -> list[Block]:
    rows = [
        (
            region["name"],
            region["color"],
            f"{region['volume_ml']:.2f}",
            f"{region['shift_mm']:.2f}",
            region["gray"] or "",
        )
        for region in regions
    ]
    columns = 5 if any(region["gray"] for region in regions) else 4
    header = ("Region", "Outline", "Volume, mL", "Center moved by resampling, mm", "Gray value")
    return [Heading("Regions"), Table(header[:columns], [row[:columns] for row in rows])] if rows else []


def _match(alignment: Mapping[str, Any]) -> str:
    if alignment["same_image"]:
        return "The reference is the very image that the map was made on, in the same place."
    agreement = f"{alignment['agreement']:.0%} of the patches compared match, so it is the same head."
    if not alignment["registered"]:
        return f"The map lies on the reference as it is. {agreement}"
    motion = f"moved by up to {alignment['moved_mm']:.1f} mm and turned by {alignment['turned_deg']:.1f}°"
    return f"The map was registered to the reference: {motion}. {agreement}"


def _checkerboard(view: View, other: Volume, center: np.ndarray) -> Picture:
    view = replace(view, outlines=())
    one, two = (np.asarray(v.three_planes(center, _WIDTH_MM)) for v in (view, View(other, display_window(other))))
    odd = (np.indices(one.shape[:2]) // _TILE_PIXELS).sum(axis=0) % 2 == 1
    caption = "The reference and the map's own image in alternate squares. Edges must run on across the squares."
    return Picture(Image.fromarray(np.where(odd[..., None], two, one)), caption)


def _coordinates(values: Sequence[float]) -> str:
    return ", ".join(f"{value:z.1f}" for value in values)


def _date(digits: str) -> str:
    return f"{digits[:4]}-{digits[4:6]}-{digits[6:]}" if digits else ""
