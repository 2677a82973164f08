import inspect

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import norm
from sklearn import cluster
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from clcluster import DeviceError, MeanShift, context
from clcluster.meanshift.heuristics import MeanShiftHeuristics
from clcluster.runtime import force_profile
from examples import segment_photograph
from tests.meanshift.reference import assert_same_clusters, blobs, mean_shift


@pytest.fixture
def few_builds(force):
    """Kernels that loop over features serve every width."""
    force(MeanShiftHeuristics, kd_max_features=3)


@pytest.mark.doubles
@pytest.mark.thorough
@parametrize_with_checks([MeanShift(), MeanShift(bandwidth="auto", assign="basin")])
def test_scikit_learns_checks(estimator, check, few_builds):
    check(estimator)


def test_centres_of_another_width_are_refused():
    model = MeanShift()
    model.cluster_centers_, model.bandwidth_ = np.eye(2), 1.0
    with pytest.raises(ValueError, match="X has 3 features, but cluster_centers_ has 2"):
        model.predict(np.eye(3))


def test_column_names_are_checked(few_builds):
    check_dataframe_column_names_consistency("MeanShift", MeanShift())


def test_takes_every_argument_of_scikit_learns_with_its_default():
    ours, theirs = (inspect.signature(cls).parameters for cls in (MeanShift, cluster.MeanShift))
    for name, parameter in theirs.items():
        assert (ours[name].default, ours[name].kind) == (parameter.default, parameter.kind)


@pytest.mark.parametrize("kernel", ["flat", "gaussian"])
@pytest.mark.parametrize("bin_seeding", [False, True])
def test_an_estimate_of_zero_gives_a_cluster_for_each_distinct_row(kernel, bin_seeding):
    model = MeanShift(bin_seeding=bin_seeding, kernel=kernel).fit(np.repeat([4.0, 5.0, 9.0], 4)[:, None])
    assert model.bandwidth_ == 0
    np.testing.assert_array_equal(model.cluster_centers_, [[9], [5], [4]])
    np.testing.assert_array_equal(model.labels_, np.repeat([2, 1, 0], 4))


@pytest.mark.parametrize("n_rows", [1, 3, 1000])
@pytest.mark.parametrize("bandwidth", [None, 1e-20, 1, 1e300])
def test_identical_rows_are_one_cluster(n_rows, bandwidth):
    """The mean of three times 0.1 is not 0.1."""
    model = MeanShift(bandwidth=bandwidth, cluster_all=False).fit(np.full((n_rows, 2), 0.1))
    np.testing.assert_allclose(model.cluster_centers_, [[0.1, 0.1]], rtol=1e-15)
    assert not model.labels_.any()


def test_basins_keep_a_wide_clusters_tail_at_home():
    X = np.r_[norm.ppf(np.linspace(0.01, 0.99, 400), 0, 2), np.linspace(6.9, 7.1, 100)][:, None]
    nearest, basin = (MeanShift(bandwidth=1.5, assign=assign).fit(X) for assign in ("nearest", "basin"))
    assert_same_clusters(nearest, mean_shift(X, 1.5))
    np.testing.assert_array_equal(basin.cluster_centers_, nearest.cluster_centers_)
    assert nearest.labels_[399] == nearest.labels_[400]
    np.testing.assert_array_equal(basin.labels_, np.repeat([0, 1], [400, 100]))

    seeded = MeanShift(bandwidth=1.5, assign="basin", seeds=[[1]], cluster_all=False).fit(X)
    np.testing.assert_array_equal(seeded.labels_, np.repeat([0, -1], [400, 100]))
    assert seeded.points_.shape == (1, 1)


@pytest.mark.parametrize(
    "settings",
    [{"kernel": "gaussian", "cutoff": np.inf}, {"kernel": "gaussian", "cutoff": 0.9}, {"cutoff": 1.5}, {"tol": 0.05}],
    ids=str,
)
def test_cutoff_and_tolerance(settings):
    X = blobs(300, 2)
    assert_same_clusters(MeanShift(bandwidth=0.7, **settings).fit(X), mean_shift(X, 0.7, **settings))


@pytest.mark.parametrize(
    "settings", [{}, {"bandwidth": 0.5}, {"bandwidth": 1, "bin_seeding": True, "min_bin_freq": 9}], ids=str
)
def test_whole_weights_are_repeated_rows(settings):
    X, weights = blobs(200, 2), np.arange(200) % 4
    weighted = MeanShift(**settings).fit(X, sample_weight=weights)
    repeated = MeanShift(**settings).fit(X.repeat(weights, axis=0))
    weighted.labels_ = weighted.labels_.repeat(weights)
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, rtol=0, atol=1e-12)
    np.testing.assert_array_equal(weighted.labels_, repeated.labels_)


