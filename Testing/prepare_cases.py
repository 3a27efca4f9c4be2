"""What the tests and benchmarks of preparation share."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from gliomakit.core.case import Case, Outline
from gliomakit.core.resample import average_onto, resample
from gliomakit.core.volume import transform_points
from gliomakit.phantom.patient import make_patient, mix_tissues
from gliomakit.prepare.pipeline import Recipe, prepare_case


@cache
def patient(seed=0, skull=False):
    return make_patient(seed, skull=skull, spacing_mm=(2, 2, 2.5))


def phantom_case(*roles, seed=0, skull=False, segments=None, **images):
    """The phantom with these contrasts and a plain outline. Keywords add or replace images."""
    made = patient(seed, skull)
    outline = Outline({1: made.zones.array > 0} if segments is None else segments, made.zones.grid)
    return Case("phantom", {role: made.images[role] for role in roles} | images, outline)


def make_healthy_images(*roles):
    """Return skull-stripped images of the phantom without its lesion."""
    phantom, rng = patient(), np.random.default_rng(0)
    levels = {"t1c": (600, 470, 140), "t2": (380, 540, 1250), "flair": (430, 530, 90)}
    images = {}
    for role in roles:
        tissue_levels = dict(zip(("white", "gray", "csf"), levels[role], strict=True))
        clean = mix_tissues(phantom.head, replace(phantom.lesion, tissues={}), tissue_levels)
        images[role] = phantom.brain.with_array(phantom.brain.array * np.abs(rng.normal(clean, 12)))
    return images


def prepared(case, **changes):
    return prepare_case(replace(case, **changes), Recipe())


def affine_of(seed, shear=0.0):
    rng = np.random.default_rng(seed)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(rng=rng).as_matrix() * rng.uniform(0.6, 3, 3) * rng.choice([-1, 1], 3)
    affine[:3, 1] += shear * affine[:3, 0]
    affine[:3, 3] = rng.uniform(-90, 90, 3)
    return affine


def motion(seed, center=(0, 0, 0), shift_mm=12, turn_deg=10):
    """A shift and a turn about `center` of exactly these sizes, in random directions."""
    along, axis = (vector / np.linalg.norm(vector) for vector in np.random.default_rng(seed).normal(size=(2, 3)))
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(axis * turn_deg, degrees=True).as_matrix()
    matrix[:3, 3] = center - matrix[:3, :3] @ center + along * shift_mm
    return matrix


def brain_points(stripped):
    sparse = stripped.crop((slice(None, None, 4),) * 3)
    return sparse.grid.to_ras(np.argwhere(sparse.array > 0))


def error_mm(matrix, points):
    """How far a matrix that should be the identity carries the points, on average."""
    return float(np.linalg.norm(transform_points(matrix, points) - points, axis=1).mean())


def zones_on(case, grid):
    return resample(case.zones, grid, nearest=True).array if case.zones else np.zeros(grid.shape, np.uint8)


def dice(one, other):
    return 2 * np.count_nonzero(one & other) / (np.count_nonzero(one) + np.count_nonzero(other))


def degrade_to_slab(image, end_ras):
    """Return a shaded sagittal slab of 6 mm slices, which ends 20 mm to the right of `end_ras`."""
    image = image.canonical()
    slab = average_onto(image, image.grid.with_spacing((6, 1, 1)))
    slab = slab.crop(np.s_[: slab.grid.nearest_voxel(np.add(end_ras, (20, 0, 0)))[0] + 1, :, :])
    return slab.with_array(slab.array * np.linspace(0.5, 1.5, slab.grid.shape[1], dtype=np.float32)[:, None])
