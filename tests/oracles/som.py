import numpy as np

from clcluster import SOM
from tests.oracles.case import assert_least, assert_within
from tests.som.reference import distances, unit_distances, weights_of

_SHAPE = (3, 3)
_APART = unit_distances(_SHAPE)


def _distances(X, eps, codebook, metric):
    """With their bounds: a cosine is of two directions, each of length 1."""
    table = distances(X, codebook, metric)
    return table, 2 * (X.shape[1] + 4) * eps * (np.full_like(table, 2) if metric == "cosine" else table)


def check_som(case, metric):
    (X, eps), w = case.seen(), case.w
    present, filled = ~np.isnan(X), np.where(np.isnan(X), np.nanmax(X, 0), X)
    start = filled[np.arange(9) * len(X) // 9]
    settings = {"init": start, "metric": metric, "radius": (1, 1), "precision": case.precision}
    # The epoch is judged given its winners, once they are shown to be nearest.
    winners = SOM(_SHAPE, n_epochs=0, **settings).fit_predict(case.given)
    assert_least(winners, *_distances(X, eps, start, metric), "labels_ at the start")
    model = SOM(_SHAPE, n_epochs=1, **settings).fit(case.given, sample_weight=case.weights)
    shares = weights_of("gaussian", _APART, 1)[:, winners] * w
    expected = filled[0] + shares @ (present * (filled - filled[0])) / (shares @ present)
    bounds = (len(X) / 2 + 32) * eps * np.ptp(filled, axis=0) + eps * np.abs(expected)
    assert_within(model.codebook_, expected, bounds, "codebook_")

    table, bounds = _distances(X, eps, model.codebook_, metric)
    labels = model.predict(case.given)
    assert_least(labels, table, bounds, "predict")
    assert_least(model.labels_, table, bounds, "labels_")
    assert_within(model.transform(case.given), table, bounds, "transform")
    assert_within(model.hits(case.given).ravel(), np.bincount(labels, minlength=9), 0, "hits")
    error = np.average(table.min(1), weights=w)
    bound = 2 * np.average(np.sort(bounds)[:, 0], weights=w) + (len(X) / 2 + 4) * eps * error
    assert_within(model.history_[0], error, bound, "history_")
    assert_within(model.quantization_error(case.given, case.weights), error, bound, "quantization_error")
    assert_within(model.score(case.given, sample_weight=case.weights), -error, bound, "score")

    order = table.argsort(1)
    (second, third), slack = np.sort(table)[:, 1:3].T, np.sort(bounds)[:, 2]
    torn, tied = _APART[order[:, 0], order[:, 1]] > 1.5, third - second <= 2 * slack
    found = model.topographic_error(case.given, case.weights)
    assert_within(found, np.average(torn, weights=w), np.average(tied, weights=w) + len(X) * eps, "topographic_error")
