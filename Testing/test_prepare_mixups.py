"""Outlines, slabs and output folders that are easily misread."""

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from gliomakit.core.errors import InputError
from gliomakit.core.labels import Zone
from gliomakit.core.resample import resample
from gliomakit.io.cases import find_case
from gliomakit.io.images import write_volume
from gliomakit.phantom.cohort import write_case
from gliomakit.prepare.hazards import hazards
from gliomakit.prepare.outline import CAVITY, UNDIVIDED, lesion_segments, meaning_of_name
from gliomakit.prepare.pipeline import Recipe, prepare_case
from gliomakit.workflows.loading import load_case
from gliomakit.workflows.prepare import prepare
from gliomakit.workflows.segment import segment
from Testing.cases import changed_case
from Testing.prepare_cases import patient, phantom_case, prepared, zones_on


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("Enhancing pre-resection", Zone.ENHANCING),
        ("Cavity wall enhancement", Zone.ENHANCING),
        ("unresected tumor", UNDIVIDED),
        ("Enhancing + necrosis", UNDIVIDED),
        ("Resection bed", CAVITY),
    ],
)
def test_a_word_in_a_segments_name_does_not_decide_alone(name, meaning):
    assert meaning_of_name(name) == meaning


def test_normal_anatomy_is_no_lesion():
    names = ["Left ventricle", "Contralateral NAWM", "Corticospinal tract", "Tumor"]
    assert list(lesion_segments(dict.fromkeys(names, np.ones(1, bool)))) == ["Tumor"]


def test_a_dark_label_4_inside_the_lesion_is_a_cavity():
    zones = patient().zones
    case = prepared(phantom_case("t1c", segments={2: zones.array > Zone.NECROSIS, 4: zones.array == Zone.NECROSIS}))
    np.testing.assert_array_equal(zones_on(case, zones.grid) > 0, zones.array > Zone.NECROSIS)


def test_a_solid_low_grade_core_is_no_necrosis(data, tmp_path):
    labels = data / "glioma_labels/TCGA-CS-5393.nii.gz"
    case = changed_case(
        data / "glioma/TCGA-CS-5393", tmp_path / "case", lambda role, v: None if role == "lesion" else v
    )
    (case / "lesion.nii.gz").symlink_to(labels)
    assert segment(case, tmp_path / "zones.nii")["lesion_ml"]["necrosis"] < 1


@pytest.mark.parametrize("role", ["flair", "t1c"])
def test_an_automatic_lesion_is_not_cut_off_by_a_slab(role):
    middle = round(np.argwhere(patient().zones.array)[:, 2].mean())
    slab = {role: patient().images[role].crop(np.s_[:, :, :middle])}
    with pytest.raises(InputError, match=f"beyond what {role} covers"):
        prepared(phantom_case("t1c", "flair", **slab), lesion=None)


@pytest.mark.parametrize(
    "saved_again",
    [
        lambda image: image,
        lambda image: image.with_array((image.array / 5 + 3).astype(np.uint8)).transposed((2, 0, 1)),
        lambda image: image.with_array(image.array * np.linspace(0.8, 1.2, image.grid.shape[2])),
        lambda image: resample(image, image.grid.with_spacing(1.3), outside=0),
    ],
)
def test_a_t1_that_was_saved_again_as_t1c_is_refused(saved_again):
    with pytest.raises(InputError, match="t1c and t1 are the same image"):
        prepared(phantom_case("t1", t1c=saved_again(patient().images["t1"])))


