import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from gliomakit.core.errors import InputError
from gliomakit.core.resample import average_onto, resample
from gliomakit.core.volume import Grid, Volume
from gliomakit.io.cases import find_case, read_case
from gliomakit.prepare.pipeline import Recipe, prepare_case
from gliomakit.prepare.units import MapValues, unit_factor
from Testing.prepare_cases import dice, motion, patient, phantom_case, prepared, zones_on


@pytest.fixture(scope="module")
def real(data):
    case = read_case(find_case(data / "glioma" / "TCGA-06-0187"), ["flair"])
    return case, prepared(case, lesion=None)


def assert_same_scales(one, other, tolerance, gain=1):
    for role, scale in one.scales.items():
        assert other.scales[role].white / gain == pytest.approx(scale.white, abs=tolerance * scale.spread)
        assert other.scales[role].spread / gain == pytest.approx(scale.spread, rel=tolerance)


def changed(case, change):
    return prepared(case, images={role: change(image) for role, image in case.images.items()}, lesion=None)


def test_voxel_order_and_gain_change_nothing(real):
    case, plain = real
    other = changed(
        case, lambda v: v.with_array(v.array * 3.7).transposed((2, 0, 1)).crop((slice(None, None, -1),) * 3)
    )
    assert_same_scales(plain, other, 1e-3, gain=3.7)
    assert dice(other.zones.array > 0, plain.zones.array > 0) > 0.999


@pytest.mark.parametrize(("turn_deg", "max_fraction"), [(20, 0.02), (100, 0.05)])
def test_moving_the_whole_case_moves_the_result_with_it(real, turn_deg, max_fraction):
    case, plain = real
    matrix = motion(0, shift_mm=80, turn_deg=turn_deg)
    other = changed(case, lambda image: image.moved(matrix))
    assert_same_scales(plain, other, 0.01)
    assert (zones_on(other, plain.zones.moved(matrix).grid) != plain.zones.array).sum() < max_fraction * (
        plain.zones.array > 0
    ).sum()


def test_another_spacing_hardly_changes_the_result(real):
    case, plain = real
    other = changed(case, lambda image: resample(image, image.grid.with_spacing((0.9, 0.9, 1.5)), outside=0))
    assert_same_scales(plain, other, 0.05)
    assert dice(zones_on(other, plain.zones.grid) > 0, plain.zones.array > 0) > 0.95


def test_normalization_hardly_moves_with_the_size_of_the_lesion():
    made = patient()
    large = ndimage.binary_dilation(made.zones.array > 0, iterations=6) & made.brain.array
    flair = made.images["flair"]
    grown = flair.with_array(np.where(large & (made.zones.array == 0), flair.array * 1.8, flair.array))
    small, big = prepared(phantom_case("t1c", "flair")), prepared(phantom_case("t1c", flair=grown, segments={1: large}))
    assert_same_scales(small, big, 0.1)
    white = resample(small.relative("flair"), flair.grid).array[(made.head.tissues["white"] == 1) & ~large]
    assert np.median(white) == pytest.approx(1, abs=0.01)


def test_the_users_white_matter_wins_and_one_outside_the_brain_is_refused():
    made = patient()
    gray = made.brain.with_array((made.head.tissues["gray"] > 0.65) & (made.zones.array == 0))
    case = phantom_case("t1c", "rcbv")
    assert prepared(case).factors["rcbv"] == pytest.approx(1, abs=0.03)
    assert prepared(case, nawm=gray).factors["rcbv"] < 0.7
    with pytest.raises(InputError, match="nawm"):
        prepared(case, nawm=gray.moved(motion(0, shift_mm=300)))


def test_n4_removes_most_of_a_known_shading_and_leaves_maps_alone():
    made = patient()
    t1c = made.images["t1c"]
    shading = np.linspace(0.7, 1.3, t1c.array.shape[1])[:, None]
    case = phantom_case("md", t1c=t1c.with_array(t1c.array * shading))
    white = (made.head.tissues["white"] == 1) & ~ndimage.binary_dilation(made.zones.array > 0, iterations=2)
    results = [prepare_case(case, Recipe(n4=n4)) for n4 in (False, True)]
    before, after = (np.nanstd(resample(result.relative("t1c"), t1c.grid).array[white]) for result in results)
    assert before > 0.09 and after < 0.04
    np.testing.assert_array_equal(results[0].images["md"].array, results[1].images["md"].array)


