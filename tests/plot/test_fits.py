"""Filters, and the curves of a fit."""

from types import SimpleNamespace

import numpy as np
import pytest

from clcluster import RBM, plot
from tests.plot.drawn import matrix, note, ticks


def machine(n_hidden, n_visible):
    weights = np.random.default_rng(0).normal(size=(n_hidden, n_visible))
    return RBM.from_weights(weights, np.zeros(n_visible), np.zeros(n_hidden))


def tiles(ax, height, width):
    cells = matrix(ax)[1:, 1:]
    cut = cells.reshape(-1, height + 1, cells.shape[1] // (width + 1), width + 1)[:, :-1, :, :-1]
    return cut.swapaxes(1, 2).reshape(-1, height * width)


def test_filters_are_tiles_row_by_row_on_a_scale_about_zero(ax):
    rbm = machine(5, 12)
    assert plot.filters(rbm, (3, 4), ax=ax) is ax
    np.testing.assert_array_equal(tiles(ax, 3, 4)[:5], rbm.components_)
    assert np.isnan(tiles(ax, 3, 4)[5:]).all()
    assert ax.images[0].get_clim() == (-abs(rbm.components_).max(), abs(rbm.components_).max())


def test_of_many_filters_the_strongest_are_drawn(ax):
    rbm = machine(300, 64)
    rbm.components_[10:54] /= 100
    plot.filters(rbm, ax=ax)
    np.testing.assert_array_equal(tiles(ax, 8, 8), np.delete(rbm.components_, range(10, 54), axis=0))
    assert note(ax) == "The 256 of 300 hidden units with the largest weights"


@pytest.mark.parametrize(
    ("names", "is_image"),
    [
        ([f"pixel_{row}_{column}" for row in range(8) for column in range(8)], True),
        ([f"CD{3 * n}" for n in range(64)], False),
        ([*(f"CD{n}" for n in range(63)), "IgM"], False),
        ([f"x{n}" for n in range(36)], False),
    ],
)
def test_only_counted_pixels_are_taken_for_an_image(ax, names, is_image):
    rbm = machine(4, len(names))
    plot.filters(rbm, names=names, ax=ax)
    np.testing.assert_array_equal(tiles(ax, 8, 8) if is_image else matrix(ax), rbm.components_)
    assert ticks(ax.xaxis)[:1] == ([] if is_image else names[:1])


@pytest.mark.parametrize(("shape", "message"), [((3, 3), "does not hold the machine's 12"), (12, "two positive")])
def test_a_wrong_shape_is_refused(ax, shape, message):
    with pytest.raises(ValueError, match=message):
        plot.filters(machine(2, 12), shape, ax=ax)


def test_the_criterion_rings_the_choice(ax):
    search = SimpleNamespace(scores_={5: 7.0, 1: 9.0, 2: 6.0}, n_components_=2, criterion="bic")
    assert plot.criterion(search, ax=ax) is ax
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[1, 9], [2, 6], [5, 7]], [[2, 6]]]
    assert ax.get_ylabel() == "BIC"
    assert all(tick == round(tick) for tick in ax.get_xticks())


@pytest.mark.parametrize(
    ("attributes", "measure"),
    [
        ({"history_": [3, 2]}, "mean squared reconstruction error"),
        ({"history_": [3, 2], "codebook_": None}, "quantisation error"),
        ({"best_estimator_": SimpleNamespace(lower_bounds_=[3, 2])}, "mean log-likelihood"),
    ],
)
def test_the_learning_curve_counts_from_one(ax, attributes, measure):
    assert plot.learning_curve(SimpleNamespace(**attributes), ax=ax) is ax
    assert ax.lines[0].get_xydata().tolist() == [[1, 3], [2, 2]]
    assert ax.get_ylabel() == measure
