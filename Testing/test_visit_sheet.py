"""Dates and visit sheets as people type them."""

import csv
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gliomakit.core.errors import InputError
from gliomakit.io.dates import read_dates
from gliomakit.io.visits import read_visits

CLEAN = """patient,date,spd_mm2,steroid_mg,clinical,new_lesion
007,2024-01-15,400,4,stable,no
007,2024-03-01,187.5,0,better,no
007,2024-05-02,300,0.5,worse,yes
"""


def dates(*texts, order=None):
    return list(read_dates([(text, f"row {n}") for n, text in enumerate(texts, 2)], order).values())


@pytest.fixture
def sheet(tmp_path):
    def write(text, name="visits.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-15", "2024/3/15", "20240315", "ses-20240315", "2024_03_15", "15.03.2024", "15. 3. 2024", "3/15/24"),
        *("15-Mar-24", "15MAR2024", "March 15th, 2024", "Fri, 15 March 2024", "2024-Mar-15", "45366"),
        *("2024-03-15T23:30:00Z", "3/15/2024 9:30 PM", "2024-03-15 00:00:00"),
    ],
)
def test_a_date_that_can_mean_only_one_day_is_read(text):
    assert dates(text) == [date(2024, 3, 15)]


@pytest.mark.parametrize("text", ["", "March 2024", "2024-02-30", "15/03", "week 8", "13/13/2024", "15.3.1024", "2024"])
def test_what_is_no_whole_date_is_refused(text):
    with pytest.raises(InputError, match=r"row 2.*not a date"):
        dates(text)


def test_day_and_month_are_settled_by_another_date_or_by_the_option_and_never_guessed():
    assert dates("01/02/2024", "13/04/2024")[0] == dates("01/02/2024", order="dmy")[0] == date(2024, 2, 1)
    assert dates("01/02/2024", "04/13/2024")[0] == dates("01/02/2024", order="mdy")[0] == date(2024, 1, 2)
    with pytest.raises(InputError, match=r"row 3.*2024-01-02 or 2024-02-01.*--date-order dmy or mdy"):
        dates("2024-01-20", "01/02/2024")
    with pytest.raises(InputError, match="dmy or ymd"):
        dates("24-03-15")
    with pytest.raises(InputError, match=r"row 3.*follows from '13/04/2024'"):
        dates("13/04/2024", "04/13/2024")
    with pytest.raises(InputError, match="follows from --date-order"):
        dates("13/04/2024", order="mdy")


@given(
    st.lists(st.dates(date(1990, 1, 1), date(2060, 1, 1)), min_size=1, max_size=4, unique=True),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%y/%m/%d", "%d%m%Y", "%d %b %y", "%Y%m%d"]),
)
def test_dates_are_read_right_or_refused(days, layout):
    try:
        assert dates(*(day.strftime(layout) for day in days)) == days
    except InputError as error:
        assert "--date-order" in str(error)


def test_a_sheet_as_people_type_it_gives_the_same_calls(cli, sheet):
    typed = """Follow-up;;;;;

Patient ID;Scan date;SPD (mm²);Dexamethasone (mg/day);Clinical status;New lesions
007;2.5.2024;300 mm²;0,5 mg;Worse;Y
;;;;;
007;15.1.2024;400;4;STABLE;
007;1.3.2024;187,5;none;improved;N
"""
    results = [cli("rano", sheet(text)).result for text in (CLEAN, typed)]
    clean, other = ([{**row, "entered": None} for row in rows] for rows in results)
    assert other == clean
    assert [(row["patient"], row["category"]) for row in clean] == [("007", "baseline"), ("007", "PR"), ("007", "PD")]


def test_a_workbook_has_real_dates(tmp_path):
    book = openpyxl.Workbook()
    for row in (("patient", "date", "volume_ml", "new_lesion"), ("A", date(2024, 2, 1), 1.234, True)):
        book.active.append(row)
    book.save(tmp_path / "visits.xlsx")
    (visit,) = read_visits(tmp_path / "visits.xlsx")["A"]
    assert (visit.date, visit.volume_ml, visit.new_lesion) == (date(2024, 2, 1), 1.234, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2024-03-01", "2024-01-15", "row 3: 007 has another row for 2024-01-15"),
        ("2024-03-01", "01/03/2024", "row 3, date: '01/03/2024' could be"),
        ("187.5", "-5", "row 3: spd_mm2"),
        ("better", "so-so", "row 3: clinical"),
        ("007,2024-03", ",2024-03", "row 3: it names no patient"),
        ("007,2024-03", "7,2024-03", "row 3: is patient '7' the same as '007'"),
        ("spd_mm2", "SPD", "spd_mm2 has no unit"),
    ],
)
def test_a_faulty_sheet_is_refused_with_its_row(cli, sheet, old, new, message):
    run = cli("rano", sheet(CLEAN.replace(old, new)))
    assert run.status == 2
    assert message in run.messages


def test_the_report_keeps_the_readers_reason_as_text(cli, sheet, tmp_path):
    text = "patient,date,spd_mm2,reader_category,reader_reason\n=1+1,1/2/2024,400,,\n=1+1,1/4/2024,600,sd,<b>infarct\n"
    arguments = ("rano", sheet(text), "--date-order", "dmy", "--criteria", "2010", "--out", tmp_path / "out")
    assert [row["category"] for row in cli(*arguments).result] == ["baseline", "SD"]
    assert "&lt;b&gt;infarct" in (tmp_path / "out/report.html").read_text("utf-8")
    rows = list(csv.DictReader((tmp_path / "out/rano.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[1]["patient"], rows[1]["date"], rows[1]["rule_category"]) == ("'=1+1", "2024-04-01", "PD")
    assert cli(*arguments).status == 2
