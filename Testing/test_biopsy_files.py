import json

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gliomakit import InputError, read_points
from gliomakit.core.points import Points
from gliomakit.core.roles import role_of
from gliomakit.io import sheets, tables
from gliomakit.io.biopsies import read_biopsies
from gliomakit.io.cases import find_case, find_cohort
from gliomakit.io.numbers import parse_number
from gliomakit.io.points import write_points
from gliomakit.io.text import read_text
from gliomakit.workflows.cohort import patients_of

HEADER = "patient,biopsy,r,a,s,tumor_percent\n"
CLEAN = HEADER + "007,B1,12.5,-3,40,85\nMüller,B1,1,2,3,10\n"
EXPECTED = [("007", "B1", [12.5, -3, 40], 85, True), ("Müller", "B1", [1, 2, 3], 10, False)]


def make_cases(folder, *names):
    for name in names:
        (folder / name).mkdir(parents=True)
        (folder / name / "t1c.nii").touch()
    return find_cohort(folder)


@pytest.fixture
def read(tmp_path):
    cases = make_cases(tmp_path / "cohort", "007", "Müller")

    def read(content, encoding="utf-8", threshold=80):
        if content is not None:
            (tmp_path / "sheet").write_bytes(content.encode(encoding))
        biopsies, left_out = read_biopsies(tmp_path / "sheet", cases, threshold)
        return [(b.case.name, b.name, b.ras.tolist(), b.percent, b.high) for b in biopsies], left_out

    return read


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.replace(",", ";").replace(".", ","), "cp1252"),
        ("Biopsies, spring\n\n" + CLEAN.replace("\n", "\n,,,,,\n"), "utf-8"),
        (CLEAN.replace(HEADER, "Patient ID, Biopsy, R (mm), A (mm), S (mm), Tumor %\n").replace("85", "85%"), "utf-8"),
        (CLEAN.replace(HEADER, HEADER + ",,mm,mm,mm,%\n") + "Total,,,,,95\n", "utf-8"),
        (CLEAN.replace("007", "7").replace("Müller", "MÜLLER").replace("-3", "−3"), "utf-8"),
        ("patient,biopsy,l,p,s,tumor_percent,note\nMüller,B1,-1,-2,3,10\n007,B1,-12.5,3,40,85,a\n", "utf-8"),
    ],
)
def test_a_sheet_as_people_save_it_reads_as_the_clean_one(read, content, encoding):
    assert read(content, encoding) == (EXPECTED, [])


def test_a_workbook_reads_as_its_owner_sees_it(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Title"], [], HEADER.split(","), [7, "B1", 12.5, -3, 40, 0.85], ["Müller", "B1", 1, 2, 3, 10]):
        sheet.append(row)
    sheet["F4"].number_format = "0%"
    book.save(tmp_path / "sheet")
    assert read(None) == (EXPECTED, [])


def test_short_text_is_read_as_utf8_whenever_it_can_be(tmp_path):
    for text in ("r\n−3", "李", ""):
        (tmp_path / "a").write_text(text, encoding="utf-8")
        assert read_text(tmp_path / "a") == text


def test_the_threshold_decides_what_is_high(read):
    assert [row[-1] for row in read(CLEAN, threshold=10)[0]] == [True, True]


def test_every_row_that_is_left_out_is_listed(read):
    rows = ["007,B2,,,,50", "007,B3,1,1,1,indeterminate", "007,B4,1,1,1,5", "007,B4,1,1,1,95", "Nobody,B1,1,1,1,5"]
    biopsies, left_out = read(CLEAN + "\n".join([*rows, "007,B1,12.5,-3,40,85"]))
    assert biopsies == EXPECTED
    reasons = ["no such case", "repeats it", "no point", "no pathology (indeterminate)", "same name and other values"]
    assert all(reason in line for reason, line in zip(reasons, left_out, strict=True))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("85", "70-80"), "row 2: tumor_percent is '70-80', which lies on both sides"),
        (CLEAN.replace("85", "185"), "row 2: .* not between 0 and 100"),
        (CLEAN.replace("85", "0.85"), "row 2: .* looks like a fraction"),
        ("label," + HEADER + "high,007,B1,1,2,3,10\n", "10% is not high"),
        ("date," + HEADER + "2020-01-05,007,B1,1,2,3,10\n2021-06-20,007,B2,1,2,3,10\n", "007 has one scan"),
        (CLEAN.replace("12.5", "12,5"), "row 2: it has more cells than the header"),
        (CLEAN.replace("r,a,s", "r,p,s"), "needs r, a, s or l, p, s"),
        (CLEAN.replace("r,a,s", "x,y,z"), "no frame"),
        (CLEAN.replace("Müller", ""), "row 3: it needs both"),
        (CLEAN.replace("tumor_percent", "label"), "Write one of: high, low"),
        (CLEAN.replace("patient", "who"), "no column 'patient'"),
        (HEADER, "no rows"),
    ],
)
def test_a_wrong_or_ambiguous_sheet_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_sheet_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "MOST_ROWS", 2)
    with pytest.raises(InputError, match="limit"):
        read(CLEAN)


