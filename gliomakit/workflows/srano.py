"""`srano train` and `srano classify`: a lesion's enhancing and non-enhancing areas, each as tumor and nontumor."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.components import AREAS, Component
from gliomakit.core.errors import InputError
from gliomakit.core.labels import Zone
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.stamp import Stamp, share_warnings
from gliomakit.io.cases import find_case
from gliomakit.io.components import RECORD_FILE, ComponentRecord, write_record
from gliomakit.io.images import write_volume
from gliomakit.io.output import staged_output
from gliomakit.io.sheets import write_sheet
from gliomakit.io.spectra import read_spectra
from gliomakit.prepare.pipeline import PreparedCase, Recipe
from gliomakit.report.srano import write_classification_report
from gliomakit.response.srano_model import Classification, SranoModel, component_volumes_ml
from gliomakit.response.srano_parameters import Convention
from gliomakit.response.srano_spectra import place_spectrum
from gliomakit.workflows.cohort import any_synthetic, model_files
from gliomakit.workflows.srano_scans import prepare_scan, require_images

log = logging.getLogger(__name__)

IMAGES = ("components", "probability", "unlike_training", "anatomy")


def srano_train(
    cohort: str | Path,
    out: str | Path,
    *,
    points: str | Path | None = None,
    parameters: str = "paper",
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Write the model file `out` and `<out>.report.html`, from each case's `tissues` file or the sheet `points`.

    `parameters` are the paper's, or those found `significant`. The model's stamp is that of its weaker classifier.
    """
    # scikit-learn is slow to import, and classifying does not need it.
    from gliomakit.learning.metrics import performance
    from gliomakit.report.srano_training import write_training_report
    from gliomakit.response.srano_training import study_area
    from gliomakit.workflows.srano_regions import gather_regions

    out, sheet, recipe, convention = Path(out), Path(points) if points else None, Recipe(), Convention()
    if parameters not in ("paper", "significant"):
        raise InputError(f"The parameters are 'paper' or 'significant', not {parameters!r}.")
    names = model_files(out, {"report": ".report.html"}, "srano.model")
    report = out.with_name(names["report"])
    with staged_output(out.parent, names.values(), overwrite, [sheet] if sheet else []) as staging:
        regions, cases, left_out = gather_regions(
            Path(cohort), sheet, recipe, convention, out.parent, scheduler, progress.part(0, 0.8)
        )
        for line in left_out:
            log.warning("Left out: %s", line)
        studies = {}
        for done, area in enumerate(AREAS):
            progress(0.8 + done / 14, "Validating on held-out patients")
            studies[area] = study_area(area, regions, parameters == "significant")
        weaker = min((study.performance for study in studies.values()), key=lambda one: one.intervals["auc"][0])
        stamp = weaker.stamp("srano", any_synthetic(cases))
        classifiers = {area: study.classifier for area, study in studies.items()}
        SranoModel(classifiers, stamp, recipe, convention).save(staging / out.name)
        write_training_report(staging / report.name, out.name, stamp, studies, left_out)
    pooled = (
        np.concatenate([getattr(s, name) for s in studies.values()]) for name in ("tumor", "predicted", "patients")
    )
    return {
        "model": str(out),
        "report": str(report),
        "stamp": stamp.text,
        "validation": performance(*pooled).as_json(),
        "areas": {
            area: {
                "parameters": list(study.classifier.parameters),
                "validation": study.performance.as_json(),
                "two_fold": study.two_fold,
                "wilcoxon": study.wilcoxon,
            }
            for area, study in studies.items()
        },
        "left_out": left_out,
    }


def srano_classify(
    model: str | Path,
    case: str | Path,
    out: str | Path,
    *,
    spectra: str | Path | None = None,
    notes: Sequence[str] = (),
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Write a case's four components and their volumes into the folder `out`. `spectra` is a spectroscopy sheet.

    `notes` from an earlier preparation of the case join those of this run.
    """
    out, files, loaded = Path(out), find_case(Path(case)), SranoModel.load(Path(model))
    require_images(files)
    voxels, unplaced = read_spectra(Path(spectra), [files]) if spectra else ([], [])
    names = [*(f"{name}.nii.gz" for name in IMAGES), RECORD_FILE, "volumes.csv", "report.html"]
    inputs = [Path(model), *files.paths.values(), *([Path(spectra)] if spectra else [])]
    with staged_output(out, names, overwrite, inputs) as staging:
        prepared = prepare_scan(files, loaded.recipe, progress.part(0, 0.8)).with_earlier_notes(notes)
        progress(0.8, "Classifying")
        found = classify_scan(loaded, prepared)
        summary = summary_of(loaded, prepared, found)
        summary["warnings"] += [f"Left out: {line}" for line in unplaced]
        summary["spectra"] = [place_spectrum(voxel, prepared, found) for voxel in voxels]
        for line in summary["warnings"]:
            log.warning("%s", line)
        write_images(staging, IMAGES, loaded.stamp, prepared, found)
        write_record(ComponentRecord(prepared.name, loaded.stamp, prepared.origin, summary["warnings"]), staging)
        rows = [(one.title, one.value, summary["volumes_ml"][one.key], loaded.stamp.text) for one in Component]
        write_sheet(staging / "volumes.csv", ("component", "label", "volume_ml", "model"), rows)
        write_classification_report(
            staging / "report.html", loaded.stamp, prepared.reference, found.components, summary
        )
    written = {name: str(out / f"{name}.nii.gz") for name in IMAGES}
    return {"out": str(out), "report": str(out / "report.html"), "files": written, **summary}


def summary_of(model: SranoModel, case: PreparedCase, found: Classification) -> dict[str, Any]:
    def ml(mask: np.ndarray) -> float:
        return round(float(np.sum(mask) * found.components.grid.voxel_ml), 3)

    volumes = component_volumes_ml(found.components)
    unmeasured, unlike = ml(found.unmeasured.array), ml(found.unlike_training.array)
    unzoned = round(case.lesion_unmeasured_ml, 3)
    total = sum(volumes.values()) + unmeasured + unzoned
    doubts = {
        "has no T1+C data and is not classified": unzoned,
        "has no DCE data and is not classified": unmeasured,
        "is unlike the training regions, so its classes mean little": unlike,
    }
    return {
        "case": case.name,
        "stamp": model.stamp.text,
        "volumes_ml": volumes,
        "not_classified_ml": round(unmeasured + unzoned, 3),
        "unlike_training_ml": unlike,
        "necrosis_ml": ml(case.zones_or_empty.array == Zone.NECROSIS),
        "warnings": share_warnings("lesion", total, doubts) if total else ["The case has no lesion."],
        "notes": case.notes,
    }


def classify_scan(model: SranoModel, case: PreparedCase) -> Classification:
    if case.is_lesion_undetected:
        raise InputError(f"{case.name}: no lesion was found. Outline it or, if none is left, give an empty outline.")
    found = model.classify(case)
    if found.unmeasured.array.any() and not found.components.array.any():
        raise InputError(f"{case.name}: the DCE slab misses the lesion, so nothing can be classified.")
    return found


def write_images(folder: Path, names: tuple[str, ...], stamp: Stamp, case: PreparedCase, found: Classification) -> None:
    """On the grid of the case's reference image."""
    for name in names:
        volume = case.reference if name == "anatomy" else case.on_reference(getattr(found, name))
        write_volume(volume, folder / f"{name}.nii.gz", stamp.short)
