"""From a DCE series to Ktrans, vp, ve, kep and bolus arrival."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError, naming
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.volume import Volume
from gliomakit.io.dce_inputs import drawn_artery, read_acquisition, read_t1_map, t1_source
from gliomakit.io.images import read_volume, write_volume
from gliomakit.io.output import staged_output
from gliomakit.io.series import read_series, read_sidecar, states_frame_times
from gliomakit.io.sheets import write_sheet
from gliomakit.parametric.dce import FitStatus
from gliomakit.parametric.dce_maps import HEMATOCRIT, RELAXIVITY, ROLES, Acquisition, DceMaps, DceOptions, dce_maps
from gliomakit.workflows import series_maps

log = logging.getLogger(__name__)

_MAPS = (*ROLES, "fit_r2", "fit_model", "fit_status", "t1_map", "aif_voxels", "baseline")
_UNITS = {"ktrans": "1/min", "kep": "1/min", "vp": "fraction", "ve": "fraction", "bat": "s", "t1_map": "ms"}


def dce(
    source: str | Path,
    out: str | Path,
    *,
    vfa: str | Path | None = None,
    t1: str | Path | float | None = None,
    aif: str | Path | None = None,
    frame_time_s: float | None = None,
    tr_ms: float | None = None,
    flip_angle: float | None = None,
    relaxivity: float = RELAXIVITY,
    hematocrit: float = HEMATOCRIT,
    model: str = "nested",
    motion_correction: bool = True,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Write the maps of a DCE series, or of a case folder's `dce`, on the series' grid.

    T1 comes from the series `vfa` (by default, the one beside it) or from `t1`: a map, or one value in ms. `aif` is
    `auto`, `population` or a mask; by default, an `aif_mask` beside the series, or else `auto`.
    """
    from gliomakit.report.dce import write_dce_report  # slow to import, and loading a case draws nothing

    path, out = series_maps.find_series(Path(source), "dce"), Path(out)
    _check_range("The relaxivity", relaxivity, 1, 30, "in 1/(mM·s)")
    _check_range("The hematocrit", hematocrit, 0, 0.8, "as a fraction")
    if vfa is not None and t1 is not None:
        raise InputError("Give either a variable-flip-angle series or a T1, not both.")
    if vfa is None and t1 is None:
        vfa, t1 = t1_source(path)
    given = {"FlipAngle": flip_angle, "RepetitionTime": None if tr_ms is None else tr_ms / 1000}
    inputs = [path, *(Path(name) for name in (vfa, t1, aif) if isinstance(name, str | Path))]
    with (
        series_maps.one_blas_thread(),
        staged_output(out, [*series_maps.output_names("dce", _MAPS), "aif.csv"], overwrite, inputs) as staging,
    ):
        options = DceOptions(_aif(aif, path), relaxivity, hematocrit, model, motion_correction)
        result = _fit_series(path, options, vfa, t1, frame_time_s, given, progress.part(0, 0.85))
        progress(0.85, "Writing the maps")
        for name, volume in result.maps.items():
            write_volume(volume, staging / f"{name}.nii.gz", f"{name} {_UNITS.get(name, '')}".strip())
        write_sheet(staging / "aif.csv", ("time_s", "plasma_mM"), zip(result.times_s, result.plasma_mm, strict=True))
        notes = _notes_on(result, options)
        write_dce_report(staging / "dce.report.html", result, notes)
    for note in notes:
        log.info("%s", note)
    status = result.maps["fit_status"].array
    return {
        "out": str(out),
        "report": str(out / "dce.report.html"),
        "maps": {name: str(out / f"{name}.nii.gz") for name in result.maps},
        "aif": {
            "source": options.aif if isinstance(options.aif, str) else "drawn",
            "voxels": int(result.maps["aif_voxels"].array.sum()),
            "times_s": result.times_s.tolist(),
            "plasma_mm": result.plasma_mm.tolist(),
        },
        "baseline_frames": result.baseline.stop - result.baseline.start,
        "flip_angles": result.flip_deg.tolist(),
        "motion_mm": result.motion_mm,
        "status": {reason.name.lower(): int((status == reason).sum()) for reason in FitStatus},
        "notes": notes,
    }


