"""The visit sheet: one row for each patient and date."""

import logging
import re
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from gliomakit.core.errors import InputError
from gliomakit.core.visit import SIZES, Category, Visit
from gliomakit.io.dates import DATE_ORDERS, read_dates
from gliomakit.io.headings import letters, name_key
from gliomakit.io.rows import Row
from gliomakit.io.sheets import PATIENT_NAMES, Sheet, read_sheet

_SIZE_NAMES = {"spd_mm2": ("spd", "sppd", "sum of products"), "volume_ml": ("volume", "vol")}
_STEROIDS = ("steroid", "steroids", "corticosteroid", "corticosteroids", "dexamethasone", "dex", "dexa")
_COLUMNS = {
    "patient": PATIENT_NAMES,
    "date": (
        "scan date",
        "mri date",
        "date of scan",
        "date of mri",
        "?visit date",
        "?study date",
        "?exam date",
        "datum",
    ),
    **{
        prefix + column: [f"{prefix}{kind} {name}" for kind in kinds for name in names]
        for prefix, kinds in {"": ("", "enhancing", "tumor", "enhancing tumor"), "nonenhancing_": ("", "tumor")}.items()
        for column, names in _SIZE_NAMES.items()
    },
    "new_lesion": ("new lesions", "any new lesion", "any new lesions", "new lesion y/n", "new lesion yes/no"),
    "nontarget_present": ("nontarget lesions",),
    "nontarget_progression": (),
    "flair_progression": ("t2/flair progression", "t2 progression"),
    "outside_field": ("out of field", "outside rt field", "outside radiation field"),
    "histology": ("tumor on histology",),
    "steroid_mg": [spelling for name in _STEROIDS for spelling in (f"?{name}", f"{name} dose", f"daily {name} dose")],
    "clinical": ("clinical status", "clinical state"),
    "rt_end": ("rt end date", "end of rt", "radiotherapy end", "end of radiotherapy", "radiation end"),
    "flair_is": (),
    "reader_category": (),
    "reader_reason": (),
}
# Edema counts in these, so they are no size of ours, also where `FLAIR` only stands above `Volume`.
_PASSED_OVER = {f"{kind} {name}": () for kind in ("flair", "t2", "t2/flair", "edema") for name in ("spd", "volume")}
# A heading like these may hold a finding that decides the category, so it is not passed over.
_LOOKS_LIKE = {
    "new_lesion": "new.*lesion",
    "steroid_mg": "steroid|dexameth|predniso",
    "clinical": "(clinical|neuro).*(status|deterior|declin|wors)",
    "flair_progression": "(flair|t2).*progress",
    "nontarget_progression": "nontarget.*progress",
    "nonenhancing_spd_mm2": "nonenh.*spd|spd.*nonenh",
    "nonenhancing_volume_ml": "nonenh.*vol|vol.*nonenh",
    "rt_end": r"^(rt|radi\w+)(end|stop|complet)|^(dateof)?(end|last)(of|dayof)?(rt|radi)",
}
_NOT_ENHANCING = "nonenh|flair|t2|edema|necro|cyst|cavity"
_FREE_TEXT = "note|comment|remark|location|site|name|drug|type|reason|change"
_OF_THE_PATIENT = {"patient", "rt_end", "flair_is"}
_FLAGS = ("new_lesion", "nontarget_present", "nontarget_progression", "flair_progression", "outside_field", "histology")
_YES = (
    "y true 1 x t checked present wahr vrai verdadero vero waar ja oui si sí sì"  # also as R, REDCap and Excel say it
)
_NO = "n false 0 none f unchecked absent falsch faux falso onwaar nein non nee"
_YES_NO = {"yes": True, "no": False} | dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_CLINICAL = {word: word for word in ("better", "stable", "worse")} | {
    "improved": "better",
    "unchanged": "stable",
    **dict.fromkeys(("worsened", "deteriorated", "declined"), "worse"),
}
_FLAIR = {"tumor": "tumor", "tumour": "tumor", "edema": "edema", "oedema": "edema"}
_CATEGORIES = {category.value: category for category in Category} | {
    "complete response": Category.CR,
    "partial response": Category.PR,
    "minor response": Category.MR,
    "stable disease": Category.SD,
    "progressive disease": Category.PD,
    "not evaluable": Category.NE,
}
_LIMITS = {"mm2": 50_000, "ml": 1_000, "mg": 2_000}


