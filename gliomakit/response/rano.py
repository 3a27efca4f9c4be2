"""RANO categories over one patient's whole timeline."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from gliomakit.core.errors import InputError
from gliomakit.core.visit import Category, Visit
from gliomakit.response.conditions import RESPONSES, Verdict, with_conditions
from gliomakit.response.criteria import CONFIRMATION_DAYS, Criteria
from gliomakit.response.sizes import BEST_TO_WORST, describe_sizes, judge_sizes

DEFAULT = Criteria()


@dataclass(frozen=True)
class Call:
    """`category` is what the visit's own findings earn (`rule_category`), unless a reader has overruled that.

    `confirmed` says whether a scan four weeks or more later sustained it. A `preliminary` PD counts only if confirmed.
    """

    visit: Visit
    category: Category
    rule_category: Category
    reasons: tuple[str, ...]
    preliminary: bool = False
    confirmed: bool = False

    @property
    def reason(self) -> str:
        text = "; ".join(self.reasons)
        return f"{text[0].upper()}{text[1:].removesuffix('.')}."

    @property
    def is_progression(self) -> bool:
        return self.category is Category.PD and (self.confirmed or not self.preliminary)


def assess(
    visits: Iterable[Visit], criteria: Criteria = DEFAULT, undecided: Mapping[date, str] | None = None
) -> list[Call]:
    """The calls for one patient's visits, in date order. Those that are `undecided` are NE, for the reason given."""
    visits = sorted(visits, key=lambda visit: visit.date)
    _check_sizes(visits, criteria)
    rt_end, starts = radiotherapy_end(visits), baseline_dates(visits, criteria)
    calls: list[Call] = []
    baseline: Visit | None = None
    earlier: list[Visit] = []
    for visit in visits:
        if visit.date in starts:
            rule = _baseline_rule(visit, earlier, None if criteria.is_2010 else rt_end)
            verdict = Verdict(Category.BASELINE, (rule, *describe_sizes(visit, criteria)))
            baseline, earlier = visit, []
        elif baseline is None:
            rule = f"RANO 2.0 starts at the first scan after radiotherapy ({rt_end})"
            early = rt_end and visit.date < rt_end and not criteria.is_2010
            verdict = Verdict(Category.NE, (rule if early else "there is no baseline yet",))
        else:
            verdict = with_conditions(
                judge_sizes(visit, baseline, earlier, criteria), visit, baseline, rt_end, criteria
            )
        if undecided and visit.date in undecided:
            verdict = Verdict(Category.NE, (undecided[visit.date], *verdict.reasons))
        calls.append(_call(visit, verdict))
        if criteria.further_growth and calls[-1].preliminary and visit.measured:
            earlier = []
        if visit.reader_category is not Category.NE:
            earlier.append(visit)
    return [_with_confirmation(call, calls[place + 1 :]) for place, call in enumerate(calls)]


def baseline_dates(visits: Sequence[Visit], criteria: Criteria) -> list[date]:
    """The first measured visit (under 2.0, from the end of radiotherapy on), and those that the reader names."""
    chosen = [visit for visit in visits if visit.reader_category is Category.BASELINE]
    if unmeasured := [visit for visit in chosen if not describe_sizes(visit, criteria)]:
        raise InputError(f"{unmeasured[0].place}: a baseline needs a size. Enter it, or choose another visit.")
    start = (not criteria.is_2010 and radiotherapy_end(visits)) or date.min
    usable = [v for v in visits if v.date >= start and describe_sizes(v, criteria) and not v.reader_category]
    first = min((visit.date for visit in (*chosen, *usable)), default=None)
    return sorted({visit.date for visit in chosen} | ({first} if first else set()))


def radiotherapy_end(visits: Sequence[Visit]) -> date | None:
    ends = {visit.rt_end: visit for visit in visits if visit.rt_end}
    if len(ends) > 1:
        one, other = list(ends)[:2]
        raise InputError(
            f"{ends[other].place}: rt_end is {other}, but {one} at another visit of this patient. "
            "Give one date, and list a second course of radiotherapy as another patient."
        )
    return next(iter(ends), None)


def progression_date(calls: Sequence[Call]) -> date | None:
    """The first PD since the last baseline. A preliminary PD that was confirmed counts from its own date."""
    return next((call.visit.date for call in _since_baseline(calls) if call.is_progression), None)


