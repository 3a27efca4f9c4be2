"""Perpendicular diameters against closed forms, and on real outlines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume, bounding_box
from gliomakit.io.images import read_volume
from gliomakit.response.diameters import measure_diameters

CENTER = np.array([31.3, -17.6, 12.2])
GRIDS = {
    "1 mm": ((1, 1, 1), (0, 0, 0)),
    "thick slices": ((0.6, 0.6, 4), (0, 0, 0)),
    "oblique and anisotropic": ((0.8, 1.2, 3), (15, -10, 25)),
    "sagittal": ((1, 1, 1.5), (0, 90, 0)),
}


def shape(inside, spacing=(1, 1, 1), degrees=(0, 0, 0), width_mm=64):
    """The mask of `inside(x, y, z)`, in mm from CENTER."""
    size = np.ceil(width_mm / np.array(spacing)).astype(int)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing
    affine[:3, 3] = CENTER - affine[:3, :3] @ (size // 2 - 0.2)
    ras = Grid(tuple(size), affine).to_ras(np.moveaxis(np.indices(size), 0, -1))
    return Volume(inside(*np.moveaxis(ras - CENTER, -1, 0)), affine)


def ellipsoid(a, b, c, turn=0.0):
    cos, sin = np.cos(turn), np.sin(turn)
    return lambda x, y, z: ((cos * x + sin * y) / a) ** 2 + ((cos * y - sin * x) / b) ** 2 + (z / c) ** 2 <= 1


def ring(outer, inner):
    return lambda x, y, z: (np.hypot(x, y) <= outer) & (np.hypot(x, y) > inner) & (np.abs(z) < 8)


def assert_crossing_and_inside(found, mask):
    long, short = (np.diff(line, axis=0)[0] for line in (found.long_ras, found.short_ras))
    assert abs(long @ short) <= np.sin(np.radians(5.01)) * found.product_mm2
    assert np.ptp([found.long_ras[:, 2], found.short_ras[:, 2]]) < 1e-6
    shares = np.linalg.solve(np.column_stack([long, -short])[:2], (found.short_ras[0] - found.long_ras[0])[:2])
    assert ((shares > -1e-6) & (shares < 1 + 1e-6)).all()
    near = mask.with_array(ndimage.binary_dilation(mask.array, np.ones((3, 3, 3))))
    assert all(near.at(np.linspace(*line, 100)).all() for line in (found.long_ras, found.short_ras))


@pytest.mark.parametrize("grid", GRIDS)
def test_an_ellipsoid_gives_its_axial_axes_on_any_grid(grid):
    mask = shape(ellipsoid(22, 12, 27, turn=0.6), *GRIDS[grid])  # its longest axis is not axial
    found = measure_diameters(mask)
    assert (found.long_mm, found.short_mm) == pytest.approx((44, 24), abs=1)
    tips = CENTER[:2] + np.outer([-22, 22], [np.cos(0.6), np.sin(0.6)])
    assert np.sort(found.long_ras[:, :2], axis=0) == pytest.approx(tips, abs=3.5)
    assert found.measurable
    assert_crossing_and_inside(found, mask)


@given(st.floats(6, 16), st.floats(0.4, 1), st.floats(0, 3.14), st.floats(-30, 30))
def test_any_ellipsoid_is_measured_to_a_voxel(a, ratio, turn, tilt):
    found = measure_diameters(shape(ellipsoid(a, a * ratio, 6, turn), degrees=(tilt, 0, 0), width_mm=36))
    assert (found.long_mm, found.short_mm) == pytest.approx((2 * a, 2 * a * ratio), abs=1)


@pytest.mark.parametrize("grid", GRIDS)
def test_a_thick_ring_is_measured_beside_its_hole(grid):
    mask = shape(ring(20, 10), *GRIDS[grid])
    found = measure_diameters(mask)
    tangent = 2 * np.sqrt(20**2 - 10**2)
    assert (found.long_mm, found.short_mm) == pytest.approx((tangent, tangent), abs=1.5)
    assert_crossing_and_inside(found, mask)


def test_the_rim_of_a_cavity_is_not_measurable_but_a_nodule_on_it_is():
    def rim(x, y, z):
        return ellipsoid(23, 23, 23)(x, y, z) & ~ellipsoid(20, 20, 20)(x, y, z)

    assert not measure_diameters(shape(ring(23, 20))).measurable
    assert not measure_diameters(shape(rim)).measurable  # though its top slice is a wide disk
    found = measure_diameters(shape(lambda x, y, z: rim(x, y, z) | ellipsoid(7, 7, 7)(x - 22, y, z)))
    assert found.measurable
    assert found.short_mm == pytest.approx(14, abs=2.5)
    assert found.long_mm < 21  # a chord along the rim would be over 30 mm


@pytest.mark.parametrize(
    ("radii", "spacing", "measurable"),
    [
        ((15, 5.5, 8), (1, 1, 1), True),
        ((15, 4.4, 8), (1, 1, 1), False),
        ((15, 15, 3), (1, 1, 5), False),  # on one slice
        ((15, 6, 15), (1, 1, 7), False),  # under twice the slice thickness
        ((0.6, 0.6, 0.6), (1, 1, 1), False),  # one voxel
    ],
)
def test_measurable_means_10_mm_both_ways_and_more_than_one_slice(radii, spacing, measurable):
    assert measure_diameters(shape(ellipsoid(*radii), spacing, width_mm=40)).measurable == measurable


def test_the_order_of_voxels_does_not_matter():
    mask = shape(lambda x, y, z: ellipsoid(14, 7, 9, 1)(x, y, z) | ellipsoid(6, 6, 6)(x - 8, y, z), width_mm=40)
    other = mask.transposed((2, 0, 1)).crop((slice(None, None, -1), slice(None), slice(None, None, -1)))
    assert measure_diameters(other).long_ras == pytest.approx(measure_diameters(mask).long_ras)


def test_real_tumors_keep_their_size_on_a_tilted_grid(data):
    changes = []
    for path in sorted((data / "glioma_labels").glob("*.nii.gz")):
        labels = read_volume(path)
        if (labels.array == 4).sum() < 1000:
            continue
        mask = labels.with_array(labels.array == 4).crop(bounding_box(labels.array == 4, 10))
        tilt = np.eye(4)
        tilt[:3, :3] = Rotation.from_euler("xyz", (6, -4, 9), degrees=True).as_matrix()
        tilt[:3, 3] = (np.eye(3) - tilt[:3, :3]) @ mask.grid.corners_ras.mean(axis=0)
        tilted = resample(mask, Grid(mask.grid.shape, tilt @ mask.affine))
        found = measure_diameters(mask)
        assert_crossing_and_inside(found, mask)
        changes.append(abs(measure_diameters(tilted).product_mm2 / found.product_mm2 - 1))
    print(
        f"{len(changes)} tumors: the product changes by {np.median(changes):.1%} (median), {max(changes):.1%} at most"
    )
    assert len(changes) >= 8
    assert max(changes) < 0.2  # PD starts at 0.25
