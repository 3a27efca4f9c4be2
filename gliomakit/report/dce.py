"""The page on which a DCE fit is checked."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from gliomakit.core.roles import title_of
from gliomakit.core.volume import Volume
from gliomakit.parametric.dce import FitStatus, Kinetics
from gliomakit.parametric.dce_maps import DceMaps
from gliomakit.report.page import Block, Heading, Items, Picture, Table, write_page
from gliomakit.report.plots import new_plot, picture_of
from gliomakit.report.slices import MAGENTA, View, display_window

_SCALES = {
    "ktrans": (0, 0.15, "per min"),
    "vp": (0, 0.08, ""),
    "ve": (0, 0.6, ""),
    "kep": (0, 1.5, "per min"),
    "bat": (-3, 8, "s"),
    "fit_r2": (0, 1, ""),
    "t1_map": (0, 3000, "ms"),
}
_TITLES = {"fit_r2": "R²", "t1_map": "T1"}
_MEANINGS = {
    FitStatus.FITTED: "Fitted",
    FitStatus.NO_DATA: "No fit: outside the head, or out of view in some frame",
    FitStatus.NO_T1: "No fit: no T1",
    FitStatus.SIGNAL_OUT_OF_RANGE: "No fit: a signal that no concentration can give",
    FitStatus.NO_ENHANCEMENT: "No enhancement above the noise; arrival means nothing",
    FitStatus.ARRIVAL_AT_LIMIT: "Arrival at the limit of −10 or +15 s",
    FitStatus.FRACTION_AT_LIMIT: "vp or ve cut off at 1",
}
_MODELS = ("No enhancement", "Vascular (vp)", "Patlak (vp, Ktrans)", "Extended Tofts (vp, Ktrans, ve, kep)")


def write_dce_report(path: Path, result: DceMaps, notes: Sequence[str]) -> None:
    maps = {name: _upright(volume) for name, volume in result.maps.items()}
    blocks: list[Block] = [Items(notes), Heading("Input function"), _curves(result)]
    if maps["aif_voxels"].array.any():
        blocks.append(
            Picture(artery_picture(maps["baseline"], maps["aif_voxels"]), "Its voxels should lie in a vessel.")
        )
    blocks.append(Heading("Maps"))
    center = _fullest_slice(maps["ve"].with_array(maps["ve"].array > 0.1))
    for name, (low, high, unit) in _SCALES.items():
        caption = f"{_TITLES.get(name) or title_of(name)}: {low:g} (black) to {high:g} (white) {unit}"
        blocks.append(Picture(View(maps[name], (low, high)).plane("axial", center, 220, 260), caption))
    status, fitted = maps["fit_status"].array, np.isfinite(maps["vp"].array)
    models = np.bincount(maps["fit_model"].array[fitted], minlength=len(Kinetics))
    blocks += [
        Heading("Fit"),
        Table(
            ("fit_status", "Meaning", "Voxels"), [(int(k), v, int((status == k).sum())) for k, v in _MEANINGS.items()]
        ),
        Table(("fit_model", "Simplest model that fits", "Voxels"), list(zip(range(4), _MODELS, models, strict=True))),
    ]
    write_page(path, "Maps from DCE", blocks)


def artery_picture(baseline: Volume, voxels: Volume) -> Image.Image:
    baseline, arteries = _upright(baseline), _upright(voxels.with_array(voxels.array > 0))
    view = View(baseline, display_window(baseline), outlines=[(arteries, MAGENTA)])
    return view.plane("axial", _fullest_slice(arteries), 240)


def _upright(volume: Volume) -> Volume:
    """So that an oblique slab is shown in its own slices. A true axial plane would leave it."""
    volume = volume.canonical()
    return Volume(volume.array, np.diag([*volume.grid.spacing_mm, 1]))


def _curves(result: DceMaps) -> Picture:
    axes = new_plot("Time (s)", "Concentration (mM)", (6, 3))
    axes.axvspan(*result.times_s[[result.baseline.start, result.baseline.stop - 1]], color="0.9", label="Baseline")
    axes.plot(result.times_s, result.plasma_mm, ".-", label="Plasma")
    axes.plot(result.times_s, 20 * result.tissue_mm, ".-", label="Median tissue × 20")
    axes.legend(frameon=False)
    return Picture(picture_of(axes), "Plasma should be flat in the baseline, peak sharply and then fall.")


def _fullest_slice(mask: Volume) -> np.ndarray:
    """The middle of the axial slice that holds most of a mask, or of the middle slice."""
    counts, middle = mask.array.sum(axis=(0, 1)), (np.array(mask.grid.shape) - 1) / 2
    return mask.grid.to_ras([*middle[:2], counts.argmax() if counts.any() else middle[2]])
