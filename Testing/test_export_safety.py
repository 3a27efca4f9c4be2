"""What export refuses, what it registers, and that a refusal leaves nothing behind."""

import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from gliomakit.core.case import Origin
from gliomakit.core.errors import InputError
from gliomakit.core.points import Points
from gliomakit.core.resample import resample
from gliomakit.core.volume import transform_points
from gliomakit.export import files, gray_series, multiframe, rtstruct
from gliomakit.export.plan import COLORS, Plan, plan_of, regions_of
from gliomakit.export.safety import align
from gliomakit.io.dicom_mr import as_axial
from gliomakit.io.dicom_series import read_series
from gliomakit.io.images import read_volume, write_volume
from gliomakit.io.points import write_points
from gliomakit.io.segmentations import write_segmentation
from gliomakit.phantom.patient import make_patient
from gliomakit.prepare.coarse import coarsened, trimmed
from gliomakit.workflows.export import export_map, export_plan
from Testing import export_readers as readers
from Testing.export_cases import STAMP, center_of, motion, ring_map, saved, write_reference


@pytest.fixture(scope="module")
def patient():
    return make_patient(1, skull=True, spacing_mm=2)


@pytest.fixture(scope="module")
def result(patient):
    """A map of the skull-stripped T1+C."""
    stripped = patient.images["t1c"].with_array(patient.images["t1c"].array * patient.brain.array)
    return ring_map(stripped, center_ras=(25, 10, 12))


@pytest.fixture(scope="module")
def reference(patient, tmp_path_factory):
    return write_reference(as_axial(patient.images["t1c"]), tmp_path_factory.mktemp("reference"))


@pytest.fixture
def export(cli, result, reference, tmp_path):
    """Run the command on the map, with some of its fields changed."""

    def run(*options, to="archive", reference=reference, **changes):
        shutil.rmtree(tmp_path / "map", ignore_errors=True)
        folder = saved(result, tmp_path / "map", **changes)
        return cli("export", folder, "--reference", reference, "--to", to, "--out", tmp_path / "out", *options)

    return run


@pytest.fixture
def refusal(export, tmp_path):
    """The message of an export that ends with status 2 and leaves nothing."""

    def run(*options, **changes):
        done = export(*options, **changes)
        assert done.status == 2
        assert not (tmp_path / "out").exists() and not list(tmp_path.glob(".*"))
        return done.result["error"]

    return run


def test_a_stripped_map_on_its_own_series_with_skull_is_not_moved(export):
    assert export().result["alignment"]["same_image"]


def test_the_same_head_in_another_frame_and_contrast_is_registered_and_shown(export, patient, result, tmp_path):
    matrix = motion((12, -7, 15), (31, -48, 22))
    moved = patient.images["t2"].moved(matrix)
    grid = patient.images["t2"].moved(motion(shift_mm=(31, -48, 22))).grid.with_spacing((1.5, 1.5, 2))
    done = export(reference=write_reference(as_axial(resample(moved, grid, outside=0)), tmp_path / "t2"))
    assert done.result["alignment"]["registered"] and "registered" in done.result["warnings"][0]
    assert "alternate squares" in (tmp_path / "out/target_sheet.html").read_text("utf-8")
    masks = readers.segments_with_dcmqi(tmp_path / "out/series-segmentation", tmp_path / "read")
    ring = result.labels.with_array(result.labels.array == 2).moved(matrix)
    assert np.linalg.norm(center_of(masks["Tumor-rich"]) - center_of(ring)) < 0.5
    found = [target["ras"] for target in done.result["targets"]]
    assert np.linalg.norm(found - transform_points(matrix, result.targets.ras), axis=1).max() < 0.5


@pytest.mark.parametrize("shift_mm", [0.7, 2])
def test_a_head_that_moved_a_little_in_one_frame_is_followed(patient, result, shift_mm, tmp_path):
    found = align(plan_of(result), patient.images["t1c"].moved(motion(shift_mm=(shift_mm, 0, 0))), tmp_path)
    np.testing.assert_allclose(found.matrix[:3, 3], (shift_mm, 0, 0), atol=0.2)


def test_another_head_and_a_mirror_image_are_refused(refusal, patient, tmp_path):
    other = write_reference(make_patient(2, skull=True, spacing_mm=2).images["t1c"], tmp_path / "other")
    assert "does not show the anatomy" in refusal(reference=other)
    mirror = write_reference(patient.images["t1c"].moved(np.diag([-1, 1, 1, 1])), tmp_path / "mirror")
    assert "mirror image" in refusal(reference=mirror)


