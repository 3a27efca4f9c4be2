"""`gliomakit dce` on a small series whose signal is made here."""

import json
import shutil

import numpy as np
import pytest

from gliomakit.core.volume import Volume
from gliomakit.io.images import read_volume, write_volume
from gliomakit.parametric.dce import FitStatus
from gliomakit.phantom.fields import rigid
from gliomakit.report.dce import artery_picture
from gliomakit.report.slices import MAGENTA
from Testing.dce_curves import TIMES_S, make_curves, median_errors

AFFINE = np.diag([2.0, 2, 5, 1])
SIDECAR = {"RepetitionTime": 0.005, "FlipAngle": 20, "FrameTime": 6}


def signal(r1, degrees):
    relaxed, angle = np.exp(-0.005 * r1), np.radians(degrees)
    return 1e4 * np.sin(angle) * (1 - relaxed) / (1 - relaxed * np.cos(angle))


def save(array, path):
    write_volume(Volume(np.float32(array), AFFINE), path)
    return path


@pytest.fixture(scope="module")
def truth():
    curves, plasma, values = make_curves("Parker", 10 * 10 * 2, noise_mm=0.003)
    concentration = curves.reshape(10, 10, 2, 60)
    concentration[0, :4] = 0.58 * plasma
    return concentration, {name: array.reshape(10, 10, 2)[1:] for name, array in values.items()}


@pytest.fixture
def case(tmp_path, truth):
    folder = tmp_path / "Müller 李"
    folder.mkdir()
    save(signal(1 / 1.4 + 3.6 * truth[0], 20), folder / "P1_DCE.nii.gz")
    save(np.broadcast_to(signal(1 / 1.4, np.array([3, 10, 20])), (10, 10, 2, 3)), folder / "vfa.nii.gz")
    (folder / "P1_DCE.json").write_text(json.dumps(SIDECAR))
    (folder / "vfa.json").write_text(json.dumps({"RepetitionTime": 0.005, "FlipAngle": [3, 10, 20]}))
    return folder


def errors_of(done, truth):
    assert done.status == 0, done.messages
    return median_errors({name: read_volume(done.result["maps"][name]).array[1:] for name in truth[1]}, truth[1])


def test_maps_come_from_the_raw_signal_with_no_option(cli, case, truth, tmp_path):
    done = cli("dce", case, "--out", tmp_path / "maps")
    errors = errors_of(done, truth)
    assert max(errors["ktrans"], errors["ve"], errors["vp"]) < 0.04
    assert errors["bat"] < 0.5
    assert np.argwhere(read_volume(done.result["maps"]["aif_voxels"]).array).max(axis=0).tolist() == [0, 3, 1]
    np.testing.assert_allclose(read_volume(done.result["maps"]["t1_map"]).array, 1400, rtol=0.005)
    assert done.result["aif"]["times_s"] == TIMES_S.tolist()
    assert "Input function" in (tmp_path / "maps" / "dce.report.html").read_text("utf-8")
    assert cli("dce", case, "--out", tmp_path / "maps").status == 2


@pytest.mark.parametrize("t1", ["1400", 1.4, 1400.0])
def test_t1_may_be_one_value_or_a_map_in_either_unit(cli, case, truth, tmp_path, t1):
    given = t1 if isinstance(t1, str) else save(np.full((10, 10, 2), t1), tmp_path / "map.nii.gz")
    (case / "P1_DCE.json").unlink()
    options = ("--t1", given, "--frame-time", 6, "--tr-ms", 5, "--flip-angle", 20)
    assert errors_of(cli("dce", case / "P1_DCE.nii.gz", "--out", tmp_path / "maps", *options), truth)["ktrans"] < 0.03


def test_the_input_may_be_drawn_or_the_populations(cli, case, truth, tmp_path):
    mask = np.zeros((10, 10, 2))
    mask[0, :2, 0] = 1
    save(mask, case / "aif_mask.nii.gz")
    drawn = cli("dce", case, "--out", tmp_path / "drawn")
    assert (drawn.result["aif"]["source"], drawn.result["aif"]["voxels"]) == ("drawn", 2)
    assert errors_of(drawn, truth)["ktrans"] < 0.03
    assert errors_of(cli("dce", case, "--out", tmp_path / "parker", "--aif", "population"), truth)["ktrans"] < 0.1


