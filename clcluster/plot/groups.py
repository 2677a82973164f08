"""What differs between groups of samples: each sample as a point, and all the effects as a heat map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from clcluster.core.types import Floats, Integers
from clcluster.plot import canvas
from clcluster.plot.artists import as_percentage
from clcluster.plot.text import Lettering

_SPREAD = 0.18  # of a group's points, to each side


class GroupPanel(NamedTuple):
    title: str
    values: Floats
    """For each sample."""
    is_share: bool
    p_adjusted: float
    is_changed: bool


def draw_groups(
    quantities: Sequence[GroupPanel],
    groups: list[str],
    of_samples: Integers,
    pairs: list[str],
    note: str,
    ax: Axes | None,
) -> Axes:
    """A panel for each quantity. Samples that have the same one of `pairs`, unless it is "", are joined."""
    names, titles = Lettering.of(groups, 16), Lettering.of((one.title for one in quantities), 26)
    width = max(1.3, 0.4 * len(groups))
    is_slanted = names.inches * len(groups) > width
    margins = (0.6, 0.35 + is_slanted * 0.6 * names.inches, 0.4)
    ax, panels = canvas.panels(ax, len(quantities), 4 if len(quantities) <= 16 else 7, (width, 1.3), margins)
    x = of_samples.astype(np.float64)
    for group in range(len(groups)):
        x[of_samples == group] += np.linspace(-_SPREAD, _SPREAD, np.count_nonzero(of_samples == group))
    joined = [np.flatnonzero(np.equal(pairs, pair)) for pair in dict.fromkeys(filter(None, pairs))]
    for panel, title, (_, values, is_share, p, is_changed) in zip(panels, titles.texts, quantities, strict=True):
        for own in joined:
            panel.plot(*np.array(sorted(zip(x[own], values[own], strict=True))).T, color="0.75", linewidth=0.7)
        panel.scatter(
            x, values, 16, canvas.PALETTE[of_samples % len(canvas.PALETTE)], linewidths=0, zorder=3, clip_on=False
        )
        for group in np.unique(of_samples[np.isfinite(values)]):
            panel.hlines(np.nanmean(values[of_samples == group]), group - 0.3, group + 0.3, "black", linewidth=1.1)
        style = {"color": canvas.ACCENT, "fontweight": "bold"} if is_changed else {}
        panel.set_title(f"{title}\nadjusted p = {p:.2g}", style, fontsize=canvas.SMALL, fontfamily=titles.fonts)
        slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
        panel.set_xticks(range(len(groups)), names.texts, fontfamily=names.fonts, **slant)  # type: ignore[arg-type]
        panel.set_xlim(-0.5, len(groups) - 0.5)
        panel.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if is_share:
            panel.set_ylim(0, 1.08 * float(np.nanmax(values)) or 0.01)
            panel.yaxis.set_major_formatter(FuncFormatter(as_percentage))
    canvas.note(ax, note)
    return ax


def draw_effects(
    effects: Floats,
    changed: NDArray[np.bool_],
    rows: list[str],
    columns: list[str],
    n_shares: int,
    note: str,
    ax: Axes | None,
) -> Axes:
    """Populations x quantities. The first `n_shares` are log2 ratios, and the rest differences."""
    tested = np.isfinite(effects).any(axis=1) | np.isnan(effects).all()
    effects, changed = effects[tested], changed[tested]
    down, across = Lettering.of(np.array(rows, object)[tested]), Lettering.of(columns)
    width, height = canvas.inches_for(len(columns), 0.3, 1.6, 14), canvas.inches_for(len(effects), 0.22, 1.8, 15)
    ax = canvas.prepare(ax, width + down.inches + 1.6, height + across.inches + 0.6)
    # A rare population's share may change many times over, which must not make every marker pale.
    sizes = np.abs(np.nan_to_num(effects))
    reach = max(sizes[:, n_shares:].max(initial=0), min(sizes.max(), 2)) or 1
    image = canvas.show_matrix(ax, effects, "RdBu_r", -reach, reach)
    marked_rows, marked_columns = np.nonzero(changed)
    ax.scatter(marked_columns, marked_rows, 14, "black", edgecolors="white", linewidths=0.5)
    ax.axvline(n_shares - 0.5, color="black", linewidth=0.8)
    canvas.name_ticks(ax, ax.xaxis, across)
    canvas.name_ticks(ax, ax.yaxis, down)
    label, extend = "log2 ratio of shares, or\ndifference of medians", canvas.extension(effects, -reach, reach)
    canvas.colour_bar(ax, image, label, extend=extend, shrink=min(1, 3 / height), aspect=min(height, 3) / 0.13)
    letters = Lettering.of([note], 120)
    canvas.note(ax, letters.texts[0], "Grey was not tested", fonts=letters.fonts)
    return ax
