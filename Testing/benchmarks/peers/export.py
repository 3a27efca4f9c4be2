"""Export of a made-up map on a real head of 256 × 256 × 176 voxels, under a real Siemens header."""

import shutil
from functools import partial
from itertools import product

import numpy as np
import pydicom

from gliomakit.core.points import Points
from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, transform_points
from gliomakit.export.receivers import RECEIVERS
from gliomakit.io.dicom_mr import as_axial
from gliomakit.io.images import read_volume
from gliomakit.workflows.export import export_map
from Testing.benchmarks.peers import Comparison
from Testing.benchmarks.timing import cpu_seconds, data_folder
from Testing.export_cases import motion, ring_map, saved, write_reference


def compare(scratch):
    head = as_axial(read_volume(data_folder() / "pyradiomics/brain1_image.nrrd"))
    affine = np.diag([-1.0, -1, 1, 1])
    affine[:3, 3] = head.grid.corners_ras.mean(axis=0) - affine[:3, :3] @ (127.5, 127.5, 87.5)
    anatomy = resample(head, Grid((256, 256, 176), affine), outside=0)
    noise = np.random.default_rng(0).normal(0, 8, anatomy.grid.shape)
    anatomy = anatomy.with_array(np.abs(anatomy.array + noise).astype(np.int16))
    header = pydicom.dcmread(data_folder() / "dicom/siemens_classic_sag/1.dcm")
    reference = write_reference(anatomy, scratch / "reference", header)
    result = ring_map(anatomy.with_array(anatomy.array.astype(np.float32)))
    matrix = motion((8, -5, 10), (15, -20, 10))
    moved = {name: getattr(result, name).moved(matrix) for name in ("anatomy", "labels", "probability")}
    targets = Points(result.targets.labels, transform_points(matrix, result.targets.ras))
    maps = {
        "own series": saved(result, scratch / "map"),
        "registered": saved(result, scratch / "moved", targets=targets, **moved),
    }

    def rewrite():
        shutil.rmtree(scratch / "copy", ignore_errors=True)
        (scratch / "copy").mkdir()
        for path in reference.iterdir():
            pydicom.dcmread(path).save_as(scratch / "copy" / path.name)

    peer_s = cpu_seconds(rewrite)
    for (name, folder), to in product(maps.items(), RECEIVERS):
        ours = cpu_seconds(partial(export_map, folder, scratch / to, to=to, reference=reference, overwrite=True), 2)
        yield Comparison(f"Export to {to}, {name}", "pydicom rewrites the series", ours, peer_s, 1 / 5)