def test_an_oblique_slab_keeps_its_place_and_has_no_data_beyond_its_edge():
    made = patient()
    center = made.zones.grid.to_ras(np.argwhere(made.zones.array).mean(axis=0))
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("x", 15, degrees=True).as_matrix() * (2, 2, 5)
    affine[:3, 3] = center - affine[:3, :3] @ (70, 70, -0.5)
    slab = average_onto(made.images["md"], Grid((140, 140, 10), affine))
    for adc in (
        slab,
        slab.with_array(np.nan_to_num(slab.array)),
        resample(slab.with_array(np.nan_to_num(slab.array)), made.zones.grid, outside=0),
    ):
        case = prepared(phantom_case("t1c", adc=adc))
        known = np.isfinite(resample(case.images["adc"], case.zones.grid).array[case.zones.array > 0])
        assert case.moved_mm["adc"] == 0 and case.factors["adc"] == 1000
        assert known.mean() == pytest.approx(0.5, abs=0.08)


def test_nan_and_inf_become_gaps_and_spoil_nothing_else():
    t1c, t2 = (patient().images[role] for role in ("t1c", "t2"))
    holes = np.zeros(t1c.array.shape, np.float32)
    holes[40:43, 50:53, 30], holes[50, 50, 30], holes[30, 50, 30] = np.nan, np.inf, -np.inf
    clean = prepared(phantom_case("t1c", "t2"))
    holed = prepared(phantom_case(t1c=t1c.with_array(t1c.array + holes), t2=t2.with_array(t2.array + holes)))
    assert_same_scales(clean, holed, 0.01)
    assert all(
        (~np.isfinite(image.array)).sum() == np.isnan(image.array).sum() == 11 for image in holed.images.values()
    )


def test_images_that_were_standardized_before_are_prepared_alike():
    made = patient()
    case = phantom_case("t1c", "flair")

    def standardized(image):
        inside = image.array[made.brain.array]
        return image.with_array(made.brain.array * (image.array - inside.mean()) / inside.std())

    plain, other = prepared(case, lesion=None), changed(case, standardized)
    assert dice(other.zones.array > 0, plain.zones.array > 0) > 0.98
    difference = np.abs(other.images["flair"].array - plain.images["flair"].array)[plain.zones.array > 0]
    assert np.median(difference) < 0.3


def test_a_mask_in_the_place_of_an_image_and_an_empty_image_are_refused():
    brain = patient().brain
    with pytest.raises(InputError, match="one value"):
        prepared(phantom_case(t1c=brain.with_array(brain.array.astype(np.int16))))
    for value in (0, np.nan):
        empty = Volume(np.full(brain.array.shape, value), brain.affine)
        with pytest.raises(InputError, match="no plausible brain"):
            prepared(phantom_case(t1c=empty))
        with pytest.raises(InputError, match="flair"):
            prepared(phantom_case("t1c", flair=empty))


def map_values(normal, enhancing):
    spread = np.linspace(0.7, 1.3, 100)
    return MapValues(
        np.r_[normal * spread, enhancing * spread[::20]], normal * spread, normal * spread, enhancing * spread
    )


@pytest.mark.parametrize(
    ("role", "normal", "enhancing", "stored_as"),
    [
        *(("adc", 0.8, 1.2, unit) for unit in (1e-3, 1, 1000)),
        *(("aptw", 0.5, 3, unit) for unit in (1, 0.01)),
        *(("ktrans", 0.001, 0.08, unit) for unit in (1, 1 / 60, 1000)),
        *(("vp", 0.01, 0.05, unit) for unit in (1, 100)),
        *(("ve", 0.05, 0.3, unit) for unit in (1, 100)),
    ],
)
def test_units_are_converted_where_they_are_certain(role, normal, enhancing, stored_as):
    maps = {role: map_values(normal * stored_as, enhancing * stored_as)}
    assert unit_factor(role, maps) * stored_as == pytest.approx(1)


@pytest.mark.parametrize(
    ("role", "normal", "enhancing"), [("adc", 250, 300), ("aptw", 50, 300), ("ktrans", 0, 0.004), ("kep", 0, 0.005)]
)
def test_a_unit_that_is_uncertain_is_asked_for(role, normal, enhancing):
    with pytest.raises(InputError, match="Which unit"):
        unit_factor(role, {role: map_values(normal, enhancing)})


@pytest.mark.parametrize(
    ("ktrans", "kep", "factors"), [(0.004, 0.04, (1, 1)), (0.004, 2.4, (60, 1)), (0.1, 1 / 60, (1, 60))]
)
def test_kep_and_ve_settle_the_unit_of_ktrans_and_the_other_way_round(ktrans, kep, factors):
    maps = {"ktrans": map_values(0, ktrans), "kep": map_values(0, kep), "ve": map_values(0, 0.1)}
    assert (unit_factor("ktrans", maps), unit_factor("kep", maps)) == factors
