"""RANO from outlines: lesions followed over time, the reader's edits, and a cohort on disk."""

import csv
import json
import shutil
from datetime import date, timedelta

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gliomakit.core.errors import InputError
from gliomakit.core.labels import Zone
from gliomakit.core.visit import Visit
from gliomakit.core.volume import Grid, Volume, transform_points
from gliomakit.io.images import read_volume, write_volume
from gliomakit.phantom.patient import make_patient
from gliomakit.response.criteria import Criteria
from gliomakit.response.tracking import pieces_of
from gliomakit.workflows.follow import srano_follow
from gliomakit.workflows.outlines import UNMEASURED, Outlined, assess_outlines
from gliomakit.workflows.rano import reassess
from gliomakit.workflows.timeline import srano_review
from gliomakit.workflows.visits import find_visits

GRID = Grid((130, 44, 30), np.array([[1, 0, 0, -20], [0, 1, 0, -21.7], [0, 0, 1.5, -22], [0, 0, 0, 1.0]]))
EDEMA, NECROSIS = Zone.NON_ENHANCING, Zone.NECROSIS
MOVE = np.eye(4)
MOVE[:3] = np.column_stack([Rotation.from_euler("xyz", (7, -3, 5), degrees=True).as_matrix(), (9, -12, 6)])


def positions(grid):
    return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))


RAS = positions(GRID)


def balls(*items):
    """Zones from (x, diameter) for enhancing balls, or (x, diameter, zone). Later balls cover earlier ones."""
    labels = np.zeros(GRID.shape, np.uint8)
    for x, diameter, *zone in items:
        labels[np.linalg.norm(RAS - (x, 0, 0), axis=-1) <= diameter / 2] = zone[0] if zone else Zone.ENHANCING
    return Volume(labels, GRID.affine)


def follow(*zones, **criteria):
    visits = [Visit("A", date(2024, 1, 1) + timedelta(56 * n)) for n in range(len(zones))]
    return assess_outlines(
        visits,
        [Outlined(np.eye(4), pieces_of(one), one.grid) if one else UNMEASURED for one in zones],
        Criteria(**criteria),
    )


def categories(rows):
    return [row["category"] for row in rows[1:]]


def names(row, key="name"):
    return [lesion["name"] for lesion in row["lesions"] if lesion[key]]


def test_lesions_keep_their_names_when_their_sizes_swap_and_when_they_return():
    rows = follow(balls((0, 20), (50, 14)), balls((1, 12), (50, 19)), balls((50, 19)), balls((0, 8), (50, 19)))
    assert [names(row) for row in rows] == [["E1", "E2"], ["E1", "E2"], ["E2"], ["E1", "E2"]]
    assert [row["spd_mm2"] for row in rows] == pytest.approx([596, 505, 361, 425], rel=0.04)
    assert rows[0]["volume_ml"] == pytest.approx(np.pi / 6 * (20**3 + 14**3) / 1000, rel=0.03)
    assert categories(rows) == ["SD", "SD", "SD"]


def test_a_new_lesion_must_be_measurable_under_2_but_not_under_2010():
    rows = follow(balls((0, 20)), balls((0, 20), (50, 7)), balls((0, 20), (50, 12)))
    assert [names(row, "new") for row in rows] == [[], ["E2"], ["E2"]]
    assert categories(rows) == ["SD", "PD"]
    assert categories(reassess(rows, "2010")) == ["PD", "PD"]


def test_targets_are_the_largest_three_or_five_or_two_of_each_kind():
    sizes = [(0, 16), (23, 15), (46, 14), (69, 13), (92, 8)]
    rows = follow(balls(*[(x, diameter + 6, EDEMA) for x, diameter in sizes[::2]], *sizes))
    assert names(rows[0], "target") == ["E1", "E2", "E3"]
    assert names(reassess(rows, "2010")[0], "target") == ["E1", "E2", "E3", "E4"]
    mixed = balls((0, 14), (18, 13), (36, 12), (56, 16, EDEMA), (76, 15, EDEMA), (96, 14, EDEMA))
    assert names(follow(mixed, disease="mixed")[0], "target") == ["E1", "E2", "N1", "N2"]


def test_a_non_target_bars_cr_and_its_clear_growth_is_pd():
    rows = follow(balls((0, 20), (50, 8.5)), balls((50, 8.5)), balls((50, 11)), balls((50, 15)))
    assert categories(rows) == ["PR", "PR", "PD"]
    assert "E2" in rows[3]["reason"]


