import numpy as np
import pytest
import SimpleITK as sitk

from gliomakit.core.case import Origin
from gliomakit.core.points import Points
from gliomakit.core.resample import resample
from gliomakit.io.cases import find_case, read_origin, read_outline, write_origin
from gliomakit.io.images import read_volume, write_volume
from gliomakit.io.points import write_points
from gliomakit.io.segmentations import write_segmentation
from gliomakit.io.tissues import tissue_files
from gliomakit.phantom.cohort import write_case
from gliomakit.workflows.loading import load_case
from Testing.prepare_cases import brain_points, dice, error_mm, motion, patient, prepared


@pytest.fixture
def case(tmp_path):
    """A head with skull and no masks, whose FLAIR has moved."""
    folder = tmp_path / "Müller 李"
    folder.mkdir()
    images = patient(skull=True).images
    write_volume(images["t1c"], folder / "p_T1ce.nii")
    write_volume(images["flair"].moved(motion(0)), folder / "p_flair.nii")
    return folder


def test_prepare_writes_a_case_that_needs_nothing_more(cli, case, tmp_path):
    made, out = patient(skull=True), tmp_path / "out"
    write_origin(Origin(synthetic=True), case)
    write_points(Points(["B1"], np.zeros((1, 3))), case / "biopsies.mrk.json")
    first = cli("prepare", case, "--out", out)
    assert first.status == 0 and "FLAIR was out of alignment" in first.result["notes"][0]
    flair = read_volume(out / "flair.nii.gz")
    assert error_mm(flair.affine @ np.linalg.inv(made.brain.affine), brain_points(made.brain)) < 0.3
    assert np.median(flair.array[read_volume(out / "nawm.nii.gz").array > 0]) == pytest.approx(1, abs=0.02)
    assert dice(read_volume(out / "brain_mask.nii.gz").array > 0, made.brain.array) > 0.92
    assert read_origin(out).synthetic and (out / "biopsies.mrk.json").exists()
    assert (out / "report.html").read_text("utf-8").count("<img") == 9

    second = cli("prepare", out, "--out", tmp_path / "again", "--no-n4", "--resample")
    assert second.result["notes"] == [] and second.result["lesion_ml"] == pytest.approx(first.result["lesion_ml"])
    assert read_volume(tmp_path / "again" / "flair.nii.gz").grid.matches(made.brain.grid)

    # SimpleITK, given the kept transform and the original files, arrives at the same image.
    moving, fixed = (sitk.ReadImage(str(case / name)) for name in ("p_flair.nii", "p_T1ce.nii"))
    theirs = sitk.GetArrayFromImage(
        sitk.Resample(moving, fixed, sitk.ReadTransform(first.result["transforms"]["flair"]))
    ).T
    assert np.corrcoef(theirs[made.brain.array], made.images["flair"].array[made.brain.array])[0, 1] > 0.995


def test_prepare_carries_labeled_tissues_under_any_name_that_training_reads(cli, case, tmp_path):
    write_volume(patient().zones, case / "p_Tissues.nii.gz")
    assert cli("prepare", case, "--out", tmp_path / "out", "--no-n4").status == 0
    assert [path.name for path in tissue_files(find_case(tmp_path / "out"))] == ["p_Tissues.nii.gz"]


@pytest.mark.parametrize("options", [(), ("--resample",)])
def test_our_own_ktrans_is_not_taken_for_another_unit_once_it_is_prepared(cli, tmp_path, options):
    made, case, out = patient(), tmp_path / "case", tmp_path / "out"
    write_case(made, case, ["t1c"])
    slab = made.zones.grid.with_spacing(2.5)
    hardly_leaking = made.zones.with_array(np.where(made.zones.array == 4, 0.001, 0.0001) * made.brain.array)
    for name, volume in {"ktrans": hardly_leaking, "baseline": made.images["t1"]}.items():
        write_volume(resample(volume, slab).moved(motion(0, shift_mm=4, turn_deg=3)), case / f"{name}.nii.gz")
    assert cli("prepare", case, "--out", out, "--no-n4", *options).status == 0
    again = prepared(load_case(find_case(out)))
    assert np.nanmax(again.images["ktrans"].array) == pytest.approx(0.001)
    assert again.moved_mm["ktrans"] == 0


def test_prepare_never_writes_into_its_input_and_leaves_nothing_on_a_refusal(cli, case, tmp_path):
    assert cli("prepare", case, "--out", case, "--overwrite").status == 2
    flair = patient().images["flair"]
    write_volume(flair.with_array(np.random.default_rng(0).random(flair.array.shape, np.float32)), case / "p_flair.nii")
    refused = cli("prepare", case, "--out", tmp_path / "out")
    assert refused.status == 2 and "flair cannot be aligned" in refused.messages
    assert [path.name for path in tmp_path.iterdir()] == [case.name] and len(list(case.iterdir())) == 2


def test_segment_writes_labels_or_named_segments_and_an_edit_wins(cli, case, tmp_path):
    true = patient(skull=True).zones
    found = cli("segment", case, "--out", tmp_path / "labels.nii.gz").result
    labels = read_volume(tmp_path / "labels.nii.gz")
    assert found["found"] and found["source"] == "automatic" and labels.grid.matches(true.grid)
    assert all(dice(labels.array == zone, true.array == zone) > 0.85 for zone in (1, 2, 4))
    assert cli("segment", case, "--out", tmp_path / "labels.nii.gz").status == 2
    assert cli("segment", case, "--out", tmp_path / "labels.png").status == 2

    edited = true.with_array(np.where(true.array == 1, 4, true.array).astype(np.uint8))
    write_segmentation(edited, {2: ("Edema", (0, 0, 0)), 4: ("Enhancing", (0, 0, 0))}, case / "lesion.seg.nrrd")
    again = cli("segment", case, "--out", tmp_path / "zones.seg.nrrd").result
    segments = read_outline(tmp_path / "zones.seg.nrrd").segments
    assert again["source"] == "outline" and again["lesion_ml"]["necrosis"] == 0
    assert (segments["Enhancing"] == (edited.array == 4)).all() and (
        segments["Non-enhancing"] == (edited.array == 2)
    ).all()


def test_overlapping_segments_each_keep_their_volume(cli, case, tmp_path):
    grid = patient().brain.grid
    layers = np.zeros((*grid.shape, 2), np.uint8)
    layers[50:60, 50:60, 30:40, 0] = layers[55:65, 50:60, 30:40, 1] = 1
    image = sitk.GetImageFromArray(layers.transpose(2, 1, 0, 3), isVector=True)
    image.CopyInformation(sitk.ReadImage(str(case / "p_T1ce.nii")))
    for number, name in enumerate(("first", "second")):
        image.SetMetaData(f"Segment{number}_Name", name)
    sitk.WriteImage(image, str(tmp_path / "lesion.seg.nrrd"))
    (tmp_path / "lesion.seg.nrrd").rename(case / "lesion.seg.nrrd")
    result = cli("segment", case, "--out", tmp_path / "labels.nrrd").result
    assert result["segments_ml"] == pytest.approx({"first": 1000 * grid.voxel_ml, "second": 1000 * grid.voxel_ml})
    assert result["lesion_ml"]["total"] == pytest.approx(1500 * grid.voxel_ml)
