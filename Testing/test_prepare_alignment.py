from dataclasses import replace

import numpy as np
import pytest

from gliomakit.core.case import Case, Outline
from gliomakit.core.errors import InputError
from gliomakit.core.resample import average_onto, resample
from gliomakit.core.volume import Volume
from gliomakit.io.cases import find_case, read_case
from gliomakit.phantom.components import TISSUES, Burden, make_scan
from gliomakit.prepare.registration import register
from Testing.prepare_cases import brain_points, dice, error_mm, motion, patient, phantom_case, prepared, zones_on


@pytest.fixture(scope="module")
def real(data):
    return read_case(find_case(data / "glioma" / "TCGA-06-0187"))


def phantom_error_mm(matrix):
    return error_mm(matrix, brain_points(patient().brain))


def moved_on_its_grid(image, matrix):
    return resample(image.moved(matrix), image.grid, outside=0)


@pytest.mark.parametrize("role", ["t1", "t2", "flair"])
def test_known_motion_between_real_contrasts_is_recovered_within_half_a_millimeter(real, role):
    points = brain_points(real.reference)
    moved = motion(len(role), points.mean(axis=0))
    assert error_mm(register(moved_on_its_grid(real.images[role], moved), real.reference) @ moved, points) < 0.5


@pytest.mark.parametrize("slab", [slice(40, 85), slice(80, 125)])
def test_a_thick_noisy_slab_in_a_far_frame_finds_its_place(real, slab):
    points = brain_points(real.reference)
    part = real.images["t2"].crop((slice(None), slice(None), slab))
    part = average_onto(part, part.grid.with_spacing((2, 2, 5)))
    part.array[np.random.default_rng(0).random(part.array.shape) < 0.02] = np.nan
    moved = motion(1, points.mean(axis=0), shift_mm=150, turn_deg=15)
    assert error_mm(register(part.moved(moved), real.reference) @ moved, points) < 1


def test_a_frame_that_is_turned_by_forty_degrees_is_found(real):
    points = brain_points(real.reference)
    moved = motion(2, turn_deg=40)
    assert error_mm(register(real.images["flair"].moved(moved), real.reference) @ moved, points) < 0.5


@pytest.mark.parametrize("skull_on_fixed", [True, False])
def test_a_stripped_brain_and_a_whole_head_are_registered(skull_on_fixed):
    fixed, moving = patient(skull=skull_on_fixed).images["t1c"], patient(skull=not skull_on_fixed).images["t2"]
    assert phantom_error_mm(register(moving.moved(motion(3)), fixed) @ motion(3)) < 0.5


def test_aligned_real_contrasts_stay_exactly_where_they_are(real):
    case = prepared(real)
    assert all((matrix == np.eye(4)).all() for matrix in case.transforms.values())
    assert case.notes == []


@pytest.mark.parametrize(("shift_mm", "turn_deg"), [(12, 10), (1.2, 0), (0, 2)])
def test_a_contrast_that_moved_on_the_shared_grid_is_aligned_without_resampling(shift_mm, turn_deg):
    moved = motion(4, shift_mm=shift_mm, turn_deg=turn_deg)
    flair = moved_on_its_grid(patient().images["flair"], moved)
    case = prepared(phantom_case("t1c", flair=flair))
    assert phantom_error_mm(case.transforms["flair"] @ moved) < 0.3
    assert "FLAIR was out of alignment" in case.notes[0]
    voxels = np.linalg.inv(case.transforms["flair"] @ flair.affine) @ case.images["flair"].affine
    np.testing.assert_allclose(voxels, np.rint(voxels), atol=1e-6)


def test_maps_of_one_acquisition_move_together():
    maps = {role: patient().images[role].moved(motion(5)) for role in ("md", "fa", "q")}
    transforms = prepared(phantom_case("t1c", **maps)).transforms
    assert phantom_error_mm(transforms["md"] @ motion(5)) < 0.3
    assert (transforms["fa"] == transforms["md"]).all() and (transforms["q"] == transforms["md"]).all()


def test_one_map_that_left_its_acquisition_is_aligned_by_itself():
    case = prepared(phantom_case("t1c", "md", fa=moved_on_its_grid(patient().images["fa"], motion(6))))
    assert case.moved_mm["md"] == 0
    assert phantom_error_mm(case.transforms["fa"] @ motion(6)) < 0.5


