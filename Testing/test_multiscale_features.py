"""The cells of a map and the features of its own method, against closed forms. All is synthetic."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gliomakit.core.case import Origin
from gliomakit.core.volume import Volume
from gliomakit.features.multiscale import scale_features, smoother
from gliomakit.mapping.lattice import cells_of, tissue_on
from gliomakit.prepare.pipeline import PreparedCase
from Testing.prepare_cases import affine_of

seeds = st.integers(0, 999)
spacings = st.tuples(*[st.floats(1, 3)] * 3)


def case_of(seed, shear=0.0):
    """A ragged brain, whose T2 is 7."""
    brain = Volume(np.random.default_rng(seed).random((9, 10, 8)) < 0.6, affine_of(seed, shear))
    t2 = brain.with_array(np.full(brain.grid.shape, 7, np.float32))
    return PreparedCase("case", {"t2": t2}, brain, None, t2, "t2", Origin(), [], nawm=brain)


@given(seeds, spacings, st.sampled_from([0, 0.019]))
def test_a_voxel_lies_in_its_cell_whether_it_is_asked_for_alone_or_in_a_mask(seed, spacing_mm, shear):
    case = case_of(seed, shear)
    voxels, cells = np.argwhere(case.brain.array), cells_of(case, spacing_mm, case.brain.array)
    own = cells.indices[cells.of_voxel]
    assert np.abs(cells.grid.to_index(case.brain.grid.to_ras(voxels)) - own).max() <= 0.5011
    alone = cells_of(case, spacing_mm, voxels[-1:])
    np.testing.assert_allclose(alone.grid.to_ras(alone.indices), cells.grid.to_ras(own[-1:]), atol=1e-9)


@given(seeds, spacings)
def test_a_cell_holds_the_mean_of_its_brain_however_little_that_is(seed, spacing_mm):
    case = case_of(seed)
    share, (means,) = tissue_on(case, ["t2"], cells_of(case, spacing_mm, case.brain.array).grid)
    np.testing.assert_allclose(means, np.where(share > 0, 7, 0), rtol=1e-5)


@given(seeds, spacings)
def test_the_means_of_a_ramp_are_its_value(seed, spacing_mm):
    ramp = np.tensordot(np.random.default_rng(seed).normal(size=3), np.indices((23,) * 3), 1)
    fine, coarse, _, _ = scale_features(ramp, smoother(np.ones_like(ramp), spacing_mm))
    np.testing.assert_allclose([fine[11, 11, 11], coarse[11, 11, 11]], ramp[11, 11, 11], atol=1e-9)


@given(seeds, st.floats(1, 50), st.floats(-9, 9))
def test_gain_and_offset_move_the_features_as_their_formulas_say(seed, gain, offset):
    rng = np.random.default_rng(seed)
    image, smooth = 10 * rng.normal(size=(12, 13, 6)), smoother(rng.uniform(0.2, 1, (12, 13, 6)), (1.2, 1.2, 2))
    fine, coarse, detail, fineness = scale_features(image, smooth)
    expected = [gain * fine + offset, gain * coarse + offset, detail + np.log(gain), fineness]
    np.testing.assert_allclose(scale_features(gain * image + offset, smooth), expected, atol=1e-4)


@given(seeds)
def test_the_features_turn_with_the_slice_and_ignore_what_is_no_brain(seed):
    rng = np.random.default_rng(seed)
    image, brain = rng.normal(size=(12, 12, 6)), (rng.random((12, 12, 6)) < 0.7).astype(float)
    features = scale_features(image, smoother(brain, (1.2, 1.2, 2)))
    turned = scale_features(np.rot90(np.where(brain, image, 1e3)), smoother(np.rot90(brain), (1.2, 1.2, 2)))
    np.testing.assert_allclose(turned, np.rot90(features, axes=(1, 2)), atol=1e-9)
