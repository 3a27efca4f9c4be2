"""A table of timelines with a row for every rule, and what must hold for any timeline."""

import json
from dataclasses import replace
from datetime import date, timedelta
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gliomakit.core.errors import InputError
from gliomakit.core.visit import SIZES, Category, Visit
from gliomakit.io.sheets import write_sheet
from gliomakit.response.criteria import Criteria
from gliomakit.response.rano import assess, best_response, progression_date
from gliomakit.response.records import assessed_records, visit_of
from gliomakit.response.sizes import BEST_TO_WORST
from gliomakit.workflows.rano import rano

START = date(2024, 1, 1)
NEW, OLD = Criteria("2.0"), Criteria("2010")
BOTH = (NEW, OLD)
GROWTH = Criteria(further_growth=True)


def on(day):
    return START + timedelta(day)


def timeline(*scans):
    """A scan is its SPD, or its fields. Scans are eight weeks apart unless they state a `day`."""
    scans = [dict(scan) if isinstance(scan, dict) else {"spd_mm2": scan} for scan in scans]
    return [Visit("A", on(scan.pop("day", 56 * n)), **scan) for n, scan in enumerate(scans)]


def spd(size, **fields):
    return {"spd_mm2": size, **fields}


def ml(size, **fields):
    return {"volume_ml": size, **fields}


def flair(size, **fields):
    return {"nonenhancing_spd_mm2": size, **fields}


def flair_ml(size):
    return {"nonenhancing_volume_ml": size}


def reader(size, category):
    return spd(size, reader_category=Category(category), reader_reason="seen on review")


AFTER_RT = spd(400, rt_end=on(-7))  # the next scan is on day 63 after radiotherapy, and the one after it on day 119