def test_a_nodule_that_grows_on_the_rim_of_a_cavity_is_pd():
    rim = [(0, 38), (0, 32, 0)]
    rows = follow(balls(*rim), balls(*rim), balls(*rim, (20, 14)))
    assert not names(rows[0], "target")
    assert categories(rows) == ["SD", "PD"]
    assert "has thickened" in rows[2]["reason"]


def test_a_lesion_that_splits_is_neither_new_nor_halved():
    rows = follow(balls((0, 16), (9, 12), (18, 16)), balls((0, 15), (18, 15)), measure="diameters")
    (lesion,) = rows[1]["lesions"]
    assert lesion["product_mm2"] == pytest.approx(2 * 15**2, rel=0.05)
    assert categories(rows) == ["SD"]


def test_a_target_that_merges_into_another_lesion_is_still_counted():
    rows = follow(balls((0, 14), (21, 16)), balls((0, 14), (10, 12), (21, 16)))
    rows[0]["lesions"][0]["chosen"] = False
    merged = reassess(rows)[1]
    assert [(lesion["name"], lesion["absorbed"], lesion["target"]) for lesion in merged["lesions"]] == [
        ("E1", ["E2"], True)
    ]
    assert "E2 merged into E1" in merged["reason"]


def test_enhancement_inside_earlier_necrosis_is_not_a_new_lesion():
    rows = follow(balls((0, 34), (0, 26, NECROSIS)), balls((0, 6)), version="2010")
    assert names(rows[1]) == ["E1"]
    assert not names(rows[1], "new")


def test_flair_beside_an_enhancing_tumor_is_judged_only_if_the_reader_says_so():
    rows = follow(balls((0, 14), (40, 20, EDEMA)), balls((0, 14), (40, 26, EDEMA)))
    assert categories(rows) == ["SD"]
    assert "for the reader to judge: the non-enhancing volume has grown" in rows[1]["reason"]
    assert categories(reassess(rows, disease="mixed")) == ["PD"]


def test_where_nothing_enhanced_at_baseline_a_call_stands_only_if_tumor_and_edema_would_both_earn_it():
    sizes = [balls((0, diameter, EDEMA)) for diameter in (30, 29, 24, 36)]
    rows = follow(*sizes, balls((0, 24, EDEMA), (0, 12)))
    assert categories(rows) == ["SD", "NE", "NE", "PD"]
    assert "PD if the FLAIR lesion is tumor, and SD if it is edema" in rows[3]["reason"]
    assert rows[0]["progression_date"] == rows[4]["date"]
    assert categories(reassess(rows, disease="nonenhancing")) == ["SD", "MR", "PD", "PD"]
    for stated, expected in (("tumor", ["SD", "MR", "PD", "PD"]), ("edema", ["SD", "SD", "SD", "PD"])):
        rows[1]["entered"]["flair_is"] = stated
        assert categories(reassess(rows)) == expected
    rows[2]["entered"]["flair_is"] = "tumor"
    with pytest.raises(InputError, match="Give one of them"):
        reassess(rows)


def test_a_slab_that_misses_the_tumor_is_no_response_and_no_nadir():
    whole = balls((0, 40, EDEMA), (0, 20))
    rows = follow(whole, whole.crop(np.s_[:, :, 18:]), whole.crop(np.s_[:, :, 7:23]), whole)
    assert categories(rows) == ["NE", "SD", "SD"]
    assert "does not cover the lesion" in rows[1]["reason"]


