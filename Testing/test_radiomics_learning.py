import numpy as np
import pytest
from scipy import stats

from gliomakit.learning.decisions import logistic
from gliomakit.learning.metrics import auc
from gliomakit.learning.radiomics_decision import permutation_losses, radiomics_log_odds
from gliomakit.learning.radiomics_pipeline import (
    CorrelationFilter,
    UnivariateFilter,
    as_arrays,
    fit_radiomics,
    radiomics_pipeline,
)
from gliomakit.learning.unlikeness import cohort_profile, unlikeness
from gliomakit.response.recurrence_study import FeatureTable, run_recurrence_study


def cohort(patients, columns, shifted=0, shift=1.5, seed=0):
    """Noise, of which the first columns are higher in the positive three tenths."""
    positive = np.arange(patients) % 10 < 3
    values = np.random.default_rng(seed).standard_normal((patients, columns))
    values[positive, :shifted] += shift
    return values, positive


def table_of(values, positive, roles, patients=None):
    each = values.shape[1] // len(roles)
    names = [f"{role} {number or 'original_firstorder_Mean'}" for role in roles for number in range(each)]
    return FeatureTable(names, values, positive, np.arange(len(values)) if patients is None else patients)


def test_the_univariate_filter_keeps_what_differs_with_the_clearest_first():
    values, positive = cohort(60, 200, 10)
    values[:, 0] = 7
    p = np.array([stats.mannwhitneyu(column[positive], column[~positive]).pvalue for column in values.T[1:]])
    kept = UnivariateFilter().fit(values, positive).kept_
    assert set(kept) == set(np.flatnonzero(p < 0.05) + 1)
    assert (np.diff(p[kept - 1]) >= 0).all()
    assert len(UnivariateFilter(1e-30).fit(values, positive).kept_) == 1


def test_the_correlation_filter_keeps_the_earlier_of_a_pair_of_either_sign():
    a, b, c = cohort(200, 3)[0].T
    fitted = CorrelationFilter().fit(np.column_stack([a, b, 0.1 * c - 3 * a, a + c, b]))
    assert fitted.kept_.tolist() == [0, 1, 3]
    assert fitted.stand_ins_.tolist() == [0, 1, 0, 3, 1]


def test_plain_arrays_decide_as_the_scikit_learn_pipeline_does():
    values, positive = cohort(80, 300, 8)
    values = values * np.geomspace(1e-3, 1e6, 300) + 5
    pipeline = radiomics_pipeline().set_params(svm__gamma=0.02).fit(values[:60], positive[:60])
    explained = np.cumsum(pipeline["pca"].explained_variance_ratio_)
    assert explained[-2] < 0.9 <= explained[-1]
    assert radiomics_log_odds(as_arrays(pipeline), values) == pytest.approx(pipeline.decision_function(values))


@pytest.mark.parametrize("shifted", [0, 5])
def test_probabilities_mean_what_they_say_in_new_patients(shifted):
    values, positive = cohort(3089, 500, shifted, 1.0)
    probability = logistic(radiomics_log_odds(fit_radiomics(values[:89], positive[:89], range(89)), values[89:]))
    for fifth in np.array_split(np.argsort(probability), 5):
        assert probability[fifth].mean() == pytest.approx(positive[89:][fifth].mean(), abs=0.15)


@pytest.mark.slow
def test_2600_noise_features_give_chance_where_filtering_before_the_split_would_not():
    results = []
    for seed in range(3):
        values, positive = cohort(89, 2600, seed=seed)
        results.append(run_recurrence_study(table_of(values, positive, ["t2"])).results["structural"])
    assert np.mean([result.auc for result in results]) == pytest.approx(0.5, abs=0.15)  # one cohort's SD is 0.1
    assert all(result.intervals["auc"][0] < 0.5 for result in results)
    assert all(result.accuracy < result.majority_rate + 0.05 for result in results)

    leaked = UnivariateFilter().fit_transform(values, positive)
    assert (
        auc(positive[60:], radiomics_log_odds(fit_radiomics(leaked[:60], positive[:60], range(60)), leaked[60:])) > 0.85
    )


def test_repeat_scans_of_a_patient_are_never_split():
    values, positive = cohort(30, 200)
    twice = np.tile(np.arange(30), 2)
    study = run_recurrence_study(table_of(values[twice], positive[twice], ["aptw"], twice))
    assert study.results["aptw"].patients == 30
    assert study.results["aptw"].auc < 0.75


def test_the_study_finds_which_set_and_which_features_hold_the_outcome():
    values, positive = cohort(50, 120, 4)
    values[:, 4:10] = values[:, [0]] + 0.1 * values[:, 4:10]  # copies, which must not fill the ranking
    study = run_recurrence_study(table_of(values, positive, ["aptw", "t2", "flair"]))
    aptw_gain = study.differences[0]
    assert (aptw_gain.first, aptw_gain.second, study.stored) == ("aptw", "structural", "both")
    assert aptw_gain.auc == pytest.approx(study.results["aptw"].auc - study.results["structural"].auc)
    assert aptw_gain.auc_interval[0] > 0
    assert aptw_gain.balanced_accuracy == pytest.approx(
        study.results["aptw"].balanced_accuracy - study.results["structural"].balanced_accuracy
    )
    assert {"aptw 1", "aptw 2", "aptw 3"} < {feature.name for feature in study.top_features[:4]}


def test_permutation_losses_equal_those_from_really_swapping_values():
    values, positive = cohort(35, 50, 4)
    decision = fit_radiomics(values[:30], positive[:30], range(30))
    losses = permutation_losses(decision, values[30:], positive[30:], values[:30])
    column = decision["columns"][0]
    swapped = np.tile(values[30], (30, 1))
    swapped[:, column] = values[:30, column]
    fall = radiomics_log_odds(decision, values[[30]])[0] - radiomics_log_odds(decision, swapped).mean()
    assert positive[30]
    assert losses[0, column] == pytest.approx(fall)
    assert set(np.flatnonzero(np.isfinite(losses[0]))) == set(decision["columns"])


def test_only_the_group_that_is_off_marks_a_patient_as_unlike():
    values = cohort(240, 60)[0]
    values[:, 5] = 1
    values[0, :30] += 20  # one odd training patient must not blunt the other group
    profile = cohort_profile(values[:40], np.array([np.arange(60) < 30, np.arange(60) >= 30]))
    assert (unlikeness(profile, values[40:]) < 1).all()
    values[40:, 30:] += 5
    assert ((unlikeness(profile, values[40:]) > 1) == [False, True]).all()