# B is the baseline; + marks a confirmed call, and ? a preliminary PD.
TIMELINES = {
    "progression is judged on the nadir": (BOTH, [400, 300, 200, 230, 260, 300], "B SD+ PR SD PD+ PD"),
    "PR starts at -50%": (BOTH, [400, 201, 200], "B SD+ PR"),
    "PD starts at +25%": (BOTH, [400, 499, 500], "B SD PD"),
    "PD on the nadir wins over PR on baseline": (BOTH, [800, 200, 250], "B PR PD"),
    "the nadir is not the last scan": (BOTH, [400, 440, 480, 520], "B SD+ SD PD"),
    "CR is no enhancing tumor": (BOTH, [400, 0, 0], "B CR+ CR"),
    "tumor that returns after CR is PD": (BOTH, [400, 0, 30], "B CR PD"),
    "four weeks confirm": (BOTH, [400, 150, spd(150, day=84)], "B PR+ PR"),
    "27 days do not confirm": (BOTH, [400, 150, spd(150, day=83)], "B PR PR"),
    "a lapse within four weeks breaks a response": (BOTH, [400, 190, spd(210, day=70), 190], "B PR SD+ PR"),
    "CR confirms PR": (BOTH, [400, 150, 0], "B PR+ CR"),
    "a visit without sizes is NE, and is passed over": (BOTH, [400, 150, None, 150], "B PR+ NE PR"),
    "the baseline needs a size": (BOTH, [None, 400, 150], "NE B PR"),
    "what is not measurable cannot respond": (BOTH, [80, 20, 0], "B SD+ SD"),
    "what is not measurable progresses by becoming so": (BOTH, [40, 80, 120], "B SD PD"),
    "crossing 10 mm alone is no PD": (BOTH, [95, 105], "B SD"),
    "2.0: a speck after total resection is no PD": ([NEW], [0, 0, 30, 120], "B SD+ SD PD"),
    "2010: any enhancement after total resection is PD": ([OLD], [0, 0, 30], "B SD PD"),
    "volume: PR starts at -65%": ([NEW], [ml(10), ml(3.6), ml(3.5)], "B SD+ PR"),
    "volume: PD starts at +40%": ([NEW], [ml(1), ml(1.39), ml(1.4)], "B SD PD"),
    "either size shows a response": ([NEW], [spd(400, volume_ml=10), spd(250, volume_ml=3)], "B PR"),
    "either size shows progression": ([NEW], [spd(400, volume_ml=10), spd(190, volume_ml=14)], "B PD"),
    "volume can be left out": ([OLD, Criteria(measure="diameters")], [ml(1, spd_mm2=400), ml(2, spd_mm2=400)], "B SD"),
    "SPD can be left out": ([Criteria(measure="volume")], [ml(1, spd_mm2=400), ml(1, spd_mm2=900)], "B SD"),
    "MR is -25 to -50% of non-enhancing SPD": ([NEW], map(flair, (1000, 751, 750, 501, 500)), "B SD+ MR+ MR+ PR"),
    "MR is -40 to -65% of non-enhancing volume": ([NEW], map(flair_ml, (100, 61, 60, 36, 35)), "B SD+ MR+ MR+ PR"),
    "enhancing tumor has no MR": (BOTH, [400, 260], "B SD"),
    "non-enhancing growth is PD": ([NEW], [flair(1000, spd_mm2=400), flair(1250, spd_mm2=100)], "B PD"),
    "non-enhancing tumor can be left out": (
        [OLD, Criteria(disease="enhancing")],
        [flair(1000, spd_mm2=400), flair(1250, spd_mm2=100)],
        "B PR",
    ),
    "mixed: CR needs both kinds gone": ([NEW], [flair(900, spd_mm2=400), flair(900, spd_mm2=0)], "B PR"),
    "mixed: CR": ([NEW], [flair(900, spd_mm2=400), flair(0, spd_mm2=0)], "B CR"),
    "mixed: MR with stable enhancement": ([NEW], [flair(900, spd_mm2=400), flair(600, spd_mm2=400)], "B MR"),
    "mixed: both kinds must be measured": ([NEW], [flair(900, spd_mm2=400), 100], "B NE"),
    "enhancement with no baseline value bars a response": ([NEW], [flair(900), flair(400, spd_mm2=300)], "B NE"),
    "a new lesion is PD": (BOTH, [400, spd(100, new_lesion=True)], "B PD"),
    "growth of a non-target is PD": (BOTH, [400, spd(100, nontarget_progression=True)], "B PD"),
    "a non-target that remains bars CR": (BOTH, [400, spd(0, nontarget_present=True)], "B PR"),
    "2010: FLAIR progression is PD": ([OLD], [400, spd(100, flair_progression=True)], "B PD"),
    "2.0: FLAIR progression is not": ([NEW], [400, spd(100, flair_progression=True)], "B PR"),
    "clinical decline is PD, even without a scan": (BOTH, [400, {"clinical": "worse"}], "B PD"),
    "clinical gain is no response": (BOTH, [400, spd(400, clinical="better")], "B SD"),
    "steroids above baseline bar a response": (BOTH, [spd(400, steroid_mg=2), spd(100, steroid_mg=4)], "B SD"),
    "steady steroids allow PR": (BOTH, [spd(400, steroid_mg=4), spd(100, steroid_mg=4)], "B PR"),
    "CR is off steroids": (BOTH, [spd(400, steroid_mg=4), spd(0, steroid_mg=2), spd(0, steroid_mg=0)], "B PR+ CR"),
    "more steroids alone are no PD": (BOTH, [spd(400, steroid_mg=0), spd(400, steroid_mg=16)], "B SD"),
    "2.0 starts after radiotherapy": ([NEW], [spd(200, rt_end=on(50)), 400, spd(400, day=200)], "NE B SD"),
    "2010 starts at the first scan": ([OLD], [spd(200, rt_end=on(50)), 400, spd(400, day=200)], "B SD PD"),
    "2010: early growth waits": ([OLD], [AFTER_RT, 600, 380], "B SD+ SD"),
    "2010: an early new lesion in the field waits": ([OLD], [AFTER_RT, spd(400, new_lesion=True)], "B SD"),
    "2010: early clinical decline waits": ([OLD], [AFTER_RT, spd(400, clinical="worse")], "B SD"),
    "2010: 12 weeks end on day 83": ([OLD], [AFTER_RT, spd(600, day=76), spd(600, day=77)], "B SD PD"),
    "early growth outside the field stands": (BOTH, [AFTER_RT, spd(600, outside_field=True)], "B PD"),
    "early growth with histology stands": (BOTH, [AFTER_RT, spd(600, histology=True)], "B PD"),
    "2.0: early clinical decline stands": ([NEW], [AFTER_RT, spd(600, clinical="worse")], "B PD"),
    "2.0: early PD is confirmed": ([NEW, GROWTH], [AFTER_RT, 600, 800], "B PD?+ PD"),
    "2.0: pseudoprogression": ([NEW, GROWTH], [AFTER_RT, 600, 380], "B PD? SD"),
    "2.0: early PD that stays is confirmed": ([NEW], [AFTER_RT, 600, 620], "B PD?+ PD"),
    "2.0: unless further growth is asked for": ([GROWTH], [AFTER_RT, 600, 620, 750], "B PD? SD PD"),
    "2.0: confirmation takes four weeks": ([NEW], [AFTER_RT, 600, spd(800, day=70)], "B PD? PD?"),
    "the reader overrules": (BOTH, [400, reader(600, "SD"), 390], "B SD+ SD"),
    "a scan that the reader rejects is no nadir": (BOTH, [400, reader(100, "NE"), 390], "B NE SD"),
    "the reader sets a new baseline": (BOTH, [400, 800, reader(900, "baseline"), 450], "B PD B PR"),
}  # fmt: skip


