"""What must hold for every method without any option."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gliomakit
from gliomakit import InputError, read_points, read_volume
from gliomakit.core.labels import MapLabel, Zone
from gliomakit.core.resample import resample
from gliomakit.core.volume import bounding_box, transform_points
from gliomakit.io.cache import digest_of
from gliomakit.io.results import read_result
from Testing.cases import changed_case, voxels_ras


@pytest.fixture
def remap(method, trained, new_case, tmp_path):
    """The map of the new patient after `change(role, volume)`."""

    def remap(change, suffix=".nii", **options):
        case = changed_case(new_case, tmp_path / "case", change, suffix)
        gliomakit.map_case(trained(method)["model"], case, tmp_path / "map", **options)
        return read_result(tmp_path / "map")

    return remap


@pytest.fixture
def usual(method, mapped):
    return read_result(mapped(method))


def test_a_maps_value_at_a_biopsy_is_the_models_prediction(method, trained, cohort, tmp_path):
    gliomakit.map_case(trained(method)["model"], cohort / "phantom-03", tmp_path)
    biopsies = [row for row in trained(method)["biopsies"] if row["patient"] == "phantom-03"]
    on_map = read_volume(tmp_path / "probability.nii.gz").at([[row[axis] for axis in "ras"] for row in biopsies])
    np.testing.assert_allclose(on_map, [row["model_probability"] for row in biopsies], atol=1e-4)


def test_voxel_order_format_gain_units_and_position_do_not_change_the_map(remap, usual, new_patient):
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = Rotation.from_euler("xyz", (8, -5, 20), degrees=True).as_matrix(), (10.3, -4, 55.5)
    factors = {"t1c": 3.7, "epic": 0.01, "md": 1e6, "rcbv": 40, "lesion": 1}

    def change(role, volume):
        volume = volume.with_array(volume.array * factors[role]).moved(motion)
        return volume.transposed((2, 0, 1) if role == "t1c" else (1, 0, 2)).crop((slice(None, None, -1),) * 3)

    result = remap(change, ".nrrd")
    ras = voxels_ras(usual.labels, usual.labels.array > 0)
    difference = np.abs(result.probability.at(transform_points(motion, ras)) - usual.probability.at(ras))
    assert result.probability.array.shape == tuple(np.array(new_patient.zones.array.shape)[[2, 0, 1]])
    assert difference.mean() < 0.003
    assert np.percentile(difference, 99) < 0.05  # rounding can tip a gray level
    np.testing.assert_allclose(result.targets.ras[0], transform_points(motion, usual.targets.ras[0]), atol=0.01)


def test_finer_voxels_and_a_tight_crop_give_much_the_same_map(remap, usual, new_patient):
    grid = new_patient.zones.grid.crop(bounding_box(new_patient.brain.array, 1)).with_spacing((0.625, 0.625, 1.25))
    result = remap(lambda role, volume: resample(volume, grid, nearest=role == "lesion", outside=0))
    ras = voxels_ras(usual.labels, usual.labels.array > 0)
    assert np.corrcoef(result.probability.at(ras), usual.probability.at(ras))[0, 1] > 0.9
    assert np.abs(result.probability.at(ras) - usual.probability.at(ras)).mean() < 0.08


def test_voxels_without_data_are_not_mapped_and_hold_no_target(remap, usual, new_patient):
    best = usual.labels.grid.nearest_voxel(usual.targets.ras[0])
    hole = tuple(slice(at - 1, at + 2) for at in best)
    slab_end = int(np.argwhere(new_patient.zones.array)[:, 2].max()) - 3

    def change(role, volume):
        array = volume.array.astype(np.float32)
        if role == "t1c":
            array[hole], array[tuple(best)] = np.nan, np.inf
        if role == "md":
            array[..., slab_end:] = 0
        return volume.with_array(array)

    result = remap(change)
    assert not result.labels.array[hole].any()
    assert not result.labels.array[..., slab_end:].any()
    assert not result.probability.array[result.labels.array == MapLabel.NOT_MAPPED].any()
    assert (result.labels.array > 0).sum() > 0.4 * (usual.labels.array > 0).sum()
    assert np.isfinite(result.probability.array).all()
    assert np.isfinite(result.anatomy.array).all()
    assert (np.linalg.norm(result.targets.ras - usual.targets.ras[0], axis=1) > 3).all()


def test_a_sheared_case_with_negative_anatomy_is_exported_in_its_place(trained, mapped, new_case, tmp_path):
    shear = np.eye(4)
    shear[1, 2] = 0.019

    def change(role, volume):
        return (volume.with_array(volume.array.astype(np.float32) - 107) if role == "t1c" else volume).moved(shear)

    case = changed_case(new_case, tmp_path / "Müller 李" / "é", change)
    gliomakit.map_case(trained("multiscale")["model"], case, tmp_path / "map")
    bundle = gliomakit.export_map(tmp_path / "map", tmp_path / "bundle", to="stealth")
    expected = transform_points(shear, read_result(mapped("multiscale")).targets.ras[:1])[0]
    assert bundle["targets"][0]["lps"] == pytest.approx(expected * (-1, -1, 1), abs=0.1)


def test_voxels_unlike_the_training_data_are_marked_and_hold_no_target(remap, usual):
    ras = usual.labels.grid.to_ras(np.moveaxis(np.indices(usual.labels.array.shape), 0, -1))
    distance = np.linalg.norm(ras - usual.targets.ras[0], axis=-1)
    result = remap(lambda role, v: v.with_array(np.where(distance < 7, 40, v.array)) if role == "rcbv" else v)
    assert (result.labels.array[distance < 3] == MapLabel.OUTSIDE_TRAINING_RANGE).all()
    assert (np.linalg.norm(result.targets.ras - usual.targets.ras[0], axis=1) > 7).all()


def test_the_map_covers_the_lesion_and_targets_lie_apart_in_safe_tumor(usual, new_patient):
    np.testing.assert_array_equal(usual.labels.array > 0, new_patient.zones.array > 0)
    assert usual.targets.labels
    lesion = voxels_ras(usual.labels, usual.labels.array > 0)
    for number, target in enumerate(usual.targets.ras):
        around = lesion[np.linalg.norm(lesion - target, axis=1) <= 3]
        assert (usual.labels.at(around) == MapLabel.TUMOR_RICH).all()
        assert Zone.NECROSIS not in new_patient.zones.at(around)
        assert (np.linalg.norm(usual.targets.ras[:number] - target, axis=1) >= 10).all()


def test_every_output_carries_the_stamp(method, trained, mapped):
    figures, folder = trained(method)["validation"], mapped(method)
    low, high = figures["intervals"]["auc"]
    for path in (folder / "report.html", folder / "targets.mrk.json", Path(trained(method)["report"])):
        assert f"AUC {figures['auc']:.2f} (95% CI {low:.2f}-{high:.2f}), 10 patients" in path.read_text()
        assert "DEMONSTRATION" in path.read_text()
    assert (folder / "report.html").read_text().count("not a medical device") == 1
    for path in folder.glob("*.nii.gz"):
        assert f"AUC {figures['auc']:.2f}" in str(nib.load(path).header["descrip"])
        assert "DEMONSTRATION" in str(nib.load(path).header["descrip"])
    assert read_points(folder / "targets.mrk.json").labels[0] == "Target 1"


def test_a_model_is_json_and_plain_arrays_and_names_no_patient(method, trained):
    with zipfile.ZipFile(trained(method)["model"]) as archive:
        header = json.loads(archive.read("model.json"))
        assert header["format_version"] == 1
        assert {"spacing_mm", "contrasts"} <= set(header["settings"]["method"])
        assert "recipe" in header["settings"]
        assert "phantom-" not in json.dumps(header)
        for name in set(archive.namelist()) - {"model.json"}:
            assert "phantom-" not in str(np.load(archive.open(name), allow_pickle=False).tolist())


def test_mapping_needs_no_scikit_learn_and_changes_no_input(method, trained, new_case, tmp_path):
    inputs = [Path(trained(method)["model"]), *sorted(new_case.iterdir())]
    before = digest_of(inputs)
    script = "import sys; sys.modules['sklearn'] = None; import gliomakit.__main__"
    command = [sys.executable, "-c", script, "map", inputs[0], new_case, "--out", tmp_path, "--json"]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["region"] == "lesion"
    assert digest_of([inputs[0], *sorted(new_case.iterdir())]) == before


def test_a_case_that_lacks_a_contrast_is_refused(remap, tmp_path):
    with pytest.raises(InputError, match="lacks rcbv, which the model needs"):
        remap(lambda role, volume: None if role == "rcbv" else volume)
    assert not (tmp_path / "map").exists()
