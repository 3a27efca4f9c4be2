"""What RANO weighs beside size: new lesions, FLAIR, steroids, the clinical state, and the time since radiotherapy."""

from dataclasses import dataclass
from datetime import date

from gliomakit.core.visit import Category, Visit
from gliomakit.response.criteria import DAYS_AFTER_RADIOTHERAPY, Criteria
from gliomakit.response.sizes import Finding

RESPONSES = (Category.CR, Category.PR, Category.MR)


@dataclass(frozen=True)
class Verdict(Finding):
    """A `preliminary` PD counts only once a later scan confirms it."""

    preliminary: bool = False


def with_conditions(sizes: Finding, visit: Visit, baseline: Visit, rt_end: date | None, criteria: Criteria) -> Verdict:
    """PD needs any one of its signs, and a response all of its conditions. More steroids alone are never PD."""
    signs = {
        "a new lesion is PD": visit.new_lesion,
        "clear growth of a non-target lesion is PD": visit.nontarget_progression,
        "clear FLAIR progression is PD": visit.flair_progression and criteria.is_2010,
        "clinical decline is PD": visit.clinical == "worse",
    }
    reasons = [*(sign for sign, present in signs.items() if present), *sizes.reasons]
    if visit.flair_progression and not criteria.is_2010:
        reasons.append("FLAIR progression is noted, but RANO 2.0 judges non-enhancing tumor by its size")
    category = sizes.category
    if category is Category.PD or any(signs.values()):
        return _progression(reasons, visit, rt_end, criteria)
    dose, first_dose = visit.steroid_mg, baseline.steroid_mg
    if category in RESPONSES and dose:
        if first_dose is None:
            reasons.append(f"steroids ({dose:g} mg) cannot be compared with baseline, which has no dose")
        elif dose > first_dose:
            reasons.append(f"not {category}, because steroids are above baseline ({dose:g} against {first_dose:g} mg)")
            category = Category.SD
    if category is Category.CR and (dose or visit.nontarget_present):
        reasons.append(
            "not CR, because " + (f"steroids continue ({dose:g} mg)" if dose else "non-target tumor remains")
        )
        category = Category.PR
    return Verdict(category, tuple(reasons))


def _progression(reasons: list[str], visit: Visit, rt_end: date | None, criteria: Criteria) -> Verdict:
    if rt_end is None:
        return Verdict(Category.PD, (*reasons, "without rt_end, the 12-week rule is not applied"))
    days = (visit.date - rt_end).days
    if days not in DAYS_AFTER_RADIOTHERAPY:
        return Verdict(Category.PD, tuple(reasons))
    when = f"within 12 weeks of radiotherapy (day {days})"
    proofs = {
        "it lies outside the field": visit.outside_field,
        "histology shows tumor": visit.histology,
        "the patient is clinically worse": visit.clinical == "worse" and not criteria.is_2010,
    }
    if proof := next((words for words, given in proofs.items() if given), None):
        return Verdict(Category.PD, (*reasons, f"this stands {when}, because {proof}"))
    if criteria.is_2010:
        rule = f"possible pseudoprogression: {when}, PD needs tumor outside the field or on histology"
        return Verdict(Category.SD, (rule, f"otherwise {reasons[0]}", *reasons[1:]))
    return Verdict(Category.PD, (*reasons, f"{when}, PD is preliminary until a later scan confirms it"), True)
