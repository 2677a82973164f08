import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from clcluster import plot
from clcluster.plot.heuristics import PlotHeuristics
from tests.plot.drawn import matrix, note, ticks


def planted(sizes, n_alone=0):
    """Symmetric scores of about 0.9 within a module and 0.5 elsewhere, and each gene's module or -1."""
    rng = np.random.default_rng(0)
    modules = rng.permutation(np.repeat([*range(len(sizes)), -1], [*sizes, n_alone]))
    noise = rng.uniform(-0.02, 0.02, (len(modules),) * 2)
    scores = np.where((modules[:, None] == modules) & (modules >= 0), 0.9, 0.5) + (noise + noise.T)
    np.fill_diagonal(scores, 1)
    return scores, modules


def test_cells_are_the_scores_of_the_genes_named_and_modules_lie_together(ax):
    scores, modules = planted([8, 6, 4])
    assert plot.similarity(pd.DataFrame(scores, index=[f"g{n}" for n in range(18)]), ax=ax) is ax
    order = [int(name[1:]) for name in ticks(ax.yaxis)]
    assert sorted(order) == list(range(18))
    assert ticks(ax.xaxis) == ticks(ax.yaxis)
    np.testing.assert_array_equal(matrix(ax), scores[np.ix_(order, order)])
    assert np.count_nonzero(np.diff(modules[order])) == 2


def test_edges_are_mirrored_and_other_pairs_are_blank(ax):
    scores, modules = planted([5, 4], n_alone=3)
    edges = sparse.csr_array(np.triu(np.where(scores > 0.8, scores, 0), 1))
    edges.genes = [str(n) for n in range(12)]
    plot.similarity(edges, ax=ax)
    order = [int(name) for name in ticks(ax.yaxis)]
    np.testing.assert_array_equal(matrix(ax), np.where((scores > 0.8) & (scores < 1), scores, np.nan)[order][:, order])
    assert np.count_nonzero(np.diff(modules[order])) == 1
    assert note(ax) == "9 genes\n3 more without an edge"


@pytest.mark.parametrize("undefined", [0, np.nan])
def test_undefined_genes_are_left_out(ax, undefined):
    scores, _ = planted([3, 3])
    scores[2], scores[:, 2] = undefined, undefined
    plot.similarity(scores, names=list("abcdef"), ax=ax)
    assert sorted(ticks(ax.yaxis)) == list("abdef")
    assert note(ax) == "5 genes\n1 more without a score"


def test_no_edge_at_all_is_said(ax):
    plot.similarity(sparse.csr_array((4, 4)), ax=ax)
    assert note(ax) == "0 genes\n4 more without an edge"


@pytest.mark.parametrize("form", ["memmap", "edges"])
def test_a_small_module_among_many_genes_is_shown_whole(ax, force, tmp_path, form):
    force(PlotHeuristics, max_genes=200)
    scores, modules = planted([900, 10], n_alone=900)
    scores[np.ix_(modules == 1, modules == 1)] = 0.85  # looser than the large one
    if form == "memmap":
        np.save(tmp_path / "scores.npy", scores)
        plot.similarity(np.load(tmp_path / "scores.npy", mmap_mode="r"), ax=ax)
    else:
        plot.similarity(sparse.csr_array(np.triu(np.where(scores > 0.8, scores, 0), 1)), ax=ax)
    rows = np.flatnonzero((matrix(ax) == 0.85).any(axis=1))
    assert (len(rows), np.ptp(rows)) == (10, 9)
    assert note(ax).startswith(f"200 of {'1,810' if form == 'memmap' else '910'} genes: half at random")


def test_modules_take_turns_and_are_marked(ax, force):
    force(PlotHeuristics, max_genes=110)
    scores, modules = planted([200, 10], n_alone=100)
    plot.similarity(scores, modules, ax=ax)
    assert ticks(ax.yaxis) == ["0", "1", "unassigned"]
    assert [(bar.get_y(), bar.get_height()) for bar in ax.patches] == [(-0.5, 50), (49.5, 10), (59.5, 50)]
    shown = np.repeat([0, 1, -1], [50, 10, 50])
    np.testing.assert_array_equal(
        matrix(ax) > 0.8, ((shown[:, None] == shown) & (shown >= 0)) | np.eye(110, dtype=bool)
    )


@pytest.mark.parametrize(("scores", "message"), [(np.ones((3, 4)), r"shape \(3, 4\)"), ((1, 2), "list of neighbours")])
def test_what_is_not_a_square_matrix_is_refused(ax, scores, message):
    with pytest.raises((ValueError, TypeError), match=message):
        plot.similarity(scores, ax=ax)
