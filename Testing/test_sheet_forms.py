"""Sheets as Excel, REDCap, pandas, R and people's hands leave them."""

import csv
import io
import json
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.styles import Font

from gliomakit import InputError, read_points
from gliomakit.core.labels import Zone
from gliomakit.io.biopsies import read_biopsies
from gliomakit.io.cases import CaseFiles
from gliomakit.io.outcomes import read_outcomes
from gliomakit.io.series import read_numbers
from gliomakit.io.spectra import read_spectra
from gliomakit.io.tissues import read_tissue_points
from gliomakit.io.visits import read_visits

CASES = [CaseFiles(Path(name), name, {}) for name in ("007", "012")]
HEADER = "patient,biopsy,r,a,s,tumor_percent\n"
ROWS = "007,1,12.5,-3,40,85\n007,2,1.234,2,3,10\n012,1,4,5,6,80\n012,2,7,8,9,0\n"
BIOPSIES = [
    ("007", [12.5, -3, 40], 85),
    ("007", [1.234, 2, 3], 10),
    ("012", [4, 5, 6], 80),
    ("012", [7, 8, 9], 0),
]
VISITS = """patient,date,spd_mm2,nonenhancing_volume_ml,new_lesion,rt_end
7,2024-03-04,400,12.5,no,2024-01-20
7,2024-05-06,1250,9,yes,2024-01-20
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("forms") / "sheet"

    def save(content, encoding="utf-8"):
        content.save(path) if isinstance(content, openpyxl.Workbook) else path.write_bytes(content.encode(encoding))
        return path

    return save


def biopsies_in(path):
    biopsies, left_out = read_biopsies(path, CASES, 80)
    assert not left_out
    return [(one.case.name, one.ras.tolist(), one.percent) for one in biopsies]


def visits_in(path):
    return [replace(visit, source="") for visits in read_visits(path).values() for visit in visits]


def workbook(text):
    book = openpyxl.Workbook()
    for row in csv.reader(io.StringIO(text)):
        book.active.append(
            [float(cell) if cell.strip("-").replace(".", "").isdecimal() else cell or None for cell in row]
        )
    return book


def each_row(layout):
    return "".join(layout.format(*row.split(","), n=n) + "\n" for n, row in enumerate(ROWS.splitlines(), 1))


BIOPSY_FORMS = {
    "pandas, with its index and floats": "," + HEADER + each_row("{n},{0}.0,{1}.0,{2},{3},{4},{5}.0"),
    "R's write.csv": '"","Patient.ID","Biopsy","R..mm.","A..mm.","S..mm.","Percent.tumor"\n'
    + each_row('"{n}",{0},{1},{2},{3},{4},{5}'),
    "R's write.table": '"patient" "biopsy" "r" "a" "s" "tumor_percent"\n' + each_row('"{n}" "{0}" {1} {2} {3} {4} {5}'),
    "REDCap": "record_id,redcap_repeat_instance,age,r,a,s,tumor_percent,biopsy_complete\n007,,61,,,,,\n"
    + each_row("{0},{1},,{2},{3},{4},{5},2"),
    "names, then labels": HEADER + "Patient ID,Biopsy no.,R (mm),A (mm),S (mm),Tumor (%)\n" + ROWS,
    "two header rows": "Patient,Biopsy,Coordinates (mm),,,Tumor content\n,,R,A,S,%\n" + ROWS,
    "the frame above x, y, z": ",,RAS,,,\npatient,biopsy,x,y,z,% tumour\n" + ROWS,
    "the frame in each heading": "patient,biopsy,X (RAS),y_ras,RAS Z,Tumor % (0-100)\n" + ROWS,
    "name and number too": "Patient name,MRN,Patient ID,Sample,Biopsy,r,a,s,tumor_percent\n"
    + each_row("Doe,99,{0},S{n},{1},{2},{3},{4},{5}"),
    "centimeters": "patient,biopsy,R (cm),A [cm],s_cm,tumor_percent\n7,1,1.25,-.3,4,85\n7,2,0.1234,.2,.3,10\n"
    "12,1,.4,.5,.6,80\n12,2,7 mm,.8,.9,0\n",
    "a title with a unit": "Tumor content (%)\n" + HEADER + ROWS,
    "a group's unit, beside other columns": ",,Position in cm\n"
    + HEADER
    + "7,1,1.25,-.3,4,85\n7,2,0.1234,.2,.3,10\n12,1,.4,.5,.6,80\n12,2,.7,.8,.9,0\n",
    "a unit in words, in a title above an empty row": "Coordinates in centimeters\n\n"
    + HEADER
    + "7,1,1.25,-.3,4,85\n7,2,0.1234,.2,.3,10\n12,1,.4,.5,.6,80\n12,2,.7,.8,.9,0\n",
    "a title with an initial and a drug": "Biopsies in TKI-treated patients (M. Müller)\n" + HEADER + ROWS,
    "a scan's space and orientation": "Space,Orientation," + HEADER + each_row("native,LAS,{0},{1},{2},{3},{4},{5}"),
    "the frame in a column": "patient,biopsy,x,y,z,Coordinate system,tumor_percent\n7,1,-12.5,3,40,LPS,85\n"
    "7,2,1.234,2,3,RAS,10\n12,1,4,5,6,ras,80\n12,2,-7,-8,9,lps,0\n",
    "the unit in a column": "patient,biopsy,r,a,s,Unit,frame,tumor_percent\n7,1,1.25,-.3,4,cm,RAS,85\n"
    "7,2,1.234,2,3,mm,Leksell,10\n12,1,4,5,6,millimetres,,80\n12,2,7,8,9,neurosurgery,,0\n",
    "fractions": HEADER + ROWS.replace(",85", ",0.85").replace(",10", ",0.1").replace(",80", ",0.8"),
    "each patient written once": HEADER + ROWS.replace("007,2", ",2").replace("012,2", ",2"),
    "the same, after R has read it": HEADER + ROWS.replace("007,2", "NA,2").replace("012,2", "NA,2"),
    "numbered patients": HEADER + each_row("#{0},{1},{2},{3},{4},{5}"),
    "guarded zeros": HEADER + each_row('"=""{0}""",{1},{2},{3},{4},{5}'),
    "sums and remarks": HEADER
    + ROWS.replace("012,1", "007 Total,,,,,95\n#012,3,1,1,1,50\n012,1")
    + "Mean ± SD,,6,3,14,44\nMax,,12,8,40,85\n\nAll points were taken before resection\nNote: B2, B3 were small\n",
    "a header on each page": "Our study\n" + HEADER + ROWS.replace("012,1", f"\nOur study\n{HEADER}012,1"),
}


