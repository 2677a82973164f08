"""A study's pictures show its numbers."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

import clcluster
from clcluster.plot.heuristics import PlotHeuristics
from tests.plot.conftest import ax as ax
from tests.plot.drawn import matrix, ticks
from tests.study.tubes import FLAGS, GATE_FLAGS, clustered, labels_of


@pytest.fixture
def found(kinds):
    found = clustered(above="CD69>1000")
    return found.rename({label: name for name, label in labels_of(found, kinds).items()}).with_comparison(
        "group", "mouse"
    )


@pytest.mark.thorough
def test_the_command_writes_them_all(kinds, run):
    options = ["--metaclusters", "auto", "--compare", "group", "--umap", "--plot", "--axes", "CD69,CD8"]
    assert run("som", *FLAGS, *GATE_FLAGS, *options, "-o", "out")[::2] == (0, "")
    names = "umap umap_groups scatter heatmap umatrix planes tree metaclusters gates shares effects changes"
    assert {path.stem for path in Path("out").glob("*.png")} == set(names.split())


def test_each_sample_is_a_point_and_pairs_are_joined(found, ax):
    shares = found.shares().to_pandas().groupby("label")
    for panel, (label, own) in zip(found.draw("shares", ax=ax).child_axes, shares, strict=True):
        x, y = panel.collections[0].get_offsets().T
        assert (panel.get_title().split("\n")[0], np.rint(x).tolist()) == (found.names[label], [0, 1] * 3)
        assert_allclose(y, own.share)
        assert_allclose([line.get_ydata() for line in panel.lines], y.reshape(3, 2))


def test_the_changed_marker_comes_first(found, ax):
    assert found.draw("changes", ax=ax).child_axes[0].get_title().startswith("CD8 T: CD69>1000")


def test_effects_are_those_of_the_table(found, ax):
    table = found.compare("group", "mouse").to_pandas().pivot(index="label", columns="quantity", values="effect")
    assert ticks(found.draw("effects", ax=ax).yaxis) == list(found.names.values())
    assert_allclose(matrix(ax), table[ticks(ax.xaxis)])


def test_each_gate_has_its_count_and_its_outline(found, ax):
    cells, singlets, live = found.draw("gates", ax=ax).child_axes
    for panel, counts in zip((cells, singlets, live), found.study.gate_counts, strict=True):
        assert f"keeps {sum(counts.kept):,} of {sum(counts.reached):,}" in panel.get_title()
    assert singlets.images[1].get_array().sum() == sum(found.study.gate_counts[1].kept)
    (threshold,) = found.study.gate_counts[2].gate.region.highs
    assert live.collections[0].get_segments()[0][0, 0] == pytest.approx(np.arcsinh(threshold / 150), abs=0.03)


def test_the_umap_of_each_group_has_its_cells(found, ax):
    panels = found.with_umap().draw("umap_groups", ax=ax).child_axes
    sizes = found.measures.sizes.sum(axis=1).reshape(3, 2).sum(axis=0)
    assert [panel.get_title() for panel in panels] == [f"control ({sizes[0]:,})", f"treated ({sizes[1]:,})"]
    assert_allclose([panel.images[1].get_array().sum() for panel in panels], 1)


@pytest.mark.parametrize("axes", ["CD8,CD3", ("CD69", "CD8")])
def test_the_scatters_axes_can_be_chosen(found, ax, axes, force):
    force(PlotHeuristics, max_dots=10_000)
    found.draw("scatter", axes=axes, ax=ax)
    names = [ax.get_xlabel(), ax.get_ylabel()]
    assert names == (axes.split(",") if isinstance(axes, str) else list(axes))
    shown = np.column_stack([found.study.marker_values(found.study.markers.index(name)) for name in names])
    assert_allclose(np.median(ax.collections[0].get_offsets().data, axis=0), np.median(shown, axis=0), atol=1e-5)
    assert {text.get_text() for text in ax.texts} == set(found.names.values())


def test_a_picture_that_does_not_apply_is_refused(found):
    with pytest.raises(ValueError, match=r"no picture 'umap'\. These results have scatter, heatmap"):
        found.draw("umap")


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (5, 6)])
def test_the_tree_is_the_minimum_one_and_its_stars_are_the_units(ax, shape):
    som = clcluster.SOM(shape).fit(np.random.default_rng(0).normal(size=(900, 3)).astype(np.float32))
    edges, discs, wedges = clcluster.plot.spanning_tree(som, ax=ax).collections
    outlines = np.array([path.vertices for path in discs.get_paths()])
    places, radii = (outlines.max(axis=1) + outlines.min(axis=1)) / 2, np.ptp(outlines[..., 0], axis=1) / 2
    distances = cdist(som.codebook_, som.codebook_)
    length = sum(distances[tuple(cdist(ends, places).argmin(axis=1))] for ends in edges.get_segments())
    assert length == pytest.approx(minimum_spanning_tree(distances).sum())
    rays = np.reshape([np.linalg.norm(np.subtract(*path.vertices[:2])) for path in wedges.get_paths()], (-1, 3))
    lows, spans = som.codebook_.min(axis=0), np.ptp(som.codebook_, axis=0)
    assert_allclose(rays / radii[:, None], (som.codebook_ - lows) / np.where(spans, spans, 1), atol=0.01)
