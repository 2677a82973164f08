"""A SOM's U-matrix and component planes, with each unit at its place on the lattice."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from clcluster.core.types import Floats, Integers
from clcluster.plot import canvas
from clcluster.plot.artists import Heading
from clcluster.plot.heuristics import PlotHeuristics
from clcluster.plot.inputs import Clusters, Feature, Names, find_features, fitted, model_table
from clcluster.plot.text import Lettering
from clcluster.som.estimator import fitted_lattice
from clcluster.som.lattice import Lattice

_MOST_PLANES = 64
_ANGLES = np.radians(np.arange(30, 390, 60))
_HEXAGON = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / math.sqrt(3)


def umatrix(som: Any, groups: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw each unit's mean distance from its neighbours. Ridges in this U-matrix part the clusters.

    Parameters
    ----------
    som : fitted SOM
        The map.
    groups : numbers or text of shape (n_units,), optional
        A label for each unit, as `som.metacluster(n)` gives. The groups are outlined and named.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    """
    lattice = _lattice(som)
    clusters = None if groups is None else Clusters.of(groups, lattice.n_units, "groups")
    distances, (width, height) = som.umatrix().ravel(), _size(lattice)
    inch = 4.5 / max(width, height)
    ax = canvas.prepare(ax, max(width * inch, 2.5) + 1.5, max(height * inch, 2) + 0.8)
    colours = ScalarMappable(_scale(distances), "cividis")
    _draw_units(ax, lattice, distances, colours, np.zeros(2), lattice.n_units)
    if clusters:
        _outline(ax, lattice, clusters.codes)
        _tag(ax, lattice, clusters)
    _frame(ax, lattice, width, height, 0)
    ticks = MaxNLocator(10, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    columns, rows = ([int(n) for n in ticks.tick_values(0, side) if 0 <= n < side] for side in lattice.shape[::-1])
    ax.set_xticks(columns)
    ax.set_yticks([row * _row_step(lattice) for row in rows], map(str, rows))
    ax.tick_params(length=0, labelsize=canvas.SMALL)
    ax.set(xlabel="column", ylabel="row")
    canvas.note(ax, _caveat(lattice))
    _colour_bar(ax, colours, "mean distance to neighbouring units", width, height)
    return ax


def component_planes(
    som: Any, features: Feature | Iterable[Feature] | None = None, *, names: Names = None, ax: Axes | None = None
) -> Axes:
    """Draw a map once for each feature, coloured by the units' values from the lowest to the highest.

    Parameters
    ----------
    som : fitted SOM
        The map.
    features : numbers or names, optional
        The features to show. By default all, or the 64 that vary most over the map.
    names : text of shape (n_features,), optional
        What to call the features.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    """
    lattice = _lattice(som)
    table = model_table(som, som.codebook_, names)
    varied = np.sort(np.argsort(-table.values.std(axis=0), kind="stable")[:_MOST_PLANES]).tolist()
    positions = varied if features is None else find_features(table, features)
    titles = Lettering.of((table.columns[position] for position in positions), longest=18)

    width, height = _size(lattice)
    side = max(width, height)
    gap, heading = 0.12 * side, 0.3 * side
    pitch = np.array([side + gap, height + heading])
    across = min(len(positions), math.ceil(math.sqrt(1.4 * len(positions) * pitch[1] / pitch[0])))
    down = math.ceil(len(positions) / across)
    across = math.ceil(len(positions) / down)
    whole = pitch * [across, down] - [gap, heading]
    inch = max(1.35, 3.5 / max(across, down)) / side
    ax = canvas.prepare(ax, whole[0] * inch + 1.1, max((whole[1] + heading) * inch, 2) + 0.3)

    ranges = [_range(plane.min(), plane.max()) for plane in table.values.T[positions]]
    largest = min(heading / 3.2, pitch[0] / (0.65 * max(map(len, [*titles.texts, *ranges]))))
    for number, (position, title) in enumerate(zip(positions, titles.texts, strict=True)):
        plane, corner = table.values[:, position], pitch * divmod(number, across)[::-1] + [(side - width) / 2, 0]
        colours = ScalarMappable(_scale(plane), "viridis")
        _draw_units(ax, lattice, plane, colours, corner, lattice.n_units * len(positions))
        top = corner + _top_left(lattice) + [width / 2, -0.02 * side]
        ax.add_artist(Heading(top, f"{title}\n{ranges[number]}", titles.fonts, largest))
    _frame(ax, lattice, whole[0], whole[1], heading)
    ax.set(xticks=[], yticks=[])
    left_out = features is None and len(positions) < len(table.columns)
    chosen = f"The {len(positions)} of {len(table.columns):,} features that vary most" if left_out else ""
    canvas.note(ax, chosen, _caveat(lattice))
    if len(positions) > 1:
        colours = ScalarMappable(Normalize(0, 1), colours.cmap)
    bar = _colour_bar(ax, colours, "the unit's value", whole[0], whole[1] + heading)
    if len(positions) > 1:
        bar.set_ticks([0, 1], labels=["low", "high"])
    return ax


def _lattice(som: Any) -> Lattice:
    fitted(som, "codebook_")
    return fitted_lattice(som)


def _row_step(lattice: Lattice) -> float:
    return math.sqrt(lattice.squared_row_step)


def _places(lattice: Lattice) -> Floats:
    return np.asarray(lattice.positions().T * [1, _row_step(lattice)])


def _top_left(lattice: Lattice) -> Floats:
    return _HEXAGON.min(axis=0) if lattice.hexagonal else np.full(2, -0.5)


def _size(lattice: Lattice) -> Floats:
    return np.asarray(_places(lattice).max(axis=0) - 2 * _top_left(lattice))


def _caveat(lattice: Lattice) -> str:
    if lattice.distances is not None:
        return "Units are laid out by number, not by unit_distances"
    return "A toroid: opposite edges join" if lattice.toroid else ""


def _scale(values: Floats) -> Normalize:
    low, high = values.min(), values.max()
    return Normalize(low, high if high > low else low + (abs(low) or 1))


def _range(low: float, high: float) -> str:
    """With the decimals that three digits of its length need."""
    length = high - low or abs(high) or 1
    if not 1e-3 <= length < 1e7:
        return f"{low:.3g} to {high:.3g}"
    decimals = max(0, 2 - math.floor(math.log10(length)))
    return f"{low:z,.{decimals}f} to {high:z,.{decimals}f}"


def _draw_units(
    ax: Axes, lattice: Lattice, values: Floats, colours: ScalarMappable, corner: Floats, total: int
) -> None:
    """Unit 0 is centred at `corner`. The whole picture has `total` units."""
    if lattice.hexagonal and total <= PlotHeuristics.current().max_hexagons:
        cells = (_places(lattice) + corner)[:, None] + _HEXAGON
        style: dict[str, Any] = {"edgecolors": "face", "linewidths": 0.4}
        ax.add_collection(PolyCollection(list(cells), array=values, cmap=colours.cmap, norm=colours.norm, **style))
        return
    grid, width = values.reshape(lattice.shape), float(lattice.n_columns)
    if lattice.hexagonal:
        grid, width = np.pad(grid.repeat(2, axis=1), [(0, 0), (0, 1)], constant_values=np.nan), width + 0.5
        grid[1::2] = np.roll(grid[1::2], 1, axis=1)
    left, top = corner - [0.5, _row_step(lattice) / 2]
    extent = left, left + width, top + lattice.n_rows * _row_step(lattice), top
    image = ax.imshow(grid, colours.cmap, extent=extent, origin="upper", interpolation="nearest")
    image.set_norm(colours.norm)


def _outline(ax: Axes, lattice: Lattice, codes: Integers) -> None:
    """Draw the side between any two touching units of different groups."""
    places, neighbours = _places(lattice), Lattice(*lattice.shape, lattice.hexagonal).neighbours()
    units, slots = np.nonzero(
        (neighbours > np.arange(lattice.n_units)[:, None]) & (codes[neighbours] != codes[:, None])
    )
    steps = places[neighbours[units, slots]] - places[units]
    touching = np.isclose(np.hypot(*steps.T), 1)
    middles, along = (places[units] + steps / 2)[touching], steps[touching, ::-1] * [1, -1]
    along *= 0.5 / math.sqrt(3) if lattice.hexagonal else 0.5
    sides = np.stack([middles - along, middles + along], axis=1)
    thickness = min(1.8, 60 / max(lattice.shape))
    ax.add_collection(LineCollection(list(sides), colors="white", linewidths=thickness, capstyle="round"))


def _tag(ax: Axes, lattice: Lattice, clusters: Clusters) -> None:
    """Name each group on the unit of its own that is nearest its middle."""
    if len(clusters.names) > canvas.MOST_TAGS:
        return
    places, names = _places(lattice), Lettering.of(clusters.names, longest=12)
    style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": canvas.SMALL + 1, "fontfamily": names.fonts}
    for code, name in enumerate(names.texts):
        own = places[clusters.codes == code]
        x, y = own[np.square(own - own.mean(axis=0)).sum(axis=1).argmin()]
        ax.text(x, y, name, path_effects=[withStroke(linewidth=2.5, foreground="white")], color="black", **style)


def _frame(ax: Axes, lattice: Lattice, width: float, height: float, heading: float) -> None:
    left, top = _top_left(lattice)
    ax.set(xlim=(left, left + width), ylim=(top + height, top - heading), aspect="equal", frame_on=False)
    ax.grid(False)


def _colour_bar(ax: Axes, colours: ScalarMappable, label: str, width: float, height: float) -> Colorbar:
    """Below a flat map, beside which it would have no room."""
    if width > 3 * height:
        return canvas.colour_bar(ax, colours, label, location="bottom", pad=0.1, fraction=0.4, shrink=0.6)
    return canvas.colour_bar(ax, colours, label, shrink=0.7)