@pytest.mark.parametrize("rule", TIMELINES)
def test_timeline(rule):
    versions, scans, expected = TIMELINES[rule]
    visits = timeline(*scans)
    for criteria in versions:
        calls = assess(visits, criteria)
        marks = [f"{call.category}{'?' * call.preliminary}{'+' * call.confirmed}" for call in calls]
        assert " ".join(marks).replace("baseline", "B") == expected


@pytest.mark.parametrize(
    ("scans", "best", "day"),
    [
        ([400, 300, 200, 230, 260, 300], "SD", 224),  # the PR was not confirmed
        ([400, 150, 150, 300], "PR", 168),
        ([400, 0, 0], "CR", None),
        ([spd(400, steroid_mg=4), 0, spd(0, steroid_mg=2)], "PR", None),  # sustained only as PR
        ([400, 600, 100, 100], "PD", 56),  # nothing counts after progression
        ([AFTER_RT, 600, 800], "PD", 56),  # backdated
        ([AFTER_RT, 600, 190, 190], "PR", None),
        ([AFTER_RT, 600], "NE", None),
        ([400, 800, reader(900, "baseline"), 400, 400], "PR", None),
    ],
)
def test_best_response_and_date_of_progression(scans, best, day):
    calls = assess(timeline(*scans))
    assert (best_response(calls), progression_date(calls)) == (best, day and on(day))


def test_a_call_gives_its_rule_and_numbers():
    calls = assess(timeline(400, 300, 200, 230, 260, 300))
    assert "-50% on baseline (400)" in calls[2].reason
    assert "not confirmed: SD on 2024-06-17" in calls[2].reason
    assert "SPD 260 mm² is +30% on the nadir (200 on 2024-04-22), and PD starts at +25%" in calls[4].reason
    assert "imaging-only" in calls[4].reason
    assert "imaging-only" not in assess(timeline(400, spd(400, steroid_mg=0, clinical="stable")))[1].reason
    assert "+24.9%" in assess(timeline(400, 499.9))[1].reason


def test_an_override_keeps_its_reason_and_what_the_rules_gave():
    call = assess(timeline(400, reader(600, "SD")))[1]
    assert call.rule_category == "PD"
    assert "seen on review" in call.reason
    assert "+50%" in call.reason


@pytest.mark.parametrize(
    ("scans", "criteria", "message"),
    [
        ([400, spd(600, reader_category=Category.SD)], NEW, "Say why in reader_reason"),
        ([ml(10), ml(20)], OLD, "needs spd_mm2"),
        ([AFTER_RT, spd(400, rt_end=on(3))], NEW, "Give one date"),
        ([400, reader(None, "baseline")], NEW, "a baseline needs a size"),
    ],
)
def test_what_cannot_be_judged_is_refused(scans, criteria, message):
    with pytest.raises(InputError, match=message):
        assess(timeline(*scans), criteria)


SIZE = st.sampled_from([0, 100, 125, 150, 200, 250, 400, 500, 1000])
SCAN = st.fixed_dictionaries(
    {"spd_mm2": SIZE},
    optional={
        "steroid_mg": st.sampled_from([0, 2, 8]),
        "clinical": st.sampled_from(["better", "stable", "worse"]),
        "new_lesion": st.booleans(),
    },
)
ANY_SCAN = st.builds(
    dict.__or__,
    SCAN,
    st.fixed_dictionaries(
        {"spd_mm2": st.integers(0, 600)},
        optional={"volume_ml": st.integers(0, 60).map(lambda n: n / 10), "nonenhancing_spd_mm2": st.integers(0, 600)},
    ),
)


@st.composite
def timelines(draw, scan):
    """Visits 1 to 8 weeks apart."""
    scans = draw(st.lists(st.tuples(scan, st.sampled_from([7, 27, 28, 56])), min_size=1, max_size=7))
    rt_end = draw(st.sampled_from([None, on(-7), on(30)]))
    days = accumulate(gap for _, gap in scans)
    return timeline(*(fields | {"day": day, "rt_end": rt_end} for (fields, _), day in zip(scans, days, strict=True)))


