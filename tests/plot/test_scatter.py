from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import chi2, norm
from sklearn.mixture import GaussianMixture

from clcluster import plot
from clcluster.plot.canvas import PALETTE
from tests.plot.drawn import colours_at, matrix, note, overlaps, render


def tags(ax):
    """Each name, and the place that its line points at."""
    lines = ax.lines[len(ax.lines) - len(ax.texts) :]
    return {text.get_text(): line.get_xydata()[0] for text, line in zip(ax.texts, lines, strict=True)}


def hue(colours):
    return np.asarray(colours)[..., :3] / np.sum(np.asarray(colours)[..., :3], axis=-1, keepdims=True)


@pytest.mark.parametrize(
    ("form", "as_matrix"),
    [
        ("full", lambda covariances, k: covariances[k]),
        ("tied", lambda covariances, k: covariances),
        ("diag", lambda covariances, k: np.diag(covariances[k])),
        ("spherical", lambda covariances, k: covariances[k] * np.eye(4)),
    ],
)
def test_an_ellipse_is_the_95_percent_contour_of_the_marginal(ax, blobs, form, as_matrix):
    X, pair = blobs[0], [3, 0]
    mixture = GaussianMixture(3, covariance_type=form, random_state=0).fit(X)
    assert plot.scatter(X, mixture, features=pair, ax=ax) is ax
    assert len(ax.patches) == 3
    angles = np.linspace(0, 2 * np.pi, 50)
    for k, ellipse in enumerate(ax.patches):
        outline = ellipse.get_patch_transform().transform(np.column_stack([np.cos(angles), np.sin(angles)]))
        steps, covariance = outline - mixture.means_[k, pair], as_matrix(mixture.covariances_, k)[np.ix_(pair, pair)]
        np.testing.assert_allclose(np.vecdot(steps @ np.linalg.inv(covariance), steps), chi2.ppf(0.95, 2))
        np.testing.assert_allclose(tags(ax)[str(k)], mixture.means_[k, pair])
        assert all(ax.viewLim.contains(*point) for point in outline)


@pytest.mark.parametrize("form", ["full", "diag"])
def test_an_ellipse_has_the_colour_of_its_metacluster(ax, blobs, form):
    mixture, groups = GaussianMixture(3, covariance_type=form, random_state=0).fit(blobs[0]), np.array([1, 0, 1])
    plot.scatter(blobs[0], mixture, labels=groups[mixture.predict(blobs[0])], ax=ax)
    np.testing.assert_allclose(hue([ellipse.get_edgecolor() for ellipse in ax.patches]), hue(PALETTE[groups]))


def test_the_density_counts_every_row(ax):
    X = np.random.default_rng(0).normal([5, -40], [1, 9], (200_000, 2))
    plot.scatter(X, ax=ax)
    counts, (left, right, bottom, top) = np.nan_to_num(matrix(ax)), ax.images[0].get_extent()
    assert (left, right, bottom, top) == (*ax.get_xlim(), *ax.get_ylim())
    expected = np.histogram2d(X[:, 1], X[:, 0], counts.shape, [(bottom, top), (left, right)])[0]
    np.testing.assert_array_equal(counts, expected)
    assert ax.images[0].origin == "lower"
    assert note(ax) == "200,000 rows"


@pytest.mark.parametrize("place", [(0.5, 0.5), (80, -50)], ids=["buried", "far away"])
def test_a_rare_population_shows_in_its_own_colour(ax, place):
    X, labels = np.random.default_rng(0).normal(size=(500_000, 2)), np.zeros(500_000, int)
    X[1000:1020], labels[1000:1020] = place, 1
    plot.scatter(X, labels=labels, ax=ax)
    image, (left, right, bottom, top) = np.asarray(ax.images[0].get_array()), ax.images[0].get_extent()
    row, column = (np.subtract(place[::-1], [bottom, left]) / [top - bottom, right - left] * len(image)).astype(int)
    np.testing.assert_allclose(hue(image[row, column]), hue(PALETTE[1]))
    assert image[row, column, 3] > 0.5
    np.testing.assert_allclose(tags(ax)["1"], place)


def test_a_single_row_is_visible(ax):
    X = np.random.default_rng(0).normal(size=(500_000, 2))
    X[7] = 6, -6
    plot.scatter(X, ax=ax)
    around = X[7] + np.mgrid[-5:6, -5:6].reshape(2, -1).T / 100
    assert colours_at(ax, around).max(axis=1).min() < 0.5


def test_outliers_go_to_the_edge_and_missing_values_are_counted(ax, blobs):
    X, labels = blobs[0].copy(), blobs[1].copy()
    X[0, 0], X[1, 1], X[2:5, 0], X[5, 2], labels[0] = 1e30, -np.inf, np.nan, np.nan, 9
    plot.scatter(X, labels=labels, features=(0, 1), ax=ax)
    assert np.abs(ax.viewLim.get_points()).max() < 25
    assert note(ax) == "6,000 rows\n2 beyond the axes, drawn at the edge; 3 missing, left out"
    opacity = ax.images[0].get_array()[..., 3]
    assert np.count_nonzero(opacity[:, -1]) == np.count_nonzero(opacity[0]) == 1


