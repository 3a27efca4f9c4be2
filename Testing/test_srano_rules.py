"""sRANO's validation and flags, on made-up numbers."""

import numpy as np
import pytest
from scipy.stats import ranksums

from gliomakit.core.components import Component, component_named
from gliomakit.response.srano_flags import agreement, with_flags
from gliomakit.response.srano_training import Region, study_area, wilcoxon_table


def timeline(*visits, patient="P", unseen_ml=0):
    dates = [f"2026-{month:02}-01" for month in range(1, len(visits) + 1)]
    progression = next((day for day, (call, _) in zip(dates, visits, strict=True) if call == "PD"), None)
    return [
        {
            "patient": patient,
            "date": day,
            "category": call,
            "progression_date": progression,
            "volumes_ml": volumes and dict(zip((one.key for one in Component), volumes, strict=True)),
            "outside_shared_slab_ml": unseen_ml,
            "entered": {"date": day, "reader_category": None},
        }
        for day, (call, volumes) in zip(dates, visits, strict=True)
    ]


START = ("baseline", (5, 5, 10, 30))


@pytest.mark.parametrize(
    ("visits", "kinds"),
    [
        ([START, ("SD", (6.9, 5, 13.9, 30))], []),
        ([START, ("SD", (7.1, 5, 10, 30))], ["tumor_growth"]),
        ([START, ("SD", (5, 5, 14.1, 30))], ["tumor_growth"]),
        ([START, ("PD", (9, 9, 10, 30))], []),
        ([("baseline", (0.5, 5, 0, 30)), ("SD", (1.4, 5, 0.9, 30))], []),
        ([START, ("PR", (2, 5, 10, 30)), ("PR", (3.5, 5, 10, 30))], ["tumor_growth"]),
        ([START, ("SD", (5, 5, 12, 30)), ("SD", None), ("SD", (5, 5, 14.5, 30))], ["tumor_growth"]),
        ([START, ("PR", (2, 2, 15, 12))], ["tumor_growth", "infiltrative_shift"]),
        ([START, ("PR", (2, 2, 9, 12))], []),
        ([START, ("PD", (5, 12, 10, 40))], ["treatment_effect"]),
        ([START, ("baseline", (9, 5, 20, 30)), ("SD", (9, 5, 20, 30))], []),
        ([("NE", (1, 1, 1, 1)), START, ("SD", (5, 5, 10, 30))], []),
    ],
)
def test_the_last_visit_gets_these_flags(visits, kinds):
    assert [flag["kind"] for flag in with_flags(timeline(*visits))[-1]["flags"]] == kinds


def test_treatment_effect_is_not_claimed_while_part_of_the_lesion_is_unseen():
    assert with_flags(timeline(START, ("PD", (5, 12, 10, 40)), unseen_ml=20))[-1]["flags"] == []


def test_a_scan_that_the_reader_rejects_is_no_nadir():
    rows = timeline(START, ("NE", (1, 5, 10, 30)), ("SD", (5, 5, 10, 30)))
    rows[1]["entered"]["reader_category"] = "NE"
    assert with_flags(rows)[-1]["flags"] == []


def test_a_cohorts_agreement_and_lead_time():
    same, grown = (5, 5, 10, 30), (5, 5, 20, 30)
    rows = [
        *timeline(START, ("SD", grown), ("PD", grown), patient="a"),
        *timeline(START, ("SD", same), ("PD", grown), patient="b"),
        *timeline(START, ("PD", same), patient="c"),
        *timeline(START, ("SD", grown), patient="d"),
        *timeline(START, patient="e"),
    ]
    found = agreement(with_flags(rows))
    outcomes = ["earlier", "consistent", "PD without growth", "growth without PD"]
    assert [patient["outcome"] for patient in found["patients"]] == outcomes
    assert (found["visits_agreeing"], found["visits"], found["median_lead_days"]) == (3, 6, 28)


def test_patients_that_differ_only_by_chance_fool_the_papers_check_but_not_held_out_validation():
    rng, held_out, papers = np.random.default_rng(0), [], []
    for _ in range(3):
        regions = [
            Region.of(f"P{number}", Component(3 + number % 2), own + rng.normal(0, 0.05, (4, 7)))
            for number, own in enumerate(rng.normal(0, 1, (8, 7)))
            for _ in range(5)
        ]
        study = study_area("nonenhancing", regions, significant_only=True)
        held_out.append(study.performance.auc)
        papers.append(study.two_fold["sensitivity"]["median"])
    assert np.mean(held_out) < 0.7 < np.mean(papers)


def test_a_large_cohort_gives_the_svm_a_few_voxels_of_every_patient():
    rng = np.random.default_rng(0)
    regions = [
        Region.of(f"P{number}", tissue, rng.normal(3 * tissue.is_tumor, 1, (500, 7)))
        for number in range(200)
        for tissue in Component
    ]
    study = study_area("enhancing", regions, significant_only=False)
    assert (study.performance.samples, study.performance.patients) == (2000, 200)
    assert study.performance.auc > 0.99


def test_the_wilcoxon_table_skips_unknown_values():
    means, tumor = np.random.default_rng(0).normal(0, 1, (80, 7)), np.arange(80) < 30
    means[tumor, 2] += 0.5
    means[~tumor, 6] = np.nan
    table = wilcoxon_table(means, tumor)
    assert table[2]["p"] == pytest.approx(ranksums(means[tumor, 2], means[~tumor, 2]).pvalue, rel=0.03)
    assert (table[6]["nontumor_mean"], table[6]["p"]) == (None, None)


@pytest.mark.parametrize(
    ("name", "number"),
    [("Enhancing Tumour 2", 1), ("enhancing_non-tumor", 2), ("NON-ENHANCING TUMOR", 3), ("Oedema", 4), ("Tumor", None)],
)
def test_tissues_are_known_by_their_usual_names(name, number):
    assert component_named(name) == number
