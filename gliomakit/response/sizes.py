"""The category that a visit's sizes earn: response against baseline, progression against the nadir."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gliomakit.core.visit import Category, Visit
from gliomakit.response.criteria import Criteria, Measure, percent_change

BEST_TO_WORST = (Category.CR, Category.PR, Category.MR, Category.SD, Category.PD)


@dataclass(frozen=True)
class Finding:
    category: Category
    reasons: tuple[str, ...]


def judge_sizes(visit: Visit, baseline: Visit, earlier: Sequence[Visit], criteria: Criteria) -> Finding:
    """`earlier` are the visits among which the nadir lies.

    Any size can show progression. Otherwise the best size counts, but CR needs every size to be zero, and a response
    or SD needs each kind of tumor (enhancing, non-enhancing) that was measurable at baseline to be measured again.
    """
    findings = {
        measure: _judge(measure, visit, baseline, earlier, criteria)
        for measure in criteria.measures
        if getattr(visit, measure.field) is not None
    }
    grown_first = sorted(findings.values(), key=lambda found: found.category is not Category.PD)
    reasons = tuple(found.reasons[0] for found in grown_first)
    if any(found.category is Category.PD for found in grown_first):
        return Finding(Category.PD, reasons)
    judged = {measure: found for measure, found in findings.items() if found.category is not Category.NE}
    kinds = {measure.enhancing for measure in judged}
    for measure in criteria.measures:
        followed = _measurable(measure, baseline) or (measure.enhancing and getattr(visit, measure.field))
        if followed and measure.enhancing not in kinds:
            return Finding(Category.NE, (*reasons, *([] if measure in findings else [f"no {measure.title} is given"])))
    if not judged:
        return Finding(Category.NE, reasons or ("no size is given",))
    best = min((found.category for found in judged.values()), key=BEST_TO_WORST.index)
    if best is Category.CR and any(getattr(visit, measure.field) for measure in findings):
        return Finding(Category.PR, (*reasons, "not CR, because tumor remains"))
    return Finding(best, reasons)


def describe_sizes(visit: Visit, criteria: Criteria) -> list[str]:
    return [
        _size(measure, visit) + ("" if _measurable(measure, visit) else " (not measurable)")
        for measure in criteria.measures
        if getattr(visit, measure.field) is not None
    ]


def _judge(measure: Measure, visit: Visit, baseline: Visit, earlier: Sequence[Visit], criteria: Criteria) -> Finding:
    value, start = getattr(visit, measure.field), getattr(baseline, measure.field)

    def found(category: Category, words: str) -> Finding:
        return Finding(category, (f"{_size(measure, visit)} {words}",))

    known = [(size, past.date) for past in earlier if (size := getattr(past, measure.field)) is not None]
    if not known:
        return found(Category.NE, "has no earlier value to compare with")
    nadir, day = min(known)
    rise = percent_change(value, nadir)
    on_nadir = f"{_percent(rise)} on the nadir ({nadir:g} on {day})"
    # Percentages of a speck mean little. Under the 2010 criteria, though, any enhancement where none was is new.
    counts = _measurable(measure, baseline) or _measurable(measure, visit) or (criteria.is_2010 and nadir == 0)
    if rise >= measure.progression and counts:
        return found(Category.PD, f"is {on_nadir}, and PD starts at +{measure.progression:g}%")
    if start is None:
        return found(Category.NE, "has no value at baseline")
    if not _measurable(measure, baseline):
        return found(Category.SD, f"was not measurable at baseline ({start:g}), so SD is the best that it can show")
    if value == 0:
        return found(Category.CR, f"is down from {start:g} at baseline")
    fall = percent_change(value, start)
    changes = f"is {_percent(fall)} on baseline ({start:g})" + (
        "" if nadir == start or rise <= 0 else f" and {on_nadir}"
    )
    for category, threshold in ((Category.PR, measure.partial), (Category.MR, measure.minor)):
        if threshold is not None and fall <= threshold:
            return found(category, f"{changes}, and {category} starts at {threshold:g}%")
    limits = f"{measure.minor or measure.partial:g}% for a response and +{measure.progression:g}% for PD"
    return found(Category.SD, f"{changes}, short of {limits}")


def _measurable(measure: Measure, visit: Visit) -> bool:
    return (getattr(visit, measure.field) or 0) >= measure.measurable


def _size(measure: Measure, visit: Visit) -> str:
    return f"{measure.title} {getattr(visit, measure.field):g} {measure.unit}"


def _percent(change: float) -> str:
    """Cut off, not rounded, so that a change short of a threshold never reads as reaching it."""
    return "new growth" if math.isinf(change) else f"{math.trunc(round(change * 10, 5)) / 10:+g}%"
