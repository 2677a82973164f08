"""Each gate of a study, with the events that reached it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray

from clcluster.core.types import Floats
from clcluster.io.curves import forward, inverse
from clcluster.plot import canvas
from clcluster.plot.inputs import finite_quantiles
from clcluster.plot.text import Lettering

_BINS, _OUTLINE_STEPS = 120, 400
_REMOVED = LinearSegmentedColormap.from_list("removed", ["0.8", "0.35"])


class GatePanel(NamedTuple):
    name: str
    n_reached: int
    n_kept: int
    axes: Sequence[str] = ()
    """One or two; or none, for a gate that has no shape."""
    cofactors: Sequence[float | None] = ()
    """Of the axes that are drawn on an arcsinh scale."""
    points: Floats = np.empty((0, 0))
    """Some of the events that reached the gate, in linear units."""
    are_kept: NDArray[np.bool_] = np.empty(0, bool)
    holds: Callable[[NDArray[np.float64]], NDArray[np.bool_]] | None = None
    """Tells which points lie inside, for the outline."""


def draw_gates(gates: Sequence[GatePanel], ax: Axes | None) -> Axes:
    ax, panels = canvas.panels(ax, len(gates), 4, (2.8, 2.8), (0.75, 0.55, 0.45))
    for number, (gate, panel) in enumerate(zip(gates, panels, strict=True), 1):
        name = Lettering.of([gate.name], 50)
        count = f"keeps {gate.n_kept:,} of {gate.n_reached:,} ({gate.n_kept / max(gate.n_reached, 1):.1%})"
        panel.set_title(f"{number}. {name.texts[0]}\n{count}", fontsize=canvas.SMALL, fontfamily=name.fonts)
        if gate.axes:
            _draw_events(panel, gate)
        else:
            panel.bar([0, 1], [gate.n_kept, gate.n_reached - gate.n_kept], color=[canvas.INK, canvas.GREY])
            panel.set_xticks([0, 1], ["kept", "removed"])
    canvas.note(ax, "The events of all files that reach each gate. Those that it removes are grey.")
    return ax


def _draw_events(ax: Axes, gate: GatePanel) -> None:
    def linear(places: Sequence[Floats]) -> NDArray[np.float64]:
        return np.column_stack([inverse(c, x.ravel()) for x, c in zip(places, gate.cofactors, strict=True)])

    shown = np.column_stack([forward(c, x) for x, c in zip(gate.points.T, gate.cofactors, strict=True)])
    ends = np.array([finite_quantiles(column, [0.001, 0.999]) for column in shown.T])
    ends += np.outer(np.where(np.ptp(ends, axis=1) > 0, 0.04 * np.ptp(ends, axis=1), 1), [-1, 1])
    edges, fine = (np.linspace(ends[:, 0], ends[:, 1], steps).T for steps in (_BINS + 1, _OUTLINE_STEPS))
    removed, kept = (np.histogramdd(shown[rows].clip(*ends.T), edges)[0] for rows in (~gate.are_kept, gate.are_kept))
    inside = gate.holds(linear(np.meshgrid(*fine))) if gate.holds else np.zeros(1, bool)
    if len(gate.axes) == 1:
        ax.stairs(removed + kept, edges[0], fill=True, color=canvas.GREY)
        ax.stairs(kept, edges[0], fill=True, color=canvas.INK)
        ax.vlines(fine[0][1:][np.flatnonzero(np.diff(inside))], 0, 1, canvas.ACCENT, transform=ax.get_xaxis_transform())
        ax.set(yticks=[], xlim=ends[0])
    else:
        norm = LogNorm(1, max(removed.max(), kept.max(), 10))
        for counts, colours in (removed, _REMOVED), (kept, "viridis"):
            image = np.ma.masked_equal(counts.T, 0)
            ax.imshow(
                image, colours, norm, aspect="auto", interpolation="none", origin="lower", extent=ends.ravel().tolist()
            )
        if inside.any() and not inside.all():
            ax.contour(*fine, inside.reshape(_OUTLINE_STEPS, -1), [0.5], colors=canvas.ACCENT, linewidths=1.2)
    titles, engineering = Lettering.of(gate.axes, 40), EngFormatter(sep="")
    for axis, title, cofactor, (low, high) in zip(
        (ax.xaxis, ax.yaxis), titles.texts, gate.cofactors, ends, strict=False
    ):
        axis.set_label_text(title, fontsize=canvas.SMALL + 1, fontfamily=titles.fonts)
        if cofactor:  # with ticks in the linear units in which gates are given
            powers = 10.0 ** (np.ceil(np.log10(cofactor)) + np.arange(8))
            values = [x for x in (*-powers, 0, *powers) if low <= np.arcsinh(x / cofactor) <= high]
            axis.set_ticks(np.arcsinh(np.divide(values, cofactor)), list(map(engineering, values)))
        else:
            axis.set(
                major_locator=MaxNLocator(5), major_formatter=engineering if high > 1000 else canvas.number_format()
            )
