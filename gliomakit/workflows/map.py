"""`map`: from a model and a case to a map, targets and a report."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.labels import RICH_FROM, MapLabel, Zone
from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.core.resample import resample
from gliomakit.core.roles import WEIGHTED
from gliomakit.core.stamp import share_warnings
from gliomakit.features.texture import FEATURE_NAMES
from gliomakit.io.cases import find_case
from gliomakit.io.images import write_volume
from gliomakit.io.output import staged_output
from gliomakit.io.results import FURTHER_MAPS, RESULT_FILES, MapResult, write_result
from gliomakit.mapping.catalog import ADAPTABLE_METHODS
from gliomakit.mapping.dense import TumorMap, feature_map, map_region, region_of
from gliomakit.mapping.model import Model
from gliomakit.mapping.targets import MOST_TARGETS, NO_TARGETS, Targets, find_targets
from gliomakit.prepare.hazards import hazards
from gliomakit.prepare.pipeline import PreparedCase, Recipe, prepare_case
from gliomakit.report.map import write_map_report
from gliomakit.workflows.adapting import adapted
from gliomakit.workflows.cohort import require_contrasts
from gliomakit.workflows.loading import load_case

log = logging.getLogger(__name__)


def map_case(
    model: str | Path,
    case: str | Path,
    out: str | Path,
    *,
    biopsies: str | Path | None = None,
    whole_brain: bool = False,
    targets: int = MOST_TARGETS,
    notes: Sequence[str] = (),
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Map the lesion, or the whole brain, into the folder `out`, with up to `targets` ranked biopsy targets.

    With a sheet of this patient's own `biopsies`, the model adapts to them first. The model file stays as it is.
    `notes` from an earlier preparation of the case join those of this run.
    """
    if targets < 1:
        raise InputError(f"The number of targets is {targets}. Ask for 1 or more.")
    out, files, loaded = Path(out), find_case(Path(case)), Model.load(Path(model))
    require_contrasts(files, loaded.method.contrasts)
    names = [*RESULT_FILES, *(f"{name}.nii.gz" for name in FURTHER_MAPS), "report.html"]
    with staged_output(out, names, overwrite, [Path(model), *files.paths.values()]) as staging:
        progress(0, "Reading the images")
        read = load_case(files, {*loaded.method.contrasts, *WEIGHTED}, progress.part(0, 0.1))
        prepared = prepare_case(read, loaded.recipe, progress.part(0.1, 0.4))
        del read
        prepared = prepared.with_earlier_notes(notes)
        if biopsies is not None:
            loaded, prepared = adapted(loaded, prepared, files, Path(biopsies))
        tumor_map = map_region(loaded, prepared, region_of(prepared, whole_brain), progress.part(0.4, 0.8))
        if not tumor_map.labels.array.any():
            raise InputError(f"{files.folder}: the contrasts have no data in common there, so nothing can be mapped.")
        progress(0.8, "Finding targets")
        ranked = NO_TARGETS
        if prepared.zones:
            allowed = (prepared.zones.array > 0) & ~hazards(prepared).array
            ranked = find_targets(tumor_map, prepared.zones.with_array(allowed), targets)
        summary = _summary(loaded, prepared, tumor_map, ranked, whole_brain)
        for line in (*summary["notes"], *summary["warnings"]):
            log.warning("%s", line)

        progress(0.85, "Writing the map")
        maps = {name: prepared.on_reference(volume) for name, volume in tumor_map.values.items()}
        labels, probability = prepared.on_reference(tumor_map.labels), maps.pop("probability")
        anatomy, points, warnings = prepared.reference.finite(), ranked.points, tuple(summary["warnings"])
        result = MapResult(
            prepared.name, probability, labels, anatomy, points, loaded.stamp, prepared.origin, maps, warnings
        )
        report = partial(write_map_report, staging / "report.html", loaded, prepared, tumor_map, points, summary)
        in_parallel(call, [report, partial(write_result, result, staging)])
        progress(1, "Done")
    return {"out": str(out), "report": str(out / "report.html"), **summary}


