"""From followed lesions to what RANO judges: sums over the targets, new lesions, and growth of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gliomakit.core.visit import SIZES, Visit
from gliomakit.response.criteria import SPD, VOLUME, Criteria, percent_change
from gliomakit.response.lesions import Lesion
from gliomakit.response.rano import baseline_dates

_LEAST_NEW_ML = 0.065  # a ball 5 mm across
_LEAST_GROWTH_MM = 5


@dataclass(frozen=True)
class Summary:
    """A visit with its sizes and findings filled in, and the names of its target and new lesions."""

    visit: Visit
    targets: frozenset[str] = frozenset()
    new: frozenset[str] = frozenset()


def summarize(visits: Sequence[Visit], lesions: Sequence[Sequence[Lesion] | None], criteria: Criteria) -> list[Summary]:
    """One patient's visits in date order. Targets are chosen at each baseline. A reader's yes in a visit stands."""
    unknown: dict[str, Any] = dict.fromkeys(SIZES)
    zero: dict[str, Any] = dict.fromkeys(SIZES, 0.0)
    visits = [replace(v, **(unknown if found is None else zero)) for v, found in zip(visits, lesions, strict=True)]
    starts = baseline_dates(visits, criteria)
    summaries = []
    history: list[Sequence[Lesion]] = []
    for visit, found in zip(visits, lesions, strict=True):
        if found is None:
            summaries.append(Summary(visit))
            continue
        if visit.date in starts or not starts or visit.date < starts[0]:
            history = []
        history.append(found)
        summaries.append(_summary(visit, history, criteria))
    return summaries


def _summary(visit: Visit, history: Sequence[Sequence[Lesion]], criteria: Criteria) -> Summary:
    """`history` runs from the baseline to this visit."""
    baseline, found = history[0], history[-1]
    kinds = _judged_kinds(baseline, criteria)
    chosen = _choose_targets(baseline, kinds, criteria)
    known = {name for lesion in baseline for name in lesion.names}
    targets = [lesion for lesion in found if lesion.names & chosen]
    others = [lesion for lesion in found if lesion.enhancing in kinds and lesion not in targets]
    changes: dict[str, Any] = dict.fromkeys(SIZES)
    for enhancing in kinds:
        prefix, group = "" if enhancing else "nonenhancing_", [t for t in targets if t.enhancing == enhancing]
        changes[f"{prefix}spd_mm2"] = round(sum((lesion.product_mm2 for lesion in group), 0.0), 1)
        changes[f"{prefix}volume_ml"] = round(sum((lesion.volume_ml for lesion in group), 0.0), 3)

    remarks = [f"{', '.join(t.absorbed)} merged into {t.name}" for t in targets if set(t.absorbed) & known]
    new = [lesion for lesion in others if not lesion.names & known and lesion.volume_ml >= _LEAST_NEW_ML]
    counted = [lesion for lesion in new if lesion.measurable or criteria.is_2010]
    remarks += [f"{_named(lesion)} is new{'' if lesion in counted else ', but not measurable'}" for lesion in new]
    grown = False
    for lesion in (lesion for lesion in others if lesion.names & known):
        if growth := _clear_growth(lesion, history[:-1]):
            grown = True
            remarks.append(f"non-target {_named(lesion)} {growth}")
        elif lesion.volume_ml >= VOLUME.measurable:
            volumes = [sum(past.volume_ml for past in _parts_of(lesion, earlier)) for earlier in history[:-1]]
            remarks += _growth_remark(f"non-target {_named(lesion)}", lesion.volume_ml, volumes)
    if False not in kinds:
        *earlier_ml, now_ml = (sum(one.volume_ml for one in each if not one.enhancing) for each in history)
        remarks += _growth_remark("the non-enhancing volume", now_ml, earlier_ml)
    if len(history) == 1:
        remarks.append(f"targets: {', '.join(map(_named, targets)) or 'none'}")
    visit = replace(
        visit,
        **changes,
        new_lesion=visit.new_lesion or bool(counted),
        nontarget_present=visit.nontarget_present or bool(others),
        nontarget_progression=visit.nontarget_progression or grown,
        remarks=(*visit.remarks, *remarks),
    )
    return Summary(visit, frozenset(lesion.name for lesion in targets), frozenset(lesion.name for lesion in new))


def _judged_kinds(baseline: Sequence[Lesion], criteria: Criteria) -> list[bool]:
    """Whether enhancing (True) and non-enhancing (False) lesions count. A mask cannot tell edema from tumor, so
    unless the reader says otherwise, non-enhancing lesions are measured only where nothing enhances at baseline.
    """
    enhances = any(lesion.enhancing and lesion.volume_ml >= _LEAST_NEW_ML for lesion in baseline)
    alone = criteria.is_2010 or criteria.disease == "enhancing" or (criteria.disease == "auto" and enhances)
    return [True] if alone else [True, False]


def _choose_targets(baseline: Sequence[Lesion], kinds: Sequence[bool], criteria: Criteria) -> set[str]:
    """The reader's choices, then the largest measurable lesions: 5 under 2010; 3 under 2.0, or 2 of each kind."""
    groups = [
        [one for one in baseline if one.enhancing == kind and (one.measurable if one.chosen is None else one.chosen)]
        for kind in kinds
    ]
    most = 5 if criteria.is_2010 else 2 if sum(map(bool, groups)) == 2 else 3
    ranked = [sorted(group, key=lambda lesion: (not lesion.chosen, -lesion.product_mm2)) for group in groups]
    return {lesion.name for group in ranked for n, lesion in enumerate(group) if n < most or lesion.chosen}


