import numpy as np
import pytest

from clcluster import plot
from tests.plot.drawn import matrix, overlaps, render, ticks


def test_cells_are_the_medians_of_the_cluster_and_column_named(ax, blobs):
    X, labels = blobs[0].copy(), np.array([7, -1, 3])[blobs[1]]
    X[::5, 0], X[labels == 3, 3] = np.nan, np.nan
    assert plot.heatmap(X, labels, features=["d", 0], names=["a", "b", "c", "d"], scale=False, ax=ax) is ax
    assert ticks(ax.xaxis) == ["d", "a"]
    assert ticks(ax.yaxis) == ["3", "7", "unassigned"]
    rows = [X[labels == label] for label in (3, 7, -1)]
    np.testing.assert_allclose(matrix(ax), [[np.median(own[:, 3]), np.nanmedian(own[:, 0])] for own in rows])
    assert ticks(ax.child_axes[0].yaxis) == [f"{len(own) / 6000:.1%} ({len(own):,})" for own in rows]


def test_like_clusters_lie_together(ax):
    levels = np.array([5, 0, 9, 1, 6, 3.0])
    plot.heatmap(levels.repeat(10), np.arange(6).repeat(10), ax=ax)
    shown = levels[[int(name) for name in ticks(ax.yaxis)]]
    assert shown.tolist() in (sorted(levels), sorted(levels, reverse=True))
    np.testing.assert_allclose(matrix(ax)[:, 0], shown / 9)


def test_a_rare_cluster_sets_the_scale_and_a_stray_row_does_not(ax):
    X, labels = np.random.default_rng(0).uniform(size=(100_000, 2)), np.full(100_000, "bulk", "U5")
    X[:10, 0], labels[:10] = 10, "rare"
    X[10, 1], labels[10] = 1e9, "stray"
    plot.heatmap(X, labels, ax=ax)
    cells = dict(zip(ticks(ax.yaxis), matrix(ax), strict=True))
    np.testing.assert_allclose(cells["bulk"], [0.49 / 9.99, 0.5], atol=0.005)
    assert cells["rare"][0] == cells["stray"][1] == 1
    assert {"0.010% (10)", "0.0010% (1)"} < set(ticks(ax.child_axes[0].yaxis))


def test_names_are_thinned_and_stay_with_their_rows(ax):
    X = np.random.default_rng(0).permutation(400)[:, None] + np.zeros(300)
    plot.heatmap(X, np.arange(400), scale=False, ax=ax)
    render(ax)
    assert matrix(ax).shape == (400, 300)
    assert len(ax.get_yticks()) > 10
    np.testing.assert_array_equal(matrix(ax)[ax.get_yticks(), 0], X[[int(name) for name in ticks(ax.yaxis)], 0])
    assert not overlaps(ax.get_xticklabels()) + overlaps(ax.get_yticklabels())


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize(("value", "cell"), [(3, 0), (np.nan, np.nan), (np.inf, np.nan)])
def test_one_cluster_of_one_value(ax, value, cell):
    plot.heatmap([[value]], [0], ax=ax)
    assert ticks(ax.child_axes[0].yaxis) == ["100.0% (1)"]
    np.testing.assert_array_equal(matrix(ax), [[cell]])
