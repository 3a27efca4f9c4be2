"""From a CEST series to a B0-corrected APTw map."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError, naming
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.roles import MAPS_OF_SERIES
from gliomakit.core.volume import Volume
from gliomakit.io.images import read_volume
from gliomakit.io.output import staged_output
from gliomakit.io.series import Series, image_beside, read_numbers, read_series, read_sidecar, side_file
from gliomakit.parametric.aptw import aptw_percent, water_offset_ppm, z_spectra
from gliomakit.workflows import series_maps
from gliomakit.workflows.series_maps import SeriesMaps

ROLES = MAPS_OF_SERIES["cest"]
OFFSETS_KEY = "OffsetsPpm"

_MOST_B0_PPM = 1.0  # of the median voxel: more means a wrong unit
_DARK_PPM = 2.0  # nearer to water, a frame shows B0 more than it shows the head
_LEAST_MAPPED = 0.1


def aptw(
    source: str | Path,
    out: str | Path,
    *,
    offsets_ppm: Sequence[float] | str | Path | None = None,
    b0_map: str | Path | None = None,
    b0_unit: str | None = None,
    wassr: str | Path | None = None,
    motion_correction: bool = True,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Write the APTw map, in percent, of a CEST series or of a case folder's `cest`.

    `offsets_ppm` are numbers or a file of them; by default, the sidecar's. B0 comes from `b0_map` or `wassr`, which
    by default are the images of those names beside the series, and else from the spectrum's minimum.
    """
    path, out = series_maps.find_series(Path(source), "cest"), Path(out)
    if isinstance(offsets_ppm, str | Path):
        offsets_ppm = [value for row in read_numbers(Path(offsets_ppm)) for value in row]
    with (
        series_maps.one_blas_thread(),
        staged_output(out, series_maps.output_names("aptw", ROLES), overwrite, [path]) as staging,
    ):
        b0_files = [Path(file) if file else None for file in (b0_map, wassr)]
        maps = maps_of(
            path, progress.part(0, 0.9), offsets_ppm, *b0_files, b0_unit=b0_unit, motion_correction=motion_correction
        )
        progress(0.9, "Writing the map")
        return series_maps.write_maps("aptw", maps, staging, out)


def roles_of(path: Path) -> tuple[str, ...]:
    """The maps that a series can give, judged from its sidecar."""
    if OFFSETS_KEY not in read_sidecar(path):
        raise InputError(f'{path} has no offsets. List them as "{OFFSETS_KEY}" in {side_file(path, ".json").name}.')
    return ROLES


def maps_of(
    path: Path,
    progress: Progress = SILENT,
    offsets_ppm: Sequence[float] | None = None,
    b0_map: Path | None = None,
    wassr: Path | None = None,
    *,
    b0_unit: str | None = None,
    motion_correction: bool = True,
) -> SeriesMaps:
    progress(0, "Reading the series")
    series = read_series(path)
    if offsets_ppm is not None:
        if len(offsets_ppm) != series.frames:
            raise InputError(f"{path} has {series.frames} frames, and {len(offsets_ppm)} offsets were given.")
        series = replace(series, sidecar={**series.sidecar, OFFSETS_KEY: [float(value) for value in offsets_ppm]})
    offsets = _offsets_ppm(series)
    if b0_map and wassr:
        raise InputError("Give either a B0 map or a WASSR scan, not both.")
    if not (b0_map or wassr):
        b0_map, wassr = image_beside(path, "b0[-_]?map"), image_beside(path, "wassr")
    field = _wassr_ppm(wassr) if wassr else _field_map_ppm(b0_map, b0_unit, series) if b0_map else None
    with naming(path):
        brightest = int(np.argmax(np.abs(offsets)))
        near_water = np.flatnonzero(np.abs(offsets) < _DARK_PPM).tolist()
        still = series_maps.steadied(series.volume, brightest, motion_correction, progress, near_water)
        inside = series_maps.voxels_with_signal(still.volume, brightest)
        z = z_spectra(inside.rows(still.volume.array), offsets)
        b0_ppm = inside.sample(field) if field else water_offset_ppm(z, offsets)
        values = aptw_percent(z, offsets, b0_ppm)
        mapped = np.isfinite(values)
        if mapped.mean() < _LEAST_MAPPED:
            raise InputError("has hardly a voxel whose B0 is known and within its offsets. Check the offsets and B0.")
    b0_file = wassr or b0_map
    notes = [
        f"B0 comes from {b0_file.name if b0_file else 'the minimum of each spectrum'}. "
        f"In {1 - mapped.mean():.1%} of the voxels it is unknown or beyond the offsets; they are left out.",
        f"The median APTw is {np.median(values[mapped]):.1f}%.",
        *series_maps.motion_notes(still.largest_mm),
    ]
    images = {"aptw": inside.as_volume(values)}
    return SeriesMaps(images, still.largest_mm, notes, guide=series_maps.frame_of(series.volume, brightest))


def _offsets_ppm(series: Series) -> np.ndarray:
    return series.numbers(OFFSETS_KEY, -1e6, 1e6, "ppm for each frame")


def _wassr_ppm(path: Path) -> Volume:
    scan = read_series(path)
    offsets = _offsets_ppm(scan)
    with naming(path):
        inside = series_maps.voxels_with_signal(scan.volume, int(np.argmax(np.abs(offsets))))
        return inside.as_volume(water_offset_ppm(inside.rows(scan.volume.array), offsets))


def _field_map_ppm(path: Path, unit: str | None, series: Series) -> Volume:
    field, sidecar = read_volume(path), read_sidecar(path)
    unit = str(unit or sidecar.get("Units")).lower()
    if unit not in ("ppm", "hz"):
        raise InputError(f'{path}: is it in ppm or Hz? Pass --b0-unit, or add "Units" to its JSON sidecar.')
    scanner = replace(series, sidecar={**sidecar, **series.sidecar})
    ppm = field.array / (scanner.number("ImagingFrequency", 10, 1000, "MHz") if unit == "hz" else 1)
    measured = np.abs(ppm[np.isfinite(ppm) & (ppm != 0)])
    if unit == "ppm" and measured.size and np.median(measured) > _MOST_B0_PPM:
        raise InputError(f"{path} is typically {np.median(measured):.3g} from zero, too much for ppm. Is it in Hz?")
    return field.with_array(ppm)
