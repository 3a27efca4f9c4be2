"""The kinetic fit and its inputs, on synthetic curves."""

import numpy as np
import pytest

from gliomakit.core.errors import InputError
from gliomakit.parametric.dce import FitStatus, Kinetics, fit_dce
from gliomakit.parametric.dce_aif import baseline_frames, find_arteries, parker_blood_mm, population_aif
from gliomakit.parametric.dce_signal import concentration_mm, correct_flip_angles, fit_t1, spgr_signal
from Testing.dce_curves import SHAPES, TIMES_S, make_curves, median_errors


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if "jump" not in shape])
def test_parameters_come_back_from_an_input_known_only_at_the_frames(shape):
    curves, aif, truth = make_curves(shape, 300, seed=7)
    errors = median_errors(vars(fit_dce(curves, aif, TIMES_S)), truth)
    assert errors["ktrans"] < 0.025
    assert errors["ve"] < 0.02
    assert errors["vp"] < (0.06 if shape == "slow injection" else 0.045)
    assert errors["bat"] < 0.7


def test_without_noise_and_with_fine_frames_every_curve_is_nearly_exact():
    times_s = np.arange(0, 300.0)
    curves, aif, truth = make_curves("Parker", 100, noise_mm=0, times_s=times_s)
    fit = fit_dce(curves, aif, times_s)
    for name in ("ktrans", "ve", "vp"):
        np.testing.assert_allclose(getattr(fit, name), truth[name], rtol=0.02)
    np.testing.assert_allclose(fit.bat, truth["bat"], atol=0.1)
    np.testing.assert_allclose(fit.kep, fit.ktrans / fit.ve, rtol=1e-4)


def test_frames_may_be_uneven_and_start_at_any_time():
    times_s = np.r_[0:90:3.0, 90:400:15.0]
    curves, aif, truth = make_curves("Parker", 60, times_s=times_s)
    assert max(median_errors(vars(fit_dce(curves, aif, times_s + 50_000)), truth).values()) < 0.1


def test_tissue_that_enhances_before_the_input_has_a_negative_arrival():
    curves, _, truth = make_curves("Parker", 20, onset_s=30)
    _, later_aif, _ = make_curves("Parker", 1, onset_s=39)
    assert np.median(fit_dce(curves, later_aif, TIMES_S).bat - truth["bat"]) == pytest.approx(-9, abs=0.5)


def test_results_keep_the_shape_and_do_not_depend_on_the_order_of_the_curves():
    curves, aif, _ = make_curves("Parker", 120)
    block, backward = fit_dce(curves.reshape(4, 5, 6, -1), aif, TIMES_S), fit_dce(curves[::-1], aif, TIMES_S)
    assert block.ktrans.shape == (4, 5, 6)
    np.testing.assert_allclose(block.ktrans.ravel(), backward.ktrans[::-1], rtol=1e-3)
    assert fit_dce(curves[0], aif, TIMES_S).vp.shape == ()
    assert fit_dce(curves[:0], aif, TIMES_S).vp.shape == (0,)


def test_a_missing_value_spoils_only_its_own_curve_and_a_flat_curve_gives_zero():
    curves, aif, truth = make_curves("Parker", 80)
    curves[0, 9], curves[1, 3], curves[2] = np.nan, np.inf, 0
    fit = fit_dce(curves, aif, TIMES_S)
    assert np.isnan(fit.ktrans[:2]).all()
    assert fit.status[:3].tolist() == [FitStatus.NO_DATA, FitStatus.NO_DATA, FitStatus.NO_ENHANCEMENT]
    assert (fit.ktrans[2], fit.vp[2], fit.r2[2]) == (0, 0, 0)
    np.testing.assert_allclose(fit.ktrans[3:], truth["ktrans"][3:], rtol=0.2)


def test_nested_selection_finds_the_model_that_made_each_curve():
    times_s = np.arange(0, 300, 2.0)
    leaky, aif, _ = make_curves("Parker", 200, noise_mm=0, times_s=times_s)
    area = (np.cumsum(aif) - aif / 2) * 2 / 60
    made = [0 * leaky, 0 * leaky + 0.02 * aif, 0 * leaky + 0.02 * aif + 0.01 * area, leaky]
    fit = fit_dce(made + np.random.default_rng(0).normal(0, 0.01, (4, *leaky.shape)), aif, times_s, model="nested")
    for kinetics in Kinetics:
        assert (fit.model[kinetics] == kinetics).mean() > 0.9
    assert np.isfinite([fit.ktrans, fit.vp, fit.bat]).all()
    assert np.isnan(fit.ve[: Kinetics.EXTENDED_TOFTS]).all()


def test_a_bolus_that_spreads_out_in_the_vessels_is_no_leak():
    times_s = np.arange(0, 300, 2.0)
    aif = parker_blood_mm(times_s - 30)
    spread = np.convolve(aif, np.exp(-times_s / 6) / np.exp(-times_s / 6).sum())[: len(aif)]
    fit = fit_dce(
        0.015 * spread + np.random.default_rng(0).normal(0, 0.002, (50, len(aif))), aif, times_s, model="nested"
    )
    assert fit.ktrans.max() < 0.005


