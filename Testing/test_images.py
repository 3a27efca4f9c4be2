import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from gliomakit import InputError, Volume, read_volume, write_volume
from gliomakit.core.itk import from_itk, to_itk
from gliomakit.io import images
from gliomakit.io.bias_fields import read_bias_field
from gliomakit.io.dicom_series import read_series
from gliomakit.io.text import read_json
from gliomakit.io.timelines import read_timeline
from Testing.export_cases import motion, write_reference
from Testing.prepare_cases import affine_of


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_bright_voxel_lies_where_itk_puts_it(tmp_path, suffix):
    volume = Volume(np.zeros((5, 6, 7), np.int16), affine_of(3))
    volume.array[1, 4, 2] = 99
    path = tmp_path / "Müller 李" / f"é{suffix}"
    path.parent.mkdir()
    write_volume(volume, path)
    ras = volume.grid.to_ras([(1, 4, 2)])
    image = sitk.ReadImage(path)
    assert image[image.TransformPhysicalPointToIndex((ras[0] * (-1, -1, 1)).tolist())] == 99
    assert read_volume(path).at(ras) == [99]


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_nan_and_shear_survive_a_file(tmp_path, suffix):
    volume = Volume(np.full((4, 5, 6), np.nan, np.float32), affine_of(1, shear=0.019))
    write_volume(volume, tmp_path / f"a{suffix}")
    back = read_volume(tmp_path / f"a{suffix}")
    assert np.isnan(back.array).all()
    assert back.grid.matches(volume.grid)


@pytest.mark.parametrize(("codes", "message"), [((0, 0), "does not say where"), ((1, 2), "two different positions")])
def test_a_nifti_without_one_clear_frame_is_refused(tmp_path, codes, message):
    image = nib.Nifti1Image(np.ones((4, 4, 4), np.uint8), None)
    image.set_qform(np.eye(4), codes[0])
    image.set_sform(affine_of(0), codes[1])
    nib.save(image, tmp_path / "a.nii")
    with pytest.raises(InputError, match=message):
        read_volume(tmp_path / "a.nii")


def write_two_forms(path, qform, sform):
    image = nib.Nifti1Image(np.ones((100, 100, 4), np.uint8), None)
    image.set_qform(qform, 1)
    image.set_sform(sform, 1)
    nib.save(image, path)
    return path


@pytest.mark.parametrize(("index", "value"), [((0, 1), 0.2), ((0, 1), 0.019), ((0, 0), 1.1), ((1, 1), 0.99)])
def test_an_sform_sheared_or_scaled_relative_to_the_qform_is_refused(tmp_path, index, value):
    distortion = np.eye(4)
    distortion[index] = value
    with pytest.raises(InputError, match="sheared or scaled"):
        read_volume(write_two_forms(tmp_path / "a.nii", affine_of(1), affine_of(1) @ distortion))


def test_an_sform_moved_rigidly_relative_to_the_qform_is_placed_as_in_itk(tmp_path):
    path = write_two_forms(tmp_path / "a.nii", affine_of(1), motion((10, 20, 30), (5, 0, 9)) @ affine_of(1))
    assert read_volume(path).grid.matches(from_itk(sitk.ReadImage(path)).grid)


@pytest.mark.parametrize("shear", [0.002, 0.019, 0.3])
def test_our_sheared_nifti_is_read_in_any_orientation(tmp_path, shear):
    half_turns = [motion((0, 0, 180 + offset_deg)) for offset_deg in (0, 0.01, -0.03)]
    for affine in [*half_turns, *map(affine_of, range(20))]:
        affine[:3, 2] += shear * affine[:3, 1]
        volume = Volume(np.ones((100, 100, 100), np.uint8), affine)
        write_volume(volume, tmp_path / "a.nii")
        assert read_volume(tmp_path / "a.nii").grid.matches(volume.grid)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha", ".dicom"])
def test_a_voxel_size_in_the_wrong_unit_is_refused(tmp_path, suffix):
    def write_and_read(spacing_mm):
        volume = Volume(np.ones((14, 17, 14), np.int16), np.diag([*[spacing_mm] * 3, 1]))
        path = tmp_path / f"{spacing_mm}{suffix}"
        if suffix == ".dicom":
            return read_series(write_reference(volume, path)).volume
        write_volume(volume, path)
        return read_volume(path)

    assert write_and_read(40).grid.spacing_mm == pytest.approx([40] * 3)  # 680 mm: a padded field of view
    for factor in (10, 1000):  # a brain of 170 mm
        with pytest.raises(InputError, match=f"field of view of {170 * factor:,} mm.*voxel size or its unit"):
            write_and_read(10 * factor)


