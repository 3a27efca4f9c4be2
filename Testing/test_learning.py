import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from gliomakit import InputError
from gliomakit.learning.bayes import Posterior
from gliomakit.learning.classifiers import DLDA, DQDA, SVM
from gliomakit.learning.metrics import auc, auc_difference, performance
from gliomakit.learning.selection import ForwardSelection, GroupedPCA
from gliomakit.learning.validation import check_trainable, held_out, patient_folds


def two_classes(count=60, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    positive = rng.random(count) < 0.4
    features = rng.normal(size=(count, columns))
    features[:, 1] += 2 * positive
    return features, positive


@parametrize_with_checks([DLDA(), DQDA(), SVM()])
def test_classifiers_are_scikit_learn_estimators(estimator, check):
    check(estimator)


def test_dqda_is_gaussian_naive_bayes():
    features, positive = two_classes(4000)
    expected = GaussianNB().fit(features, positive).predict_proba(features)
    np.testing.assert_allclose(DQDA().fit(features, positive).predict_proba(features), expected, atol=2e-3)


def test_dlda_weighs_each_mean_difference_by_the_pooled_variance():
    features, positive = two_classes()
    high, low = features[positive], features[~positive]
    pooled = (len(high) * high.var(axis=0) + len(low) * low.var(axis=0)) / (len(features) - 2)
    middle, gap = (high.mean(axis=0) + low.mean(axis=0)) / 2, high.mean(axis=0) - low.mean(axis=0)
    expected = (features - middle) @ (gap / pooled) + np.log(len(high) / len(low))
    np.testing.assert_allclose(DLDA().fit(features, positive).decision_function(features), expected, atol=1e-4)


@pytest.mark.parametrize("classifier", [DLDA(), DQDA()])
def test_closed_form_leave_one_out_equals_refitting(classifier):
    features, positive = two_classes(30)
    expected = cross_val_predict(classifier, features, positive, cv=LeaveOneOut(), method="decision_function")
    np.testing.assert_allclose(classifier.left_out_scores(features, positive), expected, atol=1e-8)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_svm_arrays_give_libsvm_margins_up_to_platt_scaling(kernel):
    features, positive = two_classes()
    margins = SVC(kernel=kernel, gamma=0.25).fit(features, positive).decision_function(features)
    ours = SVM(kernel).fit(features, positive).decision_function(features)
    assert np.corrcoef(ours, margins)[0, 1] == pytest.approx(1, abs=1e-9)


def test_grouped_pca_keeps_85_percent_of_each_group_and_passes_lone_columns():
    rng = np.random.default_rng(0)
    features = np.column_stack([rng.normal(size=(80, 3)) @ rng.normal(size=(3, 8)), rng.normal(size=80), np.ones(80)])
    pca = GroupedPCA(["texture"] * 8 + ["mean", "flat"]).fit(features)
    expected = np.column_stack([scale(PCA(0.85).fit_transform(scale(features[:, :8]))), scale(features[:, 8])])
    np.testing.assert_allclose(np.abs(pca.transform(features)), np.abs(expected), atol=1e-9)
    assert (pca.names_[0], pca.names_[-1]) == ("texture PC1", "mean")


@pytest.mark.parametrize("classifier", [DLDA(), DQDA(), SVM()])
def test_selection_starts_with_the_signal_and_every_step_gains_a_percent(classifier):
    selection = ForwardSelection(classifier).fit(*two_classes(120, 10))
    assert selection.selected_[0] == 1
    assert (np.diff(selection.accuracies_) >= 0.01).all()


@pytest.mark.parametrize(
    ("counts", "percents"),  # Table 1 of Hu 2015: accuracy, sensitivity, specificity, PPV, NPV
    [
        ((19, 3, 3, 10), (82.9, 86.4, 76.9, 86.4, 76.9)),
        ((4, 1, 2, 18), (88, 80, 90, 66.7, 94.7)),
        ((7, 0, 3, 4), (78.6, 100, 57.1, 70, 100)),
        ((2, 0, 1, 5), (87.5, 100, 83.3, 66.7, 100)),
    ],
)
def test_metrics_reproduce_the_papers_table(counts, percents):
    positive, called = np.repeat([True, True, False, False], counts), np.repeat([1.0, 0, 1, 0], counts)
    result = performance(positive, called, np.arange(len(called)) % 7)
    figures = [result.accuracy, result.sensitivity, result.specificity, result.ppv, result.npv]
    np.testing.assert_allclose(100 * np.array(figures), percents, atol=0.05)
    assert all(low < high for low, high in result.intervals.values())


def test_auc_equals_scikit_learns_with_ties():
    features, positive = two_classes()
    scores = features[:, 1].round()
    assert auc(positive, scores) == pytest.approx(roc_auc_score(positive, scores))
    gap, (low, high) = auc_difference(positive, scores, features[:, 0], np.arange(60) // 5)
    assert 0 < low < gap < high


def test_figures_that_one_class_leaves_undefined_are_none():
    result = performance(np.ones(4, bool), np.ones(4), list("aabb"))
    assert (result.auc, result.specificity, result.sensitivity) == (None, None, 1)


def test_intervals_count_patients_not_biopsies():
    features, positive = two_classes(12)
    once = performance(positive, features[:, 0], np.arange(12))
    tenfold = performance(positive.repeat(10), features[:, 0].repeat(10), np.arange(12).repeat(10))
    assert tenfold.intervals["auc"] == pytest.approx(once.intervals["auc"])


def test_a_lucky_perfect_score_on_four_patients_is_not_shown_to_beat_chance():
    positive = np.repeat([True, False], 16)
    assert performance(positive, positive * 1.0, np.arange(32) // 8).intervals["auc"][0] < 0.5


def test_no_fold_trains_on_a_patient_that_it_tests():
    _, positive = two_classes()
    patients = np.random.default_rng(0).integers(13, size=60)

    def fit_and_predict(train, test):
        assert not set(patients[train]) & set(patients[test])
        assert len(train) + len(test) == 60
        return test

    assert held_out(fit_and_predict, positive, patients).tolist() == list(range(60))


def test_folds_share_the_classes_evenly():
    positive = np.arange(89) < 26
    folds = patient_folds(positive, np.arange(89))
    assert np.ptp(np.bincount(folds[positive])) <= 1
    assert np.ptp(np.bincount(folds[~positive])) <= 1


@pytest.mark.parametrize(
    ("labels", "patients", "message"),
    [("0101", "aabb", "Only 2 patient"), ("1111", "abcd", "one class only"), ("1100", "aabc", "only patient a")],
)
def test_data_that_cannot_be_validated_is_refused(labels, patients, message):
    with pytest.raises(InputError, match=message):
        check_trainable(np.array(list(labels)) == "1", list(patients))


def test_the_bayesian_update_matches_numerical_integration():
    terms, shares = np.empty((12, 0)), np.array([1.0] * 9 + [0] * 3)
    posterior = Posterior(np.array([-0.5]), np.array([[1.5]])).given(terms, shares, 1)
    odds = np.linspace(-8, 8, 4001)
    share = 1 / (1 + np.exp(-odds))
    density = np.exp(-((odds + 0.5) ** 2) / 3) * share**9 * (1 - share) ** 3
    assert posterior.predict(terms[:1])[0][0] == pytest.approx(np.average(share, weights=density), abs=0.015)