VISITS, ANY_VISITS = timelines(SCAN), timelines(SCAN | ANY_SCAN)
COLUMNS = ("patient", "date", *SIZES, "steroid_mg", "clinical", "new_lesion", "rt_end")
CRITERIA = st.sampled_from(BOTH)


def categories(visits, criteria):
    return [call.category for call in assess(visits, criteria)]


@given(ANY_VISITS, st.sampled_from([*BOTH, GROWTH]))
def test_a_later_scan_changes_no_earlier_category_and_can_only_confirm_from_four_weeks_on(visits, criteria):
    for before, after in zip(assess(visits[:-1], criteria), assess(visits, criteria), strict=False):
        assert (after.category, after.preliminary) == (before.category, before.preliminary)
        assert after.confirmed >= before.confirmed
        assert after.confirmed == before.confirmed or (visits[-1].date - after.visit.date).days >= 28


@given(ANY_VISITS, CRITERIA, st.sampled_from(["spd_mm2", "volume_ml", "nonenhancing_spd_mm2"]), st.integers(1, 300))
def test_growth_never_improves_a_category(visits, criteria, size, more):
    *earlier, last = visits
    value = getattr(last, size)
    grown = last if value is None else replace(last, **{size: value + more / (100 if size == "volume_ml" else 1)})
    before, after = (categories([*earlier, visit], criteria)[-1] for visit in (last, grown))
    if before == "PD":
        assert after == "PD"
    elif before in BEST_TO_WORST and after != "NE":
        assert BEST_TO_WORST.index(after) >= BEST_TO_WORST.index(before)


@given(ANY_VISITS, CRITERIA, st.integers(0, 6))
def test_a_visit_without_findings_and_the_calendar_change_no_other_call(visits, criteria, place):
    empty = Visit("A", visits[place % len(visits)].date + timedelta(1))
    shift = timedelta(1000)
    later = [replace(v, date=v.date + shift, rt_end=v.rt_end and v.rt_end + shift) for v in (*visits, empty)]
    calls = [call for call in assess(later, criteria) if call.visit.measured]
    assert [(c.category, c.confirmed) for c in calls] == [(c.category, c.confirmed) for c in assess(visits, criteria)]


@given(ANY_VISITS, CRITERIA)
def test_the_best_response_came_before_progression_and_is_no_worse_than_a_confirmed_call(visits, criteria):
    calls = assess(visits, criteria)
    best, progressed = best_response(calls), progression_date(calls) or date.max
    if best in ("CR", "PR", "MR"):
        assert any(
            call.category in BEST_TO_WORST[: BEST_TO_WORST.index(best) + 1] and call.visit.date < progressed
            for call in calls
        )
    for call in calls:
        if call.confirmed and call.category != "PD" and call.visit.date < progressed:
            assert BEST_TO_WORST.index(best) <= BEST_TO_WORST.index(call.category)


@given(ANY_VISITS, ANY_VISITS, st.randoms(use_true_random=False))
def test_neither_other_patients_nor_the_order_of_a_sheet_matters(tmp_path_factory, visits, others, random):
    def rows_of_a(listed):
        path = tmp_path_factory.getbasetemp() / "visits.csv"
        write_sheet(path, COLUMNS, ([getattr(visit, column) for column in COLUMNS] for visit in listed))
        return [(row["date"], row["category"], row["reason"]) for row in rano(path) if row["patient"] == "A"]

    both = [*visits, *(replace(visit, patient="B") for visit in others)]
    random.shuffle(both)
    assert rows_of_a(both) == rows_of_a(visits) == [(str(c.visit.date), c.category, c.reason) for c in assess(visits)]


@given(VISITS, CRITERIA)
def test_neither_the_order_of_rows_nor_the_scale_matters(visits, criteria):
    larger = [replace(visit, spd_mm2=visit.spd_mm2 * 1.1) for visit in reversed(visits)]
    assert categories(larger, criteria) == categories(visits, criteria)


@given(VISITS, CRITERIA)
def test_steroids_neither_make_nor_hide_progression(visits, criteria):
    without = [replace(visit, steroid_mg=None) for visit in visits]
    assert [c == "PD" for c in categories(without, criteria)] == [c == "PD" for c in categories(visits, criteria)]


@given(VISITS, CRITERIA)
def test_rows_are_json_and_give_back_their_visits(visits, criteria):
    assert list(map(visit_of, json.loads(json.dumps(assessed_records(visits, criteria))))) == visits
