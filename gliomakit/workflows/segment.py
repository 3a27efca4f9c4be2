"""From a case to the zones of its lesion."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.labels import Zone
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.roles import ANATOMY, role_of
from gliomakit.io.cases import find_case
from gliomakit.io.images import image_stem, write_volume
from gliomakit.io.output import staged_output
from gliomakit.io.segmentations import SEGMENTATION_SUFFIX, write_segmentation
from gliomakit.prepare.pipeline import PreparedCase, Recipe, prepare_case
from gliomakit.prepare.zones import ZONE_COLORS, zone_volumes_ml
from gliomakit.workflows.loading import load_case

log = logging.getLogger(__name__)

_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")


def segment(
    case: str | Path, out: str | Path, *, overwrite: bool = False, progress: Progress = SILENT
) -> dict[str, Any]:
    """Write the lesion's labels (1 necrosis, 2 non-enhancing, 4 enhancing) on the reference's grid.

    The case's own outline wins, and is only divided. If no lesion is detected, `found` is false, `out` and
    `lesion_ml` are None, and no file is written, since an empty outline would state that there is no lesion.
    """
    out, files = Path(out), find_case(Path(case))
    if not out.name.lower().endswith(_SUFFIXES):
        raise InputError(f"{out} is no image file. End its name in {SEGMENTATION_SUFFIX}, {', '.join(_SUFFIXES)}.")
    own = files.paths.get("lesion")
    if own and out.resolve().parent == files.folder.resolve() and role_of(image_stem(out) or "") == "lesion":
        raise InputError(f"The case has the outline {own} already, and may have only one. Write to another folder.")
    with staged_output(out.parent, [out.name], overwrite, files.paths.values()) as staging:
        progress(0, "Reading the images")
        read = load_case(files, ANATOMY)
        prepared = prepare_case(read, Recipe(), progress.part(0.2, 0.9))
        for note in prepared.notes:
            log.warning("%s", note)
        progress(0.9, "Writing the labels")
        if not prepared.is_lesion_undetected:
            write_zones(prepared, staging / out.name)
    drawn = read.lesion
    return {
        "out": None if prepared.is_lesion_undetected else str(out),
        "found": prepared.zones is not None,
        "source": "outline" if drawn else "automatic",
        "lesion_ml": None if prepared.is_lesion_undetected else zone_volumes_ml(prepared.zones),
        "segments_ml": {
            str(name): np.count_nonzero(mask) * drawn.grid.voxel_ml for name, mask in drawn.segments.items()
        }
        if drawn
        else {},
        "notes": prepared.notes,
    }


def write_zones(case: PreparedCase, path: Path) -> None:
    """As labels or, if the path ends in `.seg.nrrd`, as named segments."""
    labels = case.on_reference(case.zones_or_empty)
    if path.name.lower().endswith(SEGMENTATION_SUFFIX):
        write_segmentation(labels, {zone: (zone.title.capitalize(), ZONE_COLORS[zone]) for zone in Zone}, path)
    else:
        write_volume(labels, path)
