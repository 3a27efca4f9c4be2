"""Slicer's point lists: markups JSON and `.fcsv`."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.points import Points
from gliomakit.io.text import read_json, read_text, write_json

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_TO_RAS = {"RAS": (1, 1, 1), "0": (1, 1, 1), "LPS": (-1, -1, 1), "1": (-1, -1, 1)}
_MM_PER_UNIT = {"mm": 1.0, "um": 0.001}
_PLACED = {"defined": True, "undefined": False, "preview": False, "missing": False}
_FCSV_LABEL, _FCSV_STATUS, _FCSV_PLACED = 11, 14, 2

Entries = list[tuple[str, np.ndarray | None]]


def read_points(path: str | Path) -> Points:
    """The placed points of a file, in RAS. A file that does not state its frame is refused."""
    path = Path(path)
    entries = _read_markups(path) if read_text(path).lstrip().startswith("{") else _read_fcsv(path)
    placed = [(label, ras) for label, ras in entries if ras is not None]
    if broken := [label for label, ras in placed if not np.isfinite(ras).all()]:
        raise InputError(f"{path}: point {broken[0]!r} has no finite position. Place it again.")
    return Points(
        labels=[label for label, _ in placed],
        ras=np.array([ras for _, ras in placed], dtype=float).reshape(-1, 3),
        unplaced=tuple(label for label, ras in entries if ras is None),
    )


def write_points(points: Points, path: Path, descriptions: Sequence[str] = ()) -> None:
    """Write markups JSON."""
    control_points = [
        {"id": str(n + 1), "label": label, "description": descriptions[n] if descriptions else "", "position": lps}
        for n, (label, lps) in enumerate(zip(points.labels, (points.ras * _TO_RAS["LPS"]).tolist(), strict=True))
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": control_points}
    write_json({"@schema": _SCHEMA, "markups": [markup]}, path)


def _to_ras(path: Path, frame: object) -> np.ndarray:
    if str(frame).upper() not in _TO_RAS:
        raise InputError(f"{path} is no Slicer point list that says RAS or LPS. Save it from Slicer, as .mrk.json.")
    return np.array(_TO_RAS[str(frame).upper()], dtype=float)


def _read_markups(path: Path) -> Entries:
    content = read_json(path)
    entries: Entries = []
    try:
        for markup in content["markups"]:
            if markup.get("type", "Fiducial") != "Fiducial":
                raise InputError(f"{path} holds a {markup['type']}, not a point list. Save the point list.")
            unit = markup.get("coordinateUnits", "mm")
            scale = (
                _to_ras(path, markup.get("coordinateSystem")) * _MM_PER_UNIT[unit if unit in ("mm", "um") else unit[0]]
            )
            for point in markup.get("controlPoints", []):
                placed = _PLACED[point.get("positionStatus", "defined").strip().lower()] and "position" in point
                ras = np.array(point["position"], dtype=float).reshape(3) * scale if placed else None
                entries.append((str(point.get("label", "")), ras))
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a Slicer point list ({error!r}). Save it again from Slicer.") from error
    return entries


def _read_fcsv(path: Path) -> Entries:
    lines = read_text(path).splitlines()
    fields = (line[1:].partition("=") for line in lines if line.startswith("#"))
    header = {name.strip().lower(): value.strip(" \t,") for name, _, value in fields}
    # Slicer 3 wrote no frame, always meant RAS, and put the label first.
    slicer3 = header.get("columns", "").startswith("label,") or any(name.startswith("fiducial list") for name in header)
    to_ras = _to_ras(path, header.get("coordinatesystem", "RAS" if slicer3 else None))
    entries: Entries = []
    for number, line in enumerate(lines, 1):
        if line.startswith("#") or not line.strip(" \t,"):
            continue
        cells = [cell.strip() for cell in next(csv.reader([line], skipinitialspace=True))]
        try:
            label = cells[0 if slicer3 else _FCSV_LABEL]
            placed = float("".join(cells[_FCSV_STATUS : _FCSV_STATUS + 1]) or _FCSV_PLACED) == _FCSV_PLACED
            entries.append((label, np.array(cells[1:4], dtype=float).reshape(3) * to_ras if placed else None))
        except (IndexError, ValueError) as error:
            raise InputError(f"{path}, line {number}: this is no point. Save the list again from Slicer.") from error
    return entries
