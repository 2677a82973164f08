"""MixtureSearch: its criteria, its merges and what it keeps."""

import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import clcluster
from clcluster import GaussianMixture, MixtureSearch
from clcluster.mixture.merging import merge, merging_costs
from clcluster.shards import blocks
from tests.reference import COVARIANCE_TYPES, blobs, start


@pytest.mark.parametrize("criterion", ["mdl", "bic", "aic"])
def test_the_score_is_the_criterion_of_the_best_estimator(criterion):
    X = blobs(3000, 3, 4, spread=10)
    search = MixtureSearch(8, 2, criterion, random_state=0)
    labels = search.fit_predict(X)
    best, free = search.best_estimator_, 10 * search.n_components_ - 1
    expected = {
        "mdl": -best.score(X) * 3000 + free * np.log(9000) / 2,
        "bic": best.bic(X),
        "aic": best.aic(X),
    }
    assert list(search.scores_) == list(range(2, 9))
    assert search.scores_[search.n_components_] == min(search.scores_.values())
    assert search.scores_[search.n_components_] == pytest.approx(expected[criterion], rel=1e-10)
    assert best.n_components == len(best.weights_) == search.n_components_
    assert np.array_equal(labels, search.predict(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_finds_the_number_of_planted_groups(covariance_type, dtype):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(4000, 3)) + 12 * np.eye(4, 3)[rng.integers(4, size=4000)]).astype(dtype)
    estimator = GaussianMixture(covariance_type=covariance_type, random_state=0)
    search = MixtureSearch(9, estimator=estimator).fit(X)
    assert search.n_components_ == 4
    assert search.best_estimator_.covariance_type == covariance_type
    assert search.metacluster(4).tolist() == [0, 1, 2, 3]
    assert not hasattr(estimator, "means_")


def test_a_merge_has_the_moments_of_the_union_and_the_closest_pair_overlaps():
    rng = np.random.default_rng(0)
    # The first two have the nearest means, but only the last two are alike.
    shapes = [(300, 0, 0.01), (200, 0.2, 0.01), (500, 20, 3), (100, 21, 3)]
    groups = [rng.normal(mean, deviation, (size, 3)) for size, mean, deviation in shapes]
    sizes, means = np.array([len(g) for g in groups], float), np.array([g.mean(0) for g in groups])
    covariances = np.array([np.cov(g.T, ddof=0) for g in groups])
    assert divmod(merging_costs(sizes, means, covariances).argmin(), 4) == (2, 3)
    size, mean, covariance = merge(sizes, means, covariances, 1, slice(3, 4))
    union = np.r_[groups[1], groups[3]]
    assert size == [300]
    np.testing.assert_allclose(mean[0], union.mean(0))
    np.testing.assert_allclose(covariance[0], np.cov(union.T, ddof=0))


def test_empty_components_are_dropped_but_not_below_the_minimum():
    X = blobs(1000, 3, 2, spread=10)
    arguments = start(X, 6)
    arguments["means_init"][3:] = 1e6
    assert list(MixtureSearch(6, estimator=GaussianMixture(**arguments)).fit(X).scores_) == [1, 2, 3, 6]
    with pytest.warns(clcluster.CollapseWarning, match="empty"):
        assert list(MixtureSearch(6, 5, estimator=GaussianMixture(**arguments)).fit(X).scores_) == [5, 6]


def test_a_weight_counts_as_repeated_rows():
    X = blobs(800, 3, 3)
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    search = MixtureSearch(4, estimator=GaussianMixture(**start(X, 4)))
    assert search.fit(X, sample_weight=weights).scores_ == pytest.approx(search.fit(X.repeat(weights, 0)).scores_)


def test_half_a_row_is_measured_in_the_callers_weights():
    X, weights = blobs(900, 3, 3, spread=10), np.r_[np.full(890, 1000), np.full(10, 10)]
    X[890:] += 1000
    assert list(MixtureSearch(4, random_state=0).fit(X, sample_weight=weights).scores_) == [1, 2, 3, 4]


def test_weights_that_cannot_be_counts_are_refused():
    with pytest.raises(ValueError, match="its sum, 1, is too few"):
        MixtureSearch(4).fit(blobs(100, 3, 2), sample_weight=np.full(100, 0.01))


def test_a_start_may_hold_components_of_weight_zero():
    estimator = GaussianMixture(max_iter=0, weights_init=[1, 0, 0, 0], random_state=0)
    assert list(MixtureSearch(4, 3, estimator=estimator).fit(blobs(300, 3, 4)).scores_) == [3, 4]


def test_the_rows_cross_to_the_device_once(monkeypatch):
    loads, load = [], blocks._load
    monkeypatch.setattr(blocks, "_load", lambda *arguments: loads.append(1) or load(*arguments))
    MixtureSearch(5, random_state=0).fit_predict(blobs(1000, 3, 2))
    assert len(loads) == 1


def test_the_search_says_when_it_stops_at_its_cap():
    X = blobs(1000, 3, 4, spread=20)
    with pytest.warns(ConvergenceWarning, match="stopped at its cap.* the largest, 3,.*max_components"):
        MixtureSearch(3, random_state=0).fit(X)
    with warnings.catch_warnings(action="error"):
        assert MixtureSearch(6, random_state=0).fit(X).n_components_ == 4
        MixtureSearch(3, 3, random_state=0).fit(X)


def test_a_minimum_above_the_maximum_is_refused():
    with pytest.raises(ValueError, match="min_components=4 exceeds max_components=3"):
        MixtureSearch(3, 4).fit(blobs(100, 3, 2))


@pytest.mark.shared
def test_old_faithful_has_two_components(shared):
    X = clcluster.read_table(shared / "data/points/faithful.csv").values
    search = MixtureSearch(6, estimator=GaussianMixture(tol=1e-8, max_iter=2000), random_state=0).fit(X)
    assert search.n_components_ == 2
    assert [search.scores_[1], search.scores_[2]] == pytest.approx([1305.544, 1164.908], abs=1e-3)