@pytest.mark.parametrize("form", BIOPSY_FORMS)
def test_a_biopsy_sheet_reads_alike_in_any_form(saved, form):
    assert biopsies_in(saved(BIOPSY_FORMS[form])) == BIOPSIES


@pytest.mark.parametrize(
    ("typed", "high", "percent"),
    [("<5", False, None), ("< 80%", False, None), ("≥80", True, None), ("80-90%", True, None), ("~85", True, 85)],
)
def test_a_range_on_one_side_of_the_threshold_gives_the_class_alone(saved, typed, high, percent):
    first = read_biopsies(saved(HEADER + ROWS.replace(",85", f",{typed}")), CASES, 80)[0][0]
    assert (first.high, first.percent) == (high, percent)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEADER + ROWS.replace(",85", ",>50"), "row 2: .* both sides of the threshold"),
        (HEADER + ROWS.replace(",85", ",0.8-0.9"), "row 2: .* looks like fractions"),
        (HEADER + ROWS.replace(",85", ",~0.9"), "row 2: .* looks like fractions"),
        (HEADER + ROWS.replace("012,1", HEADER.replace("r,a", "l,p") + "012,1"), "row 4: this header differs"),
        (HEADER + "7,1,1,2,3,85\n#12,2,1,2,3,10\n,3,1,2,3,10\n,4,1,2,3,10\n", "row 4: it needs both a patient"),
        (HEADER + ROWS.replace(",10", ",Oct-20"), "row 3: .*did Excel turn it into a date"),
        (HEADER + ROWS.replace("007", "1.23457E+11"), "row 2: Excel has rounded the patient"),
        (HEADER + each_row("02-Jan,{n},{2},{3},{4},{5}"), "did Excel turn the name into a date"),
        (HEADER.replace(",r,", ",R (voxels),") + ROWS, "r is in 'voxels'"),
        (",,Position (m)\n" + HEADER + ROWS, "row 3: r, a, s are said to be in 'm'"),
        (",,Position in voxels\n" + HEADER + ROWS, "said to be in 'voxels'"),
        (",,LPS\n" + HEADER + ROWS, "said to be in 'lps'"),
        ("units," + HEADER + each_row("voxel,{0},{1},{2},{3},{4},{5}"), "said to be in 'voxel'"),
        ("frame," + HEADER + each_row("LPS,{0},{1},{2},{3},{4},{5}"), "said to be in 'lps'"),
        ("frame," + HEADER + each_row("DICOM LPS,{0},{1},{2},{3},{4},{5}"), "said to be in 'lps'"),
        ("frame," + HEADER + each_row("LAS,{0},{1},{2},{3},{4},{5}"), "said to be in 'las'"),
        ("unit," + HEADER + each_row("µm,{0},{1},{2},{3},{4},{5}"), "said to be in 'μm'"),
        ("unit," + HEADER + "cm" + each_row(",{0},{1},{2},{3},{4},{5}"), "row 3: it has no unit"),
        ("Orientation," + HEADER.replace("r,a,s", "x,y,z") + each_row("RAS,{0},{1},{2},{3},{4},{5}"), "but no frame"),
        (HEADER + each_row("Q{0},{1},{2},{3},{4},{5}"), "nor any other of this sheet. It has 007, 012"),
        ("space," + HEADER + each_row("MNI152,{0},{1},{2},{3},{4},{5}"), "said to be in 'mni152'"),
        ("frame," + HEADER.replace("r,a,s", "x,y,z") + each_row("world,{0},{1},{2},{3},{4},{5}"), "but no frame"),
        (HEADER.replace(",s,", ",S (LPS voxel),") + ROWS, "s is in 'LPS voxel'"),
        ("note," + HEADER + each_row(",{0},{1},{2},{3},{4},{5}").replace(",012,1", '"deep,012,1'), "quote left open"),
        ("Tumor %,% tumor,patient,biopsy,r,a,s\n" + each_row("{n},{5},{0},{1},{2},{3},{4}"), "more than one column"),
        ((HEADER + ROWS.replace(",-3,", ",,")).replace(",", " "), "row 2: spaces do not show"),
        (HEADER.replace("\n", ",note\n") + "7,1,1,2,3,85,\n7,2,12,5,2,3,10,\n", "row 3: it has more cells"),
        (HEADER + ROWS + "zone," + HEADER + "edema,7,3,1,2,3,5\n", "under row 1 and another under row 6"),
        ("ID,Proband,biopsy,r,a,s,tumor_percent\n" + each_row("{n},{0},{1},{2},{3},{4},{5}"), "is ID the patient"),
        ("\xd0\xcf\x11\xe0\0\0", "Save it as CSV UTF-8, or as .xlsx"),
    ],
)
def test_what_has_no_certain_meaning_is_refused_with_its_cause(saved, text, words):
    with pytest.raises(InputError, match=words):
        biopsies_in(saved(text))


