import numpy as np
import pytest
from matplotlib import colormaps
from scipy.spatial.distance import cdist

from clcluster import SOM, plot
from clcluster.plot.heuristics import PlotHeuristics
from clcluster.som.estimator import fitted_lattice
from tests.plot.drawn import colours_at, note, overlaps, render


def made_map(shape, n_features=3, **options):
    som = SOM(shape, **options)
    som.codebook_ = np.random.default_rng(0).normal(size=(shape[0] * shape[1], n_features))
    return som


def places(som):
    """Checked against the units that the map itself takes for neighbours."""
    row, column = np.divmod(np.arange(len(som.codebook_)), som.shape[1])
    hexagonal = som.lattice == "hexagonal"
    found = np.column_stack([column + row % 2 / 2, row * np.sqrt(0.75)] if hexagonal else [column, row])
    for unit, (distances, neighbours) in enumerate(
        zip(cdist(found, found), fitted_lattice(som).neighbours(), strict=True)
    ):
        assert set(np.flatnonzero(distances < 1.5)) - {unit} == set(neighbours) - {-1}
    return found


def shades(name, values):
    return colormaps[name]((values - values.min()) / np.ptp(values))[:, :3]


@pytest.mark.parametrize(("lattice", "most"), [("rectangular", 99), ("hexagonal", 99), ("hexagonal", 0)])
def test_each_unit_has_its_distance_at_its_place(ax, force, lattice, most):
    force(PlotHeuristics, max_hexagons=most)
    som = made_map((4, 7), lattice=lattice)
    assert plot.umatrix(som, ax=ax) is ax
    steps = [(0, 0), (0.4, 0), (-0.4, 0), (0, 0.35), (0, -0.35)]
    found = colours_at(ax, np.vstack([places(som) + step for step in steps]))
    np.testing.assert_allclose(found, np.tile(shades("cividis", som.umatrix().ravel()), (5, 1)), atol=0.01)
    assert ax.yaxis_inverted()
    assert ax.get_aspect() == 1


@pytest.mark.parametrize(("lattice", "n_sides"), [("rectangular", 4), ("hexagonal", 6)])
def test_a_group_is_outlined_and_named(ax, lattice, n_sides):
    som, groups = made_map((4, 5), lattice=lattice), np.zeros(20, int)
    groups[7] = 4
    plot.umatrix(som, groups, ax=ax)
    ends = np.array(ax.collections[-1].get_segments()) - places(som)[7]
    assert len(ends) == n_sides
    np.testing.assert_allclose(np.linalg.norm(ends, axis=2), 0.5 / np.cos(np.pi / n_sides))
    np.testing.assert_allclose(np.linalg.norm(ends.mean(axis=1), axis=1), 0.5)
    assert [text.get_text() for text in ax.texts] == ["0", "4"]
    np.testing.assert_allclose(ax.texts[1].get_position(), places(som)[7])


@pytest.mark.parametrize("lattice", ["rectangular", "hexagonal"])
def test_each_plane_lies_under_its_name(ax, lattice):
    som = made_map((4, 5), 4, lattice=lattice)
    assert plot.component_planes(som, ["d", 0, "b"], names=["a", "b", "c", "d"], ax=ax) is ax
    for heading, name, plane in zip(ax.texts, "dab", som.codebook_.T[[3, 0, 1]], strict=True):
        assert heading.get_text() == f"{name}\n{plane.min():.2f} to {plane.max():.2f}"
        corner = np.add(heading.get_position(), [-places(som)[:, 0].max() / 2, 0.65])
        np.testing.assert_allclose(colours_at(ax, places(som) + corner), shades("viridis", plane), atol=0.01)


def test_of_hundreds_of_features_those_that_vary_most_are_drawn(ax):
    som = made_map((3, 3), 300)
    som.codebook_[:, 100:164] *= 100
    plot.component_planes(som, ax=ax)
    ax.figure.set_dpi(200)
    render(ax)
    assert [text.get_text().split("\n")[0] for text in ax.texts] == [f"column {n}" for n in range(100, 164)]
    assert note(ax) == "The 64 of 300 features that vary most"
    assert not overlaps(ax.texts)


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("draw", [plot.umatrix, plot.component_planes])
@pytest.mark.parametrize(
    ("shape", "options", "said"),
    [
        ((1, 1), {"lattice": "hexagonal"}, ""),
        ((2, 9), {"toroid": True}, "A toroid: opposite edges join"),
        ((1, 3), {"unit_distances": 1 - np.eye(3)}, "Units are laid out by number, not by unit_distances"),
    ],
)
def test_unusual_maps(ax, draw, shape, options, said):
    draw(made_map(shape, 1, **options), ax=ax)
    render(ax)
    assert note(ax) == said
    assert ax.viewLim.contains(0, 0)
    assert ax.viewLim.contains(shape[1] - 1, shape[0] - 1)
