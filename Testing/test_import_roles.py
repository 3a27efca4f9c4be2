import numpy as np
import pydicom
import pytest

from gliomakit.io.dicom_study import new_study
from gliomakit.io.images import read_volume
from gliomakit.io.series import read_gradients, read_series
from gliomakit.phantom.dicom_tree import write_dicom_series
from gliomakit.phantom.raw_series import RawSeries
from gliomakit.prepare.coarse import coarsened, trimmed
from gliomakit.workflows.importing import import_dicom
from Testing.scans import EPI, SPOILED, T2, scan

INVERSION = {"ScanningSequence": ["SE", "IR"], "RepetitionTime": 9000, "EchoTime": 120, "InversionTime": 2500}
MPRAGE = SPOILED | {"ScanningSequence": ["GR", "IR"], "RepetitionTime": 2300, "InversionTime": 900}
DERIVED = {"ImageType": ["DERIVED", "PRIMARY", "M"]}
AGENT = {"ContrastBolusAgent": "Gadovist"}
NAMED = [
    ("t1_mprage_sag_p2_iso", MPRAGE, "t1"),
    ("t1_mprage_sag_KM", MPRAGE, "t1c"),
    ("Ax FSPGR BRAVO +C", SPOILED, "t1c"),
    ("AX T1+C", SPOILED, "t1c"),
    ("sT1W_3D_TFE Gd", SPOILED, "t1c"),
    ("AX T1 POST NO FS", SPOILED, "t1c"),
    ("pre-op T1 post contrast", SPOILED, "t1c"),
    ("Stealth", SPOILED | AGENT, "t1c"),
    ("AX T1 PRE", SPOILED | AGENT, "t1"),
    ("T1 pre-Gd", SPOILED, "t1"),
    ("T1 w/o contrast", SPOILED, "t1"),
    ("post-op T1", SPOILED | {"ContrastBolusAgent": "NONE"}, "t1"),
    ("Ax T1 FLAIR", INVERSION | {"RepetitionTime": 2200, "EchoTime": 24, "InversionTime": 860}, "t1"),
    ("t2_tirm_tra_dark-fluid", INVERSION, "flair"),
    ("", INVERSION, "flair"),
    ("Ax T2 FLAIR +C", T2, "flair"),
    ("AX T2 ASSET", T2, "t2"),
    ("ep2d_diff_ADC", EPI | DERIVED, "adc"),
    ("eADC", EPI | DERIVED, ""),
    ("ep2d_diff_TRACEW", EPI | DERIVED, ""),
    ("AX T2* GRE", SPOILED | {"RepetitionTime": 600, "EchoTime": 20}, ""),
    ("AAHead_Scout", SPOILED, ""),
    ("T1 POST SUB", SPOILED, ""),
    ("SAG T2 C-SPINE", T2, ""),
    ("TOF_3D_multi-slab", SPOILED, ""),
    ("pre-surgical T1 +C", SPOILED, "t1c"),
    ("T1 post biopsy", SPOILED, "t1"),
    ("T1 posterior fossa", SPOILED, "t1"),
    ("T1 fat sat Gd", SPOILED, "t1c"),
    ("t1_vibe_dixon_tra_F", SPOILED, ""),
    ("t1_mp2rage_INV1", MPRAGE, ""),
    ("T1 map", SPOILED | DERIVED, ""),
]


@pytest.fixture
def study():
    return new_study("P1")


def roles_in(folder):
    return import_dicom(folder, folder / "cohort")["cases"][0]["roles"]


def test_series_get_the_role_that_their_names_and_timing_imply(tmp_path):
    for number, (description, tags, _) in enumerate(NAMED):
        scan(tmp_path / "dicom", new_study(f"P{number:02}"), 1, description, tags)
    lines = [case["series"][0] for case in import_dicom(tmp_path / "dicom", tmp_path / "cohort")["cases"]]
    assert [(line["description"], line["role"]) for line in lines] == [(name, role) for name, _, role in NAMED]