def test_a_workbook_may_have_merged_cells_and_other_worksheets(saved):
    book = workbook("Patient,Biopsy,Position (mm),,,Tumor %\n,,R,A,S,\n" + ROWS)
    for cells in ("A1:A2", "B1:B2", "C1:E1", "F1:F2", "A3:A4"):
        book.active.merge_cells(cells)
    book.active["H900000"].number_format = "0.0"
    book.create_sheet("Template", 0).append(HEADER.strip().split(","))
    book.create_sheet("Patients").append(["patient", "age"])
    old = book.copy_worksheet(book["Sheet"])
    old["F3"] = 5
    with pytest.raises(InputError, match="more than one worksheet, 'Sheet' and 'Sheet Copy'"):
        biopsies_in(saved(book))
    old.sheet_state = "hidden"
    assert biopsies_in(saved(book)) == BIOPSIES


def test_a_workbooks_cell_that_may_not_be_what_it_seems_is_refused(saved):
    struck, formula, swapped = workbook(HEADER + ROWS), workbook(HEADER + ROWS), workbook(VISITS)
    struck.active["F3"].font = Font(strike=True)
    formula.active["F3"] = "=2*5"
    for book, words in ((struck, "struck through"), (formula, "a formula that was never calculated")):
        with pytest.raises(InputError, match=f"row 3: tumor_percent is {words}"):
            biopsies_in(saved(book))
    swapped.active["B2"], swapped.active["B3"] = date(2024, 4, 3), "16/05/2024"
    with pytest.raises(InputError, match="row 2: date may have had its day and month swapped"):
        visits_in(saved(swapped))


