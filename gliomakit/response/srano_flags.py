"""What the component volumes add to RANO's calls. The paper gives no thresholds: these are ours."""

from collections.abc import Sequence
from datetime import date
from statistics import median
from typing import Any

from gliomakit.core.components import Component
from gliomakit.core.visit import Category
from gliomakit.response.records import Record, by_patient

GROWTH = 0.4  # RANO 2.0's limit for volumes
LEAST_CHANGE_ML = 1.0
EDEMA_DROP = 0.25
MOST_UNSEEN = 0.1  # of the lesion, for a claim that tumor has not grown

THRESHOLDS = (
    f"A tumor component has grown if it is {GROWTH:.0%} and {LEAST_CHANGE_ML:g} mL or more above its smallest volume "
    f"since baseline. Edema has shrunk if it is {EDEMA_DROP:.0%} and {LEAST_CHANGE_ML:g} mL or more below its volume "
    "at that visit. These thresholds are GliomaKit's own; the paper gives none, and no clinical study has tested them."
)

_TUMOR = (Component.ENHANCING_TUMOR, Component.NONENHANCING_TUMOR)


def with_flags(rows: Sequence[Record]) -> list[Record]:
    """RANO's rows, which also hold `volumes_ml`, with `tumor_grown` (None where it is not judged) and `flags`."""
    flagged = []
    for own in by_patient(rows).values():
        earlier: list[Record] | None = None
        for row in own:
            if row["category"] == Category.BASELINE:
                earlier = []
            usable = row["volumes_ml"] and row["entered"]["reader_category"] != Category.NE and _outlined(row)
            judged = _judge(row, earlier) if earlier and usable else {"tumor_grown": None, "flags": []}
            flagged.append(row | judged)
            if earlier is not None and usable:
                earlier.append(row)
    return flagged


def agreement(rows: Sequence[Record]) -> dict[str, Any]:
    """Tumor growth against the call of PD, which is the reader's where there is one: by visit, and by patient."""
    judged = [row for row in rows if row["tumor_grown"] is not None and row["category"] != Category.NE]
    patients = [_outcome(patient, own) for patient, own in by_patient(rows).items() if any(r in judged for r in own)]
    leads = [one["lead_days"] for one in patients if one["outcome"] == "earlier"]
    return {
        "visits": len(judged),
        "visits_agreeing": sum(row["tumor_grown"] == (row["category"] == Category.PD) for row in judged),
        "reader_calls": sum(bool(row["entered"]["reader_category"]) for row in judged),
        "patients": patients,
        "median_lead_days": median(leads) if leads else None,
    }


def unseen_share(row: Record) -> float:
    """How much of a visit's lesion lies outside the slab that all visits share."""
    outside = row["outside_shared_slab_ml"]
    return outside / (outside + sum(row["volumes_ml"].values())) if outside else 0.0


def _outlined(row: Record) -> bool:
    """Whether RANO had an outline to measure. Volumes within any other cannot be compared with the rest."""
    return row.get("lesions", []) is not None


def _judge(row: Record, earlier: Sequence[Record]) -> dict[str, Any]:
    growth = {component: words for component in Component if (words := _growth(component, row, earlier))}
    tumor = [growth[component] for component in _TUMOR if component in growth]
    flags = {}
    if tumor and row["category"] != Category.PD:
        flags["tumor_growth"] = f"RANO says {row['category']}, but {' and '.join(tumor)}"
    if Component.NONENHANCING_TUMOR in growth:
        nadir = _nadir(Component.NONENHANCING_TUMOR, earlier)
        before, now = (one["volumes_ml"][Component.NONENHANCING_NONTUMOR.key] for one in (nadir, row))
        if before - now >= max(EDEMA_DROP * before, LEAST_CHANGE_ML):
            edema = f"edema shrank from {before:.1f} to {now:.1f} mL"
            flags["infiltrative_shift"] = f"{edema} while non-enhancing tumor grew, which suggests infiltration"
    all_seen = unseen_share(row) <= MOST_UNSEEN
    if row["category"] == Category.PD and not tumor and Component.ENHANCING_NONTUMOR in growth and all_seen:
        flags["treatment_effect"] = f"RANO says PD, but no tumor grew: {growth[Component.ENHANCING_NONTUMOR]}"
    return {"tumor_grown": bool(tumor), "flags": [{"kind": kind, "reason": why} for kind, why in flags.items()]}


def _nadir(component: Component, earlier: Sequence[Record]) -> Record:
    return min(earlier, key=lambda row: row["volumes_ml"][component.key])


def _growth(component: Component, row: Record, earlier: Sequence[Record]) -> str:
    nadir = _nadir(component, earlier)
    before, now = nadir["volumes_ml"][component.key], row["volumes_ml"][component.key]
    if now - before < max(GROWTH * before, LEAST_CHANGE_ML):
        return ""
    return f"{component.title.lower()} grew from {before:.1f} mL on {nadir['date']} to {now:.1f} mL"


def _outcome(patient: str, rows: Sequence[Record]) -> dict[str, Any]:
    start = max(row["date"] for row in rows if row["category"] == Category.BASELINE)
    grown = next((row["date"] for row in rows if row["tumor_grown"] and row["date"] > start), None)
    progressed = rows[0]["progression_date"]
    lead = (date.fromisoformat(progressed) - date.fromisoformat(grown)).days if grown and progressed else None
    if grown == progressed:
        outcome = "consistent"
    elif lead is not None:
        outcome = "earlier" if lead > 0 else "later"
    else:
        outcome = "growth without PD" if grown else "PD without growth"
    return {
        "patient": patient,
        "growth_date": grown,
        "progression_date": progressed,
        "lead_days": lead,
        "outcome": outcome,
    }
