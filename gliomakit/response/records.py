"""A patient's calls as plain JSON rows, which hold all that is needed to edit and assess them again."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import date
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.visit import SIZES, Category, Visit
from gliomakit.response.criteria import Criteria
from gliomakit.response.lesions import Diameters, Lesion
from gliomakit.response.rano import Call, assess, best_response, progression_date
from gliomakit.response.targets import Summary, summarize

Record = dict[str, Any]


def assessed_records(
    visits: Sequence[Visit], criteria: Criteria, lesions: Sequence[Sequence[Lesion] | None] | None = None
) -> list[Record]:
    """One patient's visits in date order, with their own sizes or with those of their `lesions`."""
    criteria = _for_patient(criteria, visits)
    summaries = [Summary(visit) for visit in visits] if lesions is None else summarize(visits, lesions, criteria)
    calls = assess([summary.visit for summary in summaries], criteria)
    if lesions is not None and criteria.disease == "auto":
        calls = assess([call.visit for call in calls], criteria, _undecided(calls, visits, lesions, criteria))
    outcome = {"best_response": best_response(calls).value, "progression_date": _plain(progression_date(calls))}
    records: list[Record] = [
        {
            "patient": entered.patient,
            "date": entered.date.isoformat(),
            "category": call.category.value,
            "confirmed": call.confirmed,
            "reason": call.reason,
            "rule_category": call.rule_category.value,
            "preliminary": call.preliminary,
            **outcome,
            **{size: getattr(call.visit, size) for size in SIZES},
            "entered": {name: _plain(value) for name, value in asdict(entered).items()},
        }
        for entered, call in zip(visits, calls, strict=True)
    ]
    for record, summary, found in zip(records, summaries, lesions or [], strict=False):
        record["lesions"] = None if found is None else [_lesion_record(lesion, summary) for lesion in found]
    return records


def by_patient(records: Sequence[Record]) -> dict[str, list[Record]]:
    """Each patient's rows, in date order."""
    patients: dict[str, list[Record]] = {}
    for record in records:
        patients.setdefault(record["patient"], []).append(record)
    return {patient: sorted(own, key=lambda record: record["entered"]["date"]) for patient, own in patients.items()}


def weeks_of(records: Sequence[Record]) -> np.ndarray:
    """Each visit's time since the first."""
    days = np.array([date.fromisoformat(record["date"]).toordinal() for record in records])
    return np.asarray((days - days[0]) / 7)


def visit_of(record: Record) -> Visit:
    entered = record["entered"]
    typed = {
        "date": date.fromisoformat(entered["date"]),
        "rt_end": date.fromisoformat(entered["rt_end"]) if entered["rt_end"] else None,
        "reader_category": Category(entered["reader_category"]) if entered["reader_category"] else None,
        "remarks": tuple(entered["remarks"]),
    }
    return Visit(**entered | typed)


def lesions_of(record: Record) -> list[Lesion] | None:
    """Lengths follow from the end points, so a moved end point is all that an edit needs."""
    if record["lesions"] is None:
        return None
    return [
        Lesion(
            lesion["name"],
            lesion["enhancing"],
            lesion["volume_ml"],
            tuple(map(diameters_of, lesion["diameters"])),
            tuple(lesion["absorbed"]),
            lesion["chosen"],
        )
        for lesion in record["lesions"]
    ]


def diameters_record(pair: Diameters) -> Record:
    lengths = {"long_mm": round(pair.long_mm, 1), "short_mm": round(pair.short_mm, 1)}
    return {name: _plain(value) for name, value in asdict(pair).items()} | lengths


def diameters_of(pair: Record) -> Diameters:
    long, short = np.array([pair["long_ras"], pair["short_ras"]], dtype=float)
    return Diameters(long, short, pair["thickness_mm"], pair["too_thin"], pair["least_mm"])


def _for_patient(criteria: Criteria, visits: Sequence[Visit]) -> Criteria:
    """With the kind of disease that the patient's `flair_is` states, unless one is chosen for all."""
    stated = {visit.flair_is: visit for visit in visits if visit.flair_is}
    if len(stated) > 1:
        raise InputError(f"{stated['tumor'].place}: flair_is is tumor, but edema at another visit. Give one of them.")
    if not stated or criteria.disease != "auto" or criteria.is_2010:
        return criteria
    return replace(criteria, disease="mixed" if "tumor" in stated else "enhancing")


def _undecided(
    calls: Sequence[Call], visits: Sequence[Visit], lesions: Sequence[Sequence[Lesion] | None], criteria: Criteria
) -> dict[date, str]:
    """Where nothing enhances at baseline, the outline is a non-enhancing glioma or the edema after a total resection.

    No image says which, so `calls`, which take it for tumor, stand only where edema would earn the same.
    """
    criteria = replace(criteria, disease="enhancing")
    as_edema = assess([summary.visit for summary in summarize(visits, lesions, criteria)], criteria)
    return {
        call.visit.date: f"nothing enhanced at baseline: this is {call.rule_category} if the FLAIR lesion is tumor, "
        f"and {other.rule_category} if it is edema. Say which in the visit sheet's column flair_is"
        for call, other in zip(calls, as_edema, strict=True)
        if call.rule_category is not other.rule_category
    }


def _lesion_record(lesion: Lesion, summary: Summary) -> Record:
    return {
        "name": lesion.name,
        "enhancing": lesion.enhancing,
        "target": lesion.name in summary.targets,
        "new": lesion.name in summary.new,
        "chosen": lesion.chosen,
        "absorbed": list(lesion.absorbed),
        "measurable": lesion.measurable,
        "volume_ml": lesion.volume_ml,
        "product_mm2": round(lesion.product_mm2, 1),
        "diameters": list(map(diameters_record, lesion.diameters)),
    }


def _plain(value: Any) -> Any:
    if isinstance(value, date | Category):
        return str(value)
    return np.asarray(value).tolist() if isinstance(value, np.ndarray | tuple) else value
