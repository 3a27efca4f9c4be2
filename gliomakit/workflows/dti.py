"""From a diffusion series to p, q, MD, FA and ADC."""

from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError, naming
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.roles import MAPS_OF_SERIES
from gliomakit.io.output import staged_output
from gliomakit.io.series import read_gradients, read_series, side_file
from gliomakit.parametric.dti import (
    UNWEIGHTED_B,
    fit_adc,
    fit_eigenvalues,
    tensor_maps,
    turned_with_head,
    usable_volumes,
)
from gliomakit.workflows import series_maps
from gliomakit.workflows.series_maps import SeriesMaps

ROLES = MAPS_OF_SERIES["dwi"]

_LEAST_UNWEIGHTED = 0.7  # of the signal at b = 0; brain keeps under half at b = 1000


def dti(
    source: str | Path,
    out: str | Path,
    *,
    motion_correction: bool = True,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Write the maps of a diffusion series, or of a case folder's `dwi`, on the series' grid and in mm²/s."""
    path, out = series_maps.find_series(Path(source), "dwi"), Path(out)
    with (
        series_maps.one_blas_thread(),
        staged_output(out, series_maps.output_names("dti", ROLES), overwrite, [path]) as staging,
    ):
        maps = maps_of(path, progress.part(0, 0.9), motion_correction=motion_correction)
        progress(0.9, "Writing the maps")
        return series_maps.write_maps("dti", maps, staging, out)


def roles_of(path: Path) -> tuple[str, ...]:
    """The maps that a series can give, judged from its side files."""
    gradients = read_gradients(path)
    with naming(path):
        return ROLES if usable_volumes(*gradients)[1] else ("adc",)


def maps_of(path: Path, progress: Progress = SILENT, *, motion_correction: bool = True) -> SeriesMaps:
    progress(0, "Reading the series")
    series = read_series(path)
    bvals, bvecs = read_gradients(path)
    if len(bvals) != series.frames:
        raise InputError(
            f"{side_file(path, '.bval')} has {len(bvals)} b-values for the {series.frames} volumes of {path.name}. "
            "Convert the series again."
        )
    with naming(path):
        used, is_tensor = usable_volumes(bvals, bvecs)
        bvals, bvecs, b0 = bvals[used], bvecs[used], int(np.argmin(bvals[used]))
        volume = series.volume if used.all() else series.volume.with_array(series.volume.array[..., used])
        weighted = np.flatnonzero(bvals > bvals.min() + 200)  # they resemble each other far more than b = 0
        target = int(weighted[np.argmin(np.abs(weighted - b0))])
        still = series_maps.steadied(volume, target, motion_correction, progress)
        inside = series_maps.voxels_with_signal(still.volume, b0)
        signal = inside.rows(still.volume.array)
        levels = signal.mean(axis=0)
        if levels[weighted].max() >= levels[b0]:
            raise InputError("has a diffusion-weighted volume that is brighter than b = 0. Are these its b-values?")
        if levels[bvals < bvals.min() + UNWEIGHTED_B].min() < _LEAST_UNWEIGHTED * levels[b0]:
            raise InputError(
                "has a volume listed with almost no diffusion weighting that is far darker than b = 0. "
                "Check its b-values, and write them without a thousands separator."
            )
    notes = [f"Fitted {len(bvals)} of {series.frames} volumes, with b up to {bvals.max():g} s/mm²."]
    if is_tensor:
        values = tensor_maps(
            fit_eigenvalues(signal, bvals, turned_with_head(bvecs, series.volume.affine, still.matrices))
        )
    else:
        values = {"adc": fit_adc(signal, bvals)}
        notes.append("A tensor needs six directions, in a .bvec file. This series gives the ADC only.")
    images = {role: inside.as_volume(value) for role, value in values.items()}
    notes += series_maps.motion_notes(still.largest_mm)
    return SeriesMaps(images, still.largest_mm, notes, guide=series_maps.frame_of(still.volume, b0))
