"""From a DSC series to rCBV, rCBF, EPI+C and the fractional tumor burden."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError, naming
from gliomakit.core.labels import Zone
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.resample import resample
from gliomakit.core.roles import ANATOMY, MAPS_OF_SERIES
from gliomakit.io.cases import CaseFiles, find_case, read_case
from gliomakit.io.output import staged_output
from gliomakit.io.series import Series, read_series, read_sidecar, states_frame_times
from gliomakit.parametric.dsc import BURDEN_CUTS, fit_dsc, tumor_burden, white_matter_level
from gliomakit.prepare.pipeline import Recipe, prepare_case
from gliomakit.report.page import Picture
from gliomakit.workflows import series_maps
from gliomakit.workflows.loading import load_case
from gliomakit.workflows.series_maps import SeriesMaps

ROLES = MAPS_OF_SERIES["dsc"]

_RELATIVE = ("rcbv", "rcbf")
_EPI_REPETITION_S = (0.5, 5)
_LEAST_COVERED = 0.5  # of the enhancing lesion, for its tumor burden


def dsc(
    source: str | Path,
    out: str | Path,
    *,
    frame_time_s: float | None = None,
    motion_correction: bool = True,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Write the maps of a DSC series, or of a case folder's `dsc`, on the series' grid.

    A case's anatomy or `nawm` mask gives the white matter that the maps are relative to, and its T1+C the enhancing
    lesion for the tumor burden.
    """
    source, out = Path(source), Path(out)
    path = series_maps.find_series(source, "dsc")
    with (
        series_maps.one_blas_thread(),
        staged_output(out, series_maps.output_names("dsc", ROLES), overwrite, [path]) as staging,
    ):
        maps = maps_of(path, progress.part(0, 0.6), frame_time_s=frame_time_s, motion_correction=motion_correction)
        files = find_case(source) if source.is_dir() else None
        burden = None
        if files and files.paths.keys() & ANATOMY:
            maps, burden = _with_anatomy(maps, files, progress.part(0.6, 0.8))
        elif files and (nawm := read_case(files).nawm):
            mask = resample(nawm, maps.images["rcbv"].grid).array
            levels = {role: maps.images[role].array[mask] for role in _RELATIVE}
            maps = _relative(maps, levels, files, "the case's white-matter mask")
        else:
            maps.notes.append(
                "rCBV and rCBF are relative to white matter as estimated from the series alone. For contralateral "
                "white matter and the tumor burden, give a case folder that also holds T1+C."
            )
        progress(0.8, "Writing the maps")
        return series_maps.write_maps("dsc", maps, staging, out, [_curve_picture(maps)]) | {"tumor_burden": burden}


def roles_of(path: Path) -> tuple[str, ...]:
    """The maps that a series can give, judged from its sidecar."""
    sidecar = read_sidecar(path)
    if not states_frame_times(sidecar) and "RepetitionTime" not in sidecar:
        raise InputError(f'{path} has no frame times. Add "FrameTime", in seconds, to a JSON file of the same name.')
    return ROLES


def maps_of(
    path: Path, progress: Progress = SILENT, *, frame_time_s: float | None = None, motion_correction: bool = True
) -> SeriesMaps:
    progress(0, "Reading the series")
    series = read_series(path)
    times_s = series.frame_times_s(_epi_frame_time_s(series) if frame_time_s is None else frame_time_s)
    even_s = np.linspace(0, times_s[-1], series.frames)
    with naming(path):
        still = series_maps.steadied(series.volume, 0, motion_correction, progress)
        inside = series_maps.voxels_with_signal(still.volume, 0)
        signal = inside.rows(still.volume.array)
        if np.abs(times_s - even_s).max() > 0.1 * even_s[1]:
            signal = signal @ np.array([np.interp(even_s, times_s, unit) for unit in np.eye(series.frames)], np.float32)
        fit = fit_dsc(signal, even_s[1])
        white = white_matter_level(fit)
    images = {
        "rcbv": inside.as_volume(np.maximum(fit.cbv, 0) / white[0]),
        "rcbf": inside.as_volume(fit.cbf / white[1]),
        "epic": series_maps.frame_of(series.volume, 0),
    }
    baseline = fit.bolus.baseline
    notes = [f"Frames are {even_s[1]:.3g} s apart. Frames {baseline.start + 1} to {baseline.stop} are the baseline."]
    notes += series_maps.motion_notes(still.largest_mm)
    curves = {"time": even_s[-len(fit.aif) :], "Artery": fit.aif, "Brain without leakage": fit.reference}
    return SeriesMaps(images, still.largest_mm, notes, images["epic"], curves)