def test_the_reader_moves_a_line_or_overrules_and_assesses_again():
    rows = json.loads(json.dumps(follow(balls((0, 20)), None, balls((0, 20)))))
    assert reassess(rows) == rows
    assert categories(rows) == ["NE", "SD"]
    rows[2]["lesions"][0]["diameters"][0]["long_ras"] = [[-15, 0, 0], [15, 0, 0]]
    rows = reassess(rows)
    assert (rows[2]["category"], rows[2]["lesions"][0]["diameters"][0]["long_mm"]) == ("PD", 30)
    rows[2]["entered"] |= {"reader_category": "SD", "reader_reason": "a vessel"}
    assert categories(reassess(rows)) == ["NE", "SD"]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """A tumor beside a cavity that halves in diameter while the head lies otherwise, and then is gone."""
    folder, patient = tmp_path_factory.mktemp("cohort"), make_patient(1, spacing_mm=(1.5, 1.5, 2))
    grid = patient.head.grid
    side = -np.sign(grid.to_ras(np.argwhere(patient.zones.array))[:, 0].mean())
    center = np.array([28 * side, 10, 12])
    distance, to_cavity = (np.linalg.norm(positions(grid) - at, axis=-1) for at in (center, center - (0, 35, 0)))
    for day, radius, move in (("20240115", 13, np.eye(4)), ("2024-03-11", 7, MOVE), ("13.05.2024", 0, np.eye(4))):
        case = folder / "Müller" / day
        case.mkdir(parents=True)
        for role, gain in (("t1c", 1.9), ("t1", 0.8)):
            image = patient.images[role].array
            white = np.median(image[distance < 13])
            array = np.where(distance < radius, gain * white, np.where(to_cavity < 12, 0.2 * white, image))
            write_volume(Volume(array.astype(np.int16), move @ grid.affine), case / f"{role}.nii")
        labels = 3 * (distance < radius) + 4 * (to_cavity < 12)
        write_volume(Volume(labels.astype(np.uint8), move @ grid.affine), case / "seg.nii")
    (folder / "Visits.csv").write_text("patient,date,steroid_mg\nMüller,15.1.2024,4\nMüller,13.5.2024,2\n", "utf-8")
    return folder, center


def test_a_cohort_is_registered_measured_and_judged(cli, cohort, tmp_path, caplog):
    folder, center = cohort
    rows = cli("rano", folder, "--out", tmp_path).result
    assert [(row["category"], row["confirmed"]) for row in rows] == [("baseline", False), ("PR", True), ("PR", False)]
    assert "steroids continue (2 mg)" in rows[2]["reason"]
    assert "no row for Müller on 2024-03-11" in caplog.text
    assert [row["spd_mm2"] for row in rows] == pytest.approx([26**2, 14**2, 0], rel=0.08)
    assert [names(row) for row in rows] == [["E1"], ["E1"], []]  # the cavity is no lesion
    assert transform_points(np.array(rows[1]["to_first_visit"]) @ MOVE, center) == pytest.approx(center, abs=1)
    line = list(csv.DictReader((tmp_path / "lesions.csv").read_text("utf-8-sig").splitlines()))[1]
    ends = np.array([[float(line[f"long_{end}_{axis}"]) for axis in "ras"] for end in (1, 2)])
    assert np.linalg.norm(ends - transform_points(MOVE, center), axis=1) == pytest.approx([7, 7], abs=1)
    assert "2024-03-11, target E1" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("lost", ["seg", "t1c"])
def test_a_visit_without_outline_or_contrast_is_not_evaluable_rather_than_cr(cli, cohort, tmp_path, lost):
    shutil.copytree(cohort[0], tmp_path / "copy", ignore=shutil.ignore_patterns("13.05.2024", "*.csv"))
    (tmp_path / f"copy/Müller/2024-03-11/{lost}.nii").unlink()
    assert categories(cli("rano", tmp_path / "copy").result) == ["NE"]


def test_one_patients_folder_takes_its_rows_from_the_cohorts_sheet(cli, cohort, tmp_path):
    shutil.copytree(cohort[0], tmp_path / "copy", ignore=shutil.ignore_patterns("2024-03-11"))
    with (tmp_path / "copy/Visits.csv").open("a") as sheet:
        sheet.write("Other,15.1.2024,0\n")
    rows = cli("rano", tmp_path / "copy/Müller").result
    assert [(row["patient"], row["entered"]["steroid_mg"]) for row in rows] == [("Müller", 4), ("Müller", 2)]


def test_a_timeline_needs_no_dce_if_it_has_no_model(cohort, tmp_path):
    rows = srano_follow(None, cohort[0], tmp_path / "out", criteria="2010")["visits"]
    reviewed = srano_review(tmp_path / "out", rows[1:2])
    assert categories(rows) == ["PR", "PR"]
    assert (reviewed["criteria"], reviewed["visits"]) == ("2010", rows), "a review keeps the criteria and other visits"
    assert "is read as a resection cavity" in (tmp_path / "out/report.html").read_text("utf-8")
    assert all((tmp_path / "out" / row["anatomy"]).exists() and not row["warnings"] for row in rows)


