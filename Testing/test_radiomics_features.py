import ast
import csv

import numpy as np
import pytest

from gliomakit.core.errors import InputError
from gliomakit.core.itk import to_itk
from gliomakit.core.volume import Grid, Volume
from gliomakit.features.radiomics import INTENSITY_CLASSES, intensity_features, shape_features
from gliomakit.features.radiomics_settings import RadiomicsSettings
from gliomakit.io.images import read_volume
from gliomakit.response.recurrence_features import lesion_region, region_features

featureextractor = pytest.importorskip("radiomics.featureextractor", reason="needs the radiomics extra")

FLAT, SOLID = RadiomicsSettings(), RadiomicsSettings(dimensions=3)


def head(data, name):
    image, label = (read_volume(data / "pyradiomics" / f"{name}_{part}.nrrd") for part in ("image", "label"))
    return image, label.with_array(label.array == 1)


def baseline(data, feature_class, column):
    with (data / "pyradiomics" / f"baseline_{feature_class}.csv").open() as file:
        cells = {row["featureName"]: row[column] for row in csv.DictReader(file) if column in row}
    values = {name: float(value) for name, value in cells.items() if name.startswith("original_")}
    return values, ast.literal_eval(cells.get("diagnostics_Configuration_Settings", "{}"))


def ball(spacing_mm=(1, 1, 1), radius_mm=15):
    """A lesion centered at (3, -2, 5), and an image that is the same function of position on any grid."""
    grid = Grid((1, 1, 1), np.diag([60.0, 60, 60, 1])).with_spacing(spacing_mm)
    r, a, s = np.moveaxis(grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) - (3, -2, 5), -1, 0)
    image = 2 + np.sin(r / 4) * np.cos(a / 5) + s / 20
    return Volume(r**2 + a**2 + s**2 <= radius_mm**2, grid.affine), Volume(image.astype(np.float32), grid.affine)


def measure(lesion, image, settings=FLAT):
    return region_features(lesion_region(lesion, {"aptw": image}, settings), settings)


@pytest.mark.parametrize("name", ["brain1", "brain2"])
@pytest.mark.parametrize("variant", ["", "_2d", "_FBN", "_resegmentation"])
def test_two_real_heads_give_the_baseline_values_of_pyradiomics(data, name, variant):
    image, mask = head(data, name)
    expected, settings = baseline(data, "glcm", name + variant)
    for feature_class in INTENSITY_CLASSES:
        expected |= baseline(data, feature_class, name + variant)[0]
    found = intensity_features(image, mask, **settings)
    assert len(expected) == (75 if variant in ("_2d", "_FBN") else 93)
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", ["brain1", "brain2"])
def test_two_real_tumors_have_the_baseline_shape(data, name):
    """pyradiomics itself misses its baseline for brain1's mesh by up to 0.09%."""
    image, mask = head(data, name)
    found = shape_features(mask)
    plain = featureextractor.RadiomicsFeatureExtractor().execute(to_itk(image), to_itk(mask))
    assert found == pytest.approx(baseline(data, "shape", name)[0], rel=1e-3)
    assert found == pytest.approx({key: float(plain[key]) for key in found}, rel=1e-9)


@pytest.mark.parametrize("one_slice", [True, False])
def test_cropping_leaves_wavelet_features_as_pyradiomics_gives_them_for_the_whole_image(data, one_slice):
    image, mask = (volume.crop(np.s_[156:, 100:220, :]) for volume in head(data, "brain2"))
    plain = featureextractor.RadiomicsFeatureExtractor(force2D=one_slice, additionalInfo=False)
    plain.enableImageTypeByName("Wavelet")
    plain.enableFeatureClassByName("shape", False)
    if one_slice:
        mask = mask.with_array(mask.array & (np.arange(mask.array.shape[2]) == 9))
    expected = {key: float(value) for key, value in plain.execute(to_itk(image), to_itk(mask)).items()}
    box = np.s_[:, :, 9:10] if one_slice else np.s_[:, :, :]
    found = intensity_features(image.crop(box), mask.crop(box), "coif1")
    assert len(found) == 93 * (5 if one_slice else 9)
    for key in (key for key in expected if one_slice and key.endswith("TotalEnergy")):
        expected[key] /= image.grid.spacing_mm[2]  # a pixel has no thickness
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("spacing_mm", [(1, 1, 1), (0.5, 0.5, 5), (1.5, 1.5, 3)])
def test_the_largest_slice_of_a_ball_is_its_great_circle_on_any_grid(spacing_mm):
    lesion, image = ball(spacing_mm)
    features = measure(lesion, image)
    assert lesion_region(lesion, {}, FLAT).center_ras == pytest.approx((3, -2, 5), abs=spacing_mm[2] / 2 + 0.1)
    assert len(features) == 474
    assert features["lesion original_shape2D_PixelSurface"] == pytest.approx(np.pi * 15**2, rel=0.05)
    assert features["aptw original_firstorder_Mean"] == pytest.approx(2, abs=0.15)


def test_a_ball_has_its_volume_in_3d():
    features = measure(*ball(), SOLID)
    assert len(features) == 14 + 9 * 93
    assert features["lesion original_shape_VoxelVolume"] == pytest.approx(4 / 3 * np.pi * 15**3, rel=0.1)


def test_the_few_percent_of_aptw_fill_many_gray_levels():
    assert measure(*ball())["aptw original_firstorder_Entropy"] > 3.5  # bits


def test_an_outline_drawn_on_one_thin_slice_is_measured_there_but_not_in_3d():
    lesion, image = ball(radius_mm=22)
    lesion.array[:, :, np.arange(60) != 35] = False
    assert lesion_region(lesion, {"aptw": image}, FLAT).mask.array.sum() == lesion.array.sum()
    with pytest.raises(InputError, match=r"too (small|thin)"):
        measure(lesion, image, SOLID)


@pytest.mark.parametrize("settings", [FLAT, SOLID])
@pytest.mark.parametrize(("voxels", "words"), [(0, "no lesion"), (1, "too small"), (2, "too small")])
def test_an_empty_or_tiny_lesion_is_refused(settings, voxels, words):
    lesion, image = ball()
    lesion.array[:] = False
    lesion.array[30 : 30 + voxels, 30, 30] = True
    with pytest.raises(InputError, match=words):
        measure(lesion, image, settings)


def test_a_slab_that_misses_the_largest_slice_gives_the_largest_that_it_covers():
    lesion, image = ball()
    image.array[:, :, 30:] = np.nan
    region = lesion_region(lesion, {"aptw": image}, FLAT)
    assert region.center_ras[2] == pytest.approx(-1.5)
    assert "APTw covers only part" in region.notes[0]
    image.array[:, :, 23:] = np.nan
    with pytest.raises(InputError, match=r"APTw covers only part .* At least 50%"):
        lesion_region(lesion, {"aptw": image}, FLAT)


def test_voxels_without_data_are_left_out_and_an_artifact_is_clipped():
    lesion, image = ball()
    image.array[30:33, 25:28, :] = np.nan
    image.array[38, 28, :] = 1e7
    features = measure(lesion, image)
    assert features["aptw original_firstorder_Maximum"] == 10
    assert features["aptw original_firstorder_Minimum"] > 0.9
    assert features["aptw wavelet-LL_firstorder_Mean"] == pytest.approx(4, abs=0.2)


def test_an_image_of_one_value_is_refused():
    lesion, image = ball()
    with pytest.raises(InputError, match="aptw has one value"):
        measure(lesion, image.with_array(np.zeros_like(image.array)))