def map_feature(
    case: str | Path,
    contrast: str,
    feature: str,
    out: str | Path,
    *,
    whole_brain: bool = False,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Write one of a contrast's 32 texture features as the image file `out`, NaN where it is not mapped."""
    out, files = Path(out), find_case(Path(case))
    if feature not in FEATURE_NAMES:
        raise InputError(f"There is no feature {feature!r}. Choose one of: {', '.join(FEATURE_NAMES)}.")
    require_contrasts(files, [contrast])
    with staged_output(out.parent, [out.name], overwrite, files.paths.values()) as staging:
        prepared = prepare_case(load_case(files, {contrast, *WEIGHTED}), Recipe(), progress.part(0, 0.6))
        progress(0.6, "Computing the feature")
        values = feature_map(prepared, contrast, feature, region_of(prepared, whole_brain))
        write_volume(prepared.on_reference(values, np.nan), staging / out.name)
    return {"out": str(out), "contrast": contrast, "feature": feature}


def describe_model(model: str | Path) -> dict[str, Any]:
    """What a model needs, and how well it did on held-out patients."""
    loaded = Model.load(Path(model))
    return {
        **asdict(loaded.stamp),
        "validated": loaded.stamp.validated,
        "stamp": loaded.stamp.text,
        "adaptable": loaded.method.name in ADAPTABLE_METHODS,
        "contrasts": list(loaded.method.contrasts),
        "threshold_percent": loaded.threshold_percent,
    }


def _summary(
    model: Model, case: PreparedCase, tumor_map: TumorMap, ranked: Targets, whole_brain: bool
) -> dict[str, Any]:
    targets = ranked.points
    labels, voxel_ml = tumor_map.labels.array[tumor_map.region.array], case.brain.grid.voxel_ml
    zones = case.zones_or_empty
    non_enhancing = (
        resample(zones, tumor_map.region.grid, nearest=True).array[tumor_map.region.array] == Zone.NON_ENHANCING
    )
    volumes = {label.name.lower(): float((labels == label).sum() * voxel_ml) for label in MapLabel}
    volumes["not_mapped"] += case.lesion_beyond_ml
    total_ml = sum(volumes.values())
    volumes["tumor_rich_non_enhancing"] = float((labels[non_enhancing] == MapLabel.TUMOR_RICH).sum() * voxel_ml)
    doubts = {
        "has no data and is not mapped": volumes["not_mapped"],
        "is unlike the training biopsies, so its colors mean little": volumes["outside_training_range"],
    }
    warnings = share_warnings("region", total_ml, doubts)
    if case.is_lesion_undetected:
        warnings.append("No lesion was detected, so the whole brain is mapped, with no tumor volume and no targets.")
    elif not case.lesion:
        warnings.append("The case has no lesion, so the whole brain is mapped and there are no targets.")
    elif not targets.labels:
        warnings.append("No targets: all of the mapped lesion is necrosis, fluid or vessel-like, or has no T1+C data.")
    elif ranked.warnings:
        warnings += ["No position meets the strict rule for targets, so these are the next best.", *ranked.warnings]
    probabilities = tumor_map.values["probability"].at(targets.ras)
    rows = zip(targets.labels, targets.ras, zones.at(targets.ras), probabilities, ranked.missed_rules, strict=True)
    unknown_volumes = dict.fromkeys(("tumor_rich", "tumor_rich_non_enhancing")) if case.is_lesion_undetected else {}
    of_brain = whole_brain or not case.lesion
    return {
        "case": case.name,
        "region": "brain" if of_brain else "lesion",
        # Below this, normal brain would turn tumor-rich, which no biopsy of such a model supports.
        "lowest_threshold": RICH_FROM if of_brain and not model.beyond_lesion else 0.0,
        "stamp": model.stamp.text,
        "model": asdict(model.stamp),
        "volumes_ml": volumes | unknown_volumes,
        "targets": [
            {
                "label": label,
                "ras": ras.tolist(),
                "zone": Zone(zone).title,
                "probability": float(probability),
                "missed_rules": rules,
            }
            for label, ras, zone, probability, rules in rows
        ],
        "warnings": warnings,
        "notes": case.notes,
    }
