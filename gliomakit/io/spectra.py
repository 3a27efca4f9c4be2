"""The sheet of spectroscopy voxels and their metabolite ratios."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gliomakit.io.cases import CaseFiles
from gliomakit.io.places import placed_rows

RATIOS = {"cho_cr": "Cho/Cr", "naa_cr": "NAA/Cr"}
USUAL_SIZE_MM = 20.0

_COLUMNS = {
    "voxel": ("voxel id", "voxel name", "spectrum", "?name"),
    "size": ("voxel size", "edge"),
    "cho_cr": ("tcho/tcr", "gpc+pch/cr+pcr", "choline/creatine", "cho/cr ratio", "cho/cre"),
    "naa_cr": ("tnaa/tcr", "naa+naag/cr+pcr", "naa/creatine", "naa/cr ratio", "naa/cre"),
}


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A cube with edges of `size_mm` around `ras`. A ratio that could not be measured is None."""

    case: str
    name: str
    ras: np.ndarray
    size_mm: float
    ratios: dict[str, float | None]


def read_spectra(path: Path, cases: Sequence[CaseFiles]) -> tuple[list[Spectrum], list[str]]:
    """The spectra of these cases, and a line for each row that is left out."""
    rows, left_out = placed_rows(path, cases, _COLUMNS, "cho_cr")
    spectra = [
        Spectrum(
            case.name,
            row["voxel"] or f"row {row.number}",
            ras,
            row.value("size", 3, 60, "mm") if row.has("size") else USUAL_SIZE_MM,
            {ratio: row.value(ratio, 0, 100) if row.has(ratio) else None for ratio in RATIOS},
        )
        for case, row, ras in rows
    ]
    return spectra, left_out
