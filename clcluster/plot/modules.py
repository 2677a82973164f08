"""Modules of genes: their profiles over the samples, and their correlations with traits."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from clcluster.core.types import Floats
from clcluster.modules import Modules
from clcluster.plot import canvas
from clcluster.plot.text import Lettering

_MOST_PANELS, _MOST_LINES, _MOST_NAMED_SAMPLES = 36, 40, 40
_MOST_LETTERED_CELLS = 800
_SIGNIFICANT = 0.05
_ALONG, _AGAINST = "C0", "C1"


def draw_profiles(
    values: Floats, modules: Modules, names: Sequence[str], samples: Sequence[str], ax: Axes | None
) -> Axes:
    """A panel for each of the largest modules, with its eigengene over some of its genes, strong and weak."""
    memberships, eigengenes = modules.memberships, modules.eigengenes
    n_shown, n_samples = min(len(eigengenes), _MOST_PANELS), len(samples)
    letters = Lettering.of(samples, 14) if n_samples <= _MOST_NAMED_SAMPLES else None
    below, width = 0.2 + (letters.inches * 0.75 if letters else 0.1), max(3.4, 0.1 * n_samples * bool(letters) + 0.4)
    ax, panels = canvas.panels(ax, n_shown, 3 if n_shown <= 9 else 4, (width, 1.9 + below), (0.4, below, 0.25))
    for label, panel in enumerate(panels):
        members = modules.members(label)
        shown = members[np.linspace(0, len(members) - 1, min(len(members), _MOST_LINES), dtype=np.intp)]
        for gene, profile in zip(shown, _standardised(values[shown]), strict=True):
            is_against = memberships[gene] < 0
            panel.plot(-profile if is_against else profile, color=_AGAINST if is_against else _ALONG, alpha=0.2, lw=0.6)
        panel.plot(eigengenes[label], color="black", lw=1.3 if n_samples <= 100 else 0.6)
        panel.set_title(f"{names[label]} ({len(members):,} genes)", fontsize=canvas.SMALL + 1)
        panel.set_xlim(-0.5, n_samples - 0.5)
        panel.tick_params(labelsize=canvas.SMALL - 2)
        if letters:
            panel.set_xticks(range(n_samples), letters.texts, rotation=90, fontfamily=letters.fonts)
    canvas.note(
        ax,
        f"Each module's eigengene, and up to {_MOST_LINES} of its genes, in standard deviations over the samples.",
        "Orange genes run against it, and are drawn upside down." * bool((memberships < 0).any()),
        f"The {n_shown} largest of {len(eigengenes):,} modules." * (n_shown < len(eigengenes)),
    )
    return ax


def _standardised(genes: Floats) -> Floats:
    centred = genes - np.nanmean(genes, axis=1, keepdims=True, dtype=np.float64)
    centred /= np.nanmax(np.abs(centred), axis=1, keepdims=True)  # so that no square overflows
    return np.asarray(centred / np.nanstd(centred, axis=1, keepdims=True))


def draw_traits(
    correlations: Floats, p_adjusted: Floats, modules: Sequence[str], traits: Sequence[str], ax: Axes | None
) -> Axes:
    """A heat map of modules x traits. A significant cell has its figures, or where there is no room, a dot."""
    rows, columns, has_room = Lettering.of(modules), Lettering.of(traits), correlations.size <= _MOST_LETTERED_CELLS
    has_room &= len(modules) <= 60 and len(traits) <= 16
    width = canvas.inches_for(len(traits), 1.0 if has_room else 0.2, 2.4, 16)
    height = canvas.inches_for(len(modules), 0.24, 1.8, 15)
    ax = canvas.prepare(ax, width + rows.inches + 1.6, height + columns.inches + 0.5)
    image = canvas.show_matrix(ax, correlations, "RdBu_r", -1, 1)
    canvas.name_ticks(ax, ax.xaxis, columns)
    canvas.name_ticks(ax, ax.yaxis, rows)
    down, across = np.nonzero(p_adjusted < _SIGNIFICANT)
    if has_room:
        for row, column in zip(down.tolist(), across.tolist(), strict=True):
            text = f"{correlations[row, column]:.2f} ({p_adjusted[row, column]:.0e})"
            colour = "white" if abs(correlations[row, column]) > 0.6 else "black"
            ax.text(column, row, text, color=colour, fontsize=canvas.SMALL - 1, ha="center", va="center")
    else:
        ax.scatter(across, down, s=6, color="black")
    canvas.colour_bar(ax, image, "correlation with the eigengene", shrink=min(1, 3 / height))
    canvas.note(
        ax, f"{'Figures: r (adjusted p),' if has_room else 'Dots:'} where the adjusted p is under {_SIGNIFICANT}"
    )
    return ax