def test_a_map_without_anatomy_goes_by_its_guide_or_is_flagged():
    brain = patient().brain
    aptw = brain.with_array(np.where(brain.array, np.random.default_rng(0).normal(1, 0.5, brain.array.shape), np.nan))
    alone = prepared(phantom_case("t1c", aptw=aptw))
    assert alone.moved_mm["aptw"] == 0 and "APTw: too little anatomy" in alone.notes[0]
    guide = patient().images["t2"].moved(motion(7))
    guided = prepared(phantom_case("t1c", aptw=aptw.moved(motion(7))), guides={"aptw": guide})
    assert phantom_error_mm(guided.transforms["aptw"] @ motion(7)) < 0.3


def test_a_map_without_anatomy_that_lies_elsewhere_is_refused():
    brain = patient().brain
    aptw = brain.with_array(brain.array * np.random.default_rng(0).uniform(1, 2, brain.array.shape))
    with pytest.raises(InputError, match="aptw"):
        prepared(phantom_case("t1c", aptw=aptw.moved(motion(7))))


@pytest.mark.parametrize("seed", range(4, 8))
def test_a_map_that_shows_only_a_round_lesion_is_not_turned_about_it(seed):
    scan, moved = make_scan(seed, Burden()), motion(seed, shift_mm=5, turn_deg=0)
    t1c = scan.images["t1c"]
    ktrans = t1c.with_array(sum(TISSUES[name].ktrans * share for name, share in scan.shares.items()).astype("f4"))
    ktrans = average_onto(ktrans, t1c.grid.with_spacing((2.5, 2.5, 5))).moved(moved)
    case = prepared(Case("scan", {"t1c": t1c, "ktrans": ktrans}, Outline({1: scan.truth.array > 0}, t1c.grid)))
    assert error_mm(case.transforms["ktrans"] @ moved, brain_points(scan.truth)) < 6


def test_an_outline_moves_with_the_contrast_that_it_was_drawn_on():
    zones = patient().zones
    case = phantom_case("t1c", flair=patient().images["flair"].moved(motion(8)))
    case = prepared(case, lesion=Outline({1: zones.array > 0}, zones.moved(motion(8)).grid))
    assert dice(zones_on(case, zones.grid) > 0, zones.array > 0) > 0.99


@pytest.mark.parametrize("drawn_on", ["t1c", "flair"])
def test_on_a_shared_grid_the_outlines_fit_tells_which_contrast_it_was_drawn_on(drawn_on):
    true = patient().zones.with_array(patient().zones.array > 0)
    drawn = moved_on_its_grid(true, motion(9)) if drawn_on == "flair" else true
    flair = moved_on_its_grid(patient().images["flair"], motion(9))
    case = prepared(phantom_case("t1c", flair=flair, segments={1: drawn.array}))
    assert dice(zones_on(case, true.grid) > 0, true.array) > 0.95


def test_a_mirrored_contrast_is_refused():
    flair = patient().images["flair"]
    with pytest.raises(InputError, match="mirrored"):
        prepared(phantom_case("t1c", "t2", flair=flair.with_array(flair.array[::-1])))


@pytest.mark.parametrize("kind", ["another patient", "noise"])
def test_a_flair_that_cannot_be_aligned_is_refused(real, data, kind):
    flair = read_case(find_case(data / "glioma" / "TCGA-02-0034"), ["flair"]).images["flair"]
    if kind == "noise":
        flair = flair.with_array(
            (real.reference.array > 0) * np.random.default_rng(0).integers(1, 999, flair.array.shape)
        )
    with pytest.raises(InputError, match="flair cannot be aligned with t1c"):
        prepared(replace(real, images={"t1c": real.reference, "flair": flair}))


def test_a_round_head_that_looks_alike_at_any_angle_is_not_turned():
    radius = np.linalg.norm(np.indices((60, 60, 60)) - 29.5, axis=0) * 2
    rng = np.random.default_rng(0)
    images = {
        role: Volume(
            (radius < 55) * (100 + contrast * (radius < 15) + rng.normal(0, 3, radius.shape)), np.diag([2, 2, 2, 1.0])
        )
        for role, contrast in (("t1c", 60), ("flair", 80))
    }
    assert prepared(Case("ball", images)).moved_mm["flair"] == 0