@pytest.mark.slow
def test_real_patients_in_one_atlas_frame_are_told_apart(data, result, tmp_path):
    """Each against the next, on 2 mm voxels. The benchmark takes every pair."""
    folders = sorted(path for path in (data / "glioma").iterdir() if path.is_dir())
    own = [coarsened(trimmed(read_volume(folder / "t1ce.nii.gz"), 6), 2) for folder in folders]
    for number, anatomy in enumerate(own):
        plan = replace(plan_of(result), anatomy=anatomy)
        assert not align(plan, anatomy, tmp_path).registered
        with pytest.raises(InputError, match="does not show the anatomy"):
            align(plan, own[number - 1], tmp_path)
    flair = read_volume(folders[-1] / "flair.nii.gz").moved(motion((8, 5, -10), (20, 100, -60)))
    assert align(plan, flair, tmp_path).turned_deg == pytest.approx(13.7, abs=1)


def test_a_case_from_dicom_needs_the_same_patient_and_day(export, refusal, tmp_path):
    assert "'P-008'" in refusal("--other-date", origin=Origin(False, "P-008", "20260301"))
    assert "20260228" in refusal(origin=Origin(False, "P-007", "20260228"))
    assert export(origin=Origin(False, "P-007", "20260301")).result["warnings"] == []
    assert export("--other-date", "--overwrite", origin=Origin(False, "P-007", "20260228")).status == 0
    assert "20260228" in (tmp_path / "out/target_sheet.html").read_text("utf-8")


def test_a_model_no_better_than_chance_needs_consent_and_stamps_everything(export, refusal, tmp_path):
    weak = replace(STAMP, auc_low=0.48)
    assert "--unvalidated" in refusal(stamp=weak)
    assert export("--unvalidated", stamp=weak).status == 0
    assert all("UNVALIDATED" in pydicom.dcmread(path).SeriesDescription for path in (tmp_path / "out").rglob("*.dcm"))
    sheet = (tmp_path / "out/target_sheet.html").read_text("utf-8")
    assert "UNVALIDATED" in sheet and "AUC 0.84 (95% CI 0.48-0.92), 20 patients" in sheet


def test_a_demonstration_model_exports_only_the_phantom(export, refusal):
    demonstration = replace(STAMP, demonstration=True)
    assert "demonstration" in refusal("--unvalidated", stamp=demonstration)
    assert "DEMONSTRATION" in export(stamp=demonstration, origin=Origin(synthetic=True)).result["warnings"][0]


def test_what_the_reference_would_cut_off_is_refused(refusal, patient, tmp_path):
    assert "'far'" in refusal(targets=Points(["far"], np.array([[0.0, 0, 200]])))
    slab = write_reference(patient.images["t1c"].crop(np.s_[:, :, 20:50]), tmp_path / "slab")
    assert "'Tumor-rich' lies outside" in refusal(reference=slab)


def test_a_thin_slab_is_never_registered(patient, result, tmp_path):
    slab = patient.images["t1c"].crop(np.s_[:, :, 40:52])
    with pytest.raises(InputError, match="slab"):
        align(replace(plan_of(result), anatomy=slab), slab.moved(motion(shift_mm=(4, 0, 0))), tmp_path)


def test_edited_labels_and_moved_targets_replace_the_maps_own(export, refusal, result, tmp_path):
    finer = resample(result.labels, result.labels.grid.crop(np.s_[40:, 30:, 30:]).with_spacing(0.8), nearest=True)
    finer.array[:, :, 40:] = 0
    write_volume(finer, tmp_path / "edited.nrrd")
    write_points(Points(["moved"], np.array([[-30.0, 5, 7]])), tmp_path / "moved.mrk.json")
    done = export("--labels", tmp_path / "edited.nrrd", "--targets", tmp_path / "moved.mrk.json")
    assert done.result["regions"][0]["volume_ml"] == pytest.approx((finer.array == 2).sum() * 0.8**3 / 1000, rel=0.03)
    assert done.result["targets"][0]["lps"] == [30, -5, 7]
    assert done.result["warnings"] == ["'moved' lies outside the mapped lesion."]
    shutil.rmtree(tmp_path / "out")
    write_volume(finer.with_array(finer.array * 7), tmp_path / "edited.nrrd")
    assert "2 tumor-rich" in refusal("--labels", tmp_path / "edited.nrrd")


def test_regions_that_an_editor_renumbered_go_by_name_or_are_refused(export, refusal, result, tmp_path):
    rich, path = result.labels.with_array(np.uint8(result.labels.array == 2)), tmp_path / "edited.seg.nrrd"
    write_volume(rich, tmp_path / "edited.nii.gz")
    assert "renumbered" in refusal("--labels", tmp_path / "edited.nii.gz")
    write_segmentation(rich, {1: ("Segment_1", COLORS["red"])}, path)
    assert "'Segment_1'" in refusal("--labels", path)
    write_segmentation(rich.moved(motion(shift_mm=(-70, 0, 0))), {1: ("tumor rich", COLORS["red"])}, path)
    assert "does not touch" in refusal("--labels", path)
    write_segmentation(rich, {1: ("tumor rich", COLORS["red"])}, path)
    regions = export("--labels", path).result["regions"]
    assert [(one["name"], one["volume_ml"]) for one in regions] == [
        ("Tumor-rich", pytest.approx(rich.array.sum() * rich.grid.voxel_ml))
    ]


