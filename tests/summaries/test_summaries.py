"""Medians, counts and histograms on the device, beside NumPy."""

import warnings

import numpy as np
import pytest

import clcluster
from clcluster.runtime import Session, force_profile
from clcluster.summaries import Level, Selection, extent, histograms, summarise
from clcluster.summaries.heuristics import SummaryHeuristics

DTYPES = pytest.mark.parametrize("dtype", [np.float32, pytest.param(np.float64, marks=pytest.mark.doubles)])


@pytest.fixture(autouse=True)
def _on_device(force):
    force(SummaryHeuristics, device_min_bytes=0, written_rows=700)


def awkward(n_rows, dtype):
    """Columns of both signs, of ties, far from zero, over the whole range, infinite, missing, and of both zeros."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    normal = rng.normal(size=n_rows)
    columns = [
        normal,
        np.where(rng.random(n_rows) < 0.5, 0, normal.round()),
        1 + info.eps * rng.integers(9, size=n_rows),
        np.sign(normal) * 10 ** rng.uniform(-30, np.log10(info.max) - 1, n_rows),
        np.where(rng.random(n_rows) < 0.6, np.inf, normal),
        np.where(rng.random(n_rows) < 0.8, np.copysign(np.nan, normal), normal),
        np.full(n_rows, np.nan),
        np.copysign(0, normal),
    ]
    return np.column_stack(columns).astype(dtype)


def check_summary(values, labels, samples, n_samples):
    levels = [Level(1, 0, False), Level(1, 0, True), Level(5, -0.5, False), Level(values.shape[1] - 1, 0, True)]
    found, present = summarise(values, labels, samples, n_samples, levels), np.unique(labels)
    np.testing.assert_array_equal(found.populations.labels, present)
    with warnings.catch_warnings(action="ignore"):  # of groups without values
        for place, label in enumerate(present):
            np.testing.assert_array_equal(found.populations.medians[place], np.nanmedian(values[labels == label], 0))
            for sample in range(n_samples):
                own = values[(labels == label) & (samples is None or samples == sample)]
                above = [np.sum(own[:, c] >= level if is_in else own[:, c] > level) for c, level, is_in in levels]
                assert (found.sizes[sample, place], found.n_above[sample, place].tolist()) == (len(own), above)
                np.testing.assert_array_equal(found.medians[sample, place], np.nanmedian(own, 0))


def groups(n_rows):
    """Unassigned rows, labels that nobody has, populations of one and two rows, and a sample without any."""
    rng = np.random.default_rng(1)
    labels = rng.choice([-1, 0, 3], n_rows, p=[0.1, 0.7, 0.2])
    labels[:3] = 5, 7, 7
    return labels, rng.choice([0, 1, 3], n_rows), 4


@DTYPES
@pytest.mark.parametrize("n_rows", [3, 4001])
def test_medians_are_exact(n_rows, dtype):
    values, (labels, samples, n_samples) = awkward(n_rows, dtype), groups(n_rows)
    check_summary(values, labels, samples, n_samples)
    check_summary(np.asfortranarray(values), labels, None, 1)


def test_the_host_gives_the_same_a_few_columns_at_a_time(force, monkeypatch):
    force(SummaryHeuristics, device_min_bytes=1 << 40, host_cells=3 * 4001)
    monkeypatch.setattr(Session, "kernel", pytest.fail)
    check_summary(awkward(4001, np.float64), *groups(4001))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("limit", "on_device"), [("2MB", True), ("1MB", False)])
def test_a_memory_limit_is_kept(limit, on_device, monkeypatch):
    asked, kernel = [], Session.kernel
    monkeypatch.setattr(Session, "kernel", lambda *given, **more: asked.append(given[1]) or kernel(*given, **more))
    with clcluster.context(memory_limit=limit):
        check_summary(awkward(50_000, np.float32), *groups(50_000))
    assert ("summaries/select_middles" in asked) == on_device


def test_an_array_needs_no_device(monkeypatch):
    monkeypatch.setenv("CLCLUSTER_DEVICE", "no such device")
    check_summary(awkward(300, np.float32), *groups(300))


def test_doubles_are_not_rounded_on_a_device_that_lacks_them():
    with force_profile(fp64=False):
        check_summary(awkward(500, np.float64), *groups(500))


def check_histograms(n_rows, dtype, offset=0):
    """The values lie well within their bins, so that rounding decides nothing."""
    rng = np.random.default_rng(0)
    values = (offset + rng.integers(-3, 24, (n_rows, 3)) + 0.5).astype(dtype)
    values[:2, 0], values[2:4, 2], numbers = [np.inf, -np.inf], np.nan, rng.integers(3, size=n_rows)
    for columns in [2, 0], [0]:
        steps, ends = np.floor(values[:, columns] - offset), offset + np.array([[0.0, 20]] * len(columns))
        is_missing = np.isnan(steps).any(axis=1)
        bins = np.where(is_missing, 20 ** len(columns), steps.clip(0, 19) @ 20 ** np.arange(len(columns))).astype(int)
        wanted = [np.bincount(bins[numbers == number], minlength=20 ** len(columns) + 1) for number in range(3)]
        counts, n_beyond = histograms(Selection.of(values, columns), ends, 20, numbers, 3)
        np.testing.assert_array_equal(counts.toarray(), wanted)
        assert n_beyond == np.sum(((steps < 0) | (steps > 19)).any(axis=1) & ~is_missing)
    first = Selection.of(values, [0])
    assert extent(first, offset + 1, offset + 9) == (offset + 1.5, offset + 8.5)
    assert extent(first, -1e307, 1e307) == (offset - 2.5, offset + 23.5)
    assert extent(first, offset + 30, offset + 40) == (np.inf, -np.inf)


@DTYPES
@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("min_bytes", [0, 1 << 40])
def test_histograms_count_every_row(dtype, offset, min_bytes, force):
    force(SummaryHeuristics, device_min_bytes=min_bytes)
    check_histograms(3001, dtype, offset)