def test_each_voxel_without_a_fit_has_its_reason(cli, case, truth, tmp_path):
    frames, t1_ms = signal(1 / 1.4 + 3.6 * truth[0], 20), np.full((10, 10, 2), 1400.0)
    frames[5, 0, 0, 20], t1_ms[5, 1, 0], frames[5, 2, 0, 30] = np.nan, 0, 1e6
    save(frames, case / "P1_DCE.nii.gz")
    maps = cli("dce", case, "--out", tmp_path / "maps", "--t1", save(t1_ms, tmp_path / "map.nii")).result["maps"]
    reasons = [FitStatus.NO_DATA, FitStatus.NO_T1, FitStatus.SIGNAL_OUT_OF_RANGE, FitStatus.FITTED]
    assert read_volume(maps["fit_status"]).array[5, :4, 0].tolist() == reasons
    assert np.isnan(read_volume(maps["ktrans"]).array[5, :4, 0]).tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"FrameTime": None}, (), "--frame-time"),
        ({"FlipAngle": None}, (), "FlipAngle"),
        ({"RepetitionTime": 5}, (), "in seconds"),
        ({}, ("--hematocrit", 42), "as a fraction"),
        ({}, ("--t1", 1.4), "in ms"),
        ({}, ("--aif", "absent.nii"), "does not exist"),
    ],
)
def test_what_is_unknown_or_in_another_unit_is_asked_for(cli, case, tmp_path, change, options, message):
    sidecar = {key: value for key, value in (SIDECAR | change).items() if value is not None}
    (case / "P1_DCE.json").write_text(json.dumps(sidecar))
    done = cli("dce", case, "--out", tmp_path / "maps", *options)
    assert (done.status, message in done.messages) == (2, True)
    assert not (tmp_path / "maps").exists()


def test_t1_is_never_assumed(cli, case, tmp_path):
    (case / "vfa.nii.gz").unlink()
    assert "--t1" in cli("dce", case, "--out", tmp_path / "maps").result["error"]


def test_a_t1_map_that_was_found_beside_the_series_is_never_replaced(cli, case):
    (case / "vfa.nii.gz").unlink()
    before = save(np.full((10, 10, 2), 1.4), case / "t1_map.nii.gz").read_bytes()
    done = cli("dce", case, "--out", case, "--overwrite")
    assert (case / "t1_map.nii.gz").read_bytes() == before
    assert "would replace the input" in done.result["error"]


@pytest.mark.parametrize("name", ["DCE", "dynamic"])
def test_among_several_series_each_takes_only_the_t1_and_artery_of_its_own_name(cli, case, truth, tmp_path, name):
    (case / "vfa.nii.gz").unlink()
    for path in list(case.glob("P1_DCE.*")):
        path.rename(path.with_name(path.name.replace("DCE", name)))
    shutil.copy(case / f"P1_{name}.nii.gz", case / f"P10_{name}.nii.gz")
    save(np.full((10, 10, 2), 0.7), case / "P10_t1_map.nii.gz")
    save(np.ones((10, 10, 2)), case / "P10_aif_mask.nii.gz")
    command = ("dce", case / f"P1_{name}.nii.gz", "--out")
    assert "has no T1" in cli(*command, tmp_path / "refused", "--aif", "auto").messages
    save(np.full((10, 10, 2), 1.4), case / "P1_t1_map.nii.gz")
    assert errors_of(cli(*command, tmp_path / "maps"), truth)["ktrans"] < 0.03


def test_the_report_shows_the_input_functions_voxels_at_the_edge_of_an_oblique_slab():
    voxels, affine = np.zeros((80, 80, 10), np.uint8), rigid((15, 5, 0), (0, 0, 0)) @ np.diag([2.5, 2.5, 5, 1])
    voxels[38:41, 65:68, -1] = 1
    picture = artery_picture(Volume(np.ones(voxels.shape, np.float32), affine), Volume(voxels, affine))
    assert (np.asarray(picture) == MAGENTA).all(axis=2).sum() > 20