@given(st.integers(-99999, 99999), st.sampled_from(".,"))
def test_numbers_read_back_under_either_decimal_mark(hundredths, mark):
    assert parse_number(f"{hundredths / 100:.2f}".replace(".", mark), -1000, 1000, None) == hundredths / 100


def test_a_thousand_or_a_decimal_is_never_guessed():
    assert (parse_number("1,234", 0, 100, None), parse_number("1,234", 0, 9999, ".")) == (1.234, 1234)
    with pytest.raises(ValueError, match="could mean"):
        parse_number("1,234", 0, 9999, None)


def test_text_that_looks_like_a_formula_stays_text_and_reads_back(tmp_path):
    sheets.write_sheet(tmp_path / "a.csv", ["name", "value"], [["=1+1", -2.5]])
    assert (tmp_path / "a.csv").read_text().endswith("'=1+1,-2.5\n")
    assert sheets.read_sheet(tmp_path / "a.csv", {"name": ()}, ["name"]).rows[0]["name"] == "=1+1"


def test_points_come_from_the_cases_point_list(read, tmp_path):
    write_points(Points(["b01", "B9"], np.array([[12.5, -3, 40], [0, 0, 0]])), tmp_path / "cohort/007/points.json")
    biopsies, left_out = read("patient,biopsy,tumor_percent\n007,B1,85\nMüller,B1,10\n")
    assert biopsies == EXPECTED[:1]
    assert left_out == ["Müller B1 (row 3): it has no point", "007 B9: the point has no pathology row"]


def test_repeat_scans_belong_to_one_patient_and_need_their_date(tmp_path):
    cases = make_cases(tmp_path / "cohort", "P1/2020-01-05", "P1/2020-06-01")
    (tmp_path / "sheet").write_text("date," + HEADER + "1 June 2020,P1,B1,1,2,3,50\n,P1/2020-01-05,B1,1,2,3,50\n")
    biopsies, _ = read_biopsies(tmp_path / "sheet", cases, 80)
    assert [(b.case.name, b.case.patient) for b in biopsies] == [("P1/2020-01-05", "P1"), ("P1/2020-06-01", "P1")]
    assert read_biopsies(tmp_path / "sheet", cases[:1], 80)[1] == [
        "P1 B1 (row 2): the cohort has no such case on 1 June 2020"
    ]
    (tmp_path / "sheet").write_text(HEADER + "P1,B1,1,2,3,50\n")
    with pytest.raises(InputError, match="could be the case"):
        read_biopsies(tmp_path / "sheet", cases, 80)


@pytest.mark.parametrize(("frame", "sign"), [("LPS", -1), ("1", -1), ("RAS", 1), ("0", 1)])
def test_fcsv_points_follow_their_frame(tmp_path, frame, sign):
    rows = ['1,10,20,30,0,0,0,1,1,1,0,"B,1",,,2,0', "2,0,0,0,0,0,0,1,1,1,0,B2,,,0,0"]
    (tmp_path / "a.fcsv").write_text("\n".join([f"# CoordinateSystem = {frame}", "# columns = id,x,y,z", *rows]))
    points = read_points(tmp_path / "a.fcsv")
    assert (points.labels, points.ras.tolist(), points.unplaced) == (["B,1"], [[10 * sign, 20 * sign, 30]], ("B2",))


