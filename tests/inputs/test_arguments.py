"""Odd arrays and numbers as any argument but X."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from clcluster import (
    RBM,
    SOM,
    UMAP,
    BernoulliRBM,
    GaussianMixture,
    KMeans,
    MeanShift,
    MixtureSearch,
    estimate_bandwidth,
    sssim,
    units,
)
from tests.inputs.forms import LAYOUTS, ONLY_EXPECTED_WARNINGS, clustered, unchanged
from tests.rbm.reference import parameters, random_machine

pytestmark = ONLY_EXPECTED_WARNINGS

X = clustered(41, 3, np.float32)
BITS, WEIGHTS = np.float32(X > 45), 1.0 + np.arange(41) % 3
POINTS = np.round(X[:2]).astype(np.float64)


def mixture(**settings):
    return GaussianMixture(2, max_iter=1, random_state=0, **settings)


def machine(**settings):
    return random_machine(3, 2, random_state=0, **settings)


def from_weights(components=POINTS / 64, intercept_visible=(1, 2, 3), intercept_hidden=(1, 2)):
    return RBM.from_weights(components, intercept_visible, intercept_hidden).free_energy(BITS)


# The argument's name, a plain value that half precision holds, and a call whose result depends on it.
ARGUMENTS = [
    ("sample_weight", WEIGHTS, lambda a: mixture().fit(X, sample_weight=a).means_),
    ("sample_weight", WEIGHTS, lambda a: mixture().fit(X).score(X, sample_weight=a)),
    ("sample_weight", WEIGHTS, lambda a: MixtureSearch(2, random_state=0).fit(X, sample_weight=a).scores_[1]),
    ("sample_weight", WEIGHTS, lambda a: SOM((2, 2), n_epochs=1).fit(X, sample_weight=a).codebook_),
    ("sample_weight", WEIGHTS, lambda a: SOM((2, 2), n_epochs=0).fit(X).quantization_error(X, a)),
    ("sample_weight", WEIGHTS, lambda a: MeanShift(bandwidth=30).fit(X, sample_weight=a).points_),
    ("sample_weight", WEIGHTS, lambda a: estimate_bandwidth(X, sample_weight=a)),
    ("sample_weight", WEIGHTS, lambda a: KMeans(2, random_state=0).fit(X, sample_weight=a).cluster_centers_),
    ("init", POINTS, lambda a: KMeans(2, init=a, max_iter=1).fit(X).cluster_centers_),
    ("init", np.round(X[:, :2]).astype(float), lambda a: UMAP(init=a, n_epochs=0, random_state=0).fit_transform(X)),
    ("weights_init", np.array([0.25, 0.75]), lambda a: mixture(weights_init=a).fit(X).means_),
    ("means_init", POINTS, lambda a: mixture(means_init=a).fit(X).means_),
    ("precisions_init", np.stack([np.eye(3) / 64] * 2), lambda a: mixture(precisions_init=a).fit(X).means_),
    ("init", POINTS, lambda a: SOM((1, 2), init=a, n_epochs=1).fit(X).codebook_),
    ("unit_distances", 1 - np.eye(2), lambda a: SOM((1, 2), unit_distances=a, n_epochs=1).fit(X).codebook_),
    ("seeds", POINTS, lambda a: MeanShift(bandwidth=30, seeds=a).fit(X).points_),
    ("components", POINTS / 64, lambda a: from_weights(components=a)),
    ("intercept_visible", POINTS[0], lambda a: from_weights(intercept_visible=a)),
    ("intercept_hidden", POINTS[:, 0], lambda a: from_weights(intercept_hidden=a)),
    ("uniforms", 1.0 * (X[:, :2] > 45), lambda a: parameters(machine().partial_fit(BITS, uniforms=a))),
    ("start", POINTS[0] / 64, lambda a: machine().impute(BITS, [True, True, False], start=a, n_steps=1)),
    ("reconstruction", np.round(X), lambda a: machine().reconstruction_error(BITS, reconstruction=a)),
]
EACH_ARGUMENT = pytest.mark.parametrize(("name", "value", "call"), ARGUMENTS, ids=[name for name, *_ in ARGUMENTS])


@pytest.mark.thorough
@pytest.mark.usefixtures("profile")
@EACH_ARGUMENT
def test_every_form_means_the_same(name, value, call):
    expected = call(value)
    others = [value.tolist(), value.astype(object), value.astype(np.float16), value.astype(np.longdouble)]
    for given in [*(lay_out(value) for lay_out in LAYOUTS.values()), *others]:
        with unchanged(given):
            np.testing.assert_array_equal(call(given), expected)


@EACH_ARGUMENT
def test_each_refusal_names_the_argument(name, value, call):
    def holding(entry, dtype=np.float64):
        changed = value.astype(dtype)
        changed.flat[-1] = entry
        return changed

    refused = [
        (holding(np.nan), "NaN|finite"),
        (holding(np.inf), "infinity|finite"),
        (holding(pd.NA, object), "NaN|finite"),
        (holding("high", object), "string"),
        (holding(10**400, object), "too large"),
        (np.ma.array(value, mask=np.isnan(holding(np.nan))), "masked entries"),
        (value + 0j, "Complex"),
        (value[..., :-1], "shape|features|one for each"),
        (value[:0], "0 sample|shape|one for each"),
        (sparse.csr_array(value.reshape(len(value), -1) + 1)[:, :0], "dense data|array-like|0 feature"),
    ]
    for given, cause in refused:
        with pytest.raises((TypeError, ValueError), match=cause) as caught:
            call(given)
        assert name.removeprefix("intercept_") in str(caught.value) or name == "components", given


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_weights_of_any_scale(scale):
    for fit in (lambda w: mixture().fit(X, sample_weight=w).means_, lambda w: SOM().fit(X).score(X, sample_weight=w)):
        np.testing.assert_allclose(fit(WEIGHTS * scale), fit(WEIGHTS), rtol=1e-6)


def test_weights_whose_mean_vanishes():
    with pytest.raises(ValueError, match="sample_weight is too small"):
        mixture().fit(X, sample_weight=np.eye(41)[0] * 5e-324)


@pytest.mark.usefixtures("profile")
@pytest.mark.parametrize("n_genes", [41, 300], ids=["copied at once", "copied in pieces"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.longdouble])
def test_out_in_every_layout(dtype, n_genes):
    genes = clustered(n_genes, 3, np.float32)
    blank, expected = np.full((n_genes, n_genes), -1, dtype), sssim(genes).astype(dtype)
    outs = [lay_out(blank.copy()) for name, lay_out in LAYOUTS.items() if name != "read-only"]
    for out in [*outs, blank.view(np.matrix)]:
        assert sssim(genes, out=out) is out
        np.testing.assert_array_equal(np.asarray(out), expected)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (LAYOUTS["read-only"](np.zeros((41, 41))), "read-only"),
        (np.lib.stride_tricks.as_strided(np.zeros(41), (41, 41), (0, 8)), "entries overlap"),
        (np.ma.array(np.zeros((41, 41)), mask=np.eye(41)), "masked entries"),
        (np.zeros((41, 41), int), "must hold floats"),
        (np.zeros((41, 41), complex), "must hold floats"),
    ],
)
def test_an_out_that_cannot_show_the_scores(out, message):
    with unchanged(out), pytest.raises(ValueError, match=f"out .*{message}"):
        sssim(X, out=out)


MANY = clustered(300, 3, np.float32)
WITH_WHOLE_NUMBERS = [
    lambda n: GaussianMixture(n(100), max_iter=n(1), reg_covar=1, random_state=0).fit(MANY).means_,
    lambda n: MixtureSearch(n(100), n(99), estimator=mixture(reg_covar=1)).fit(MANY).predict(X),
    lambda n: mixture().fit(X).sample(n(127))[0],
    lambda n: SOM((n(20), n(20)), n_maps=n(2), n_epochs=n(2), random_state=0).fit(X).metacluster(n(100)),
    lambda n: MeanShift(bandwidth=n(30), max_iter=n(127), bin_seeding=True, min_bin_freq=n(2)).fit(X).points_,
    lambda n: estimate_bandwidth(MANY, n_samples=n(127)),
    lambda n: RBM(n(127), batch_size=n(127), cd_steps=n(64), n_iter=n(1), random_state=0).fit(BITS).components_,
    lambda n: BernoulliRBM(n(127), batch_size=n(127), random_state=0).partial_fit(BITS).components_,
]


@pytest.mark.parametrize("call", WITH_WHOLE_NUMBERS)
@pytest.mark.parametrize("kind", [np.int8, pytest.param(np.uint64, marks=pytest.mark.thorough)])
def test_numpys_integers_neither_wrap_nor_become_floats(kind, call):
    np.testing.assert_array_equal(call(kind), call(int))


def test_masks_on_a_mask_and_on_a_units_settings():
    with pytest.raises(ValueError, match="mask has masked entries"):
        machine().impute(BITS, np.ma.array([True, False, False], mask=[0, 0, 1]))
    with pytest.raises(ValueError, match="sigma must be a finite number"):
        units.Gaussian(np.ma.array([1.0, 2.0], mask=[0, 1]))


def test_the_base_of_the_units_is_no_unit():
    with pytest.raises(TypeError, match=r"only the base of the unit types.*binary, .*gaussian"):
        units.Unit()


def test_an_arrow_tables_columns_go_by_their_names():
    with pytest.raises(ValueError, match=r"row 1, column CD4\."):
        mixture().fit(pa.table({"CD3": [1.0, 2.0], "CD4": [1.0, None]}))
