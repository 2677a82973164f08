import io

import matplotlib
import numpy as np
import pytest
from PIL import Image

import clcluster
from clcluster.cli import pictures
from clcluster.plot import scores as selection
from clcluster.plot.artists import PictureFigure
from clcluster.plot.heuristics import PlotHeuristics
from clcluster.similarity.measures import ScoreSettings
from clcluster.similarity.network import Network
from clcluster.workflow.expression.pictures import of_scores
from tests.plot.drawn import matrix, note, ticks

TITLES = ["CD4", "US$ 5 to $6"]
SHOWN = ["CD4", r"US\$ 5 to \$6"]


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    return (rng.normal(size=(300, 2)) + 10 * np.eye(3, 2)[rng.integers(3, size=300)]).astype(np.float32)


@pytest.fixture
def draw(monkeypatch):
    """Runs writers, and gives each file's axes."""
    figures, save = [], PictureFigure.savefig
    monkeypatch.setattr(
        PictureFigure,
        "savefig",
        lambda f, *a, **k: (figures.append(f), save(f, *a, **k | {"dpi": 50})),
    )

    def draw(writers):
        for write in writers.values():
            write(file := io.BytesIO())
            assert Image.open(file).format == "PNG"
        return {name: figure.axes[0] for name, figure in zip(writers, figures[-len(writers) :], strict=True)}

    return draw


def clustered(X, estimator, metaclusters=None):
    """The fitted model, and the writers of its pictures."""
    found = clcluster.workflow.read_study(clcluster.io.Table(X, TITLES)).cluster(estimator, metaclusters)
    return found.model, {name: write for name, write in found.files(plot=True).items() if name.endswith(".png")}


def test_a_search_has_ellipses_medians_and_its_criterion(draw, X):
    search, writers = clustered(X, clcluster.MixtureSearch(4, random_state=0))
    with matplotlib.rc_context({"text.usetex": True}):
        axes = draw(writers)
    np.testing.assert_allclose([each.center for each in axes["scatter.png"].patches], search.best_estimator_.means_)
    assert ticks(axes["heatmap.png"].xaxis) == SHOWN
    assert dict(axes["criterion.png"].lines[0].get_xydata()) == search.scores_


def test_known_medians_give_the_same_heat_map(draw, X):
    model, writers = clustered(X, clcluster.MeanShift(bandwidth=1.5, cluster_all=False))
    plain = draw(writers)
    one, other = (
        plain["heatmap.png"],
        clcluster.plot.heatmap(X, model.labels_, names=TITLES, ax=PictureFigure().add_subplot()),
    )
    np.testing.assert_array_equal(matrix(one), matrix(other))
    assert ticks(one.yaxis)[-1] == "unassigned"
    assert ticks(one.yaxis) == ticks(other.yaxis)
    assert ticks(one.child_axes[0].yaxis) == ticks(other.child_axes[0].yaxis)
    np.testing.assert_allclose(plain["scatter.png"].collections[1].get_offsets(), model.cluster_centers_)


def test_a_map_has_its_groups_and_planes(draw, X):
    som, writers = clustered(X, clcluster.SOM((3, 4)), 3)
    axes = draw(writers)
    assert tuple(axes) == pictures.OF_MAP
    np.testing.assert_array_equal(matrix(axes["umatrix.png"]), som.umatrix())
    assert [text.get_text() for text in axes["umatrix.png"].texts] == ["0", "1", "2"]
    assert [text.get_text().split("\n")[0] for text in axes["planes.png"].texts] == SHOWN


def test_a_machine_has_its_weights_and_errors(draw):
    rbm = clcluster.RBM.from_weights(np.arange(6.0).reshape(3, 2), np.zeros(2), np.zeros(3))
    rbm.history_ = np.array([0.5, 0.25])
    axes = draw(pictures.of_machine(pictures.OF_TRAINING, rbm, TITLES))
    assert axes["learning.png"].lines[0].get_ydata()[1] == 0.25
    np.testing.assert_array_equal(matrix(axes["filters.png"]), rbm.components_)


@pytest.mark.filterwarnings("ignore:.*no neighbours")
@pytest.mark.parametrize("known", ["nothing", "modules", "network"])
def test_genes_are_scored_as_in_the_matrix(draw, force, monkeypatch, known):
    force(PlotHeuristics, max_genes=30)
    rng, modules = np.random.default_rng(0), np.repeat([0, 1], [192, 8])
    genes = (rng.normal(size=(2, 12))[modules] + rng.normal(0, 0.05, (200, 12))).astype(np.float32)
    genes[0, 3], genes[1] = np.nan, 2
    settings, names = ScoreSettings("sssim", None, "single", "rms"), [str(n) for n in range(200)]
    given = {"labels": modules} if known == "modules" else {}
    if known == "network":
        scores, indices = clcluster.sssim_neighbors(genes, 2, reference="rms", missing="skip")
        given["network"] = Network.of_neighbors(scores, indices, indices >= 0)
        monkeypatch.delattr(selection, "find_neighbors")
    (ax,) = draw(of_scores(genes, names, settings, **given)).values()
    shown = [int(name) for name in ticks(ax.yaxis)]
    np.testing.assert_allclose(matrix(ax), clcluster.sssim(genes[shown], reference="rms"), atol=1e-6)
    assert set(range(192, 200)) < set(shown)
    assert note(ax).startswith("30 of 198 genes")
    assert note(ax).endswith("2 more without a score")
    assert [ticks(side.yaxis) for side in ax.child_axes] == [["M0", "M1"]] * (known == "modules")
