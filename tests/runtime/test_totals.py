import math

import numpy as np
import pytest

from clcluster.runtime import force_profile, open_sessions
from clcluster.runtime.totals import Totals

SINGLE = np.dtype(np.float32)


@pytest.fixture(params=["cpu", "gpu"])
def session(request):
    with force_profile(kind=request.param), open_sessions(None) as (session,):
        yield session


def add(session, totals, parts, first=0):
    totals.add(session.write("parts", np.array(parts, SINGLE)), *np.shape(parts), first)


@pytest.mark.parametrize(("n_parts", "n_columns"), [(1, 1), (3, 5), (20_001, 2), (130, 67), (7, 20_011)])
def test_single_precision_parts_add_up_to_many_more_digits(session, n_parts, n_columns):
    parts = np.random.default_rng(0).lognormal(sigma=3, size=(n_parts, n_columns)).astype(SINGLE)
    totals = Totals(session, SINGLE, n_columns)
    add(session, totals, parts)
    np.testing.assert_allclose(totals.read(), [math.fsum(column) for column in parts.T.tolist()], rtol=1e-9)


def test_small_terms_outlive_a_large_one_across_launches(session):
    totals = Totals(session, SINGLE, 1)
    for term in [2.0**30, *[1.0] * 100, -(2.0**30)]:
        add(session, totals, [[term]])
    assert totals.read().tolist() == [100]


def test_ranges_are_summed_apart_and_clear_starts_afresh(session):
    totals = Totals(session, SINGLE, 3)
    for _ in range(2):
        totals.clear()
        add(session, totals, [[1, 2], [10, 20]])
        add(session, totals, [[5]], first=2)
        add(session, totals, [[100, 200]])
        assert totals.read().tolist() == [111, 222, 5]