def test_deeply_nested_json_is_an_input_error(tmp_path):
    nested, volume = b"[" * 100_000 + b"]" * 100_000, Volume(np.ones((4, 4, 4), np.uint8), np.eye(4))
    (tmp_path / "timeline.json").write_bytes(nested)
    with pytest.raises(InputError, match="nested too deeply"):
        read_json(tmp_path / "timeline.json")
    with pytest.raises(InputError, match="is damaged"):
        read_timeline(tmp_path)
    write_volume(volume, tmp_path / "a.nii", comment=b"GliomaKit bias field " + nested)
    with pytest.raises(InputError, match="damaged header"):
        read_bias_field(tmp_path / "a.nii", volume)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"])
@pytest.mark.parametrize("compressed", [False, True])
def test_an_image_that_is_cut_anywhere_is_named_and_never_misread(tmp_path, suffix, compressed):
    volume = Volume(np.random.default_rng(0).integers(999, size=(9, 10, 11), dtype=np.int16), affine_of(0))
    path = tmp_path / f"t1{suffix}"
    sitk.WriteImage(to_itk(volume), path, compressed)
    for file in list(tmp_path.iterdir()):  # a header, and any data file beside it
        whole = file.read_bytes()
        for size in (*range(0, len(whole) - 20, 41), len(whole) - 20):  # past that, no voxel need be lost
            file.write_bytes(whole[:size])
            with pytest.raises(InputError, match=rf"t1{suffix} is damaged, cut short"):
                read_volume(path)
        file.write_bytes(whole)


def test_one_changed_bit_in_a_compressed_nifti_is_noticed(tmp_path):
    path = tmp_path / "t1.nii.gz"
    write_volume(Volume(np.random.default_rng(0).random((20, 20, 20)), np.eye(4)), path)
    content = bytearray(path.read_bytes())
    content[-100] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="is damaged"):
        read_volume(path)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("size", [8, 40])
def test_an_image_that_finds_no_room_is_not_taken_for_written(tmp_path, suffix, size):
    resource = pytest.importorskip("resource")
    volume = Volume(np.random.default_rng(0).integers(999, size=(size,) * 3, dtype=np.int16), np.eye(4))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match=r"too large|could not be written"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
        try:
            write_volume(volume, tmp_path / f"a{suffix}")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@given(
    st.integers(0, 999),
    st.sampled_from([".nii", ".NII.GZ", ".nrrd", ".mha"]),
    st.sampled_from([np.uint8, np.int16, np.float32, np.float64]),
    st.permutations(range(3)),
)
def test_any_volume_comes_back_from_any_format(tmp_path_factory, seed, suffix, dtype, order):
    values = np.random.default_rng(seed).uniform(0, 250, (4, 5, 6)).astype(dtype)
    volume = Volume(values, affine_of(seed)).transposed(order).crop(np.s_[::-1, :, 1:])
    path = tmp_path_factory.getbasetemp() / f"round-trip{suffix}"
    write_volume(volume, path)
    back = read_volume(path)
    np.testing.assert_array_equal(back.array, volume.array, strict=True)
    assert back.grid.matches(volume.grid, 1e-3)
    assert images.voxel_count(path) == volume.array.size


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("shape", [(4, 5, 6), (4, 5, 6, 1), (4, 5, 6, 3)])
def test_scaled_big_endian_nifti_is_read_as_nibabel_reads_it(tmp_path, kind, shape):
    image = kind(np.random.default_rng(0).normal(size=shape), np.eye(4), kind.header_class(endianness=">"))
    image.set_data_dtype(np.int16)
    nib.save(image, tmp_path / "a.nii.gz")
    expected = nib.load(tmp_path / "a.nii.gz").get_fdata().squeeze()
    np.testing.assert_allclose(images.read_image(tmp_path / "a.nii.gz")[0].array, expected, atol=1e-6)


def test_a_series_or_a_huge_image_is_refused(tmp_path, monkeypatch):
    write_volume(Volume(np.ones((4, 4, 4, 3), np.uint8), np.eye(4)), tmp_path / "a.nii")
    with pytest.raises(InputError, match="holds 3 volumes"):
        read_volume(tmp_path / "a.nii")
    monkeypatch.setattr(images, "MOST_VOXELS", 100)
    with pytest.raises(InputError, match="the limit is 100"):
        read_volume(tmp_path / "a.nii")