def test_the_original_is_preferred_to_its_reformats_and_to_a_coarser_scan(tmp_path, study):
    scan(tmp_path, study, 2, "T1 POST", spacing_mm=1)
    scan(tmp_path, study, 3, "T1 POST", spacing_mm=2)
    scan(tmp_path, study, 4, "T1 POST MPR", SPOILED | DERIVED, spacing_mm=0.5)
    assert roles_in(tmp_path) == {"t1c": ["2"]}


def test_a_t1_after_the_bolus_is_enhanced_and_a_plain_time_series_is_no_perfusion(tmp_path, study):
    scan(tmp_path, study, 2, "MPRAGE", MPRAGE)
    scan(tmp_path, study, 3, "ep2d_moco", EPI, frames=30)
    scan(tmp_path, study, 4, "ep2d_perf", EPI, frames=20)
    scan(tmp_path, study, 5, "MPRAGE", MPRAGE)
    assert roles_in(tmp_path) == {"t1c": ["5"], "t1": ["2"], "dsc": ["4"]}


@pytest.mark.parametrize(
    ("series", "t1", "t1c"),
    [
        ([("T1 PRE", SPOILED), ("T1 POST", SPOILED), ("fine Stealth", SPOILED)], 1, 3),
        ([("T1 PRE", SPOILED), ("fine Stealth", SPOILED), ("T1 POST", SPOILED)], 1, 3),
        ([("T1", SPOILED), ("fine Stealth", SPOILED), ("T1 POST", SPOILED)], 1, 3),
        ([("T1", SPOILED), ("FLAIR +C", INVERSION), ("T1", SPOILED)], 1, 3),
        ([("T1", SPOILED), ("fine Stealth", SPOILED | AGENT), ("T1 POST", SPOILED | AGENT)], 1, 2),
        ([("fine T1", SPOILED | AGENT), ("T1 POST", SPOILED | AGENT)], None, 2),
        ([("fine T1", SPOILED | AGENT), ("T1", SPOILED | AGENT)], None, 2),
        ([("T1 PRE", SPOILED), ("T1_postcontrast", SPOILED), ("T1_MP2RAGE", SPOILED)], 1, 2),
        ([("T1 POST", SPOILED), ("fine T1 MPR", SPOILED | DERIVED)], None, 1),
    ],
)
def test_a_t1_whose_name_says_nothing_is_placed_by_the_series_around_it(tmp_path, study, series, t1, t1c):
    for number, (description, tags) in enumerate(series, 1):
        scan(tmp_path, study, number, description, tags, spacing_mm=1 if "fine" in description else 2)
    roles = roles_in(tmp_path)
    assert (roles.get("t1"), roles["t1c"]) == (t1 and [str(t1)], [str(t1c)])


def test_a_t1_that_may_be_the_missing_enhanced_scan_is_pointed_out(caplog, tmp_path, study):
    scan(tmp_path, study, 2, "MPRAGE", MPRAGE)
    assert roles_in(tmp_path) == {"t1": ["2"]}
    assert "P1 has no t1c. If its t1, series 2, is enhanced" in caplog.text


def imported_unmarked(folder, *series):
    study = new_study("P1")
    for number, (description, volume) in enumerate(series, 1):
        raw = RawSeries(coarsened(trimmed(volume, 6), 2), {"RepetitionTime": 0.008, "EchoTime": 0.003})
        write_dicom_series(raw, folder / str(number), study, number, description, SPOILED)
    return roles_in(folder)


def test_an_unmarked_t1_that_looks_enhanced_is_never_the_native_one(caplog, data, tmp_path):
    native, enhanced = (read_volume(data / f"glioma/TCGA-CS-4944/{role}.nii.gz") for role in ("t1", "t1ce"))
    head = read_volume(data / "pyradiomics/brain1_image.nrrd")
    bled = native.with_array(native.array.copy())
    bled.array[100:120, 100:120, 80:100] = 2 * np.percentile(native.array, 99)
    assert imported_unmarked(tmp_path / "a", ("Stealth", head)) == {}
    assert "P1 has a T1, series 1, that looks enhanced" in caplog.text
    assert imported_unmarked(tmp_path / "b", ("T1", native)) == {"t1": ["1"]}
    assert imported_unmarked(tmp_path / "c", ("T1", enhanced), ("T1 POST", enhanced)) == {"t1c": ["2"]}
    assert imported_unmarked(tmp_path / "e", ("T1 POST", enhanced), ("T1", native)) == {"t1c": ["1"], "t1": ["2"]}
    assert imported_unmarked(tmp_path / "d", ("T1", bled), ("T1 POST", enhanced)) == {"t1": ["1"], "t1c": ["2"]}


