import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from dipy.reconst.dti import TensorModel
from scipy.spatial.transform import Rotation

from gliomakit.core.errors import InputError
from gliomakit.core.volume import Volume
from gliomakit.io.images import read_image, read_volume, write_volume
from gliomakit.io.series import read_gradients
from gliomakit.parametric.dti import fit_eigenvalues, tensor_maps, turned_with_head, usable_volumes

EIGENVALUES = np.array([1.7e-3, 0.4e-3, 0.2e-3])


def scheme(count=20, b=1000):
    directions = np.random.default_rng(b).standard_normal((count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return np.array([0.0] + [b] * count), np.vstack([np.zeros(3), directions])


def signal_of(bvals, bvecs):
    turned = bvecs @ Rotation.from_rotvec([0.3, -0.8, 0.5]).as_matrix()
    return 900 * np.exp(-bvals * (turned**2 @ EIGENVALUES))


def write_dwi(folder, bvals, bvecs, signal=None):
    signal = signal_of(bvals, bvecs) if signal is None else signal
    write_volume(Volume(np.tile(signal, (4, 4, 3, 1)), np.eye(4)), folder / "dwi.nii.gz")
    np.savetxt(folder / "dwi.bval", bvals[None])
    np.savetxt(folder / "dwi.bvec", bvecs.T)
    return folder / "dwi.nii.gz"


def test_a_known_tensor_gives_its_closed_form_maps(cli, tmp_path):
    write_dwi(tmp_path, *scheme())
    run = cli("dti", tmp_path, "--out", tmp_path / "maps")
    expected = {"md": 0.76667e-3, "adc": 0.76667e-3, "p": 1.32791e-3, "q": 1.15181e-3, "fa": 0.80250}
    for role, value in expected.items():
        assert read_volume(run.result["maps"][role]).array == pytest.approx(value, rel=1e-4)


def test_noisy_voxels_with_zeros_equal_dipys_weighted_fit():
    bvals, bvecs = scheme(30)
    signal = np.maximum(signal_of(bvals, bvecs) + np.random.default_rng(0).normal(0, 120, (2000, 31)), 0)
    theirs = TensorModel(gradient_table(bvals, bvecs=bvecs), fit_method="WLS").fit(signal)
    assert fit_eigenvalues(signal, bvals, bvecs) == pytest.approx(theirs.evals, abs=1e-8)


def test_the_maps_of_a_real_philips_series_equal_dipys(cli, data, tmp_path):
    case = cli("import", data / "dicom/philips_dti", "--out", tmp_path / "cohort").result["cases"][0]["folder"]
    maps = cli("dti", case, "--out", tmp_path / "maps").result["maps"]
    fa, md = (read_volume(maps[role]).array for role in ("fa", "md"))
    table = gradient_table(np.loadtxt(f"{case}/dwi.bval"), bvecs=np.loadtxt(f"{case}/dwi.bvec").T)
    mapped = np.isfinite(fa)
    theirs = TensorModel(table, fit_method="WLS").fit(read_image(tmp_path / case / "dwi.nii.gz")[0].array[mapped])
    assert mapped.sum() > 10_000
    assert md[mapped] == pytest.approx(theirs.md, rel=1e-4, abs=1e-8)
    diffusing = theirs.md > 1e-5  # dipy's floor on the eigenvalues decides FA where there is no diffusion
    assert fa[mapped][diffusing] == pytest.approx(theirs.fa[diffusing], abs=1e-4)


def test_flat_and_empty_voxels_give_finite_maps():
    bvals, bvecs = scheme()
    signal = np.array([np.zeros(21), np.ones(21), [1000] + [0] * 20, [1000] + [400] * 20])
    maps = tensor_maps(fit_eigenvalues(signal, bvals, bvecs))
    assert np.isfinite(list(maps.values())).all()
    assert maps["fa"][3] < 1e-6


def test_high_shells_and_trace_images_are_left_out():
    (low_b, low_g), (high_b, high_g) = scheme(), scheme(b=3000)
    used, is_tensor = usable_volumes(np.r_[low_b, high_b[1:], 1000], np.vstack([low_g, high_g[1:], np.zeros(3)]))
    assert is_tensor
    assert used.tolist() == [True] * 21 + [False] * 21
    assert usable_volumes(high_b, high_g)[0].all()


def test_three_directions_give_the_adc_alone(cli, tmp_path):
    path = write_dwi(tmp_path, np.array([0.0, 1000, 1000, 1000]), np.vstack([np.zeros(3), np.eye(3)]))
    maps = cli("dti", path, "--out", tmp_path / "maps").result["maps"]
    assert list(maps) == ["adc"]
    assert read_volume(maps["adc"]).array == pytest.approx(EIGENVALUES.mean(), rel=1e-5)


@pytest.mark.parametrize("first_axis", [1, -1])
def test_directions_turn_against_the_head_in_either_voxel_order(first_axis):
    nose_to_left = np.eye(4)
    nose_to_left[:3, :3] = Rotation.from_euler("z", 90, degrees=True).as_matrix()
    toward_scanners_left = np.array([[1.0, 0, 0]])
    felt = turned_with_head(toward_scanners_left, np.diag([first_axis, 1, 1, 1]), nose_to_left[None])
    assert felt[0] == pytest.approx([0, 1, 0])


@pytest.mark.parametrize(
    ("bval", "bvec"),
    [
        ("0 1000 1000 1000\n", "0 0.6 0 1\n0 0.8 0.6 0\n0 0 -0.8 0\n"),
        ("0\r\n1000\r\n1000\r\n1000\r\n\r\n", "NaN\tNaN\tNaN\n0.6\t0.8\t0\n0\t0.6\t−0.8\n1\t0\t0"),
        ("0,1000,1000,1000", "# FSL\n0, 0.6, 0, 1\n0, 0.8, 0.6, 0\n0, 0, -0.8, 0"),
        ("b-values\n0;1000;1000;1000", "0;0,6;0;1\n0;0,8;0,6;0\n0;0;-0,8;0"),
    ],
)
def test_gradient_files_read_alike_however_they_are_saved(tmp_path, bval, bvec):
    (tmp_path / "DWI.bvals").write_text(bval, "utf-8-sig")
    (tmp_path / "dwi.bvec").write_text(bvec, "utf-16")
    bvals, bvecs = read_gradients(tmp_path / "dwi.nii")
    assert bvals.tolist() == [0, 1000, 1000, 1000]
    assert bvecs == pytest.approx(np.array([[0, 0, 0], [0.6, 0.8, 0], [0, 0.6, -0.8], [1, 0, 0]]))


def test_gradients_that_cannot_be_right_are_refused(cli, tmp_path):
    bvals, bvecs = scheme()
    signal = signal_of(bvals, bvecs)
    for wrong_b, wrong_g, words in [
        (bvals / 1000, bvecs, "s/mm²"),
        (bvals[:-1], bvecs[:-1], "20 b-values for the 21 volumes"),
        (bvals, bvecs[:-1], "three rows of 21"),
        (bvals, bvecs * 0.7, "unit vectors"),
        (np.r_[bvals[:-1], 1.0], bvecs, "thousands separator"),
        (bvals[::-1], bvecs[::-1], "brighter than b = 0"),
    ]:
        run = cli("dti", write_dwi(tmp_path, wrong_b, wrong_g, signal), "--out", tmp_path / "maps")
        assert (run.status, words in run.messages) == (2, True)
    assert not (tmp_path / "maps").exists()
    with pytest.raises(InputError, match="one b-value"):
        usable_volumes(bvals[1:], bvecs[1:])