def _epi_frame_time_s(series: Series) -> float | None:
    """Single-shot EPI takes one volume per repetition. A time outside its range is that of a 3D sequence's pulses."""
    stated = series.sidecar.get("RepetitionTime")
    if states_frame_times(series.sidecar) or not isinstance(stated, int | float):
        return None
    return stated if _EPI_REPETITION_S[0] <= stated <= _EPI_REPETITION_S[1] else None


def _with_anatomy(maps: SeriesMaps, files: CaseFiles, progress: Progress) -> tuple[SeriesMaps, dict[str, float] | None]:
    case = load_case(files, ANATOMY)
    prepared = prepare_case(
        replace(case, images=case.images | maps.images, guides=dict.fromkeys(ROLES, maps.images["epic"])),
        Recipe(),
        progress,
    )
    aligned = {role: maps.images[role].moved(prepared.transforms[role]) for role in _RELATIVE}
    white_ras = prepared.nawm.grid.to_ras(np.argwhere(prepared.nawm.array))
    levels = {role: image.at(white_ras, np.nan) for role, image in aligned.items()}
    maps = _relative(maps, levels, files, "normal-appearing white matter")
    zones = prepared.zones
    if zones is None or not (enhancing := np.argwhere(zones.array == Zone.ENHANCING)).size:
        maps.notes.append("No enhancing lesion was found, so tumor burden is not measured.")
        return maps, None
    rcbv = maps.images["rcbv"].moved(prepared.transforms["rcbv"]).at(zones.grid.to_ras(enhancing), np.nan)
    covered = float(np.isfinite(rcbv).mean())
    if covered < _LEAST_COVERED:
        maps.notes.append(f"The series covers {covered:.0%} of the enhancing lesion, too little for a tumor burden.")
        return maps, None
    burden = tumor_burden(rcbv[np.isfinite(rcbv)])
    enhancing_ml = len(enhancing) * zones.grid.voxel_ml
    maps.notes.append(
        f"Fractional tumor burden of {enhancing_ml:.1f} mL of enhancing lesion, {covered:.0%} covered: "
        f"{burden['low']:.0%} low (rCBV up to {BURDEN_CUTS[0]}), {burden['intermediate']:.0%} intermediate, "
        f"{burden['high']:.0%} high ({BURDEN_CUTS[1]} or more)."
    )
    return maps, burden | {"enhancing_ml": enhancing_ml, "covered": covered}


def _relative(maps: SeriesMaps, white: dict[str, np.ndarray], files: CaseFiles, source: str) -> SeriesMaps:
    images = dict(maps.images)
    for role, values in white.items():
        values = values[np.isfinite(values)]
        if not values.size or np.median(values) <= 0:
            raise InputError(f"{files.paths['dsc']} shows no perfusion in {source}. Check that mask.")
        images[role] = images[role].with_array(images[role].array / np.median(values))
    return replace(maps, images=images, notes=[*maps.notes, f"rCBV and rCBF are relative to {source}."])


def _curve_picture(maps: SeriesMaps) -> Picture:
    from gliomakit.report.plots import new_plot, picture_of  # slow to import, and loading a case draws nothing

    axes = new_plot("Time (s)", "ΔR2* × TE", (6.6, 2.2))
    for label, curve in list(maps.curves.items())[1:]:
        axes.plot(maps.curves["time"], curve, label=label)
    axes.legend(frameon=False)
    return Picture(picture_of(axes), "The arterial curve should peak higher and earlier than the brain's.")