def test_coordinates_and_pathology_may_be_two_sheets(saved, tmp_path):
    points = saved(
        "patient,biopsy,r,a,s,zone\n"
        + each_row("{0},B{1},{2},{3},{4},edema")
        + "7,B3,1,1,1\n"
        + "7,B5,1,1,1\n7,B5,2,2,2"
    )
    (tmp_path / "lab").write_text("Sample;Case;Tumor %\nb02;12;0\nb01;12;80\nb01;7;85\nb02;7;10\nb04;7;50\nb05;7;50")
    biopsies, left_out = read_biopsies(points, CASES, 80, tmp_path / "lab")
    assert [(one.case.name, one.ras.tolist(), one.percent) for one in biopsies] == BIOPSIES
    assert {one.zone for one in biopsies} == {Zone.NON_ENHANCING}
    assert left_out == [
        "007 B3 (row 6): it has no pathology",
        "007 b04 (row 6): it has no point",
        "007 b05 (row 7): sheet has several points of this name",
    ]
    with pytest.raises(InputError, match="lab has no columns r, a, s"):
        read_biopsies(tmp_path / "lab", CASES, 80, points)


VISIT_FORMS = {
    "German Excel": "Patient;Datum;SPD [mm²];Non-enhancing volume [cm³];New lesion;RT end\n"
    "7;04. Mrz 24;400;12,5;FALSCH;20. Jan 24\n7;06. Mai 24;1.250;9;WAHR;20. Jan 24\n",
    "other units": "patient,Date (dd/mm/yyyy),SPD (cm²),Nonenhancing volume (mm3),new_lesion___1,rt_end\n"
    "7,04/03/2024,4,12500,0,2024-01-20\n7,06/05/2024,12.5,9000,1,2024-01-20\n",
    "groups of columns": ",,Enhancing,Non-enhancing,Findings,\nPatient,Date,SPD (mm2),Volume (ml),New lesion,RT end\n"
    + VISITS.partition("\n")[2],
    "a row of units": "Patient,Date,SPD,Non-enhancing volume,New lesion,RT end\n,mm/dd/yy,cm²,ml,(1=yes; 2=no),\n"
    "7,03/04/24,4,12.5,2,2024-01-20\n7,05/06/24,12.5,9,1,2024-01-20\n",
    "REDCap's events": "record_id,event,rt_end,visit_date,scan_date,spd_mm2,nonenhancing_volume_ml,new_lesion\n"
    "7,enrollment,2024-01-20,,,,,\n7,v1,,2024-03-09,2024-03-04,400,12.5,0\n7,v2,,,2024-05-06,1250,9,1\n7,v3,,,,,,\n",
    "a title": "Non-enhancing tumor study\n" + VISITS,
    **{
        key: VISITS.replace("new_lesion", f"New lesion ({key})").replace(",no,", ",1,").replace(",yes,", ",2,")
        for key in ("no=1; yes=2", "1-no 2-yes", "codes: 1 no / 2 yes")
    },
    "SAS": VISITS.replace("2024-03-04", "04MAR2024:00:00:00").replace(",no,", ",.,"),
}


