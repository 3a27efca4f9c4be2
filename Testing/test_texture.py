import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gliomakit import InputError, texture_features
from gliomakit.features.dost import dost_features
from gliomakit.features.texture import ALGORITHM_OF, BLOCK
from Testing.oracles import features_of, real_windows

windows = arrays(np.int16, (8, 8), elements=st.integers(-3, 3) | st.integers(-2000, 2000))


@pytest.mark.parametrize("levels", [8, 16, 32, 256])
@pytest.mark.parametrize("image", ["TCGA-02-0006/flair", "TCGA-CS-4944/t1ce", "UCSF-PDGM-0004/md"])
def test_features_equal_the_oracles_on_real_windows(data, image, levels):
    real = real_windows(data / "glioma" / f"{image}.nii.gz", 120)
    expected = [features_of(window, levels) for window in real]
    np.testing.assert_allclose(texture_features(real, levels), expected, rtol=1e-9, atol=1e-7)


@given(windows)
def test_features_equal_the_oracles_on_flat_and_tied_windows(window):
    np.testing.assert_allclose(texture_features([window])[0], features_of(window), rtol=1e-9, atol=1e-6)


@given(windows)
def test_glcm_and_dost_ignore_flips_and_quarter_turns(window):
    features = texture_features([window, window[::-1], np.rot90(window)])[:, ALGORITHM_OF != "lbp"]
    np.testing.assert_allclose(features[1:], features[[0, 0]], atol=1e-6)


@given(windows, st.integers(-3, 6), st.integers(-500, 500))
def test_gain_and_offset_change_only_the_mean_and_the_sd(window, doublings, offset):
    gain = 2.0**doublings
    plain, changed = texture_features([window, gain * window + offset])
    np.testing.assert_allclose(changed, [gain * plain[0] + offset, gain * plain[1], *plain[2:]], atol=1e-6)


def test_dost_gives_the_known_vector():
    y, x = np.indices((8, 8))
    features = dost_features(((3 * x + 5 * y + x * y) % 11)[..., None])[:, 0]
    np.testing.assert_allclose(features, [1.525393, 1.784196, 3.976568, 2.624734, 3.390208], atol=1e-6)


def test_a_window_with_nan_spoils_only_its_own_row():
    noise = np.random.default_rng(0).normal(size=(BLOCK + 2, 8, 8))
    noise[1, 2, 3], noise[-1, 0, 0] = np.nan, np.inf
    features = texture_features(noise)
    assert np.flatnonzero(np.isnan(features).any(axis=1)).tolist() == [1, BLOCK + 1]
    np.testing.assert_allclose(features[BLOCK], features_of(noise[BLOCK]), atol=1e-7)


def test_no_windows_give_no_rows_and_other_shapes_are_refused():
    assert texture_features(np.empty((0, 8, 8))).shape == (0, 32)
    with pytest.raises(InputError, match="n, 8, 8"):
        texture_features(np.zeros((3, 9, 9)))
