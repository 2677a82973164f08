"""The picture of an embedding."""

import numpy as np
import pytest
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

from clcluster import plot
from clcluster.plot.artists import PictureFigure
from clcluster.plot.heuristics import PlotHeuristics
from tests.plot.drawn import colours_at, note, overlaps, render

POINTS = np.random.default_rng(0).random((30_000, 2))


def tag_colours(ax):
    return {text.get_text(): tuple(text.get_bbox_patch().get_edgecolor()) for text in ax.texts}


@pytest.mark.parametrize("n_clusters", [24, 100])
def test_each_cluster_is_named_and_no_two_that_touch_share_a_colour(n_clusters):
    labels = cdist(POINTS, POINTS[:n_clusters]).argmin(axis=1)
    ax = PictureFigure().add_subplot()
    colours = tag_colours(plot.embedding(POINTS, labels, ax=ax))
    assert sorted(map(int, colours)) == list(range(n_clusters))
    one, other = Delaunay(POINTS).simplices[:, :2].T
    close = np.linalg.norm(POINTS[one] - POINTS[other], axis=1) < 0.01
    touching = {(a, b) for a, b in zip(labels[one[close]], labels[other[close]], strict=True) if a != b}
    assert [(a, b) for a, b in touching if colours[str(a)] == colours[str(b)]] == []
    render(ax)
    assert overlaps(ax.texts) == []


def test_clusters_that_all_overlap_all_get_colours_of_their_own(ax):
    assert len(set(tag_colours(plot.embedding(POINTS, np.arange(len(POINTS)) % 40, ax=ax)).values())) == 40


@pytest.mark.parametrize("max_dots", [0, 10**6], ids=["bins", "dots"])
def test_a_rare_cluster_shows_in_its_colour_over_a_large_one(ax, force, max_dots):
    force(PlotHeuristics, max_embedded_dots=max_dots)
    ax.figure.set_dpi(300)
    points = np.vstack([POINTS, 0.296 + 0.008 * POINTS[:300]])
    colour = tag_colours(plot.embedding(points, np.repeat(["many", "few"], [30_000, 300]), ax=ax))["few"]
    for line in ax.lines:
        line.set_visible(False)
    assert colours_at(ax, [[0.3, 0.3]])[0] == pytest.approx(colour[:3], abs=0.1)


def test_a_name_has_the_columns_in_which_its_cluster_is_high(ax):
    labels = np.arange(600) % 4 - 1
    X = np.array([[9, 9, 9, 0], [0, 0, 0, 0.1], [5, 0, 3, 0], [0, 4, 0, 0]])[labels + 1]
    points = POINTS[:600] + labels[:, None]
    points[:5] = np.nan
    plot.embedding(points, labels, X=X, names=["CD3", "$CD19$", "CD4", "flat"], ax=ax)
    assert sorted(tag_colours(ax)) == ["0", "1: CD3 CD4", r"2: \$CD19\$"]
    assert note(ax).startswith("600 rows in 3 clusters")
    assert note(ax).endswith("5 without a place, left out")


@pytest.mark.parametrize("labels", [None, [-1], [0]], ids=str)
def test_one_point(ax, labels):
    assert note(plot.embedding([[1, 2]], labels, ax=ax)).startswith("1 row")
    assert len(ax.texts) == (labels == [0])


def test_other_shapes_are_refused():
    with pytest.raises(ValueError, match="two columns, not 3"):
        plot.embedding(np.eye(3))
    with pytest.raises(ValueError, match="X has 3 rows, and there are 2 points"):
        plot.embedding(np.eye(2), [0, 1], X=np.eye(3))