def best_response(calls: Sequence[Call]) -> Category:
    """The best category between the last baseline and progression. A response counts as far as it was sustained."""
    calls, earned = _since_baseline(calls), []
    for place, call in enumerate(calls):
        if call.is_progression:
            earned.append(Category.PD)
            break
        run = _until_confirmation(call, calls[place + 1 :])
        if call.category in RESPONSES and run:
            earned.append(min(_worst([call, *run]), Category.SD, key=BEST_TO_WORST.index))
        elif call.category in (*RESPONSES, Category.SD):
            earned.append(Category.SD)
    return min(earned, key=BEST_TO_WORST.index, default=Category.NE)


def _baseline_rule(visit: Visit, earlier: Sequence[Visit], rt_end: date | None) -> str:
    if visit.reader_category:
        return "the reader's baseline"
    which = "scan after radiotherapy" if rt_end else "scan"
    if passed := [past.date for past in earlier if past.date >= (rt_end or date.min)]:
        return f"the first measured {which} is the baseline, in place of the visit on {passed[0]}"
    return f"the first {which} is the baseline"


def _check_sizes(visits: Sequence[Visit], criteria: Criteria) -> None:
    measured = [visit for visit in visits if visit.measured]
    if measured and not any(describe_sizes(visit, criteria) for visit in measured):
        needed = " or ".join(measure.field for measure in criteria.measures)
        raise InputError(
            f"{measured[0].place}: RANO {criteria.version}, as chosen, needs {needed}, which this patient lacks. "
            "Add it, or use --criteria 2.0 with every measure."
        )


def _call(visit: Visit, verdict: Verdict) -> Call:
    reasons = (*verdict.reasons, *visit.remarks)
    unknown = [name for name, value in (("steroid", visit.steroid_mg), ("clinical", visit.clinical)) if value is None]
    if unknown and verdict.category not in (Category.BASELINE, Category.NE):
        reasons += (f"{'imaging-only: ' if len(unknown) == 2 else ''}no {' or '.join(unknown)} data",)
    own, why = visit.reader_category, visit.reader_reason.strip()
    if own in (None, verdict.category):
        reasons += (f"the reader notes: {why}",) if why else ()
        return Call(visit, verdict.category, verdict.category, reasons, verdict.preliminary)
    if not why:
        raise InputError(
            f"{visit.place}: the reader's {own} differs from the rules' {verdict.category}. Say why in reader_reason."
        )
    override = f"the reader calls this {own}: {why.removesuffix('.')}. The rules give {verdict.category}"
    return Call(visit, Category(str(own)), verdict.category, (override, *reasons))


def _with_confirmation(call: Call, later: Sequence[Call]) -> Call:
    if call.category not in BEST_TO_WORST:
        return call
    run = _until_confirmation(call, later)
    if not run:
        confirmed, words = False, "not confirmed: no scan follows after 4 weeks or more"
    else:
        if call.category is Category.PD:
            witness, confirmed = run[-1], run[-1].category is Category.PD
        else:
            confirmed = _worst([call, *run]) is call.category
            witness = run[-1] if confirmed else next(other for other in run if other.category is _worst(run))
        words = f"{'' if confirmed else 'not '}confirmed: {witness.category} on {witness.visit.date}"
        if call.preliminary:
            words += ", so progression dates from this scan" if confirmed else ", which suggests pseudoprogression"
    said = (words,) if call.category in RESPONSES or call.preliminary else ()
    return replace(call, confirmed=confirmed, reasons=(*call.reasons, *said))


def _until_confirmation(call: Call, later: Sequence[Call]) -> list[Call]:
    """The evaluable calls up to the first that is four weeks or more later; none if there is no such call."""
    run = []
    for other in later:
        if other.category is Category.BASELINE:
            break
        if other.category is not Category.NE:
            run.append(other)
            if (other.visit.date - call.visit.date).days >= CONFIRMATION_DAYS:
                return run
    return []


def _worst(calls: Sequence[Call]) -> Category:
    return max((call.category for call in calls), key=BEST_TO_WORST.index)


def _since_baseline(calls: Sequence[Call]) -> Sequence[Call]:
    return calls[max((n for n, call in enumerate(calls) if call.category is Category.BASELINE), default=0) :]
