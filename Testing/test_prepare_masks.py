import numpy as np
import pytest
from scipy import ndimage

from gliomakit.core.case import Case, Outline
from gliomakit.core.errors import InputError
from gliomakit.core.labels import Zone
from gliomakit.core.resample import resample
from gliomakit.io.cases import find_case, read_case
from gliomakit.io.images import read_volume
from gliomakit.prepare.brain import find_brain
from gliomakit.prepare.hazards import hazards
from gliomakit.prepare.morphology import volume_ml
from gliomakit.prepare.outline import CAVITY, UNDIVIDED, meaning_of_name
from Testing.prepare_cases import dice, make_healthy_images, patient, phantom_case, prepared, zones_on


def truth():
    zones = patient().zones.array
    return zones == Zone.NECROSIS, zones == Zone.NON_ENHANCING, zones == Zone.ENHANCING


def read_as(segments, *roles):
    case = prepared(phantom_case(*(roles or ["t1c"]), segments=segments))
    return zones_on(case, patient().zones.grid), case


@pytest.mark.parametrize("role", ["t1c", "t2", "epic"])
def test_the_phantoms_skull_is_stripped_and_its_lesion_kept(role):
    head = patient(skull=True)
    brain = find_brain(head.images[role]).array
    assert dice(brain, head.brain.array) > 0.92
    assert brain[head.zones.array > 0].mean() > 0.98
    assert not brain[head.head.tissues["scalp"] > 0.5].any()


@pytest.mark.parametrize("name", ["brain1", "brain2"])
def test_the_brain_of_a_real_head_holds_its_tumor_and_no_scalp(data, name):
    head, tumor = (read_volume(data / "pyradiomics" / f"{name}_{kind}.nrrd") for kind in ("image", "label"))
    brain = find_brain(head)
    assert 1300 < volume_ml(brain) < 2000
    assert brain.array[tumor.array > 0].mean() > {"brain1": 0.99, "brain2": 0.8}[name]  # brain2's lies on the dura
    fat = head.array > 2 * np.median(head.array[brain.array])
    assert brain.array[fat].mean() < 0.03


@pytest.mark.parametrize("background", [0, -107, np.nan])
def test_a_stripped_brain_is_kept_whole_whatever_fills_the_background(background):
    t1c, brain = patient().images["t1c"], patient().brain.array
    assert (find_brain(t1c.with_array(np.where(brain, t1c.array, background))).array == brain).all()


def test_nawm_is_white_matter_opposite_the_lesion():
    made = patient()
    nawm = resample(prepared(phantom_case("t1c", "t2")).nawm, made.brain.grid).array
    lesion_r, nawm_r = (made.brain.grid.to_ras(np.argwhere(mask))[:, 0] for mask in (made.zones.array, nawm))
    assert (np.sign(nawm_r) == -np.sign(lesion_r.mean())).all()
    assert made.head.tissues["white"][nawm].mean() > 0.97


def test_real_nawm_has_the_anisotropy_of_white_matter(data):
    case = prepared(read_case(find_case(data / "glioma" / "UCSF-PDGM-0004"), ["t2", "fa"]))
    fa = resample(case.images["fa"], case.brain.grid).array
    assert np.nanmedian(fa[case.nawm.array]) > 0.35 > 0.25 > np.nanmedian(fa[case.brain.array])


def test_a_plain_outline_is_kept_and_divided_by_the_images():
    zones, _ = read_as({255: patient().zones.array > 0})
    assert ((zones > 0) == (patient().zones.array > 0)).all()
    assert all(dice(zones == zone, true) > 0.9 for zone, true in zip(Zone, truth(), strict=True))


@pytest.mark.parametrize(
    "names", [(1, 2, 4), (1, 2, 3), ("Segment_1", "Segment_2", "Segment_4"), ("NCR", "Oedema", "CE")]
)
def test_brats_numbers_and_named_segments_are_kept_voxel_for_voxel(names):
    zones, case = read_as(dict(zip(names, truth(), strict=True)))
    assert (zones == patient().zones.array).all() and case.notes == []


@pytest.mark.parametrize("numbers", [(1, 2, 1), (2, 1, 2), (3, 2, 1), (2, 1, 3), (1, 4, 2), (10, 20, 30)])
def test_numbers_that_the_images_do_not_confirm_misread_no_zone(numbers):
    labels = sum(number * mask for number, mask in zip(numbers, truth(), strict=True))
    zones, case = read_as({number: labels == number for number in numbers})
    assert all(dice(zones == zone, true) > 0.9 for zone, true in zip(Zone, truth(), strict=True))
    assert "divided anew" in case.notes[0]


