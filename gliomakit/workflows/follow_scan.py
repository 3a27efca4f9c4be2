"""One scan of a timeline: its components, its diameters, and the files of its folder under `visits`."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from gliomakit.core.components import Component
from gliomakit.core.errors import InputError
from gliomakit.core.resample import resample
from gliomakit.core.volume import Volume, bounding_box
from gliomakit.io.cases import CaseFiles
from gliomakit.io.components import ComponentRecord, write_record
from gliomakit.io.images import write_volume
from gliomakit.io.spectra import Spectrum
from gliomakit.learning.decisions import Arrays
from gliomakit.prepare.pipeline import PreparedCase, Recipe
from gliomakit.response.records import Record
from gliomakit.response.srano_model import Classification, SranoModel, component_volumes_ml
from gliomakit.response.srano_spectra import place_spectrum
from gliomakit.workflows.outlines import measure_outline
from gliomakit.workflows.srano import classify_scan, summary_of, write_images
from gliomakit.workflows.srano_scans import DCE_MAPS, lacking, prepare_scan, without

Result = Mapping[str, np.ndarray]

_FILE = "file "
_UNMEASURED = len(Component) + 1


def follow_scan(
    model: SranoModel | None, spectra: Sequence[Spectrum], files: CaseFiles, first: CaseFiles | None = None
) -> Arrays:
    """Those of `Outlined`, `has_lesion`, what the other functions here read, and a `slab` if it was classified."""
    case, found = _classify(model, files) if model else (_anatomy(files, Recipe()), "")
    outline = measure_outline(case, first)
    arrays = outline.as_arrays() | {"has_lesion": np.array(case.lesion is not None)}
    fields: Record = {"notes": case.notes}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if model and isinstance(found, Classification):
            warnings = summary_of(model, case, found)["warnings"]
            fields |= {"warnings": warnings, "spectra": [place_spectrum(voxel, case, found) for voxel in spectra]}
            write_images(folder, ("components", "anatomy"), model.stamp, case, found)
            write_record(ComponentRecord(case.name, model.stamp, case.origin, warnings), folder)
            labels = found.components.with_array(
                found.components.array + np.uint8(_UNMEASURED) * found.unmeasured.array
            )
            slab = case.images["vp"].with_array(np.isfinite(case.images["vp"].array))
            arrays |= _packed("labels", labels.moved(outline.to_first)) | _packed("slab", slab.moved(outline.to_first))
        else:  # a reader still needs the image, to check the diameters on
            fields["warnings"] = [f"Not classified: {found}"] if found else []
            write_volume(case.reference, folder / "anatomy.nii.gz")
        if "flair" in case.images:
            write_volume(_flair_to_view(case), folder / "flair.nii.gz")
        arrays |= {_FILE + path.name: np.fromfile(path, np.uint8) for path in folder.iterdir()}
    return arrays | {"fields": np.array(json.dumps(fields), bytes)}


def write_visit(result: Result, root: Path, folder: str) -> Record:
    """Write a scan's files into `root/folder`, and return what its row says of the scan alone."""
    (root / folder).mkdir(parents=True)
    names = [key.removeprefix(_FILE) for key in result if key.startswith(_FILE)]
    for name in names:
        (root / folder / name).write_bytes(result[_FILE + name].data)
    images = {name.removesuffix(".nii.gz"): f"{folder}/{name}" for name in sorted(names) if name.endswith(".nii.gz")}
    classified = {name: images.pop(name) for name in ("components", "anatomy")} if "components" in images else None
    return {**json.loads(result["fields"].item()), **images, "files": classified}


def shared_volumes(result: Result, others: Sequence[Result]) -> Record:
    """A slab that lies elsewhere at another visit must not pass for a change in volume."""
    labels = _unpacked("labels", result)
    inside = labels.array != _UNMEASURED
    for other in others:
        inside &= resample(_unpacked("slab", other), labels.grid).array
    outside_ml = np.count_nonzero(labels.array[~inside]) * labels.grid.voxel_ml + float(result["unmeasured_ml"])
    return {
        "volumes_ml": component_volumes_ml(labels.with_array(labels.array * inside)),
        "outside_shared_slab_ml": round(float(outside_ml), 3),
    }


def _classify(model: SranoModel, files: CaseFiles) -> tuple[PreparedCase, Classification | str]:
    """The scan, and its components or why it has none. RANO needs no DCE, so a refused one costs only the volumes."""
    try:
        if absent := lacking(files):
            raise InputError(f"it lacks {absent}.")
        case = prepare_scan(files, model.recipe)
        return case, classify_scan(model, case)
    except InputError as refusal:
        reason = str(refusal)
    return _anatomy(files, model.recipe), reason


def _anatomy(files: CaseFiles, recipe: Recipe) -> PreparedCase:
    return prepare_scan(without(files, "dce", *DCE_MAPS), recipe)


def _flair_to_view(case: PreparedCase) -> Volume:
    """Aligned with the visit's T1+C, in percent of white matter."""
    flair = case.relative("flair")
    return flair.with_array(np.rint(np.nan_to_num(100 * flair.array).clip(0, 30_000)).astype(np.int16))


def _packed(name: str, volume: Volume) -> Arrays:
    volume = volume.crop(bounding_box(volume.array) if volume.array.any() else (slice(1),) * 3)
    return {name: volume.array, f"{name} affine": volume.affine}


def _unpacked(name: str, result: Result) -> Volume:
    return Volume(result[name], result[f"{name} affine"])
