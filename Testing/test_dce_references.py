"""DCE against the OSIPI reference curves, with OSIPI's tolerances, and against ROCKETSHIP's fits of a real slice."""

import csv

import nibabel as nib
import numpy as np
import pytest
from scipy.stats import spearmanr

from gliomakit.core.volume import Volume
from gliomakit.parametric.dce import fit_dce
from gliomakit.parametric.dce_aif import parker_blood_mm
from gliomakit.parametric.dce_maps import Acquisition, DceOptions, dce_maps
from gliomakit.parametric.dce_signal import concentration_mm, fit_t1


def cases(data, name):
    with (data / "osipi" / f"{name}.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert rows
    return [{k.strip(): np.array(v.split(), float).squeeze() for k, v in row.items() if k != "label"} for row in rows]


@pytest.mark.parametrize(("name", "to_per_s"), [("t1_brain_data", 1), ("t1_quiba_data", 1000)])
def test_r1_meets_every_osipi_case(data, name, to_per_s):
    for case in cases(data, name):
        r1 = 1 / fit_t1(case["s"], case["FA"], case["TR"])
        np.testing.assert_allclose(r1, case["R1"] * to_per_s, atol=0.05, rtol=0.05)


def test_r1_meets_every_osipi_prostate_case_with_and_without_b1(data):
    for case in cases(data, "t1_prostate_data"):
        for scale, column in ((1, "T1 nonlinear"), (case["B1"] / 100, "T1 nonlinear B1cor")):
            r1 = 1 / fit_t1(case["s"], scale * case["FA"], case["TR"] / 1000)
            np.testing.assert_allclose(r1, 1000 / case[column], atol=0.05, rtol=0.05)


def test_concentration_meets_every_osipi_case(data):
    for case in cases(data, "SI2Conc_data"):
        baseline = case["s"][1 : int(case["numbaselinepts"])].mean()
        found = concentration_mm(case["s"], baseline, case["T1base"], case["FA"], case["TR"], case["r1"])
        np.testing.assert_allclose(found, case["conc"], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "atol", "rtol"), [("ParkerAIF_ref", 1e-4, 0.01), ("ParkerAIF_ref_with_delay", 0.1, 0.1)]
)
def test_the_population_aif_meets_every_osipi_case(data, name, atol, rtol):
    minutes, blood, delay_s = np.array([(c["time"], c["Cb"], c["delay"]) for c in cases(data, name)]).T
    np.testing.assert_allclose(parker_blood_mm(60 * minutes - delay_s), blood, atol=atol, rtol=rtol)


@pytest.mark.parametrize(("name", "shift"), [("tofts", 0), ("tofts", 10), ("extended_tofts", 0), ("extended_tofts", 5)])
def test_tofts_fits_meet_every_osipi_case(data, name, shift):
    for case in cases(data, f"dce_DRO_data_{name}"):
        curve = np.pad(case["C"], (shift, 0))[: len(case["t"])]
        for fit in (fit_dce(curve, case["ca"], case["t"]), fit_dce(curve, case["ca"], case["t"], model=name)):
            np.testing.assert_allclose(fit.ktrans, case["Ktrans"], atol=0.005, rtol=0.1)
            np.testing.assert_allclose(fit.ve, case["ve"], atol=0.05)
            np.testing.assert_allclose(fit.vp, case.get("vp", 0), atol=0.025)
            np.testing.assert_allclose(fit.bat, case["t"][shift], atol=1)


@pytest.mark.parametrize("delay", [0, 5])
@pytest.mark.parametrize("model", ["extended_tofts", "nested", "patlak"])
def test_every_model_meets_every_osipi_patlak_case(data, delay, model):
    for case in cases(data, f"patlak_sd_0.02_delay_{delay}"):
        fit = fit_dce(case["C_t"], case["cp_aif"], case["t"], model=model)
        np.testing.assert_allclose(fit.ktrans, case["ps"], atol=0.005, rtol=0.1)
        np.testing.assert_allclose(fit.vp, case["vp"], atol=0.025)
        np.testing.assert_allclose(fit.bat, delay, atol=1)


@pytest.fixture(scope="module")
def real_slice(data):
    """The files state different positions for one voxel grid, so they are read by index."""

    def read(name):
        return nib.load(data / "dce_brain" / f"{name}.nii").get_fdata().reshape(86, 86, 1, -1)

    def fit(model, drawn):
        affine = np.diag([2.11, 2.11, 5, 1])
        series = Acquisition(Volume(read("Dynamic_t1w"), affine), np.array([15.0]), np.array([0.00829]))
        t1 = Volume(read("T1_map_t1_fa_fit_fa10")[..., 0] / 1000, affine)
        aif = Volume(read("T1_AIF_roi")[..., 0] > 0, affine) if drawn else "auto"
        return dce_maps(series, 15.84 * np.arange(64), t1, DceOptions(aif, model=model, motion=not drawn)).maps

    def compare(model, theirs, drawn=True):
        maps = fit(model, drawn)
        for role, name in (("ktrans", "Ktrans"), ("vp", "vp")):
            ours, published = maps[role].array, read(f"Dyn-1_{theirs}_fit_{name}")[..., 0]
            both = (read("T1_brain_roi")[..., 0] > 0) & np.isfinite(ours) & (published != 0)
            assert both.sum() > 2800
            yield np.median(ours[both]) / np.median(published[both]), spearmanr(ours[both], published[both])[0]

    return compare


@pytest.mark.parametrize(
    ("model", "theirs", "within", "least_rank"),
    [("patlak", "patlak", 0.1, 0.97), ("nested", "patlak", 0.1, 0.9), ("extended_tofts", "ex_tofts", 0.25, 0.9)],
)
def test_the_real_slice_agrees_with_its_published_fits(real_slice, model, theirs, within, least_rank):
    for ratio, rank_correlation in real_slice(model, theirs):
        assert ratio == pytest.approx(1, abs=within)
        assert rank_correlation > least_rank


def test_the_defaults_take_no_enhancement_for_motion_and_rank_the_real_slice_as_published(real_slice):
    assert all(rank_correlation > 0.93 for _, rank_correlation in real_slice("nested", "patlak", drawn=False))
