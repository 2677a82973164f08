"""An origin, or double precision, keeps the digits that a column's offset would take."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pyopencl.array as cl_array
import pytest

from clcluster import DeviceError, PrecisionWarning
from clcluster.core.columns import Named
from clcluster.runtime import force_profile
from clcluster.shards import CheckedTable, Survey, open_shards
from clcluster.shards.origin import Frame
from tests.fits import blobs
from tests.shards.readback import read_blocks, shards_of

pytestmark = pytest.mark.filterwarnings("error")

NAMES = ["east", "north", "height"]
WHOLE = np.round(20 * blobs(100_001)).astype(np.int64)


def seen(X, precision="single", frame=None, **options):
    """The rows that the kernels see, and their table."""
    with shards_of(X, precision=precision, frame=frame or Survey(), **options) as shards:
        rows = np.concatenate(shards.each(read_blocks))[:, :-1]
        np.testing.assert_array_equal(shards.take(np.array([5, 0])), rows[[5, 0]])
        return rows, shards.table


def assert_exact(given, values, **options):
    rows, table = seen(given, **options)
    assert table.origin is not None
    first = [Fraction(int(value)) - Fraction(origin) for value, origin in zip(values[0], table.origin, strict=True)]
    assert rows[0].tolist() == first
    np.testing.assert_array_equal(rows - rows[0], WHOLE - WHOLE[0])
    return rows


def offset_rows(given, offset):
    return (WHOLE + 200).astype(given) + np.array([offset, 0, offset], given)


OFFSETS = [
    ("f8", 5e12),
    ("i4", -(2**31)),
    ("u4", 2**32 - 500),
    ("i8", 1_700_000_000_123_456_789),
    ("i8", -(2**63)),
    ("u8", 2**64 - 500),
]


@pytest.mark.parametrize(("given", "offset"), [*OFFSETS, (">i8", 2**63 - 500), (np.longdouble, 5e12)])
def test_whole_numbers_are_shifted_exactly(place, given, offset):
    X = offset_rows(given, offset).astype(given)
    assert assert_exact(X, X).dtype == np.float32
    assert_exact(np.asfortranarray(X), X)


@pytest.mark.parametrize(("given", "offset"), [pytest.param(*OFFSETS[0], marks=pytest.mark.doubles), *OFFSETS[1:]])
def test_rows_on_the_device_are_shifted_there(queue, given, offset):
    X = offset_rows(given, offset)
    with force_profile(fp64=given == "f8"):
        assert_exact(cl_array.to_device(queue, X), X)


def test_integers_take_an_origin_that_their_type_does_not_hold(queue):
    X, origin = WHOLE[:99].astype(np.uint32) % 7, np.array([-2.5, 3.25, 2.0**33])
    for given in X, cl_array.to_device(queue, X):
        rows, _ = seen(given, frame=Frame(origin, [], "single"))
        np.testing.assert_array_equal(rows, (X - origin).astype(np.float32))


def test_double_precision_shifts_only_what_it_would_round():
    X = offset_rows("i8", 2**62)
    assert assert_exact(X, X, precision="double").dtype == np.float64
    X = offset_rows("f8", 5e12)
    np.testing.assert_array_equal(seen(X, "double")[0], X)


def test_a_memmap_is_shifted_on_its_way(place, tmp_path):
    np.save(tmp_path / "rows.npy", X := offset_rows("f8", 5e12))
    assert_exact(np.load(tmp_path / "rows.npy", mmap_mode="r"), X)


def ordinary_tables(n_rows):
    rng, shape = np.random.default_rng(n_rows), (n_rows, 40)
    yield rng.normal(size=shape) + rng.uniform(-50, 50, 40)
    yield rng.lognormal(0, 3, shape)
    yield rng.poisson(rng.uniform(0.1, 900, 40), shape)
    yield rng.integers(0, 2, shape) * 1000.0
    yield np.ones(shape) / 10
    yield np.round(rng.normal(size=shape), 1) - np.round(rng.normal(size=shape), 1)  # equal but for their last bits
    yield np.arcsinh(np.minimum(rng.lognormal(9, 2, shape), 262143) / 150)


@pytest.mark.parametrize("n_rows", [20, 150, 1024])
def test_ordinary_data_needs_neither(n_rows):
    for number, X in enumerate(ordinary_tables(n_rows)):
        assert Survey().of(X, may_widen=True) == Frame(None, [], "single"), number


@pytest.mark.parametrize(("value", "share"), [(0, 0.7), (-9999, 0.1), (np.nan, 0.6), (1e13, 0.01)])
def test_wild_and_missing_values_do_not_move_the_origin(value, share):
    X = blobs(5000, np.float64) / 50 + [0, 5e6, 0]
    X[np.random.default_rng(0).random(5000) < share, 1] = value
    with open_shards(CheckedTable(X, allow_nan=True), None, "single", frame=Survey()) as shards:
        assert shards.dtype == np.float32
        np.testing.assert_allclose(shards.table.origin, [0, 5e6, 0], rtol=0, atol=0.1)


def test_rows_without_weight_do_not_move_the_origin():
    X, weights = blobs(5000, np.float64), np.arange(5000) % 10 == 0
    X[weights] += 5e9
    np.testing.assert_allclose(seen(X, sample_weight=weights)[1].origin, 5e9, rtol=0, atol=5)


def far_apart(n_rows=3000, n_groups=2, apart=1e8):
    X = blobs(n_rows, np.float64)
    X[:, 1] += apart * (np.arange(n_rows) % n_groups)
    return X


@pytest.mark.doubles
@pytest.mark.parametrize("apart", [1e7, 1e9, 1e12])
@pytest.mark.parametrize(("n_rows", "n_groups"), [(12, 2), (3000, 3), (2047, 2), (3000, 200)])
def test_tight_groups_far_apart_are_computed_in_double(n_rows, n_groups, apart):
    X = far_apart(n_rows, n_groups, apart)
    np.testing.assert_array_equal(seen(Named(X, NAMES), "auto")[0], X)


@pytest.mark.doubles
def test_a_small_far_group_is_enough():
    X = blobs(20_000, np.float64)
    X[7000:7400, 1] += 1e8
    assert seen(Named(X, NAMES), "auto")[1].frame.coarse == [1]


def test_an_origin_is_not_bought_with_the_digits_of_values_near_zero():
    X = blobs(3000, np.float64)
    X[300:] = 1e8 + 1e4 * X[300:]
    np.testing.assert_array_equal(seen(X)[0], X.astype(np.float32))


@pytest.mark.doubles
def test_single_precision_that_is_asked_for_gives_way_or_is_refused():
    X = Named(far_apart(), NAMES)
    with pytest.warns(PrecisionWarning, match="In column north, .* so double is used"):
        assert seen(X)[0].dtype == np.float64
    for precision in "auto", "single":
        with force_profile(fp64=False), pytest.raises(DeviceError, match=r"In column north, .* has no double"):
            seen(X, precision)


def test_what_is_negligible_may_be_lost():
    assert seen(far_apart() / 1e9, frame=Survey(negligible=1e-5))[0].dtype == np.float32


@pytest.mark.doubles
def test_a_model_that_cannot_be_shifted_takes_double_sooner():
    X = blobs(3000, np.float64) + 5e9
    np.testing.assert_array_equal(seen(Named(X, NAMES), "auto", Survey(shift=False))[0], X)


@pytest.mark.doubles
@pytest.mark.parametrize(("scale", "dtype"), [(1, np.float32), (1e20, np.float64), (1e-20, np.float64)])
def test_a_files_doubles_are_no_request_for_double(scale, dtype):
    X = blobs(3000, np.float64) * scale
    np.testing.assert_array_equal(seen(Named(X, NAMES), "auto")[0], X.astype(dtype))
    assert seen(X, "auto")[0].dtype == np.float64


@pytest.mark.doubles
def test_a_fits_frame_holds_for_any_later_rows():
    frame, X = Frame(np.array([7.0, 0, 0]), [], "single"), blobs(100, np.float64)
    np.testing.assert_array_equal(seen(X, frame=frame)[0], (X - [7, 0, 0]).astype(np.float32))
    np.testing.assert_array_equal(seen(Named(X, NAMES), "auto", replace(frame, precision="double"))[0], X)
    np.testing.assert_array_equal(seen(single := X.astype(np.float32), frame=frame)[0], single)


def test_a_bad_value_is_named_as_it_was_given():
    X = blobs(3000, np.float64) + np.array([9e14, 0, 0])
    X[1234, 1] = 2e14
    with pytest.raises(ValueError, match=r"2e\+14 in row 1234, column 1"):
        seen(X)