def test_where_t1c_has_no_data_an_outline_gets_no_zone_and_stays_lesion(tmp_path):
    made = patient()
    true, middle = made.zones.array, round(np.argwhere(made.zones.array)[:, 2].mean())
    write_case(made, tmp_path / "case", ["t1c", "flair"])
    t1c = made.images["t1c"]
    short = t1c.with_array(np.where(np.arange(t1c.grid.shape[2]) < middle, t1c.array, 0))
    write_volume(short, find_case(tmp_path / "case").paths["t1c"])
    write_volume(made.zones.with_array(true > 0), find_case(tmp_path / "case").paths["lesion"])
    result = prepare(tmp_path / "case", tmp_path / "prepared", n4=False)
    seen_ml, unseen_ml = (np.count_nonzero(part) * t1c.grid.voxel_ml for part in np.split(true, [middle], axis=2))
    assert result["lesion_ml"]["total"] == pytest.approx(seen_ml)
    assert any(f"no data for {unseen_ml:.1f} mL" in note for note in result["notes"])

    case = prepared(load_case(find_case(tmp_path / "prepared")))
    assert not zones_on(case, t1c.grid)[..., middle:].any()
    np.testing.assert_array_equal(case.on_reference(case.lesion).array, true > 0)
    assert case.lesion_unmeasured_ml == pytest.approx(unseen_ml)
    named = prepared(phantom_case(t1c=short, segments={"enhancing": true > 0}))
    assert named.lesion_unmeasured_ml == 0
    assert named.on_reference(hazards(named)).array[..., middle:][true[..., middle:] > 0].all()


def write_shaded(made, folder):
    write_case(made, folder, ["t1c"])
    t1c = made.images["t1c"]
    shaded = t1c.with_array(t1c.array * np.linspace(0.7, 1.3, t1c.grid.shape[1], dtype=np.float32)[:, None])
    write_volume(shaded, find_case(folder).paths["t1c"])
    return shaded


@pytest.mark.parametrize("n4", [False, True])
def test_a_model_sees_the_same_image_in_a_raw_case_and_in_a_prepared_one(tmp_path, n4):
    made = patient()
    shaded = write_shaded(made, tmp_path / "raw")
    written = sitk.GetArrayFromImage(
        sitk.ReadImage(prepare(tmp_path / "raw", tmp_path / "prepared")["images"]["t1c"])
    ).T
    white = (made.head.tissues["white"] == 1) & (made.zones.array == 0)
    assert written[white].std() < 0.6 * shaded.array[white].std() / shaded.array[white].mean()
    raw, again = (prepare_case(load_case(find_case(tmp_path / name)), Recipe(n4)) for name in ("raw", "prepared"))
    np.testing.assert_allclose(again.images["t1c"].array, raw.images["t1c"].array, atol=0.02)


def test_the_bias_field_follows_the_voxels_when_another_program_keeps_the_header(tmp_path, caplog):
    write_shaded(patient(), tmp_path / "raw")
    path = prepare(tmp_path / "raw", tmp_path / "prepared")["images"]["t1c"]
    stored = nib.load(path)
    voxels, shifted = stored.get_fdata(dtype=np.float32), nib.affines.from_matvec(np.eye(3), [10, 40, -20])

    def read_after(image):
        nib.save(image, path)
        return load_case(find_case(tmp_path / "prepared")).images["t1c"].canonical().array

    unchanged = nib.Nifti1Image(voxels, stored.affine, stored.header)
    expected = read_after(unchanged)
    for image in (
        nib.Nifti1Image(voxels, shifted @ stored.affine, stored.header),
        unchanged.as_reoriented([[1, -1], [0, 1], [2, -1]]),
    ):
        np.testing.assert_allclose(read_after(image), expected, rtol=1e-3)
    registered = nib.Nifti1Image(np.roll(voxels, 9, axis=1), stored.affine, stored.header)
    np.testing.assert_array_equal(read_after(registered), nib.as_closest_canonical(registered).dataobj)
    assert caplog.text.count("counts as a raw image") == 1


def test_another_cases_images_are_not_replaced_and_no_second_outline_is_added(tmp_path):
    for name in "ab":
        write_case(patient(), tmp_path / name, ["t1c"])
    with pytest.raises(InputError, match="did not write"):
        prepare(tmp_path / "a", tmp_path / "b", overwrite=True)
    with pytest.raises(InputError, match="only one"):
        segment(tmp_path / "a", tmp_path / "a/lesion.seg.nrrd")