@pytest.mark.parametrize("form", VISIT_FORMS)
def test_a_visit_sheet_reads_alike_in_any_form(saved, form):
    assert visits_in(saved(VISIT_FORMS[form])) == visits_in(saved(VISITS))


def test_a_finding_under_an_unknown_heading_is_never_passed_over(saved):
    with pytest.raises(InputError, match="is 'New enhancing lesion' the column new_lesion"):
        visits_in(saved(VISITS.replace("new_lesion", "New enhancing lesion")))
    assert visits_in(saved(",,,FLAIR\n" + VISITS.replace("nonenhancing_volume_ml", "Volume (ml)")))[0].volume_ml is None
    assert not visits_in(saved(VISITS.replace("new_lesion", "New lesion notes")))[1].new_lesion


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (",,,T2/FLAIR hyperintensity\n" + VISITS.replace("nonenhancing_", ""), "may not be of enhancing tumor"),
        (VISITS.replace(",yes,", ",yes?,"), r"row 3: new_lesion is 'yes\?'"),
        (VISITS.replace("\n7,", "\nP-7,", 1).replace("\n7,", "\nP07,"), "is patient 'P07' the same as 'P-7'"),
        ("patient,date,spd_mm2,Steroids\n7,2024-03-04,400,0\n7,2024-05-06,0,1\n", "a yes, or 1 mg"),
    ],
)
def test_a_visit_that_may_not_be_what_it_seems_is_refused(saved, text, words):
    with pytest.raises(InputError, match=words):
        visits_in(saved(text))


def test_the_other_sheets_take_the_same_forms(saved):
    text = "Record ID,Event,Outcome (1=recurrence; 2=treatment effect)\n7,a,\n7,b,1\n12,a,2.0\n12,b,\n"
    assert [recurred for _, recurred in read_outcomes(saved(text), CASES)[0]] == [True, False]
    points, left_out = read_tissue_points(saved("patient;l;p;s;tissue\n7;1,125;2;3;4.0\n7;1;1;1;NA\n"), CASES)
    assert ([(one.tissue, one.place.tolist()) for one in points["007"]], len(left_out)) == ([(4, [-1.125, -2, 3])], 1)
    (spectrum,), _ = read_spectra(
        saved("r,a,s,Voxel size (cm),Cho/Cr (ratio),NAA/Cr\n1,2,3,1.5,2.125,n.d.\n"), CASES[:1]
    )
    assert (spectrum.size_mm, spectrum.ratios) == (15, {"cho_cr": 2.125, "naa_cr": None})
    assert read_numbers(saved(",ppm\n0,-300\n1,-3.5\n2,3.5\n3,4\n")) == [[-300], [-3.5], [3.5], [4]]


COORDINATES = st.tuples(*[st.integers(-200_000, 200_000).map(lambda microns: microns / 1000)] * 3)
TEXT_FORMS = st.tuples(
    st.sampled_from([",.", ",,", ";,", ";.", "\t.", "\t,", "|."]),  # the separator and the decimal mark
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)


