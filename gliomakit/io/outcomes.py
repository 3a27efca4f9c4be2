"""The outcome sheet, joined to a cohort's cases."""

from collections.abc import Sequence
from pathlib import Path

from gliomakit.core.errors import InputError
from gliomakit.io.cases import CaseFiles
from gliomakit.io.headings import name_key
from gliomakit.io.places import CASE_COLUMNS, case_of_row, check_some_case, no_such_case
from gliomakit.io.rows import Row
from gliomakit.io.sheets import read_sheet

OUTCOMES = ("treatment effect", "recurrence")  # the negative and the positive class

_COLUMNS = CASE_COLUMNS | {"outcome": ("final outcome",)}
_MEANINGS = {
    "recurrence": True,
    "treatment effect": False,
    **dict.fromkeys(("recurrent", "recurrent tumor", "tumor recurrence", "true progression"), True),
    **dict.fromkeys(("treatment effects", "pseudoprogression", "psp", "radiation necrosis", "radionecrosis"), False),
}
_UNDECIDED = {"indeterminate", "inconclusive", "pending", "unknown", "mixed"}


def read_outcomes(path: Path, cases: Sequence[CaseFiles]) -> tuple[list[tuple[CaseFiles, bool]], list[str]]:
    """The cases that have an outcome, each with whether it recurred, and a line for each row or case left out."""
    left_out = []
    rows: dict[str, Row] = {}
    sheet = read_sheet(path, _COLUMNS, required=("patient", "outcome"))
    check_some_case(sheet, cases)
    for row in sheet.rows:
        if not row["patient"]:
            raise row.error("it names no patient. Write the patient in every row.")
        if not (case := case_of_row(row, cases)):
            left_out.append(f"{row['patient']} (row {row.number}): {no_such_case(row)}")
        elif case.name not in rows or not rows[case.name].has("outcome"):
            rows[case.name] = row  # REDCap has a row for each event, and the outcome in one of them
        elif row.has("outcome") and _recurred(first := rows[case.name]) != _recurred(row):
            raise row.error(f"{case.name} has another outcome in row {first.number}. Keep the right one.")
    outcomes = []
    for case in cases:
        if case.name not in rows:
            left_out.append(f"{case.name}: the outcome sheet has no row for it")
        elif (recurred := _recurred(row := rows[case.name])) is None:
            left_out.append(f"{case.name} (row {row.number}): its outcome is {row['outcome'] or 'empty'}")
        else:
            outcomes.append((case, recurred))
    if not outcomes:
        raise InputError(f"{path} gives no outcome for any case of the cohort. " + "; ".join(left_out[:5]))
    return outcomes, left_out


def _recurred(row: Row) -> bool | None:
    if not row.has("outcome") or name_key(row["outcome"]) in _UNDECIDED:
        return None
    return row.choice("outcome", _MEANINGS)
