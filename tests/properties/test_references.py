"""Each algorithm against its NumPy reference, over row counts, types, layouts, widths and precisions."""

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from clcluster import RBM, BernoulliRBM, MeanShift
from clcluster.runtime import force_profile
from clcluster.shards import blocks
from tests.inputs.forms import LAYOUTS, ONLY_EXPECTED_WARNINGS, clustered, unchanged
from tests.meanshift.reference import assert_same_clusters, blobs, mean_shift
from tests.oracles import FIRST_OF_EACH, ORACLES, Case
from tests.oracles.case import DOUBLE_EPS, assert_within
from tests.rbm.reference import bits, parameters, plain_fit
from tests.reference import BIG_GPU

pytestmark = ONLY_EXPECTED_WARNINGS

# Around the edges of vectors (2 to 16 rows), of a GPU's tiles (64 and 128) and of segments (512).
EDGES = sorted({edge + step for edge in (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024) for step in (-1, 0, 1)})
DTYPES = [np.float32, np.float64, np.float16, np.longdouble, np.int64, np.int16, np.uint8, np.bool_]
# For these, each width and precision is a build. 13 is beyond mean shift's boxes, and 19 takes a mixture two blocks.
BUILT_BY_WIDTH = ("mixture", "meanshift")
WIDTHS = {
    "mixture": [3, 1, 19],
    "meanshift": [3, 13],
    "som": [3, 1, 2, 7, 33],
    "rbm": [3, 1, 15, 16, 33],
    "sssim": [3, 4, 9, 10, 33],
}


def seeded(n_examples, **others):
    return settings(
        max_examples=n_examples,
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
        **others,
    )


def row_counts(least=1):
    return st.sampled_from([n for n in EDGES if n >= least]) | st.integers(least, 700)


@st.composite
def cases(draw, name, widths, precisions):
    algorithm = name.split()[0]
    n_rows, n_features = draw(row_counts(2 if algorithm == "mixture" else 1)), draw(st.sampled_from(widths))
    dtype, seed = draw(st.sampled_from(DTYPES)), draw(st.integers(0, 1000))
    values, rng = clustered(n_rows, n_features, dtype, seed), np.random.default_rng(seed)
    precision = draw(st.sampled_from(precisions if n_features == 3 or algorithm not in BUILT_BY_WIDTH else ["single"]))
    if algorithm in ("som", "sssim") and values.dtype.kind == "f" and n_features > 1 and draw(st.booleans()):
        values[1:, 1:][rng.random((n_rows - 1, n_features - 1)) < 0.02] = np.nan
    weights = None
    if algorithm in ("mixture", "som", "meanshift") and draw(st.booleans()):
        weights = rng.integers(0, 3, n_rows) + (np.arange(n_rows) < 3)
    return Case(LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](values), values, precision, weights)


def compare(name, widths, options, precisions=("auto", "single", "double")):
    @options
    @given(cases(name, widths, precisions))
    def agrees(case):
        with unchanged(case.given, case.weights):
            ORACLES[name](case)

    agrees()


@pytest.mark.parametrize("name", FIRST_OF_EACH)
def test_each_algorithm(name):
    compare(name, [3], seeded(10))


@pytest.mark.thorough
@pytest.mark.parametrize("name", ORACLES)
def test_each_variant_at_several_widths(name):
    compare(name, WIDTHS[name.split()[0]], seeded(25))


@pytest.mark.thorough
@pytest.mark.parametrize("name", ORACLES)
def test_each_variant_with_a_gpus_kernels(name):
    """PoCL is slow to build these, so there are fewer."""
    algorithm = name.split()[0]
    with force_profile(**BIG_GPU):
        compare(name, [3] if algorithm in BUILT_BY_WIDTH else WIDTHS[algorithm], seeded(12), ["single"])


@pytest.mark.thorough
@seeded(12)
@given(row_counts(), st.integers(0, 1000))
def test_whole_climbs_in_double_precision(n_rows, seed):
    """Among so few distances of unrounded values, the odds of one within rounding of an edge are 1e-9."""
    X, bandwidth = blobs(n_rows, 3, seed=seed), 1.7
    model = MeanShift(bandwidth=bandwidth, seeds=X[-40:]).fit(X)
    expected = mean_shift(X, bandwidth, seeds=X[-40:])
    assert_same_clusters(model, expected, atol=(n_rows + 8) * DOUBLE_EPS * np.abs(X).max())


@pytest.mark.thorough
@seeded(20)
@given(row_counts(), st.sampled_from(WIDTHS["rbm"]), st.sampled_from([7, 16, 33, 512]), st.booleans())
def test_whole_epochs_in_double_precision(n_rows, n_features, batch_size, persistent):
    """Likewise for draws. At this rate an update does not magnify the errors before it, so they add."""
    X, common = bits(n_rows, n_features), {"learning_rate": 0.05, "batch_size": batch_size, "n_iter": 2}
    model = BernoulliRBM(5, random_state=0, **common) if persistent else RBM(5, shuffle=False, random_state=0, **common)
    expected, n_updates = plain_fit(model, X), 2 * -(-n_rows // batch_size)
    bound = n_updates * (batch_size + n_features + 16) * DOUBLE_EPS * max(1, np.abs(expected).max())
    assert_within(parameters(model.fit(X)), expected, bound, "parameters")


def _repeat_a_row(table, rows):
    """The last row of a part-filled segment is read from the place before it."""
    values = np.array(table.values)
    if len(values) > 512 and len(values) % 512:
        values[-1] = values[-2]
    return values[rows.start : rows.stop]


def _round_to_single(table, rows):
    return np.asarray(table.values[rows.start : rows.stop], np.float32)


@pytest.mark.thorough
@pytest.mark.parametrize("fault", [_repeat_a_row, _round_to_single])
@pytest.mark.parametrize("name", FIRST_OF_EACH)
def test_a_planted_fault_is_found(name, fault, monkeypatch):
    monkeypatch.setattr(blocks, "_pieces", lambda session, span, dtype: [fault(*span)])
    with pytest.raises(AssertionError, match=r"is off by|is wrong in"):
        compare(name, [3], seeded(100, phases=[Phase.generate]))
