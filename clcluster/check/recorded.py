"""Comparisons with the original kernels' outputs, recorded on an NVIDIA GPU. See docs/reference/equivalence.md."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from clcluster import RBM, SOM, GaussianMixture, MeanShift, sssim, units
from clcluster.check.comparison import Comparison, absolute, by_precision, relative
from clcluster.core.choices import Precision
from clcluster.rbm import layer_entropy

RECORDINGS = Path(__file__).with_name("recorded.npz")

Arrays = dict[str, Any]


def recording(name: str) -> tuple[Arrays, Arrays]:
    """Its inputs and its outputs, each by name."""
    with np.load(RECORDINGS) as file:
        given, recorded = (
            {key.rpartition("/")[2]: file[key] for key in file if key.startswith(f"{name}/{side}/")}
            for side in ("in", "out")
        )
    return given, recorded


def mixture(name: str, precision: Precision) -> Iterator[Comparison]:
    given, recorded = recording(name)
    X, diagonal = given["X"], bool(given.get("diag"))
    model = GaussianMixture(
        int(given["k"]),
        covariance_type="diag" if diagonal else "full",
        init_params="spaced",
        dynamic_range=1e3,
        reg_covar=0,
        tol=0,
        max_iter=int(given["n_iter"]),
        precision=precision,
    ).fit(X)
    found = {
        "weights": model.weights_,
        "means": model.means_,
        "covariances": model.covariances_[:, None] * np.eye(X.shape[1]) if diagonal else model.covariances_,
        "log_likelihood": np.r_[model.lower_bounds_, model.score(X)] * len(X),
        "responsibilities": model.predict_proba(X),
    }
    for quantity, values in found.items():
        yield Comparison(quantity, relative(values, recorded[quantity]), 1e-4)


def som(name: str, precision: Precision) -> Iterator[Comparison]:
    given, recorded = recording(name)
    X, (n_maps, n_units, _) = given["X"], given["codebooks"].shape
    settings = {"init": given["codebooks"], "unit_distances": given["unit_distances"], "radius": given["radius"]}
    model = SOM((1, n_units), n_maps=n_maps, n_epochs=int(given["n_epochs"]), precision=precision, **settings).fit(X)
    ratios = model.quantization_errors_ / recorded["quantization_error"]
    yield Comparison("quantization_error", absolute(ratios, np.ones(n_maps)), 0.01)
    if precision == "double":  # in single, one near-tie can send a map elsewhere
        yield Comparison("codebooks", absolute(model.codebooks_, recorded["codebooks"]) / float(X.std()), 1e-5)
        winners = [model.predict(X, map=number) for number in range(n_maps)]
        yield Comparison("winners", absolute(winners, recorded["bmus"]), 0)


def mean_shift(name: str, precision: Precision) -> Iterator[Comparison]:
    given, recorded = recording(name)
    sigma = float(given["sigma"])
    model = MeanShift(
        bandwidth=sigma**0.5, kernel="gaussian", cutoff=sigma, tol=1e-4, max_iter=10_000, precision=precision
    ).fit(given["X"])
    # In single precision, a point may stop one step sooner or later, and the last steps are about `tol` long.
    yield Comparison("points", absolute(model.points_, recorded["points"]), by_precision(precision, 3e-4, 1e-6))


def _machine(given: Arrays, precision: Precision, **settings: Any) -> RBM:
    weights = (given["weights"].T, given["visible_bias"], given["hidden_bias"])
    return RBM.from_weights(*weights, precision=precision, **settings)


def rbm(name: str, precision: Precision) -> Iterator[Comparison]:
    given, recorded = recording(name)
    X, last = given["X"], recorded["last_reconstruction"]
    settings = {key: float(given.get(key, 0)) for key in ("momentum", "decay", "sparsity_target", "sparsity_cost")}
    model = _machine(given, precision, learning_rate=0.1, penalty="gradient", sparsity="input", **settings)
    for uniforms in given["uniforms"]:
        model.partial_fit(X, uniforms=uniforms)
    found = {
        "weights": model.components_.T,
        "visible_bias": model.intercept_visible_,
        "hidden_bias": model.intercept_hidden_,
        "free_energy": model.free_energy(X),
        "weight_penalty": model.weight_norms() ** 2,
        "row_error": model.reconstruction_error(X, "row", last),
        "column_error": model.reconstruction_error(X, "column", last),
        "entropy": [layer_entropy(rows, "p_log_p", precision=precision) for rows in (X, last)],
    }
    for quantity, values in found.items():
        yield Comparison(quantity, absolute(values, recorded[quantity]), 1e-4)


def rectified_rbm(name: str, precision: Precision) -> Iterator[Comparison]:
    given, recorded = recording(name)
    model = _machine(given, precision, hidden=units.Rectified(int(given["steps"])))
    yield Comparison("activations", absolute(model.transform(given["X"]), recorded["first_hidden"]), 1e-4)


def similarity(name: str, precision: Precision) -> Iterator[Comparison]:
    given, recorded = recording(name)
    expected, compared = np.nan_to_num(recorded["scores"]), np.ones(recorded["scores"].shape, bool)
    if name == "sssim_degenerate":
        # The original has no score for gene 4, whose first step is zero, or for the straight line 5 against itself.
        compared[4] = compared[:, 4] = False
        compared[4, 4] = expected[4, 4] = expected[5, 5] = 1
    yield Comparison("scores", absolute(sssim(given["X"], precision=precision)[compared], expected[compared]), 1e-5)
