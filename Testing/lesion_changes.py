"""Simulated rescans and lesion changes of real patients, for the lesion check's tests and benchmark."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from gliomakit.core.case import Origin
from gliomakit.core.labels import Zone
from gliomakit.core.points import NO_POINTS
from gliomakit.core.resample import average_onto, resample
from gliomakit.core.volume import Volume, bounding_box
from gliomakit.export.plan import MAP_LEGEND, Plan, regions_of
from gliomakit.io.images import read_volume
from gliomakit.prepare.coarse import coarsened

CONTRASTS = ("t1ce", "t1", "t2", "flair")
CHANGES = ("core cavity", "core cavity with blood and air", "whole cavity", "gone", "expanded", "infiltrating")
_BLOOD_LEVELS = {"t1ce": 1.0, "t1": 1.0, "t2": 0.8, "flair": 1.2}  # acute blood, relative to the median of the brain


@dataclass(frozen=True, eq=False)
class LabelledPatient:
    """Skull-stripped `images` by contrast and BraTS `labels`, on one grid of 2 mm voxels."""

    images: dict[str, Volume]
    labels: Volume

    def make_plan(self, contrast):
        regions = regions_of(self.labels.with_array(np.uint8(self.labels.array > 0) * 2), MAP_LEGEND)
        return Plan("case", self.images[contrast], regions, NO_POINTS, None, None, Origin())


def read_patient(directory, labels_path):
    images = {contrast: read_volume(directory / f"{contrast}.nii.gz") for contrast in CONTRASTS}
    brain = images["t1ce"].array != images["t1ce"].array[0, 0, 0]
    box = bounding_box(brain, 8)
    images = {name: coarsened(one.with_array(one.array * brain).crop(box), 2) for name, one in images.items()}
    return LabelledPatient(images, resample(read_volume(labels_path), images["t1ce"].grid, nearest=True))


def simulate_rescan(image, seed, slice_mm=2):
    """Another gain and gamma, shading of about ±20%, 5% Rician noise, and a residual misregistration of 1 mm."""
    rng, shape = np.random.default_rng(seed), image.grid.shape
    values = (np.maximum(image.array, 0) / np.median(image.array[image.array > 0])) ** rng.uniform(0.8, 1.25)
    slope, shift = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
    position = np.meshgrid(*(np.linspace(-1, 1, size) for size in shape), indexing="ij", sparse=True)
    values = values * np.exp(
        sum(0.2 * s * x + rng.uniform(-0.1, 0.1) * x * x for s, x in zip(slope, position, strict=True))
    )
    affine = image.affine.copy()
    affine[:3, 3] += shift
    scan = average_onto(Volume(values, affine), image.grid.with_spacing((2, 2, slice_mm)), 2).finite()
    real, imaginary = rng.normal(0, 0.05, (2, *scan.grid.shape))
    return scan.with_array(np.float32(400 * np.hypot(scan.array + real, imaginary)))


def simulate_change(patient, contrast, change):
    """The image of `contrast` after one of `CHANGES`. The core is labels 1 and 4, or the lesion if they are absent."""
    image, labels = patient.images[contrast], patient.labels.array
    values, lesion = image.array, labels > 0
    core = np.isin(labels, (Zone.NECROSIS, Zone.ENHANCING))
    core = ndimage.binary_fill_holes(core) if core.any() else lesion
    brain = ndimage.binary_erosion(patient.images["t1ce"].array > 0)
    tissue_level = np.median(values[brain & ~lesion])
    if change == "expanded":  # 1.3 times the diameter of the core, displacing the tissue within 30 mm
        index = np.indices(values.shape, np.float32)
        offset = index - np.reshape(ndimage.center_of_mass(core), (3, 1, 1, 1))
        weight = np.clip(1.3 - ndimage.distance_transform_edt(~core, 2) / 23, 0, 1) * brain
        warped = ndimage.map_coordinates(values, index - offset * weight * (1 - 1 / 1.3), order=1)
        return image.with_array(warped)
    if change == "infiltrating":  # the core's rim advances by 6 mm, displacing nothing
        mask = (ndimage.distance_transform_edt(~core, 2) <= 6) & ~core & brain
        rim = labels == Zone.ENHANCING
        filling = np.median(values[rim if rim.any() else core])
    elif change == "gone":  # the other hemisphere's tissue
        mask, flip = ndimage.binary_dilation(lesion) & brain, np.abs(image.affine[0, :3]).argmax()
        filling = np.where(np.flip(brain & ~mask, flip), np.flip(values, flip), tissue_level)
    else:
        mask = lesion if change == "whole cavity" else core
        deep = ndimage.binary_erosion(brain, iterations=6) & ~lesion
        ratio = patient.images["t2"].array[deep] / np.maximum(patient.images["flair"].array[deep], 1)
        filling = np.full(values.shape, np.median(values[deep][ratio > np.percentile(ratio, 99)]))
        if "blood" in change:  # supine: blood in the posterior 30%, air in the anterior 20%
            anterior = np.tensordot(image.affine[1, :3], np.indices(values.shape), 1)
            blood_top, air_bottom = np.percentile(anterior[mask], (30, 80))
            filling[anterior < blood_top] = _BLOOD_LEVELS[contrast] * tissue_level
            filling[anterior > air_bottom] = 0
    weight = ndimage.gaussian_filter(np.float32(mask), 0.5)
    return image.with_array(np.float32(values + weight * (filling - values)))