@pytest.mark.parametrize("names", [(4, 2, 3), (4, 2, 2), ("Resection cavity", "tumor", "tumor")])
def test_a_cavity_is_neither_lesion_nor_brain(names):
    cavity, edema, rim = truth()
    zones, case = read_as({names[0]: cavity, names[1]: edema} | {names[2]: rim | (names[1] == names[2]) & edema})
    assert ((zones > 0) == (edema | rim)).all()
    assert not resample(case.brain, patient().zones.grid).array[cavity].any()
    assert "resection cavity" in case.notes[0]


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("Non-enhancing tumor", Zone.NON_ENHANCING),
        ("nonEnhancing", Zone.NON_ENHANCING),
        ("non-contrast-enhancing", Zone.NON_ENHANCING),
        ("ENHANCING_TUMOUR", Zone.ENHANCING),
        ("Necrotic and non-enhancing core", Zone.NECROSIS),
        ("Radiation necrosis", Zone.ENHANCING),
        ("Whole tumor (enhancing and edema)", UNDIVIDED),
        ("Tumor", UNDIVIDED),
        ("RC", CAVITY),
    ],
)
def test_segment_names_are_read_as_people_write_them(name, meaning):
    assert meaning_of_name(name) == meaning


def test_a_segment_named_brain_is_no_lesion_and_an_empty_outline_means_none():
    _, case = read_as({"Brain": patient().brain.array, "Tumor": np.zeros_like(patient().brain.array)})
    assert case.zones is None and "empty" in case.notes[0]


def test_an_outline_stored_reversed_and_a_hair_off_is_the_same_and_one_far_away_is_refused():
    stored = patient().zones.crop((slice(None, None, -1), slice(None), slice(None)))

    def shifted(mm):
        matrix = np.eye(4)
        matrix[0, 3] = mm
        return Outline({1: stored.array > 0}, stored.moved(matrix).grid)

    case = phantom_case("t1c")
    assert (prepared(case, lesion=shifted(1e-5)).zones.array == prepared(case).zones.array).all()
    with pytest.raises(InputError, match="outside the brain"):
        prepared(case, lesion=shifted(200))


@pytest.mark.parametrize(("roles", "least"), [(("t1c", "flair"), 0.9), (("t1c", "t2"), 0.8)])
def test_the_lesion_is_found_in_a_head_with_skull(roles, least):
    true = patient(skull=True).zones
    zones = zones_on(prepared(phantom_case(*roles, skull=True), lesion=None), true.grid)
    assert dice(zones > 0, true.array > 0) > least
    assert dice(zones == Zone.ENHANCING, true.array == Zone.ENHANCING) > 0.9


def test_t1c_alone_finds_the_core_with_a_caveat():
    case = prepared(phantom_case("t1c"), lesion=None)
    necrosis, _, rim = truth()
    assert dice(np.isin(zones_on(case, patient().zones.grid), (1, 4)), necrosis | rim) > 0.85
    assert "Without FLAIR and T2" in case.notes[0]


@pytest.mark.parametrize("roles", [("t1c", "flair"), ("t1c", "t2")])
def test_no_lesion_is_found_in_a_healthy_phantom(roles):
    case = prepared(Case("healthy", make_healthy_images(*roles)))
    assert case.zones is None and case.notes[0].startswith("No lesion was found")


def test_a_real_lesion_is_found_and_none_in_its_mirrored_healthy_half(data):
    case = read_case(find_case(data / "glioma" / "TCGA-CS-4942"), ["t1", "flair"])
    raters = read_volume(data / "glioma_labels" / "TCGA-CS-4942.nii.gz")
    assert dice(zones_on(prepared(case, lesion=None), raters.grid) > 0, raters.array > 0) > 0.85
    assert np.argwhere(raters.array)[:, 0].max() < 120
    halves = {role: image.array[:119:-1] for role, image in case.images.items()}
    images = {role: case.reference.with_array(np.concatenate([half, half[::-1]])) for role, half in halves.items()}
    assert prepared(Case("healthy", images)).zones is None


def test_hazards_are_necrosis_fluid_and_a_vessel_but_not_the_rim():
    made = patient()
    necrosis, edema, rim = truth()
    depth = ndimage.distance_transform_edt(edema)
    i, _, k = np.unravel_index(depth.argmax(), depth.shape)
    vessel = np.zeros_like(edema)
    vessel[i, :, k] = depth[i, :, k] > 1.5
    t1c = made.images["t1c"]
    case = prepared(phantom_case("flair", t1c=t1c.with_array(np.where(vessel, t1c.array.max(), t1c.array))))
    found = resample(hazards(case), made.zones.grid).array
    fluid = (made.head.tissues["csf"] > 0.9) & ndimage.binary_dilation(made.zones.array > 0, iterations=2)
    fluid &= sum(made.lesion.tissues.values()) == 0
    assert found[necrosis].mean() > 0.9 and found[fluid].all() and found[vessel].mean() > 0.7
    assert found[rim].mean() < 0.2 and found[edema & ~ndimage.binary_dilation(vessel)].mean() < 0.05