def test_two_patients_whose_folders_share_a_name_do_not_share_a_patient_id(patient, result, tmp_path):
    one, other = (
        export_plan(
            replace(plan_of(result), case="baseline", anatomy=patient.images[role]), tmp_path / role, to="files"
        )
        for role in ("t1c", "t2")
    )
    assert one["patient"]["name"] == "baseline" and one["patient"]["id"] != other["patient"]["id"]


def test_any_named_regions_go_through_the_same_code(result, reference, tmp_path):
    legend = {1: ("Fluid", COLORS["cyan"], 3200), 2: ("Tumor", COLORS["red"], 3500)}
    regions = regions_of(result.labels, legend)
    plan = Plan("case", result.anatomy, regions, Points([], np.empty((0, 3))), None, STAMP, Origin())
    for to in ("brainlab", "stealth", "radiotherapy", "archive", "files"):
        summary = export_plan(plan, tmp_path / to, to=to, reference=reference)
        assert [region["name"] for region in summary["regions"]] == ["Fluid", "Tumor"]
    burned = read_series(tmp_path / "stealth/series-burn-in").volume.array
    assert [(burned == gray).sum() for gray in (3200, 3500)] == [(result.labels.array == n).sum() for n in (1, 2)]


@pytest.mark.parametrize(
    ("to", "module", "name", "fault"),
    [
        ("archive", multiframe, "slice_positions_lps", lambda f: lambda grid: f(grid) + np.array([0, 0, 0.6])),
        ("stealth", gray_series, "write_mr_series", lambda f: lambda v, *rest: f(v.with_array(v.array[::-1]), *rest)),
        ("brainlab", gray_series, "write_mr_series", lambda f: lambda v, *rest: f(v.with_array(v.array // 2), *rest)),
        ("radiotherapy", rtstruct, "polygons_of", lambda f: lambda mask, most: f(mask | mask.any(), most)),
        ("files", files, "RAS_TO_LPS", lambda _: np.eye(4)),
    ],
)
def test_a_writer_that_goes_wrong_is_caught_and_leaves_no_bundle(refusal, monkeypatch, to, module, name, fault):
    monkeypatch.setattr(module, name, fault(getattr(module, name)))
    assert "Read back" in refusal(to=to)


def test_earlier_output_is_replaced_whole_and_only_when_asked(export, tmp_path):
    export(to="stealth")
    assert "--overwrite" in export().result["error"]
    assert export("--overwrite").result["folders"] == ["series-parametric-map", "series-segmentation"]
    assert not (tmp_path / "out/series-burn-in").exists()


def test_a_bundle_is_never_written_into_its_reference(result, reference, tmp_path):
    with pytest.raises(InputError, match="inside the reference"):
        export_map(saved(result, tmp_path / "map"), reference / "out", to="archive", reference=reference)


def test_of_several_series_the_mapped_one_is_taken_and_any_other_needs_a_choice(
    export, refusal, reference, patient, tmp_path
):
    study = shutil.copytree(reference, tmp_path / "study")
    write_reference(patient.images["t2"], study / "more", SeriesNumber=8, SeriesDescription="T2")
    (study / "notes.txt").write_text("no DICOM")
    assert "8 'T2'" in refusal(reference=study, anatomy=patient.images["flair"])
    assert export(reference=study).result["anatomy"] == "5 T1 navigation"
    assert export("--series", "8", "--overwrite", reference=study).result["anatomy"] == "8 T2"
    (study / "5-30").write_bytes((study / "5-30").read_bytes()[:5000])
    assert "5-30 is damaged" in export("--overwrite", reference=study).messages


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "Is a file missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "5-30 is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:300]), "5-30 is damaged"),
    ],
)
def test_an_incomplete_series_is_refused(refusal, reference, damage, message, tmp_path):
    copy = shutil.copytree(reference, tmp_path / "copy")
    damage(copy / "5-30")
    assert message in refusal(reference=copy)


@pytest.mark.parametrize("syntax", [pydicom.uid.JPEGLSLossless, pydicom.uid.RLELossless])
def test_a_compressed_rescaled_series_with_a_file_twice_reads_like_a_plain_one(patient, syntax, tmp_path):
    volume = as_axial(patient.images["t1c"].crop(np.s_[:, :, 40:44]))
    for path in list(write_reference(volume, tmp_path, RescaleSlope=1.5, RescaleIntercept=-20).iterdir()):
        image = pydicom.dcmread(path)
        image.compress(syntax)
        image.save_as(path)
    shutil.copy(path, tmp_path / "again")
    found = read_series(tmp_path).volume
    assert found.grid.matches(volume.grid)
    np.testing.assert_allclose(found.array, np.rint(volume.array) * 1.5 - 20, atol=1e-3)


@pytest.mark.parametrize("name", ["siemens_mosaic_dti", "siemens_mosaic_oblique"])
def test_a_mosaic_is_refused_with_its_reason(refusal, data, name):
    assert "mosaic" in refusal(reference=data / "dicom" / name)
