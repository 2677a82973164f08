"""A large study's preparation and summaries, compared with NumPy in double precision."""

from collections.abc import Iterator

import numpy as np

from clcluster.check.comparison import Comparison, absolute
from clcluster.check.large import N_ROWS
from clcluster.core.choices import Precision
from clcluster.core.types import Floats
from clcluster.io import Logicle, Spillover, Table
from clcluster.io.curves import forward
from clcluster.summaries import Level, Selection, extent, histograms, summarise
from clcluster.summaries.heuristics import SummaryHeuristics
from clcluster.summaries.histograms import bins_of
from clcluster.workflow import read_study
from clcluster.workflow.heuristics import WorkflowHeuristics


def preparation(precision: Precision) -> Iterator[Comparison]:
    """Rows are decoded in single precision, whatever a fit then takes. The gates lie between the whole numbers."""
    rng, names = np.random.default_rng(0), ["FSC-A", "SSC-A", "FL1-A", "FL2-A", "FL3-A"]
    dyes = rng.normal(0, 50, (N_ROWS, 3)) + (rng.random((N_ROWS, 3)) < 0.3) * rng.lognormal(9, 0.7, (N_ROWS, 3))
    spillover = Spillover(names[2:], np.eye(3) + 0.2 * np.eye(3, k=1))
    stored = np.c_[rng.integers(1000, size=(N_ROWS, 2)), dyes @ spillover.matrix].astype(np.float32)
    gates, (x, y) = ["FSC-A > 99", "FSC-A, SSC-A in (-1,-1) (1201.5,-1) (-1,1201.5)"], stored[:, :2].T
    kept = (x > 99) & (x + y < 1200.5)
    linear = stored[kept, 2:] @ np.linalg.inv(spillover.matrix)
    table = Table(stored, names, markers=[""] * len(names))
    with WorkflowHeuristics.force(device_min_bytes=0):
        by_arcsinh = read_study(table, columns=names[2:], spillover=spillover, gate=gates, arcsinh=150)
        by_logicle = read_study(table, columns=names[2:], spillover=spillover, gate=gates, logicle=Logicle())
    yield Comparison("events kept", absolute(by_arcsinh.dropped, ~kept), 0)
    yield Comparison("arcsinh", absolute(by_arcsinh.values, forward(150, linear)), 1e-4)
    yield Comparison("logicle", absolute(by_logicle.values, forward(Logicle(), linear)), 1e-4)


def summaries(precision: Precision) -> Iterator[Comparison]:
    """One column is full of ties, and one has missing values."""
    rng = np.random.default_rng(0)
    values: Floats = rng.normal(0, 9, (N_ROWS, 3)).astype(np.float32 if precision == "single" else np.float64)
    values[:, 1], values[::7, 2] = values[:, 1].round(), np.nan
    labels, samples, ends = rng.integers(5, size=N_ROWS), rng.integers(3, size=N_ROWS), np.array([[-16.0, 16]] * 2)
    with SummaryHeuristics.force(device_min_bytes=0):
        found = summarise(values, labels, samples, 3, [Level(1, 0, True)])
        counts = histograms(Selection.of(values, [1, 1]), ends, 32, None, 1).counts.toarray()[0]
        reach = extent(Selection.of(values, [0]), -20, 20)
    each = [[values[(labels == label) & (samples == sample)] for label in range(5)] for sample in range(3)]
    pooled = [np.nanmedian(values[labels == label], axis=0) for label in range(5)]
    yield Comparison("medians", absolute(found.populations.medians, pooled), 0)
    yield Comparison("samples' medians", absolute(found.medians, [[np.nanmedian(c, 0) for c in s] for s in each]), 0)
    yield Comparison("counts", absolute(found.n_above[..., 0], [[sum(c[:, 1] >= 0) for c in s] for s in each]), 0)
    bins, near = bins_of(values[:, [1, 1]], ends, 32)[0], values[np.abs(values[:, 0]) <= 20, 0]
    yield Comparison("bins", absolute(counts, np.bincount(bins, minlength=len(counts))), 0)
    yield Comparison("extent", absolute(reach, [near.min(), near.max()]), 0)