def test_a_seed_without_neighbours_stays_and_is_dropped():
    model = MeanShift(bandwidth=2, seeds=[[50, 50], [1, 1]]).fit([[0.0, 0], [1, 0], [9, 9]])
    np.testing.assert_array_equal(model.points_, [[50, 50], [0.5, 0]])
    np.testing.assert_array_equal(model.cluster_centers_, [[0.5, 0]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bandwidth": 0}, "'bandwidth' parameter"),
        ({"bandwidth": np.inf}, "'bandwidth' parameter"),
        ({"cutoff": np.nan}, "'cutoff' parameter"),
        ({"bandwidth": 1e-20, "precision": "single"}, "bandwidth, 1e-20, is too small to square in float32"),
        ({"bandwidth": 1, "seeds": [[500, 500]]}, "No point was within bandwidth=1.000000 of any seed"),
        ({"bandwidth": 1, "seeds": [[500, 500]], "kernel": "gaussian"}, "within cutoff=3.000000"),
        ({"bandwidth": 1e-9, "seeds": [[500, 500]]}, "within bandwidth=1e-09"),
        ({"bandwidth": 1, "seeds": [[50, 50]], "kernel": "gaussian", "cutoff": np.inf}, "increase the bandwidth"),
        ({"seeds": [[1, 2, 3]]}, "seeds has 3 features, but X has 2"),
        ({"seeds": [[1, np.nan]]}, "seeds contains NaN"),
        ({"seeds": [[1, 1e200]]}, "seeds contains a value too large"),
        ({"bandwidth": 1, "bin_seeding": True, "min_bin_freq": 99}, "No bin of size 1 holds min_bin_freq=99 rows"),
    ],
)
def test_a_refused_fit_names_the_cause_and_changes_nothing(settings, message):
    model = MeanShift(bandwidth=1).fit(blobs(30, 1))
    before = model.cluster_centers_
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(blobs(60, 2))
    assert model.cluster_centers_ is before
    assert model.n_features_in_ == 1


def test_rows_that_do_not_fit_are_refused_but_can_be_labelled():
    X = blobs(50_000, 2)
    with context(memory_limit=1 << 20):
        with pytest.raises(DeviceError, match="Fit a sample"):
            MeanShift(bandwidth=1).fit(X)
        model = MeanShift(bandwidth=1).fit(X[:500])
        labels = model.predict(X)
    np.testing.assert_array_equal(labels, np.linalg.norm(X[:, None] - model.cluster_centers_, axis=2).argmin(axis=1))


@pytest.mark.filterwarnings("error")
def test_integers_on_a_device_without_doubles():
    with force_profile(fp64=False):
        model = MeanShift(bandwidth=3).fit([[0, 0], [1, 1], [0, 2], [20, 20]])
        np.testing.assert_array_equal(model.predict([[19, 19]]), [1])
    np.testing.assert_allclose(model.cluster_centers_, [[1 / 3, 1], [20, 20]], rtol=1e-6)


def test_only_verbose_prints(capsys):
    X = blobs(50, 2)
    MeanShift().fit(X)
    assert capsys.readouterr() == ("", "")
    MeanShift(verbose=1).fit(X)
    assert "50/50" in capsys.readouterr().err


@pytest.mark.thorough
def test_the_photograph_example(tmp_path, capsys):
    segment_photograph.main([str(tmp_path / "segments.png"), "--every", "5"])
    segments, original = np.asarray(Image.open(tmp_path / "segments.png")), segment_photograph.photograph()[::5, ::5]
    n_colours = len(np.unique(segments.reshape(-1, 3), axis=0))
    assert 50 < n_colours < 250
    assert "11,008 pixels" in capsys.readouterr().out
    assert np.abs(segments.astype(float) - original).mean() < segment_photograph.BANDWIDTH / 2


def test_refused_column_names_change_nothing():
    model = MeanShift(bandwidth=1).fit(blobs(30, 1))
    before = dict(vars(model))
    with pytest.raises(TypeError, match="string names"):
        model.fit(pd.DataFrame(blobs(60, 2), columns=["a", 1]))
    assert vars(model).keys() == before.keys()
    assert all(getattr(model, name) is value for name, value in before.items())


def test_single_precision_rows_cannot_be_labelled_by_centres_beyond_its_range():
    model, X = MeanShift(bandwidth=1).fit([[1e50, 0], [0, 0]]), np.ones((1, 2), np.float32)
    with pytest.raises(ValueError, match=r"cluster_centers_ contains a value too large .* precision='double'"):
        model.predict(X)
    np.testing.assert_array_equal(model.set_params(precision="double").predict(X), [1])


@pytest.mark.filterwarnings("error")
def test_bins_are_kept_when_fractional_weights_add_up_to_their_number():
    X = [[0, 0], [0.1, 0], [5, 5], [5.1, 5]]
    assert len(MeanShift(bandwidth=1, bin_seeding=True).fit(X, sample_weight=[0.5] * 4).points_) == 2