def test_a_t1c_without_data_for_half_of_the_outline_is_not_evaluable(cli, cohort, tmp_path):
    first = shutil.copytree(cohort[0] / "Müller/20240115", tmp_path / "A/20240115")
    later = shutil.copytree(first, tmp_path / "A/20240311")
    image = read_volume(first / "t1c.nii")
    write_volume(image.crop(np.s_[:, :, : image.grid.nearest_voxel(cohort[1])[2]]), first / "t1c.nii")
    rows = cli("rano", later.parent).result
    assert [row["category"] for row in rows] == ["NE", "baseline"]
    assert "mL of its outline" in rows[0]["reason"]


@pytest.mark.parametrize(("short", "padded"), [(0, False), (1, True)])
def test_an_outline_that_ends_where_its_slab_ends_is_no_baseline_and_no_response(cli, cohort, tmp_path, short, padded):
    visits = [shutil.copytree(cohort[0] / "Müller/20240115", tmp_path / "A" / day) for day in ("20240115", "20240311")]
    for path in (visits[short] / "t1c.nii", visits[short] / "seg.nii"):
        image = read_volume(path)
        end = image.grid.nearest_voxel(cohort[1])[2] - 1
        image.array[..., end:] = 0
        write_volume(image if padded else image.crop(np.s_[:, :, :end]), path)
    rows = cli("rano", tmp_path).result
    assert (rows[short]["category"], rows[1 - short]["category"]) == ("NE", "baseline")
    assert "the outline ends where the scan does" in rows[short]["reason"]


def test_a_sheet_that_names_another_patient_is_refused(cli, cohort, tmp_path):
    (tmp_path / "sheet.csv").write_text("patient,date,clinical\nMueller,2024-03-11,worse\n")
    run = cli("rano", cohort[0], "--sheet", tmp_path / "sheet.csv")
    assert run.status == 2
    assert "row 2" in run.messages
    assert "no folder for patient 'Mueller'" in run.messages


def test_a_name_may_be_spelled_otherwise_and_a_visit_without_roles_is_named(tmp_path, caplog):
    for path in ("P-007/2024-01-15/t1c.nii", "P-007/2024-03-11/scan.nii"):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).touch()
    (tmp_path / "visits.csv").write_text("patient,date,steroid_mg\np7,2024-01-15,4\n")
    for folder in (tmp_path, tmp_path / "P-007"):
        ((visit, files),) = find_visits(folder)["P-007"]
        assert (visit.patient, visit.steroid_mg, files.name) == ("P-007", 4, "P-007/2024-01-15")
    assert "2024-03-11 is left out" in caplog.text
    (tmp_path / "visits.csv").write_text("patient,date,steroid_mg\np8,2024-01-15,4\n")
    with pytest.raises(InputError, match="has no row for patient 'P-007'"):
        find_visits(tmp_path / "P-007")


def test_another_patients_scan_among_the_visits_is_refused(cli, data, tmp_path):
    """Of all pairs, these two are the most alike."""
    for day, patient in (("2024-01-15", "TCGA-02-0034"), ("2024-03-11", "TCGA-02-0037")):
        (tmp_path / "A" / day).mkdir(parents=True)
        for name in ("t1ce.nii.gz", "lesion.nii.gz"):
            shutil.copy(data / "glioma" / patient / name, tmp_path / "A" / day)
    run = cli("rano", tmp_path)
    assert run.status == 2
    assert "Do both show the same patient?" in run.messages


def test_a_real_head_is_still_known_after_a_resection_and_10_mm_of_mass_effect(cli, data, tmp_path):
    others = shutil.ignore_patterns("t1.*", "t2.*", "flair.*")
    first = shutil.copytree(data / "glioma" / "TCGA-CS-4942", tmp_path / "A/2024-01-15", ignore=others)
    image, lesion = read_volume(first / "t1ce.nii.gz"), read_volume(first / "lesion.nii.gz")
    grid = image.grid.with_spacing(2)
    outward = positions(grid) - lesion.grid.to_ras(np.argwhere(lesion.array).mean(axis=0))
    reach = np.linalg.norm(outward, axis=-1, keepdims=True) / 25
    source = positions(grid) - 10 * outward / 25 * np.exp((1 - reach**2) / 2)
    pushed = image.at(source.reshape(-1, 3), 0).reshape(grid.shape) * np.where(reach[..., 0] < 0.8, 0.3, 1)
    (later := tmp_path / "A/2024-03-11").mkdir()
    write_volume(Volume(pushed.astype(np.float32), MOVE @ grid.affine), later / "t1c.nii")
    write_volume(Volume(np.zeros(grid.shape, np.uint8), MOVE @ grid.affine), later / "lesion.nii")
    assert cli("rano", tmp_path).status == 0
