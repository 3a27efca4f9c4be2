"""The regions and points that a user has labeled as one of sRANO's four tissues."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gliomakit.core.components import Component, component_named
from gliomakit.core.errors import InputError
from gliomakit.core.volume import Volume
from gliomakit.io.cases import CaseFiles
from gliomakit.io.images import image_stem
from gliomakit.io.places import placed_rows
from gliomakit.io.points import read_points
from gliomakit.io.segmentations import read_outline

_NAMES = ", ".join(component.title for component in Component)


@dataclass(frozen=True, eq=False)
class Labeled:
    """`place` is a bool mask, or one point in RAS. `title` names it in messages."""

    title: str
    tissue: Component
    place: Volume | np.ndarray


def tissue_files(case: CaseFiles) -> list[Path]:
    """A case's labelmaps, segmentations and point lists whose name ends in `tissues`."""
    pattern = r"([^.].*[-_ ])?tissues(\.seg|\.mrk)?(\.json|\.fcsv)?"
    paths = sorted(case.folder.iterdir())
    return [path for path in paths if re.fullmatch(pattern, image_stem(path) or path.name, re.IGNORECASE)]


def read_tissue_file(path: Path) -> tuple[list[Labeled], list[str]]:
    """What the file labels, and a line for each segment or point that is left out."""
    places: list[tuple[str | int, Volume | np.ndarray]]
    if image_stem(path):
        outline = read_outline(path)
        places = [(name, Volume(mask, outline.grid.affine)) for name, mask in outline.segments.items() if mask.any()]
        left_out = []
    else:
        points = read_points(path)
        places = list(zip(points.labels, points.ras, strict=True))
        left_out = [f"{path}, {label}: the point was never placed" for label in points.unplaced]
    labeled = []
    for name, place in places:
        if isinstance(name, int) and not 1 <= name <= len(Component):
            raise InputError(f"{path} has the label {name}. Use 1 to 4, for: {_NAMES}.")
        if tissue := Component(name) if isinstance(name, int) else component_named(name):
            labeled.append(Labeled(f"{path}, {name}", tissue, place))
        else:
            left_out.append(f"{path}, {name}: this names none of the tissues ({_NAMES})")
    return labeled, left_out


def read_tissue_points(path: Path, cases: Sequence[CaseFiles]) -> tuple[dict[str, list[Labeled]], list[str]]:
    """The points of a sheet by case name, and a line for each row that is left out."""
    rows, left_out = placed_rows(path, cases, {"tissue": ("tissue type", "component", "?label", "?class")}, "tissue")
    labeled: dict[str, list[Labeled]] = {}
    for case, row, ras in rows:
        number = re.fullmatch("[1-4]", row.name("tissue"))
        if not row.has("tissue"):
            left_out.append(f"{path}, row {row.number}: it names no tissue")
        elif tissue := Component(int(number[0])) if number else component_named(row["tissue"]):
            labeled.setdefault(case.name, []).append(Labeled(f"{path}, row {row.number}", tissue, ras))
        else:
            raise row.error(f"tissue is {row['tissue']!r}. Write one of: {_NAMES}.")
    return labeled, left_out
