"""Sidecars, motion between frames, and the way from the phantom's raw series back to its maps."""

from pathlib import Path

import numpy as np
import pytest

from gliomakit.core.errors import InputError
from gliomakit.core.resample import resample
from gliomakit.core.volume import Volume, transform_points
from gliomakit.io.cases import find_case
from gliomakit.io.images import read_volume, write_volume
from gliomakit.io.series import Series, read_series
from gliomakit.parametric.motion import correct_motion
from gliomakit.phantom.cohort import write_case
from gliomakit.phantom.patient import make_patient
from gliomakit.phantom.raw_series import (
    SIX_OFFSETS_PPM,
    RawSeries,
    cest_series,
    head_motion,
    true_aptw,
    true_b0_ppm,
    write_raw_series,
    write_series,
)
from gliomakit.workflows.loading import available_contrasts, load_case


@pytest.fixture(scope="module")
def patient():
    return make_patient(5, spacing_mm=(2.5, 2.5, 2.5))


@pytest.fixture(scope="module")
def case(patient, tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw") / "case"
    write_case(patient, folder, ["t1c", "t2"])
    write_raw_series(patient, folder)
    return folder


def in_lesion(patient, *images):
    """The values of images where the first one's voxels lie wholly in viable lesion."""
    viable = patient.density.with_array(patient.lesion.tissues["edema"] + patient.lesion.tissues["enhancing"])
    inside = resample(viable, images[0].grid).array > 0.99
    return [resample(image, images[0].grid).array[inside] for image in images]


def error_mm(found, true, image):
    points = image.grid.to_ras(np.argwhere(image.array > image.array.mean()))
    return np.linalg.norm(transform_points(found, points) - transform_points(true, points), axis=1).mean()


def series_with(**sidecar):
    return Series(Path("dce.nii"), Volume(np.zeros((1, 1, 1, 3)), np.eye(4)), sidecar)


@pytest.mark.parametrize(
    "sidecar",
    [
        {"VolumeTiming": [5, 24, 43]},
        {"FrameTimesStart": [86390, 9, 28]},
        {"FrameTime": "19,0"},
        {"AcquisitionTime": ["23:59:50.0", "000009", "0:00:28"]},
    ],
)
def test_frame_times_are_read_in_any_of_their_forms(sidecar):
    assert series_with(RepetitionTime=0.01, **sidecar).frame_times_s().tolist() == [0, 19, 38]


@pytest.mark.parametrize(
    ("sidecar", "words"),
    [
        ({"RepetitionTime": 2, "AcquisitionTime": "10:00:00"}, "how many seconds apart"),
        ({"VolumeTiming": [0, 0.01, 0.02]}, "0.2 to 300"),
        ({"VolumeTiming": [0, 1500, 3000]}, "0.2 to 300"),
        ({"VolumeTiming": [0, 4, 2]}, "rising order"),
        ({"VolumeTiming": [0, 4]}, "2 values for 3 frames"),
        ({"AcquisitionTime": ["10:00:00", "later", "10:00:09"]}, "needs a time"),
    ],
)
def test_frame_times_that_are_absent_or_impossible_are_asked_for(sidecar, words):
    with pytest.raises(InputError, match=words):
        series_with(**sidecar).frame_times_s()


def test_a_3d_stack_is_no_series(case):
    with pytest.raises(InputError, match="single 3D volume"):
        read_series(case / "t2.nii.gz")


@pytest.mark.parametrize(("role", "target", "within_mm"), [("dwi", 1, 1.0), ("dsc", 0, 0.3)])
def test_motion_is_found_while_the_contrast_changes_and_still_frames_are_left_alone(case, role, target, within_mm):
    still = read_series(case / f"{role}.nii.gz").volume
    rng, frames = np.random.default_rng(0), still.array.astype(np.float32)
    motions = {frame: head_motion(rng, 4, 3) for frame in (3, 11, 12)}  # the bolus peaks near frame 12
    for frame, motion in motions.items():
        frames[..., frame] = resample(Volume(frames[..., frame], motion @ still.affine), still.grid, outside=0).array
    corrected, first = correct_motion(still.with_array(frames), target), still.with_array(frames[..., 0])
    for frame, motion in motions.items():
        assert error_mm(corrected.matrices[frame], motion, first) < within_mm
    assert np.array_equal(np.delete(corrected.volume.array, list(motions), 3), np.delete(frames, list(motions), 3))


def test_a_frame_that_is_moved_back_keeps_the_depth_of_a_narrow_dark_band():
    def frame(shift):
        x, y, z = np.indices((40, 40, 12)) - np.reshape([20 + shift, 20, 6], (3, 1, 1, 1))
        return 600 * (1 - 0.7 * np.exp(-(x**2) / 3)) / (1 + np.exp(np.sqrt(x**2 + 1.5 * y**2 + 8 * z**2) - 15))

    corrected = correct_motion(Volume(np.stack([frame(0), frame(0.5)], axis=3), np.diag([2.5, 2.5, 5, 1])))
    assert corrected.largest_mm == pytest.approx(1.25, abs=0.1)
    still, moved = corrected.volume.array[20, 20, 6]
    assert moved == pytest.approx(still, rel=0.15)  # linear interpolation alone makes it a third brighter


def test_a_lesion_that_darkens_in_a_featureless_cylinder_is_not_taken_for_motion():
    x, y, z = np.indices((32, 32, 8))
    lesion = (np.hypot(x - 22, y - 16) < 4) & (np.abs(z - 3.5) < 2)
    frames = 600 * (np.hypot(x - 16, y - 16) < 14)[..., None] * (1 - lesion[..., None] * np.linspace(0, 0.5, 12))
    noisy = frames + np.random.default_rng(0).normal(0, 2, frames.shape)
    assert correct_motion(Volume(noisy, np.diag([2, 2, 4, 1]))).largest_mm == 0


def test_motion_of_a_real_head_is_found_and_a_real_turn_of_30_degrees_is_refused(cli, data, tmp_path):
    cli("import", data / "dicom/siemens_mosaic_oblique", "--out", tmp_path)
    path = next(tmp_path.rglob("*.nii.gz"))
    series, motion = read_series(path).volume, head_motion(np.random.default_rng(0), 6, 5)
    first = series.with_array(np.float32(series.array[..., 0]))
    moved = resample(first.moved(motion), first.grid, outside=0).array
    corrected = correct_motion(series.with_array(np.stack([first.array, 20 * np.sqrt(moved)], axis=3)))
    assert error_mm(corrected.matrices[1], motion, first) < 0.5
    assert "head moving" in cli("dsc", path, "--out", tmp_path / "maps").messages
    with pytest.raises(InputError, match="head moving"):  # so for DCE too
        correct_motion(series)


def test_absent_maps_are_computed_and_match_the_phantoms_own(patient, case):
    files = find_case(case)
    assert set(available_contrasts(files)) == {"t1c", "t2", "epic", "rcbv", "rcbf", "p", "q", "md", "fa", "adc", "aptw"}
    loaded = load_case(files)
    assert loaded.guides["fa"] is loaded.guides["md"] is not loaded.guides["rcbv"]
    for role, within in {"p": 0.02, "q": 0.12, "md": 0.02, "fa": 0.12, "epic": 0.02, "rcbv": 0.06}.items():
        found, true = in_lesion(patient, loaded.images[role], patient.images[role])
        assert np.median(np.abs(found / true - 1)) < within, role
    found, true = in_lesion(patient, loaded.images["aptw"], true_aptw(patient))
    assert np.median(np.abs(found - true)) < 0.3


def test_six_offsets_give_the_phantoms_aptw(cli, patient, tmp_path):
    grid = patient.head.grid.with_spacing(5)
    write_series(cest_series(patient, grid, np.random.default_rng(0), SIX_OFFSETS_PPM), tmp_path, "cest")
    write_volume(true_b0_ppm(grid.with_spacing(8)), tmp_path / "b0map.nii.gz")
    result = cli("aptw", tmp_path, "--b0-unit", "ppm", "--out", tmp_path).result
    found, true = in_lesion(patient, read_volume(result["maps"]["aptw"]), true_aptw(patient))
    assert np.median(np.abs(found - true)) < 0.3


def test_a_stored_map_wins_and_a_series_without_its_side_files_gives_nothing(patient, case, tmp_path, caplog):
    for name in ("t2.nii.gz", "dwi.nii.gz", "dwi.bval", "dwi.bvec", "dsc.nii.gz"):
        (tmp_path / name).write_bytes((case / name).read_bytes())
    write_volume(patient.images["fa"], tmp_path / "fa.nii.gz")
    assert available_contrasts(find_case(tmp_path)) == ["t2", "p", "q", "md", "fa", "adc"]
    assert "dsc.nii.gz has no frame times" in caplog.text
    assert np.array_equal(load_case(find_case(tmp_path), ["fa", "q"]).images["fa"].array, patient.images["fa"].array)


def test_a_failed_bolus_still_gives_its_first_frame_which_can_be_the_reference(case, tmp_path):
    series = read_series(case / "dsc.nii.gz")
    write_series(
        RawSeries(series.volume.with_array(series.volume.array[..., [0, 1, 2] * 6]), series.sidecar), tmp_path, "dsc"
    )
    assert np.array_equal(load_case(find_case(tmp_path), ["t2"]).reference.array, series.volume.array[..., 0])
    with pytest.raises(InputError, match="no passage of a bolus"):
        load_case(find_case(tmp_path), ["rcbv"])


def test_rcbv_and_tumor_burden_of_a_case_match_the_truth(cli, patient, case, tmp_path):
    result = cli("dsc", case, "--out", tmp_path).result
    found, true = in_lesion(patient, read_volume(result["maps"]["rcbv"]), patient.images["rcbv"])
    assert np.median(found / true) == pytest.approx(1, abs=0.05)
    true_high = np.mean(patient.images["rcbv"].array[patient.zones.array == 4] >= 1.75)
    assert result["tumor_burden"]["high"] == pytest.approx(true_high, abs=0.08)
