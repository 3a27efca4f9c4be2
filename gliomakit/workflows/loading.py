"""Cases as training and mapping read them: the stored contrasts, and the maps that their raw series give."""

import logging
from collections.abc import Collection
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from gliomakit.core.case import Case
from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.roles import CONTRASTS, MAPS_OF_SERIES, WEIGHTED
from gliomakit.core.volume import Volume
from gliomakit.io.bias_fields import read_bias_field
from gliomakit.io.cases import CaseFiles, read_case
from gliomakit.io.images import read_volume
from gliomakit.io.series import image_beside, read_series
from gliomakit.prepare.bias import corrected

log = logging.getLogger(__name__)

_WORKFLOWS = {"dwi": "dti", "dsc": "dsc", "cest": "aptw", "dce": "dce"}


def available_contrasts(files: CaseFiles) -> list[str]:
    """The contrasts that `load_case` can give, found without reading an image."""
    computable = {role for series in MAPS_OF_SERIES for role in _computable(series, files, CONTRASTS)}
    return [role for role in CONTRASTS if role in files.paths or role in computable]


def load_case(files: CaseFiles, roles: Collection[str] | None = None, progress: Progress = SILENT) -> Case:
    """The masks, the reference and those of the contrasts `roles` that are available (by default, all).

    A stored map wins over one that could be computed. An image that `prepare` corrected gets its shading back, so that
    a model's recipe alone decides on bias correction, whether its cases were prepared before or not.
    """
    has_anatomy = bool(files.paths.keys() & WEIGHTED)
    wanted = {*(CONTRASTS if roles is None else roles), *(() if has_anatomy else ["epic"])}
    images: dict[str, Volume] = {}
    guides: dict[str, Volume] = {}
    notes: list[str] = []
    for series in MAPS_OF_SERIES:
        needed = _computable(series, files, wanted)
        if needed == ["epic"]:  # it needs no fit, so a failed bolus must not stop work that does without perfusion
            frames = read_series(files.paths[series]).volume
            images["epic"] = frames.with_array(frames.array[..., 0].copy())
        elif needed:
            progress(0, f"Fitting the {series.upper()} series")
            maps = _workflow(series).maps_of(files.paths[series], progress)
            images |= {role: maps.images[role] for role in needed}
            guides |= dict.fromkeys(needed, maps.guide)
            notes += maps.notes
    case = read_case(files, wanted if has_anatomy or "epic" not in images else None)
    guides |= _stored_guides(files, case)
    for role in list(case.images):
        images[role] = _as_acquired(case.images.pop(role), files.paths[role])
    images = {role: images[role] for role in CONTRASTS if role in images}
    return replace(case, images=images, guides=guides, notes=tuple(notes))


def dce_baseline(files: CaseFiles) -> Path | None:
    """`dce` writes a baseline image beside its maps, which show too little anatomy to be aligned by."""
    maps = [files.paths[role] for role in MAPS_OF_SERIES["dce"] if role in files.paths]
    return image_beside(maps[0], "baseline") if maps else None


def _as_acquired(image: Volume, path: Path) -> Volume:
    """The image of a file, with any shading that `prepare` took out of it put back."""
    field = read_bias_field(path, image)
    return corrected(image, field.with_array(1 / field.array)) if field else image


def _stored_guides(files: CaseFiles, case: Case) -> dict[str, Volume]:
    roles = [role for role in MAPS_OF_SERIES["dce"] if role in case.images]
    if not (roles and (path := dce_baseline(files))):
        return {}
    baseline = read_volume(path)
    return {role: baseline for role in roles if case.images[role].canonical().grid.matches(baseline.canonical().grid)}


def _computable(series: str, files: CaseFiles, wanted: Collection[str]) -> list[str]:
    """The wanted maps that are not stored and that the series gives. One that lacks a side file gives none."""
    absent = [role for role in MAPS_OF_SERIES[series] if role in wanted and role not in files.paths]
    if not absent or series not in files.paths:
        return []
    try:
        given = _workflow(series).roles_of(files.paths[series])
    except InputError as problem:
        log.warning("%s Until then it gives no maps.", problem)
        return []
    return [role for role in absent if role in given]


def _workflow(series: str) -> ModuleType:
    """The module with `roles_of(path)`, which reads only side files, and `maps_of(path, progress) -> SeriesMaps`."""
    return import_module(f"gliomakit.workflows.{_WORKFLOWS[series]}")
