"""Rows and models that lie within the limits apart, but not together; and digits that a precision loses."""

import numpy as np
import pyopencl.array as cl_array
import pytest

from clcluster import (
    RBM,
    SOM,
    CollapseWarning,
    GaussianMixture,
    MeanShift,
    PrecisionWarning,
    estimate_bandwidth,
    sssim,
    units,
)
from tests.inputs.forms import ONLY_EXPECTED_WARNINGS, clustered
from tests.som.reference import distances

pytestmark = ONLY_EXPECTED_WARNINGS

X, SINGLE = clustered(600, 3), clustered(600, 3, np.float32)


@pytest.mark.parametrize("scale", [1e100, 1e-100])
@pytest.mark.parametrize(
    "model", [GaussianMixture(2, reg_covar=0, random_state=0), SOM((2, 2)), SOM((2, 2), metric="cosine"), MeanShift()]
)
def test_a_model_in_double_that_single_precision_cannot_hold(model, scale):
    model.fit(X * scale)
    with pytest.raises(ValueError, match=r"(means|cholesky|codebook|centers)_.* too (large|small).*'double'"):
        model.predict(SINGLE)


def test_nor_can_it_be_sampled_in_single():
    model = GaussianMixture().fit(X * 1e100).set_params(precision="single")
    with pytest.raises(ValueError, match="means_ contains a value too large"):
        model.sample()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"means_init": np.eye(2, 3) * 1e30}, "means_init contains a value too large"),
        ({"precisions_init": [np.eye(3) * 1e90] * 2}, "precisions_init contains a value too large"),
        ({"precisions_init": [np.eye(3) * 1e40] * 2}, "precisions_init give: Row 0 of X is 1e.15 deviations"),
        ({"reg_covar": 1e60}, "too large for float32. Check reg_covar"),
        ({"dynamic_range": 1e-60}, "too large for float32. Check reg_covar, dynamic_range"),
    ],
)
def test_mixture_settings_beyond_single_precision(settings, message):
    model = GaussianMixture(2, random_state=0, **settings)
    with pytest.raises(ValueError, match=message):
        model.fit(SINGLE)
    assert not hasattr(model, "means_")


def test_tiny_rows_vanish_beside_reg_covar_as_they_should():
    rows = SINGLE * np.float32(1e-38)
    with pytest.warns(CollapseWarning):
        densities = GaussianMixture(2).fit(rows).score_samples(rows)
    np.testing.assert_allclose(densities, -1.5 * np.log(2 * np.pi * 1e-6), rtol=1e-6)


def test_a_tiny_range_beside_a_constant_column():
    with pytest.raises(ValueError, match=r"widest column, \S+e-24, is too small to square in float32"):
        SOM((2, 2)).fit(SINGLE * np.float32([1e-25, 1e-25, 0]) + np.float32([0, 0, 1]))


def test_all_rows_are_looked_at_before_a_refusal():
    rows = SINGLE * np.float32(1e-25)
    rows[1] = 1
    model = SOM((1, 2), radius=(0, 0)).fit(rows)
    assert (model.labels_ == model.labels_[1]).sum() == 1


@pytest.mark.usefixtures("profile")
@pytest.mark.parametrize("tiny", [np.float32(1e-22), np.float32(1e-44), np.float64(1e-60)])
def test_one_tiny_row_has_a_direction_and_a_zero_row_has_none(tiny):
    model, rows = SOM((2, 2), metric="cosine", precision="single").fit(SINGLE), SINGLE.astype(tiny.dtype)
    rows[7] = 0
    np.testing.assert_allclose(model.transform(rows), distances(rows, model.codebook_, "cosine"), atol=1e-6)
    rows[555] *= tiny
    with pytest.raises(ValueError, match=r"Row 555 of X is too small for float32.*at least 1e-16"):
        model.predict(rows)
    with pytest.raises(ValueError, match="Row 1 of init is too small"):
        SOM((1, 2), metric="cosine", init=rows[554:556]).fit(SINGLE)


def test_rows_are_right_down_to_their_least_size_and_refused_below_it():
    model, genes = SOM((2, 2), metric="cosine").fit(SINGLE), X[:9].copy()
    unit_rows = SINGLE / np.abs(SINGLE).max(axis=1, keepdims=True)
    np.testing.assert_array_equal(model.predict(unit_rows * np.float32(2e-16)), model.labels_)
    with pytest.raises(ValueError, match=r"Row 0 of X is too small.* at least 1e-16"):
        model.predict(unit_rows * np.float32(5e-17))
    genes[5] *= 2e-300 / np.abs(genes[5]).max()
    np.testing.assert_allclose(sssim(genes), sssim(X[:9]), rtol=0, atol=1e-12)
    genes[5] /= 4
    with pytest.raises(ValueError, match=r"Row 5 of X is too small.* at least 1e-300"):
        sssim(genes)


