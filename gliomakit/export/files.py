"""Plain files for research navigation: images, point lists and surfaces."""

import errno
import re
import shutil
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from gliomakit.core.itk import to_itk
from gliomakit.core.volume import RAS_TO_LPS, Volume, transform_points
from gliomakit.export.bundle import Bundle
from gliomakit.export.plan import Region
from gliomakit.io.images import write_volume
from gliomakit.io.points import write_points
from gliomakit.io.sheets import write_sheet

TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])  # of a binary STL file
STL_HEADER_BYTES = 84


def write_files(bundle: Bundle, folder: Path) -> None:
    folder.mkdir()
    description = f"Research {bundle.plan.stamp.short}" if bundle.plan.stamp else "Research"
    for name, volume in _volumes(bundle).items():
        write_volume(volume, folder / f"{name}.nii", description)
        image = to_itk(volume)
        image.SetMetaData("description", bundle.notice)
        if shutil.disk_usage(folder).free < volume.array.nbytes + 10**6:  # ITK does not always tell that a write failed
            raise OSError(errno.ENOSPC, "No space left on device")
        sitk.WriteImage(image, str(folder / f"{name}.nrrd"))  # uncompressed: zlib would take most of the export's time
    targets = bundle.plan.targets
    write_points(targets, folder / "targets.mrk.json", [bundle.notice] * len(targets.labels))
    rows = [(label, *ras, bundle.notice) for label, ras in zip(targets.labels, targets.ras.round(3), strict=True)]
    write_sheet(folder / "targets.csv", ("label", "r", "a", "s", "note (coordinates are RAS in mm)"), rows)
    _write_tags(bundle, folder / "targets.tag")
    for number, region in enumerate(bundle.objects, 1):
        _write_surface(region, folder / surface_name(number, region), description)


def surface_name(number: int, region: Region) -> str:
    return f"{number:02}-{re.sub('[^a-z0-9]+', '-', region.name.lower()).strip('-')}.stl"


def _volumes(bundle: Bundle) -> dict[str, Volume]:
    anatomy = bundle.destination.anatomy.finite()
    labels = np.zeros(bundle.grid.shape, np.uint8, order="F")
    for region in reversed(bundle.regions):
        labels[bundle.box_of(region.mask)][region.mask.array] = region.label
    volumes = {"anatomy": anatomy, "labels": anatomy.with_array(labels)}
    if bundle.probability:
        volumes["probability"] = anatomy.with_array(np.zeros(bundle.grid.shape, np.float32, order="F"))
        volumes["probability"].array[bundle.box_of(bundle.probability)] = bundle.probability.array
    return volumes


def _write_tags(bundle: Bundle, path: Path) -> None:
    """An MNI tag file, whose world coordinates are RAS."""
    lines = ["MNI Tag Point File", "Volumes = 1;", f"% RAS, mm. {bundle.notice}", "", "Points ="]
    for sphere, (r, a, s) in zip(bundle.spheres, bundle.plan.targets.ras, strict=True):
        label = sphere.name.replace('"', "'")
        lines.append(f' {r:.4f} {a:.4f} {s:.4f} "{label}"')
    path.write_text("\n".join(lines) + ";\n", encoding="ascii")


def _write_surface(region: Region, path: Path, description: str) -> None:
    """Binary STL in LPS, which its header states in the way that Slicer reads."""
    from skimage.measure import marching_cubes  # slow to import, and no other receiver needs it

    vertices, faces, _, _ = marching_cubes(np.pad(region.mask.array, 1), 0.5, method="lorensen")
    to_lps = RAS_TO_LPS @ region.mask.affine
    corners = transform_points(to_lps, vertices - 1)[faces[:, ::-1] if np.linalg.det(to_lps) > 0 else faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    triangles = np.zeros(len(faces), TRIANGLE)
    triangles["corners"], triangles["normal"] = corners, normals / np.linalg.norm(normals, axis=1, keepdims=True)
    header = f"SPACE=LPS {description}".encode()[:80].ljust(80)
    path.write_bytes(header + len(triangles).to_bytes(4, "little") + triangles.tobytes())