def _clear_growth(lesion: Lesion, earlier: Sequence[Sequence[Lesion]]) -> str | None:
    """How a measurable non-target has progressed: 25% and 5 mm beyond its nadir, or from a rim to a nodule."""
    if not lesion.measurable or not earlier:
        return None
    past = [_parts_of(lesion, found) for found in earlier]
    nadir = min(past, key=lambda parts: sum(part.product_mm2 for part in parts))
    least_mm2 = sum(part.product_mm2 for part in nadir)
    longer_mm = max(now - then for now, then in zip(_lengths([lesion]), _lengths(nadir), strict=True))
    if percent_change(lesion.product_mm2, least_mm2) >= SPD.progression and longer_mm >= _LEAST_GROWTH_MM:
        return f"has grown from {least_mm2:.0f} to {lesion.product_mm2:.0f} mm², and by {longer_mm:.1f} mm"
    rims = [parts for parts in past if all(pair.too_thin for part in parts for pair in part.diameters)]
    now_mm = _thickness([lesion])
    if rims and now_mm - (rim_mm := min(map(_thickness, rims))) >= _LEAST_GROWTH_MM:
        return f"has thickened from {rim_mm:.0f} to {now_mm:.0f} mm"
    return None


def _thickness(lesions: Sequence[Lesion]) -> float:
    return max((pair.thickness_mm for lesion in lesions for pair in lesion.diameters), default=0)


def _lengths(lesions: Sequence[Lesion]) -> tuple[float, float]:
    pairs = [pair for lesion in lesions for pair in lesion.diameters]
    return sum(pair.long_mm for pair in pairs), sum(pair.short_mm for pair in pairs)


def _parts_of(lesion: Lesion, earlier: Sequence[Lesion]) -> list[Lesion]:
    return [past for past in earlier if past.names & lesion.names]


def _growth_remark(subject: str, now_ml: float, earlier_ml: Sequence[float]) -> list[str]:
    if now_ml < VOLUME.measurable or not earlier_ml or percent_change(now_ml, min(earlier_ml)) < VOLUME.progression:
        return []
    return [f"for the reader to judge: {subject} has grown from {min(earlier_ml):.1f} to {now_ml:.1f} mL"]


def _named(lesion: Lesion) -> str:
    return f"{lesion.name} ({' + '.join(f'{pair.long_mm:.1f} × {pair.short_mm:.1f}' for pair in lesion.diameters)} mm)"