@pytest.mark.parametrize("given", ["labels", "mixture", "centres"])
def test_the_default_features_part_the_clusters(ax, blobs, given):
    X, labels = blobs[0] * [5, 1, 5, 1], blobs[1]
    means = np.array([X[labels == k].mean(axis=0) for k in range(3)])
    arguments = {
        "labels": {"labels": labels},
        "mixture": {"model": GaussianMixture(3, means_init=means, random_state=0).fit(X)},
        "centres": {"model": SimpleNamespace(cluster_centers_=means)},
    }
    plot.scatter(X, **arguments[given], names=["a", "b", "c", "d"], ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("b", "d")


def test_few_rows_are_dots_with_the_smallest_cluster_on_top(ax):
    X, centres = np.arange(12.0).reshape(6, 2), np.array([[1.0, 2], [7, 8]])
    plot.scatter(X, SimpleNamespace(cluster_centers_=centres), labels=[0, 1, 1, -1, 1, 0], ax=ax)
    dots, crosses = ax.collections
    np.testing.assert_array_equal(dots.get_offsets(), X[[3, 1, 2, 4, 0, 5]])
    np.testing.assert_allclose(hue(dots.get_facecolors()), hue([[1, 1, 1, 1], *PALETTE[[1, 1, 1, 0, 0]]]))
    np.testing.assert_array_equal(crosses.get_offsets(), centres)
    assert list(tags(ax)) == ["0", "1"]
    np.testing.assert_allclose(tags(ax)["1"], [4, 5])


def test_one_feature_is_a_histogram_under_the_mixtures_density(ax, blobs):
    x, labels = blobs[0][:, 1], blobs[1]
    mixture = GaussianMixture(2, random_state=0).fit(x[:, None])
    plot.scatter(x, mixture, labels=labels, ax=ax)
    (counts, edges, _), *own = (patch.get_data() for patch in ax.patches)
    np.testing.assert_array_equal(counts, np.histogram(x, edges)[0])
    np.testing.assert_array_equal(
        [each.values for each in own], [np.histogram(x[labels == k], edges)[0] for k in range(3)]
    )
    along, heights = ax.lines[2].get_data()
    density = norm.pdf(along[:, None], mixture.means_.ravel(), np.sqrt(mixture.covariances_.ravel())) @ mixture.weights_
    np.testing.assert_allclose(heights, density * len(x) * (edges[1] - edges[0]))


def test_the_names_of_clusters_in_one_place_do_not_overlap(ax):
    rng = np.random.default_rng(0)
    plot.scatter(rng.normal(size=(6000, 2)), labels=rng.integers(30, size=6000), ax=ax)
    render(ax)
    assert len(ax.texts) == 30
    assert not overlaps(ax.texts)


@pytest.mark.parametrize("n_rows", [400, 6000])
def test_hundreds_of_clusters_are_counted_and_drawn_plain(ax, n_rows):
    plot.scatter(np.random.default_rng(0).normal(size=(n_rows, 2)), labels=np.arange(n_rows) % 100, ax=ax)
    assert note(ax) == f"{n_rows:,} rows in 100 clusters"
    assert not ax.texts
    assert np.nansum(matrix(ax)) == n_rows if ax.images else len(ax.collections[0].get_facecolors()) == 1


@pytest.mark.parametrize("with_model", [False, True])
def test_a_label_keeps_its_colour_when_others_are_absent(ax, with_model):
    X = np.mgrid[:6, :6].reshape(2, -1).T
    model, colours = SimpleNamespace(cluster_centers_=X) if with_model else None, []
    for labels in (np.arange(36), np.array([1, 2, 7, 20, 35])):
        ax.clear()
        plot.scatter(X[labels], model, labels=labels, ax=ax)
        colours.append(ax.collections[0].get_facecolors())
    np.testing.assert_array_equal(colours[1], colours[0][labels])
    assert all(np.diff(colours[0].reshape(6, 6, 4), axis=axis).any(axis=2).all() for axis in (0, 1))


@pytest.mark.parametrize("n_others", [10, 300_000])
def test_the_name_of_a_cluster_in_two_parts_points_into_one(ax, n_others):
    labels = np.repeat([0, 1], [80, n_others])
    X = np.random.default_rng(0).normal(size=(len(labels), 2))
    X[:40] += 20, -20
    X[40:80] -= 20, -20
    plot.scatter(X, labels=labels, ax=ax)
    assert np.abs(np.abs(tags(ax)["0"]) - 20).max() < 1.5


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize(("n_rows", "n_features"), [(1, 3), (6000, 1), (6000, 3)])
@pytest.mark.parametrize("value", [0, 1e9, np.nan])
def test_constant_or_missing_columns(ax, n_rows, n_features, value):
    plot.scatter(np.full((n_rows, n_features), value, np.float32), labels=np.arange(n_rows) % 2, ax=ax)
    ax.figure.draw_without_rendering()
    low, high = ax.get_xlim()
    assert low < np.nan_to_num(value) < high
    assert (f"{n_rows:,} missing" in note(ax)) == np.isnan(value)