def test_units_that_single_precision_cannot_tell_apart_give_distances_but_no_labels():
    model = SOM((2, 2), init=50 + 1e-9 * X[:4], n_epochs=0).fit(X)
    expected = distances(SINGLE, model.codebook_)
    np.testing.assert_allclose(model.transform(SINGLE), expected, rtol=1e-6)
    assert model.quantization_error(SINGLE) == pytest.approx(expected.min(axis=1).mean(), rel=1e-6)
    with pytest.raises(ValueError, match="range of codebook_'s widest column"):
        model.predict(SINGLE)


def test_a_gene_of_denormal_values_is_not_taken_for_a_constant_one(queue):
    genes = X[:9].copy()
    genes[5] *= 1e-290
    np.testing.assert_allclose(sssim(genes), sssim(X[:9]), rtol=0, atol=1e-12)
    genes[5] *= 1e-22
    for given in genes, cl_array.to_device(queue, genes):
        with pytest.raises(ValueError, match=r"Row 5 of X is too small for float64.*at least 1e-300"):
            sssim(given)


def test_a_column_of_a_codebook_that_single_precision_rounds_away_is_named():
    offset = np.array([0, 1e10, 0])
    model = SOM((2, 2)).fit(X + offset)
    with pytest.warns(PrecisionWarning, match="In column 1, codebook_ varies so little"):
        model.predict((X + offset).astype(np.float32))


@pytest.mark.doubles
@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_integers_beyond_double_precision(dtype):
    whole = clustered(41, 3, dtype)
    expected = estimate_bandwidth(whole)
    assert estimate_bandwidth((whole << dtype(54)) + dtype(1)) == pytest.approx(expected * 2.0**54, rel=1e-14)
    assert estimate_bandwidth(whole + dtype(2**62)) == pytest.approx(expected, rel=1e-14)
    with pytest.warns(PrecisionWarning, match="which double precision rounds"):
        sssim(whole + dtype(2**54))


@pytest.mark.parametrize("model", [GaussianMixture(), SOM((2, 2)), MeanShift(bandwidth=30)])
def test_weights_that_vanish_in_single_precision(model):
    with pytest.warns(PrecisionWarning, match="300 of the weights are too small"):
        model.fit(SINGLE, sample_weight=np.tile([1, 1e-60], 300))


def machine(weight, **settings):
    return RBM.from_weights(np.full((4, 3), [weight, -weight, 1.0]), np.zeros(3), np.zeros(4), **settings)


UNBOUNDED = {"visible": "gaussian", "hidden": "linear", "random_state": 0}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: machine(1e37).transform(SINGLE), "too large to multiply by the model's weights in float32"),
        (lambda: machine(1e37).inverse_transform(SINGLE[:, [0, 1, 2, 0]]), "too large to multiply"),
        (lambda: machine(1, visible=units.Gaussian(1e-37)).transform(SINGLE), "too large to multiply"),
        (lambda: machine(1, visible=units.Gaussian(1e-40)).transform(SINGLE), "sigma must lie from"),
        (lambda: machine(1).impute(SINGLE, start=1e300), "start contains a value too large"),
        (lambda: machine(1e20, **UNBOUNDED).free_energy(SINGLE), "overflows, first in row 0"),
        (lambda: machine(1e20, **UNBOUNDED).reconstruction_error(SINGLE), "overflows, first in row 0"),
        (lambda: machine(9, **UNBOUNDED).reconstruct(SINGLE, 50), "overflows, first in row 0"),
        (lambda: machine(9, **UNBOUNDED).impute(SINGLE, [True, False, False]), "overflows, first in row 0"),
        (lambda: machine(9, **UNBOUNDED).gibbs(SINGLE, 50), "overflows, first in row 0"),
        (lambda: machine(9, precision="single", **UNBOUNDED).sample(2, 50), "overflows, first in row 0"),
    ],
)
def test_a_machine_never_overflows_in_silence(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_huge_weights_still_take_values_that_they_cannot_overflow():
    np.testing.assert_array_equal(machine(1e37).transform(np.eye(2, 3, dtype=np.float32)), [[1] * 4, [0] * 4])
