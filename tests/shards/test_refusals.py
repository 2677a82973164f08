import numpy as np
import pandas as pd
import pyopencl.array as cl_array
import pytest

from clcluster.core.columns import Named
from clcluster.core.errors import DeviceMemoryError
from clcluster.runtime import force_profile
from tests.fits import FIXED_ITERATIONS, assert_same_fit, blobs, mixture
from tests.shards.readback import on_device

N_ROWS = 100_001
pytestmark = [FIXED_ITERATIONS, pytest.mark.filterwarnings("error::RuntimeWarning")]


@pytest.mark.parametrize("row", [0, 70_000, N_ROWS - 1])
@pytest.mark.parametrize(
    ("value", "what"),
    [(np.nan, "NaN, first"), (-np.inf, "infinity, first"), (2e14, r"2e\+14"), (-1e300, r"-1e\+300")],
)
def test_the_first_bad_value_is_named(place, value, what, row):
    X = blobs(N_ROWS, np.float64)
    X[row + 1 :, 0], X[row, 1] = np.nan, value
    with pytest.raises(ValueError, match=f"{what} in row {row}, column 1"):
        mixture(precision="single").fit(X)


def test_columns_are_named_where_they_have_names():
    X, names = blobs(), ["CD3", "CD4", "CD8"]
    X[17, 2] = np.nan
    missing = pd.DataFrame(X, columns=names).astype("Float32")
    for given in (pd.DataFrame(X, columns=names), missing, Named(X, names)):
        with pytest.raises(ValueError, match="NaN, first in row 17, column CD8"):
            mixture().fit(given)


def test_the_row_is_counted_within_a_view_on_the_device(queue):
    X = blobs()
    X[2000, 2] = np.inf
    with pytest.raises(ValueError, match="infinity, first in row 500, column 2"):
        mixture().fit(cl_array.to_device(queue, X)[1000::2])


def test_double_precision_takes_larger_values_up_to_its_own_limit():
    X = np.full((2, 3), 1e100)
    with pytest.raises(ValueError, match="or use precision='double'"):
        on_device(X, precision="single")
    assert np.array_equal(on_device(X)[0], X)
    with pytest.raises(ValueError, match=r"1e\+200 in row 0, column 0.*Rescale the data\.$"):
        on_device(X * 1e100)


def test_a_refusal_leaves_the_model_and_the_device_as_they_were(place):
    X = blobs(N_ROWS)
    model, bad = mixture().fit(X), X.copy()
    bad[-1] = np.nan
    for method in (model.fit, model.predict, model.score):
        with pytest.raises(ValueError, match="NaN"):
            method(bad)
    assert_same_fit(model, mixture().fit(X))


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.zeros(5), ValueError, "2D array"),
        (np.zeros((5, 2, 2)), ValueError, "dim 3"),
        (np.zeros((0, 3)), ValueError, "0 sample"),
        (np.zeros((5, 0)), ValueError, "0 feature"),
        (np.zeros((5, 3), complex), ValueError, "Complex"),
        (np.full((5, 3), "a"), ValueError, "strings"),
        (np.zeros((5, 3), "datetime64[s]"), ValueError, "must hold numbers"),
    ],
)
def test_what_is_not_a_table_of_numbers(X, error, message):
    with pytest.raises(error, match=message):
        on_device(X)


def test_pyopencl_arrays_of_the_wrong_shape_or_type(queue):
    with pytest.raises(ValueError, match="must be a 2D array"):
        on_device(cl_array.to_device(queue, np.zeros(5, np.float32)))
    with pytest.raises(TypeError, match="complex64 cannot be read"):
        on_device(cl_array.to_device(queue, np.zeros((5, 3), np.complex64)))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1], r"shape \(2,\), but X has 3 rows"),
        ([[1], [1], [1]], r"shape \(3, 1\)"),
        ([1, -2, 1], "row 1 has -2"),
        ([0, 0, 0], "zero for every row"),
        ([1, np.nan, 1], "sample_weight contains NaN"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        on_device(blobs(3), weights)


def test_rows_too_wide_for_one_segment_to_be_allocated():
    with force_profile(max_allocation=1 << 20), pytest.raises(DeviceMemoryError, match="fewer features"):
        on_device(np.zeros((5, 1000), np.float32))
