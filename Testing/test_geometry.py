from unittest.mock import patch

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from gliomakit import Volume
from gliomakit.core.itk import from_itk, to_itk
from gliomakit.core.resample import average_onto, resample, resample_like
from gliomakit.core.volume import Grid, packed
from gliomakit.prepare.coarse import coarsened
from gliomakit.prepare.morphology import distance_mm, filled
from Testing.prepare_cases import affine_of

SLOPE = np.array([0.3, -1.1, 0.7])


def ramp_on(grid):
    return Volume((grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) @ SLOPE).astype(np.float32), grid.affine)


@pytest.mark.parametrize("shape", [(3, 4), (3, 2), (6,)])
def test_points_without_three_coordinates_each_are_refused(shape):
    with pytest.raises(ValueError):
        Grid((2, 2, 2), np.eye(4)).to_ras(np.ones(shape))


@given(st.integers(0, 999), st.sampled_from([0, 0.019]))
def test_resampling_keeps_a_ramp_in_world_space(seed, shear):
    source = Grid((30, 32, 34), affine_of(seed, shear))
    affine = affine_of(seed + 1) @ np.diag([0.5, 0.5, 0.5, 1])
    affine[:3, 3] = source.corners_ras.mean(axis=0)
    target = Grid((3, 4, 2), affine)
    for method in (resample, average_onto):
        np.testing.assert_allclose(method(ramp_on(source), target).array, ramp_on(target).array, atol=1e-3)


@given(st.integers(0, 999))
def test_the_canonical_order_holds_the_same_anatomy_and_goes_back_exactly(seed):
    volume = ramp_on(Grid((5, 6, 7), affine_of(seed)))
    volume.array[1, 2, 3] = np.nan
    canonical = volume.canonical()
    assert (np.diag(canonical.affine) > 0).all()
    np.testing.assert_array_equal(resample(canonical, volume.grid).array, volume.array)


@given(st.integers(0, 999), st.booleans(), st.sampled_from([1, 150, 10**6]))
def test_parallel_grids_are_resampled_as_itk_does_in_slabs_of_any_size(seed, nearest, slab_voxels):
    rng = np.random.default_rng(seed)
    volume = Volume(rng.normal(size=(7, 8, 9)).astype(np.float32), affine_of(seed))
    volume.array[3, 4, 5] = np.nan
    step = np.eye(4)
    step[:3, :3] = rng.permutation(np.eye(3)) * rng.uniform(0.3, 2, 3) * rng.choice([-1, 1], 3)
    step[:3, 3] = rng.uniform(2, 5, 3)
    grid = Grid((9, 5, 6), volume.affine @ step)
    like = to_itk(Volume(np.zeros(grid.shape, np.float32), grid.affine))
    interpolator = sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear
    expected = from_itk(sitk.Resample(to_itk(volume), like, sitk.Transform(), interpolator, np.nan))
    with patch("gliomakit.core.resample._SLAB_VOXELS", slab_voxels):
        np.testing.assert_allclose(resample(volume, grid, nearest=nearest).array, expected.array, atol=1e-3)


@given(st.integers(0, 999), st.permutations(range(3)), st.sampled_from("CF"))
def test_a_part_in_another_voxel_order_goes_back_to_its_place(seed, order, layout):
    whole = ramp_on(Grid((5, 6, 7), affine_of(seed)))
    whole = whole.with_array(whole.array.copy(layout))
    part = whole.crop(np.s_[1:4, 5:1:-1, :3]).transposed(order)
    back = resample_like(part.with_array(packed(part.array)), whole, nearest=True, outside=0)
    expected = np.zeros_like(whole.array)
    expected[1:4, 2:, :3] = whole.array[1:4, 2:, :3]
    np.testing.assert_array_equal(back.array, expected)
    assert back.grid.matches(whole.grid) and back.array.strides == whole.array.strides


@given(st.integers(0, 999), st.floats(0.5, 4))
def test_another_spacing_keeps_the_center_the_extent_and_a_ramp(seed, spacing_mm):
    grid = Grid((12, 13, 14), affine_of(seed))
    other = grid.with_spacing(spacing_mm)
    np.testing.assert_allclose(other.corners_ras.mean(axis=0), grid.corners_ras.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(other.spacing_mm * other.shape, grid.spacing_mm * grid.shape, atol=0.51 * spacing_mm)
    coarse = coarsened(ramp_on(grid), spacing_mm)
    np.testing.assert_allclose(coarse.array, ramp_on(coarse.grid).array, atol=1e-3)


@given(st.integers(0, 999))
def test_bounded_distances_and_filled_holes_equal_scipys_on_uneven_voxels(seed):
    noise = np.random.default_rng(seed).random((14, 15, 12))
    mask = Volume(noise <= max(0.005, noise.min()), affine_of(seed))
    exact, ours = ndimage.distance_transform_edt(~mask.array, mask.grid.spacing_mm), distance_mm(mask, 7)
    np.testing.assert_allclose(ours[exact <= 7], exact[exact <= 7], rtol=1e-5)
    assert (ours[exact > 7] > 7).all()
    np.testing.assert_array_equal(filled(mask.with_array(noise < 0.7)).array, ndimage.binary_fill_holes(noise < 0.7))