def test_a_voxel_of_a_third_or_more_blood_is_no_leak_but_a_fast_leak_is():
    """Blood's signal saturates, so a voxel that it partly fills has a flattened first pass."""
    fine_s = np.arange(0, 360, 0.1)
    blood = parker_blood_mm(fine_s - 32)
    signal = spgr_signal(1 / 1.4 + 3.6 * blood[::60], 20, 0.005)
    edges = concentration_mm(signal[0] + np.outer([0.3, 0.5, 0.7], signal - signal[0]), signal[0], 1.4, 20, 0.005, 3.6)
    leaky = (0.08 * blood + 0.4 * np.convolve(blood, np.exp(-2 * fine_s / 60))[:3600] / 600)[::60] / 0.58
    fit = fit_dce(np.vstack([edges, leaky]), blood[::60] / 0.58, TIMES_S, model="nested")
    assert fit.ktrans[:3].max() < 0.02
    assert fit.ktrans[3] == pytest.approx(0.4, rel=0.15)


def test_an_arrival_beyond_the_search_is_marked():
    curves, aif, _ = make_curves("Parker", 25, noise_mm=0)
    assert (fit_dce(curves, aif, TIMES_S).status == FitStatus.FITTED).all()
    assert (fit_dce(np.pad(curves, ((0, 0), (3, 0)))[:, :60], aif, TIMES_S).status == FitStatus.ARRIVAL_AT_LIMIT).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"times_s": TIMES_S / 60}, "in seconds"),
        ({"times_s": TIMES_S * 1000}, "in seconds"),
        ({"times_s": TIMES_S[::-1]}, "must increase"),
        ({"aif": np.zeros(60)}, "no bolus"),
        ({"aif": np.ones(59)}, "same number of frames"),
        ({"model": "2cxm"}, "Choose one of"),
    ],
)
def test_bad_input_is_refused(change, message):
    curves, aif, _ = make_curves("Parker", 2)
    with pytest.raises(InputError, match=message):
        fit_dce(**{"concentration": curves, "aif": aif, "times_s": TIMES_S} | change)


@pytest.mark.parametrize("errors", [(0, 0, 0, 0, 0), (0, -0.05, 0, 0.04, 0.01)])
def test_flip_angles_are_corrected_where_they_are_off(errors):
    rng, nominal = np.random.default_rng(0), np.array([5.0, 10, 15, 20, 30])
    true, t1_s = nominal * np.exp(errors), rng.choice([0.9, 1.4, 3.8], 1000)
    signals = 15_000 * spgr_signal(1 / t1_s[:, None], true, 0.005) + rng.normal(0, 3, (1000, 5))
    found = correct_flip_angles(signals, nominal, 0.005)
    np.testing.assert_allclose(found, true, rtol=0.01)
    assert np.median(fit_t1(signals, found, 0.005) / t1_s) == pytest.approx(1, abs=0.005)


def test_impossible_signals_give_no_t1_and_no_concentration():
    assert np.isnan(fit_t1([[0, 0, 0], [np.nan, 1, 1], [1, 10, 100]], [5, 10, 20], 0.005)).all()
    assert np.isnan(concentration_mm(np.array([-5.0, 1e5]), 100, 1.0, 20, 0.005, 3.6)).all()


@pytest.mark.parametrize(("first_frame", "expected"), [(1, slice(0, 6)), (1.3, slice(1, 6))])
def test_the_baseline_ends_at_the_bolus_and_starts_in_steady_state(first_frame, expected):
    signals = 100 + 100 * make_curves("Parker", 500)[0]
    signals[:, 0] *= first_frame
    assert baseline_frames(signals) == expected


def test_a_series_without_a_bolus_is_refused():
    with pytest.raises(InputError, match="no bolus"):
        baseline_frames(np.random.default_rng(0).normal(100, 10, (5000, 60)))


def test_arteries_are_told_from_veins_tumor_motion_and_noise():
    rng = np.random.default_rng(0)
    artery, vein = (np.tile(parker_blood_mm(TIMES_S - onset_s), (n, 1)) for onset_s, n in ((32, 10), (37, 25)))
    tissue = make_curves("Parker", 300)[0]
    spikes = np.tile(0.4 + 20 * np.isin(np.arange(60), (6, 7, 9, 10)), (10, 1))  # as at a moving edge of fat
    curves = np.vstack([artery, vein, tissue, spikes, rng.normal(2, 3, (20, 60))]) + rng.normal(0, 0.03, (365, 60))
    assert sorted(find_arteries(curves, TIMES_S, 6)) == list(range(10))
    with pytest.raises(InputError, match="--aif population"):
        find_arteries(np.cumsum(np.abs(tissue), axis=1) / 20, TIMES_S, 6)


def test_a_few_stray_voxels_of_a_fine_image_do_not_pass_for_the_artery():
    blood = parker_blood_mm(TIMES_S - 32)
    stray = 2 * np.convolve(blood, np.ones(3) / 3)[:60]
    curves = np.repeat([blood, stray, 0.02 * blood], (600, 10, 200_000), axis=0).astype(np.float32)
    np.testing.assert_allclose(np.median(curves[find_arteries(curves, TIMES_S, 6)], axis=0), blood, atol=1e-5)


def test_the_population_input_is_timed_to_the_tissue():
    blood = parker_blood_mm(TIMES_S - 33.5)
    np.testing.assert_allclose(population_aif(0.03 * blood[None], TIMES_S, 6), blood, atol=0.1)
