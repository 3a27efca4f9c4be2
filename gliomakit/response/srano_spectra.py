"""Spectroscopy voxels, sorted by the component that they lie in."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gliomakit.core.components import Component
from gliomakit.io.spectra import RATIOS, Spectrum
from gliomakit.prepare.pipeline import PreparedCase
from gliomakit.response.srano_model import Classification

NORMAL, MIXED = "Normal-appearing brain", "Mixed"
LEAST_SHARE = 0.75

_STEPS = (np.arange(12) + 0.5) / 12 - 0.5
_UNIT_CUBE = np.stack(np.meshgrid(_STEPS, _STEPS, _STEPS), axis=-1).reshape(-1, 3)


def place_spectrum(spectrum: Spectrum, case: PreparedCase, found: Classification) -> dict[str, Any]:
    """The tissue that fills most of a cube along the patient's axes, if it fills `LEAST_SHARE` of it."""
    ras = spectrum.ras + spectrum.size_mm * _UNIT_CUBE
    labels = found.components.at(ras)
    lesion = case.zones_or_empty.at(ras) > 0
    shares = {component.title: (labels == component).mean() for component in Component}
    shares[NORMAL] = (case.brain.at(ras) & ~lesion).mean()
    tissue, share = max(shares.items(), key=lambda item: item[1])
    placed = {"tissue": tissue if share >= LEAST_SHARE else MIXED, "largest_share": round(float(share), 2)}
    return {"case": case.name, "voxel": spectrum.name, **placed, **spectrum.ratios}


def spectra_by_tissue(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The count of voxels in each tissue, and the mean and SD of each ratio."""
    table = []
    for tissue in (*(component.title for component in Component), NORMAL, MIXED):
        if own := [row for row in rows if row["tissue"] == tissue]:
            summary: dict[str, Any] = {"tissue": tissue, "voxels": len(own)}
            for ratio in RATIOS:
                values = [row[ratio] for row in own if row[ratio] is not None]
                summary[f"{ratio}_mean"] = float(np.mean(values)) if values else None
                summary[f"{ratio}_sd"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
            table.append(summary)
    return table
