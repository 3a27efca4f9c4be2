import csv

import numpy as np
import pytest

from gliomakit.core.errors import InputError
from gliomakit.core.volume import Volume
from gliomakit.io.images import read_volume, write_volume
from gliomakit.io.text import write_json
from gliomakit.parametric.dsc import blood_flow, blood_volume, find_bolus, fit_dsc, tumor_burden

TIMES_S = np.arange(0, 90, 1.5)
WHITE, GRAY, TUMOR = slice(0, 1200), slice(1200, 1900), slice(1900, 2000)


def head_signal(leakage, times_s=TIMES_S, noise=2.0):
    """Curves from a two-compartment model, which is not the correction's own: agent leaks in and washes out."""
    fine_s = np.arange(0, 120, 0.05)
    late = np.maximum(fine_s - 20, 0)
    bolus = (late / 6) ** 3 * np.exp(3 - late / 2) + 0.08 * np.clip(late / 10 - 1, 0, 1)
    leaked = np.convolve(bolus, np.exp(-fine_s / 600))[: len(fine_s)] * 0.05
    volume, rate = np.ones(2000), np.zeros(2000)
    volume[GRAY], volume[TUMOR], rate[TUMOR] = 2, 3, leakage
    change = 0.15 * (
        np.outer(volume, np.interp(times_s, fine_s, bolus)) - np.outer(rate, np.interp(times_s, fine_s, leaked))
    )
    return np.float32(600 * np.exp(-change) + np.random.default_rng(0).normal(0, noise, change.shape))


def write_dsc(folder, signal, **sidecar):
    write_volume(Volume(signal.reshape(20, 10, 10, -1), np.eye(4)), folder / "dsc.nii.gz")
    write_json(sidecar, folder / "dsc.json")
    return folder / "dsc.nii.gz"


def tumor_rcbv(run):
    return np.median(read_volume(run.result["maps"]["rcbv"]).array.ravel()[TUMOR])


def test_volume_and_flow_meet_osipis_tolerances(data):
    with (data / "osipi/dsc_data.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 14
    for row in rows:
        tissue, aif = (np.array(row[column].split(), float) for column in ("C_tis", "C_aif"))
        cbv, cbf = float(row["cbv"]), float(row["cbf"])
        assert abs(blood_volume(tissue, aif) - cbv) <= 1 + 0.1 * cbv
        assert abs(blood_flow(tissue[None], aif, float(row["tr"]))[0] - cbf) <= 15 + 0.1 * cbf


@pytest.mark.parametrize("leakage", [0.04, 0, -0.04])
def test_a_known_rcbv_is_recovered_under_leakage_of_either_sign(cli, tmp_path, leakage):
    signal = head_signal(leakage)
    area = -np.log(signal / 600).sum(axis=1)
    assert (abs(area[TUMOR].mean() / area[WHITE].mean() - 3) > 1.5) == bool(leakage)
    run = cli("dsc", write_dsc(tmp_path, signal, RepetitionTime=1.5), "--out", tmp_path / "maps")
    assert tumor_rcbv(run) == pytest.approx(3, rel=0.03)
    assert np.array_equal(read_volume(run.result["maps"]["epic"]).array.ravel(), signal[:, 0])


def test_flow_does_not_depend_on_when_the_bolus_arrives():
    aif = np.maximum(TIMES_S - 15, 0) ** 3 * np.exp(-np.maximum(TIMES_S - 15, 0) / 1.5)
    tissue = np.convolve(aif, 0.01 * np.exp(-TIMES_S / 4))[: len(aif)]
    flows = blood_flow(np.array([np.roll(tissue, frames) for frames in (-3, 0, 4)]), aif, 1.5)
    assert flows == pytest.approx(flows[1], rel=1e-3)


def test_bright_first_frames_stay_out_of_the_baseline():
    signal = head_signal(0.04)
    signal[:, :2] *= (1.4, 1.08)
    fit = fit_dsc(signal, 1.5)
    assert fit.bolus.baseline.start == 2
    assert fit.cbv[TUMOR].mean() / fit.cbv[WHITE].mean() == pytest.approx(3, rel=0.03)


def test_uneven_frame_times_are_honored(cli, tmp_path):
    times_s = np.r_[np.arange(0, 45, 1.0), np.arange(45, 90, 3.0)]
    path = write_dsc(tmp_path, head_signal(0.04, times_s), VolumeTiming=times_s.tolist())
    assert tumor_rcbv(cli("dsc", path, "--out", tmp_path / "maps")) == pytest.approx(3, rel=0.03)


def test_the_users_white_matter_mask_sets_the_level(cli, tmp_path):
    write_dsc(tmp_path, head_signal(0), RepetitionTime=1.5)
    mask = np.zeros(2000, bool)
    mask[GRAY] = True
    write_volume(Volume(mask.reshape(20, 10, 10), np.eye(4)), tmp_path / "nawm.nii.gz")
    assert tumor_rcbv(cli("dsc", tmp_path, "--out", tmp_path / "maps")) == pytest.approx(1.5, rel=0.03)


def test_the_time_between_pulses_is_never_taken_for_the_frame_time(cli, tmp_path):
    path = write_dsc(tmp_path, head_signal(0), RepetitionTime=0.017)
    run = cli("dsc", path, "--out", tmp_path / "maps")
    assert (run.status, "--frame-time" in run.messages) == (2, True)
    assert cli("dsc", path, "--frame-time", 1.5, "--out", tmp_path / "maps").status == 0


@pytest.mark.parametrize(
    ("curve", "words"),
    [
        (600 + np.random.default_rng(0).normal(0, 1, 60), "no passage"),
        (np.linspace(600, 500, 60), "no passage"),
        (head_signal(0).mean(axis=0)[14:], "before the bolus"),
        (head_signal(0).mean(axis=0)[:19], "no passage"),
        (1200 - head_signal(0).mean(axis=0), "no passage"),
    ],
)
def test_a_series_without_a_whole_bolus_is_refused(curve, words):
    with pytest.raises(InputError, match=words):
        find_bolus(curve)


def test_tumor_burden_counts_voxels_on_either_side_of_the_cuts():
    burden = tumor_burden(np.array([0.2, 1.0, 1.2, 1.75, 4.0]))
    assert burden == pytest.approx({"low": 0.4, "intermediate": 0.2, "high": 0.4})
