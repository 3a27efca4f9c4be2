"""Known motion of 12 mm and 10° between real contrasts: the error of its recovery, beside that of itk-elastix.

Each moved image is resampled onto its old grid, so its header tells nothing. The truth is the data set's own alignment.
"""

from itertools import count

import itk
import numpy as np
import SimpleITK as sitk

from gliomakit.core.resample import resample
from gliomakit.core.volume import RAS_TO_LPS
from gliomakit.io.cases import find_cohort, read_case
from gliomakit.prepare.registration import register
from Testing.benchmarks.timing import data_folder, use_one_core
from Testing.prepare_cases import brain_points, error_mm, motion

ROLES = ("t1", "t2", "flair")
COMPARED_EVERY = 7  # elastix is slow, so it gets only some of the pairs


def as_itk(volume):
    itk.ElastixRegistrationMethod.keys()  # loads its libraries, which is not to be timed
    lps, spacing = RAS_TO_LPS @ volume.affine, volume.grid.spacing_mm
    image = itk.image_from_array(np.ascontiguousarray(volume.array.T, np.float32))
    image.SetSpacing(spacing.tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    image.SetDirection(itk.matrix_from_array(lps[:3, :3] / spacing))
    return image


def elastix(moving, fixed):
    """Its default rigid registration, without writing the resampled image."""
    parameters = itk.ParameterObject.New()
    rigid = parameters.GetDefaultParameterMap("rigid")
    rigid["WriteResultImage"] = ["false"]
    parameters.AddParameterMap(rigid)
    _, result = itk.elastix_registration_method(fixed, moving, parameter_object=parameters)
    found = result.GetParameterMap(0)
    center, values = ([float(text) for text in found[key]] for key in ("CenterOfRotationPoint", "TransformParameters"))
    euler = sitk.Euler3DTransform(center, *values[:3], values[3:])
    lps = np.eye(4)
    lps[:3, :3], lps[:3, 3] = np.reshape(euler.GetMatrix(), (3, 3)), euler.TransformPoint((0, 0, 0))
    return np.linalg.inv(RAS_TO_LPS @ lps @ RAS_TO_LPS)


def moved_pairs():
    """The moved image, its reference, the motion, and the points at which an error is measured."""
    seeds = count()
    for files in find_cohort(data_folder() / "glioma"):
        case = read_case(files, ROLES)
        points = brain_points(case.reference)
        for role in ROLES:
            moved = motion(next(seeds), points.mean(axis=0))
            image = resample(case.images[role].moved(moved), case.images[role].grid, outside=0)
            yield image, case.reference, moved, points


def main():
    use_one_core()
    ours, theirs = [], []
    for image, reference, moved, points in moved_pairs():
        if len(ours) % COMPARED_EVERY == 0:
            theirs.append(error_mm(elastix(as_itk(image), as_itk(reference)) @ moved, points))
        ours.append(error_mm(register(image, reference) @ moved, points))
    for name, mm in (("GliomaKit", ours), ("GliomaKit, same pairs", ours[::COMPARED_EVERY]), ("itk-elastix", theirs)):
        print(
            f"{name:22} {len(mm):2} pairs: median {np.median(mm):.2f} mm, largest {max(mm):.2f} mm, "
            f"{sum(error > 0.5 for error in mm)} over 0.5 mm"
        )
    if np.percentile(ours, 95) > 0.5:
        raise SystemExit("Below the target of 0.5 mm")


if __name__ == "__main__":
    main()
