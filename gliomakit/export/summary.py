"""What a bundle holds, as JSON: the export's result, its record on disk, and the facts on its sheet."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gliomakit.core.labels import MapLabel
from gliomakit.core.volume import RAS_TO_LPS, transform_points
from gliomakit.export.bundle import Bundle
from gliomakit.export.plan import COLORS, MAP_LEGEND, Plan
from gliomakit.export.receivers import BURN_IN, Receiver
from gliomakit.export.safety import Alignment

_PATIENT = {"name": "PatientName", "id": "PatientID", "birth_date": "PatientBirthDate", "study_date": "StudyDate"}
_UNLIKE = MAP_LEGEND[MapLabel.OUTSIDE_TRAINING_RANGE][0]
_COLOR_NAMES = {color: name for name, color in COLORS.items()}


def summary_of(bundle: Bundle, receiver: Receiver, alignment: Alignment | None, warnings: list[str]) -> dict[str, Any]:
    plan, regions, targets = bundle.plan, _regions(bundle, receiver), _targets(bundle)
    warnings = [
        *(plan.stamp.warnings if plan.stamp else []),
        *plan.warnings,
        *warnings,
        *_doubts(plan, regions, targets),
    ]
    if alignment and alignment.registered:
        warnings.append("The map was registered to the reference. Check the checkerboard on the target sheet.")
    return {
        "case": plan.case,
        "receiver_title": receiver.title,
        "patient": {name: str(bundle.destination.study[keyword] or "") for name, keyword in _PATIENT.items()},
        "stamp": plan.stamp and plan.stamp.text,
        "alignment": alignment and _alignment(alignment),
        "regions": regions,
        "targets": targets,
        "steps": list(receiver.steps),
        "warnings": warnings,
    }


def _doubts(plan: Plan, regions: list[dict[str, Any]], targets: list[dict[str, Any]]) -> Iterator[str]:
    if not any(region.gray for region in plan.regions):
        yield "The map has no tumor-rich region."
    for label in plan.targets.unplaced:
        yield f"{label!r} was never placed, and is left out."
    for target in targets:
        if plan.stamp and not target["region"]:
            yield f"{target['label']!r} lies outside the mapped lesion."
        elif target["region"] == _UNLIKE:
            yield f"{target['label']!r} lies where the images are unlike the training data."
    for region in regions:
        if region["shift_mm"] > 0.5:
            yield f"The voxels of this series move the center of {region['name']!r} by {region['shift_mm']:.1f} mm."


def _alignment(alignment: Alignment) -> dict[str, Any]:
    return {
        "same_image": alignment.same_image,
        "registered": alignment.registered,
        "moved_mm": alignment.moved_mm,
        "turned_deg": alignment.turned_deg,
        "agreement": alignment.agreement,
        "matrix": alignment.matrix.tolist(),
    }


def _regions(bundle: Bundle, receiver: Receiver) -> list[dict[str, Any]]:
    burn_in = BURN_IN in receiver.forms
    return [
        {
            "name": drawn.name,
            "label": drawn.label,
            "color": _COLOR_NAMES.get(drawn.color, ""),
            "gray": drawn.gray if burn_in else None,
            "volume_ml": drawn.volume_ml,
            "shift_mm": float(np.linalg.norm(drawn.center_ras - planned.center_ras)),
        }
        for planned, drawn in zip(bundle.plan.regions, bundle.regions, strict=True)
        if receiver.shows(drawn.gray)
    ]


def _targets(bundle: Bundle) -> list[dict[str, Any]]:
    plan = bundle.plan
    return [
        {
            "label": label,
            "name": sphere.name,
            "ras": ras.tolist(),
            "lps": transform_points(RAS_TO_LPS, ras).tolist(),
            "error_mm": float(np.linalg.norm(sphere.center_ras - ras)),
            "region": next((region.name for region in plan.regions if region.mask.at(ras[None])[0]), None),
            "probability": (float(plan.probability.at(ras[None])[0]) or None) if plan.probability else None,
        }
        for label, ras, sphere in zip(plan.targets.labels, plan.targets.ras, bundle.spheres, strict=True)
    ]