def test_unplaced_points_of_a_json_list_are_left_out_and_named(tmp_path):
    points = [
        {"label": one, "position": [10, 20, 30], "positionStatus": one} for one in ("undefined", "defined", "missing")
    ]
    (tmp_path / "a.json").write_text(json.dumps({"markups": [{"coordinateSystem": "LPS", "controlPoints": points}]}))
    found = read_points(tmp_path / "a.json")
    assert (found.ras.tolist(), found.unplaced) == ([[-10, -20, 30]], ("undefined", "missing"))


@pytest.mark.parametrize("content", ["1,10,20,30,0,0,0,1,1,1,0,B1", json.dumps({"markups": [{"controlPoints": []}]})])
def test_points_with_no_stated_frame_are_refused(tmp_path, content):
    (tmp_path / "points").write_text(content)
    with pytest.raises(InputError, match="RAS or LPS"):
        read_points(tmp_path / "points")


def test_real_point_lists_of_every_age(data):
    as_fcsv, as_json = (read_points(data / f"markups/tpl-MNI152NLin2009cAsym_afids.{end}") for end in ("fcsv", "json"))
    assert as_fcsv.labels == as_json.labels
    np.testing.assert_allclose(as_fcsv.ras, as_json.ras)
    slicer3 = read_points(data / "markups/slicer3.fcsv")
    assert (len(slicer3.labels), slicer3.labels[0], slicer3.ras[0].tolist()) == (56, "midsag2", [12.5, -93.5, 7.5])


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("T1CE", "t1c"),
        ("BraTS-GLI-00000-000-t2f", "flair"),
        ("UPENN-GBM-00001_11_T1GD", "t1c"),
        ("UPENN-GBM-00001_11_DSC_ap-rCBV", "rcbv"),
        ("UCSF-PDGM-0004_DTI_eddy_FA", "fa"),
        ("UCSF-PDGM-0004_tumor_segmentation", "lesion"),
        ("UCSF-PDGM-0004_brain_segmentation", "brain_mask"),
        ("sub-01_ce-gad_T1w", "t1c"),
        ("Segmentation.seg", "lesion"),
        ("nawm.seg", "nawm"),
        ("tissues.seg", None),
        ("postcontrast_T1", "t1c"),
        ("overlap", None),
    ],
)
def test_names_give_roles(name, role):
    assert role_of(name) == role


def test_one_case_is_no_cohort(tmp_path):
    (tmp_path / "t1c.nii").touch()
    with pytest.raises(InputError, match="is one case"):
        find_cohort(tmp_path)


def test_two_images_for_one_role_are_refused(tmp_path):
    for name in ("a_t1c.nii", "a_t1c_bias.nii", "._b_t1c.nii"):
        (tmp_path / name).touch()
    assert find_case(tmp_path).paths == {"t1c": tmp_path / "a_t1c.nii"}
    (tmp_path / "T1Gd.NRRD").touch()
    with pytest.raises(InputError, match="two images for t1c"):
        find_case(tmp_path)


def test_scans_of_one_person_in_a_public_data_set_are_one_patient(tmp_path):
    names = [
        "BraTS-GLI-00005-100",
        "BraTS-GLI-00005-101",
        "UPENN-GBM-00001_11",
        "UPENN-GBM-00001_21",
        "UPENN-GBM-00002_11",
    ]
    cases = make_cases(tmp_path, *names)
    for case in cases:
        case.paths["t1c"].write_text(case.name)
    assert list(patients_of(cases).values()) == [names[0], names[0], names[2], names[2], names[4]]


def test_a_repeat_scan_keeps_its_patients_name(tmp_path):
    make_cases(tmp_path, "P1/2020-01-05", "45123")
    assert [find_case(tmp_path / name).name for name in ("P1/2020-01-05", "45123")] == ["P1/2020-01-05", "45123"]
