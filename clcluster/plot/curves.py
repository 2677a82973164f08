"""Curves of a fit: a criterion against the number of components or metaclusters, and the error against the epoch."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from clcluster.core.types import Floats, Integers
from clcluster.estimator.fitted import best_of
from clcluster.plot import canvas
from clcluster.plot.inputs import fitted

_MOST_MARKED = 60
_RING: dict[str, Any] = {"color": canvas.ACCENT, "markersize": 11, "markerfacecolor": "none", "markeredgewidth": 1.8}


def criterion(search: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a search's criterion against the number of components, with its choice ringed.

    Parameters
    ----------
    search : fitted MixtureSearch
        Its `scores_` are drawn.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    """
    scores = fitted(search, "scores_")
    sizes, best, name = sorted(scores), search.n_components_, search.criterion.upper()
    ax = _curve(ax, np.array(sizes), np.array([scores[size] for size in sizes]))
    ax.plot(best, scores[best], "o", label=f"lowest {name}: K = {best}", **_RING)
    ax.legend(frameon=False, loc="best")
    ax.set(xlabel="number of components, K", ylabel=name)
    return ax


def draw_metacluster_curve(unexplained: Floats, chosen: int, ax: Axes | None) -> Axes:
    """For 1, 2, 3, ... metaclusters."""
    ax = _curve(ax, np.arange(1, len(unexplained) + 1), unexplained)
    ax.plot(chosen, unexplained[chosen - 1], "o", label=f"chosen: {chosen}", **_RING)
    ax.legend(frameon=False, loc="upper right")
    ax.set(xlabel="number of metaclusters", ylabel="unexplained share of variance", ylim=(-0.03, 1.03))
    return ax


def learning_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the course of a fit.

    Parameters
    ----------
    model : fitted estimator
        An RBM or a SOM gives its error after each epoch, and a mixture its log-likelihood, or a Bayesian one its
        lower bound, in each iteration.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    """
    model = best_of(model)
    history = np.asarray(fitted(model, "history_", "lower_bounds_"), np.float64)
    ax = _curve(ax, np.arange(1, len(history) + 1), history)
    if not len(history):
        canvas.note(ax, "The model was not trained.")
    if not hasattr(model, "history_"):
        ax.set(xlabel="iteration", ylabel="lower bound" if hasattr(model, "mean_prior_") else "mean log-likelihood")
    else:
        error = "quantisation error" if hasattr(model, "codebook_") else "mean squared reconstruction error"
        ax.set(xlabel="epoch", ylabel=error)
    return ax


def _curve(ax: Axes | None, steps: Integers, values: Floats) -> Axes:
    ax = canvas.prepare(ax, 5, 3.5)
    ax.plot(steps, values, color=canvas.INK, marker="o" if len(steps) <= _MOST_MARKED else "", markersize=3.5)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(canvas.number_format())
    ax.spines[["top", "right"]].set_visible(False)
    return ax