def in_any_form(draw, saved, columns):
    """`columns` hold a heading and its cells. They get any order, title and gaps, as text or as a workbook."""
    case = draw(st.sampled_from([str, str.upper, str.title]))
    columns = [[case(heading), *cells] for heading, cells in columns.items()]
    note = st.sampled_from(["", "é; deep, small", 'a "b"', "two\nlines"])
    columns.append(["Note", *(draw(note) for _ in columns[0][1:])])
    rows = list(zip(*draw(st.permutations(columns)), strict=True))
    rows.insert(draw(st.integers(1, len(rows))), ())
    rows[:0] = draw(st.sampled_from([[], [("Glioma study, 2024",)], [("Patient list",), ()]]))
    if draw(st.integers(0, 5)) == 5:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        return saved(book)
    (separator, mark), ending, quoting, encoding = draw(TEXT_FORMS)
    layout = draw(st.sampled_from(["%Y-%m-%d", "%d %b %Y", "%Y%m%d", "%B %d, %Y"]))
    spell = {float: lambda value: str(value).replace(".", mark), date: lambda day: day.strftime(layout)}
    cells = [[spell.get(type(cell), str)(cell).replace("\n", ending) for cell in row] for row in rows]
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending, quoting=quoting).writerows(cells)
    return saved(text.getvalue(), encoding)


@given(st.lists(st.tuples(COORDINATES, st.integers(2, 100)), min_size=1, max_size=5), st.booleans(), st.data())
def test_biopsies_come_back_from_any_ordinary_form(saved, biopsies, in_lps, more):
    stored = np.array([ras for ras, _ in biopsies]) * ((-1, -1, 1) if in_lps else 1)
    unit, sign = more.draw(st.sampled_from(["", " (mm)", "_mm"])), more.draw(st.sampled_from(["", "%", " %"]))
    columns = {
        more.draw(st.sampled_from(["patient", "Patient ID", "subject"])): [7] * len(biopsies),
        "biopsy": [f"B{n}" for n in range(len(biopsies))],
        **{axis + unit: values for axis, values in zip("lps" if in_lps else "ras", stored.T.tolist(), strict=True)},
        "tumor_percent": [f"{percent}{sign}" for _, percent in biopsies],
    }
    assert biopsies_in(in_any_form(more.draw, saved, columns)) == [("007", list(ras), p) for ras, p in biopsies]


@given(
    st.dictionaries(st.dates(date(1990, 1, 1), date(2050, 1, 1)), st.integers(0, 400_000), min_size=1, max_size=5),
    st.data(),
)
def test_visits_come_back_from_any_ordinary_form(saved, tenths, more):
    columns = {"patient": ["Müller"] * len(tenths), "Scan date": tenths, "SPD (mm²)": [n / 10 for n in tenths.values()]}
    visits = visits_in(in_any_form(more.draw, saved, columns))
    assert [(v.patient, v.date, v.spd_mm2) for v in visits] == [("Müller", d, tenths[d] / 10) for d in sorted(tenths)]


@given(
    st.dictionaries(st.text('Bé李 ,"<=1', min_size=1, max_size=5).map(str.strip), COORDINATES, max_size=4),
    st.sampled_from(["RAS", "LPS"]),
    st.booleans(),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_points_come_back_from_either_format_and_frame(saved, points, frame, as_json, encoding):
    ras = np.reshape(list(points.values()), (-1, 3))
    stored = list(zip(points, (ras * ((-1, -1, 1) if frame == "LPS" else 1)).tolist(), strict=True))
    text = io.StringIO()
    if as_json:
        markup = {"coordinateSystem": frame, "controlPoints": [{"label": name, "position": at} for name, at in stored]}
        json.dump({"markups": [markup]}, text, ensure_ascii=False)
    else:
        text.write(f"# CoordinateSystem = {frame}\r\n")
        csv.writer(text).writerows([n, *at, 0, 0, 0, 1, 1, 1, 0, name, ""] for n, (name, at) in enumerate(stored))
    found = read_points(saved(text.getvalue(), encoding))
    assert (found.labels, found.ras.tolist()) == (list(points), ras.tolist())


@given(
    st.lists(st.integers(-3000, 3000).map(lambda n: n / 10), min_size=2),
    st.sampled_from([" ", "\t", "\r\n", ";"]),
    st.sampled_from(".,"),
)
def test_a_list_of_numbers_comes_back_as_a_row_or_a_column(saved, values, separator, mark):
    rows = read_numbers(saved(separator.join(str(value).replace(".", mark) for value in values)))
    assert [value for row in rows for value in row] == values