def read_visits(path: Path, date_order: str | None = None, *, sizes_needed: bool = True) -> dict[str, list[Visit]]:
    """Each patient's visits, in date order. Beside masks, a sheet needs no sizes."""
    sheet = read_sheet(path, _COLUMNS | _PASSED_OVER, ("patient", "date"))
    if sizes_needed and not sheet.columns & set(SIZES):
        raise InputError(f"{path} has no column of sizes. Name one {' or '.join(SIZES)}, with its unit as here.")
    logging.getLogger(__name__).info("Columns read: %s", ", ".join(filter(sheet.columns.__contains__, _COLUMNS)))
    _check_unread(sheet)
    _check_meanings(sheet)
    rows = _visit_rows(sheet)
    dated = [(row, column) for row in rows for column in ("date", "rt_end") if column == "date" or row.has(column)]
    heading = re.sub(r"(.)\1*", r"\1", letters(sheet.rows[0].remarks["date"]))  # as in `Date (dd/mm/yyyy)`
    date_order = date_order or (heading if heading in DATE_ORDERS else None)
    dates = read_dates(((row[column], f"{path}, row {row.number}, {column}") for row, column in dated), date_order)
    patients: dict[str, dict[date, Visit]] = {}
    spellings: dict[str, str] = {}
    for row in rows:
        visit = _visit(row, dates)
        if (known := spellings.setdefault(name_key(visit.patient), visit.patient)) != visit.patient:
            raise row.error(f"is patient {visit.patient!r} the same as {known!r}? Write each patient in one way.")
        if (earlier := patients.setdefault(visit.patient, {}).setdefault(visit.date, visit)) is not visit:
            raise row.error(
                f"{visit.patient} has another row for {visit.date} ({earlier.source}). "
                "Keep one row for each visit, with the sum over its target lesions."
            )
    return {patient: [visits[day] for day in sorted(visits)] for patient, visits in patients.items()}


def _check_unread(sheet: Sheet) -> None:
    for heading in sheet.unread:
        for column, pattern in _LOOKS_LIKE.items():
            words = letters(heading)
            if column not in sheet.columns and re.search(pattern, words) and not re.search(_FREE_TEXT, words):
                raise InputError(
                    f"{sheet.path}: is {heading!r} the column {column}? Name it so or, to leave it unread, "
                    "add the word 'note' to its heading."
                )


def _check_meanings(sheet: Sheet) -> None:
    """Columns that go by one of our names, but hold something else."""
    first = sheet.rows[0]
    for column in sheet.columns & _SIZE_NAMES.keys():
        if (group := first.groups[column]) != first.groups["patient"] and re.search(_NOT_ENHANCING, letters(group)):
            raise InputError(
                f"{sheet.path}: the size under {group!r} may not be of enhancing tumor. Name it {column} or "
                f"nonenhancing_{column} in a header of one row, or delete it."
            )
    doses = {row["steroid_mg"] for row in sheet.rows if row.has("steroid_mg")}
    if "1" in doses and doses <= {"0", "1"} and not first.remarks["steroid_mg"]:
        raise InputError(f"{sheet.path}: is the steroids' 1 a yes, or 1 mg? Give doses, in a column named steroid_mg.")


def _visit_rows(sheet: Sheet) -> list[Row]:
    """What a row without a date says of a patient, as REDCap's first row does, passes to that patient's visits."""
    facts = {row["patient"]: row for row in sheet.rows if row.filled <= _OF_THE_PATIENT and row.filled - {"patient"}}
    rows = []
    for row in (row for row in sheet.rows if row.filled - _OF_THE_PATIENT):
        own = facts.get(row["patient"], row)
        rows.append(replace(row, cells=row.cells | {column: own[column] for column in own.filled - row.filled}))
    if not rows:
        raise InputError(f"{sheet.path} has no row with a date.")
    return rows


def _visit(row: Row, dates: dict[str, date]) -> Visit:
    if not row["patient"]:
        raise row.error("it names no patient. Write the patient in every row.")
    cells: dict[str, Any] = {flag: row.choice(flag, _YES_NO) for flag in _FLAGS if row.has(flag)}
    for column in filter(row.has, (*SIZES, "steroid_mg")):
        unit = column.rpartition("_")[2]
        off_steroids = unit == "mg" and row[column].lower() in ("none", "no", "off")
        cells[column] = 0.0 if off_steroids else row.value(column, 0, _LIMITS[unit], unit, implied=unit == "mg")
    return Visit(
        patient=row["patient"],
        date=dates[row["date"]],
        clinical=row.choice("clinical", _CLINICAL) if row.has("clinical") else None,
        rt_end=dates[row["rt_end"]] if row.has("rt_end") else None,
        flair_is=row.choice("flair_is", _FLAIR) if row.has("flair_is") else None,
        reader_category=row.choice("reader_category", _CATEGORIES) if row.has("reader_category") else None,
        reader_reason=row["reader_reason"] if row.has("reader_reason") else "",
        source=f"{row.path}, row {row.number}",
        **cells,
    )