def roles_of(path: Path) -> tuple[str, ...]:
    """The maps that a series can give, judged from the files beside it."""
    sidecar = read_sidecar(path)
    if not (states_frame_times(sidecar) and {"FlipAngle", "RepetitionTime"} <= sidecar.keys()):
        raise InputError(f'{path} needs "FrameTime", "RepetitionTime" and "FlipAngle" in a JSON file of the same name.')
    t1_source(path)
    return ROLES


def maps_of(path: Path, progress: Progress = SILENT) -> series_maps.SeriesMaps:
    """The maps with default options."""
    options = DceOptions(_aif(None, path))
    result = _fit_series(path, options, *t1_source(path), progress=progress)
    images = {role: result.maps[role] for role in ROLES}
    return series_maps.SeriesMaps(images, result.motion_mm, _notes_on(result, options), guide=result.maps["baseline"])


def _fit_series(
    path: Path,
    options: DceOptions,
    vfa: str | Path | None,
    t1: str | Path | float | None,
    frame_time_s: float | None = None,
    given: dict[str, float | None] | None = None,
    progress: Progress = SILENT,
) -> DceMaps:
    progress(0, "Reading the series")
    series = read_series(path)
    stated = {key: value for key, value in (given or {}).items() if value is not None}
    series = replace(series, sidecar={**series.sidecar, **stated})
    times_s = series.frame_times_s(frame_time_s)
    acquisition = Acquisition(series.volume, *read_acquisition(series, varied=False))
    before = _t1(vfa, t1)
    with naming(path):
        return dce_maps(acquisition, times_s, before, options, progress.part(0.1, 1))


def _notes_on(result: DceMaps, options: DceOptions) -> list[str]:
    voxels = int(result.maps["aif_voxels"].array.sum())
    artery = f"the median of {voxels} found voxels" if options.aif == "auto" else f"the mean of {voxels} drawn voxels"
    notes = [
        f"Frames are {np.median(np.diff(result.times_s)):.3g} s apart. "
        f"Frames {result.baseline.start + 1} to {result.baseline.stop} are the baseline.",
        f"The input function is {artery if voxels else 'that of Parker 2006, for 0.1 mmol/kg'}; it peaks at "
        f"{result.plasma_mm.max():.1f} mM in plasma (relaxivity {options.relaxivity:g}, "
        f"hematocrit {options.hematocrit:g}).",
    ]
    if len(result.flip_deg):
        notes.append(f"T1 was fitted at flip angles of {', '.join(f'{angle:.3g}°' for angle in result.flip_deg)}.")
    return notes + series_maps.motion_notes(result.motion_mm)


def _t1(vfa: str | Path | None, t1: str | Path | float | None) -> Acquisition | Volume | float:
    if isinstance(t1, int | float) or re.fullmatch(r"\d+\.?\d*", str(t1)):
        _check_range("T1", float(str(t1)), 200, 5000, "in ms")
        return float(str(t1)) / 1000
    if vfa is None:
        return read_t1_map(Path(str(t1)))
    series = read_series(Path(vfa))
    return Acquisition(series.volume, *read_acquisition(series, varied=True))


def _aif(aif: str | Path | None, path: Path) -> str | Volume:
    aif = aif or drawn_artery(path) or "auto"
    if str(aif).lower() in ("auto", "population"):
        return str(aif).lower()
    mask = read_volume(aif)
    return mask.with_array(mask.array > 0.5)


def _check_range(name: str, value: float, low: float, high: float, unit: str) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} is {value:g}. Give it {unit}, from {low:g} to {high:g}.")