def test_b_values_and_directions_are_kept(tmp_path, study):
    bvals, directions = np.array([0, 1000, 1000, 800]), np.array([[0, 0, 0], [1, 0, 0], [0, 0.6, 0.8], [0.6, 0.8, 0]])
    scan(tmp_path, study, 2, "DTI 30 dir", EPI, frames=4, bvals=bvals, directions_ras=directions)
    scan(tmp_path, study, 3, "ADC", EPI | DERIVED)
    assert roles_in(tmp_path) == {"dwi": ["2"]}
    found_b, found_g = read_gradients(tmp_path / "cohort/P1/dwi.nii.gz")
    assert found_b == pytest.approx(bvals)
    assert found_g == pytest.approx(directions * (-1, 1, 1), abs=1e-5)  # along the image's axes: left, front, top


@pytest.mark.parametrize("kept_in", ["AcquisitionTime", "TriggerTime", "a series for each frame"])
def test_seventy_frames_19_s_apart_end_at_1311_s_even_over_midnight(tmp_path, study, kept_in):
    times_s, tags = 86_000 + 19 * np.arange(70), SPOILED | {"RepetitionTime": 10}
    if kept_in == "a series for each frame":
        for frame, time_s in enumerate(times_s):
            scan(
                tmp_path, study, 5 + frame, f"t1_vibe_dyn_TT={19 * frame}.0s", tags, value=100 + frame, times_s=[time_s]
            )
    else:
        folder = scan(tmp_path, study, 5, "DCE multi phase", tags, frames=70, times_s=times_s)
    if kept_in == "TriggerTime":
        for path in folder.iterdir():
            image = pydicom.dcmread(path)
            image.Manufacturer = "GE MEDICAL SYSTEMS"
            image.AcquisitionTime, image.TriggerTime = "235320", 19_000 * (image.AcquisitionNumber - 1)
            image.save_as(path)
    assert list(roles_in(tmp_path)) == ["dce"]
    series = read_series(tmp_path / "cohort/P1/dce.nii.gz")
    assert series.frame_times_s() == pytest.approx(19 * np.arange(70))
    assert series.volume.array[0, 0, 0].tolist() == list(range(100, 170))
    assert series.number("RepetitionTime", 0, 1, "seconds") == 0.01


def test_scans_at_several_flip_angles_become_one_series(tmp_path, study):
    for number, angle in enumerate((2, 10, 20), 3):
        scan(tmp_path, study, number, f"T1map FA{angle}", SPOILED | {"FlipAngle": angle}, value=angle)
    assert roles_in(tmp_path) == {"vfa": ["3", "4", "5"]}
    series = read_series(tmp_path / "cohort/P1/vfa.nii.gz")
    assert (
        series.numbers("FlipAngle", 0, 90, "degrees").tolist() == series.volume.array[0, 0, 0].tolist() == [2, 10, 20]
    )


@pytest.mark.parametrize("frames", [1, 12])
@pytest.mark.parametrize("harm", ["lost", "cut short", "lost from every frame"])
def test_a_series_with_a_slice_lost_or_cut_short_is_named_and_not_used(caplog, tmp_path, study, frames, harm):
    scan(tmp_path / "dicom", study, 2, "T2", T2)
    files = sorted(scan(tmp_path / "dicom", study, 3, "T1", frames=frames).iterdir())
    for path in files[2::6] if harm == "lost from every frame" else files[2:3]:
        if harm == "cut short":
            path.write_bytes(path.read_bytes()[:-100])
        else:
            path.unlink()
    assert roles_in(tmp_path) == {"t2": ["2"]}
    assert "P1 has a bad series 3" in caplog.text
