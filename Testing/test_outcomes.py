from pathlib import Path

import pytest

from gliomakit.core.errors import InputError
from gliomakit.io.cases import CaseFiles
from gliomakit.io.outcomes import read_outcomes


@pytest.fixture
def read(tmp_path):
    def read(text, names=("007", "P2")):
        (tmp_path / "outcomes.csv").write_text(text, encoding="utf-8")
        outcomes, left_out = read_outcomes(tmp_path / "outcomes.csv", [CaseFiles(Path(n), n, {}) for n in names])
        return {case.name: recurred for case, recurred in outcomes}, left_out

    return read


@pytest.mark.parametrize(
    "text",
    [
        "patient,outcome\n007,recurrence\nP2,treatment effect\n",
        "\ufeffOur study\n\nPatient ID;Outcome\n7; Recurrence \n;\np2;TREATMENT_EFFECT\n",
        "outcome\tage\tsubject\nPseudo-progression\t50\tP2\ntumor recurrence\t61\t007\nrecurrent\t61\t007\n",
    ],
)
def test_a_sheet_as_people_save_it_reads_like_a_clean_one(read, text):
    assert read(text) == ({"007": True, "P2": False}, [])


def test_every_row_or_case_that_is_left_out_is_named(read):
    outcomes, left_out = read("patient,outcome\nA,recurrence\nB,pending\nC,\nZ,recurrence\n", "ABCD")
    assert outcomes == {"A": True}
    assert left_out == [
        "Z (row 5): the cohort has no such case",
        "B (row 3): its outcome is pending",
        "C (row 4): its outcome is empty",
        "D: the outcome sheet has no row for it",
    ]


def test_repeat_scans_have_outcomes_of_their_own(read):
    text = "patient,date,outcome\nA,2020-01-01,treatment effect\nA,2020-06-01,recurrence\n"
    assert read(text, ["A/2020-01-01", "A/2020-06-01"])[0] == {"A/2020-01-01": False, "A/2020-06-01": True}


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("007,1\nP2,0", "row 2: outcome is '1'. Write one of: recurrence"),
        ("007,no recurrence", "row 2: outcome is 'no recurrence'"),
        ("007,recurrence\n7,treatment effect", "row 3: 007 has another outcome in row 2"),
        (",recurrence", "row 2: it names no patient"),
        ("X,recurrence", "row 2: X: the cohort has no such case, nor any other"),
        ("007,pending", "gives no outcome for any case"),
    ],
)
def test_what_is_ambiguous_is_refused(read, rows, words):
    with pytest.raises(InputError, match=words):
        read(f"patient,outcome\n{rows}\n")
