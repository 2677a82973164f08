"""The default schedule: what it is, that it finds rare populations, and that it still gives a map."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from benchmarks import accuracy
from clcluster import SOM
from tests.reference import blobs, relative
from tests.som.reference import train, unit_distances


@pytest.mark.parametrize(("n_epochs", "ordering"), [(1, [4]), (2, [4]), (5, [4, 1, 0.25]), (10, [4, 2, 1, 0.5, 0.25])])
@pytest.mark.parametrize("step", [None, 3], ids=["regular", "by distances"])
def test_half_of_the_epochs_order_the_map_and_the_rest_are_kmeans(n_epochs, ordering, step):
    X, shape = blobs(500, 3, 4), (1, 8 if step is None else 9)
    expected, apart = X[: shape[1]], unit_distances(shape)
    model = SOM(shape, init=expected, n_epochs=n_epochs, unit_distances=step and step * apart).fit(X)
    for radius in ordering + [0] * (n_epochs - len(ordering)):
        expected, _ = train(X, expected, apart, (radius, radius), 1)
    assert relative(model.codebook_, expected) < 1e-12
    assert len(model.history_) == n_epochs


def test_a_given_radius_falls_in_a_straight_line_over_twenty_epochs():
    X = blobs(500, 3, 4)
    model = SOM((3, 4), init=X[:12], radius=(2, 0.5)).fit(X)
    assert relative(model.codebook_, train(X, X[:12], unit_distances((3, 4)), (2, 0.5), 20)[0]) < 1e-12
    assert (len(model.history_), len(SOM((3, 4)).fit(X).history_)) == (20, 30)


@pytest.mark.parametrize("seed", range(3))
def test_one_row_in_five_hundred_is_found_as_a_population(seed):
    rng = np.random.default_rng(seed)
    kinds = np.r_[rng.integers(3, size=15_000), [3] * 30]
    X = rng.normal(size=(len(kinds), 4)) + 8 * np.eye(4)[kinds]
    som = SOM().fit(X)
    sample = accuracy.Sample(X, kinds.astype(str), 4)
    assert min(sample.f1_scores(som.metacluster(4, som.labels_)).values()) > 0.95


def test_the_default_map_of_digits_beats_minisoms_errors():
    X = load_digits().data
    model = SOM().fit(X)
    assert model.quantization_error(X) < 18.07
    assert model.topographic_error(X) < 0.285


@pytest.fixture(scope="module")
def samples(shared):
    return accuracy.cytometry_samples(shared / "data")


@pytest.mark.shared
@pytest.mark.parametrize("precision", ["single", "double"])
def test_populations_match_manual_gates_as_well_as_flowsoms(samples, precision):
    labels = {name: accuracy.som_labels(sample, precision=precision) for name, sample in samples.items()}
    scores = {name: sample.mean_f1(labels[name]) for name, sample in samples.items()}
    print(scores)
    for name, flowsoms in {"Diva": 0.90, "Samusik": 0.54, "HIPC 1228": 0.66, "HIPC 1369": 0.63}.items():
        assert scores[name] >= flowsoms - 0.05
    assert np.mean(list(scores.values())) >= 0.70
    assert scores["Diva"] >= 0.9
    assert samples["Diva"].rand_index(labels["Diva"]) >= 0.97
    assert samples["Samusik"].rand_index(labels["Samusik"]) >= 0.78


@pytest.mark.shared
@pytest.mark.parametrize("precision", ["single", "double"])
def test_thirty_nk_cells_are_found_among_thirteen_thousand(samples, precision):
    draws = [accuracy.with_few_nk_cells(samples["Diva"], seed) for seed in range(5)]
    assert np.median([draw.f1_scores(accuracy.som_labels(draw, 0, precision))["NK cells"] for draw in draws]) >= 0.9
