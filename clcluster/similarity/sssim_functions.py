"""SSSim's public functions: their checks, their warning, and the names on their results."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
from scipy.sparse import csr_array

from clcluster.core.choices import Precision, Reference
from clcluster.core.columns import Named
from clcluster.core.errors import check_choice, collecting_warnings
from clcluster.estimator.tables import prepared_genes
from clcluster.runtime import DeviceSelector
from clcluster.runtime.arrays import on_host
from clcluster.runtime.selection import portable_settings
from clcluster.shards import CheckedTable, check_table
from clcluster.shards.dask.inputs import dask_rows, is_dask
from clcluster.shards.framing import wants_double
from clcluster.shards.table import column_names
from clcluster.similarity.comparison import GeneComparison, check_conditions, check_genes, compare
from clcluster.similarity.edges import find_edges
from clcluster.similarity.frames import labelled, names_of
from clcluster.similarity.matrix import fill_matrix
from clcluster.similarity.measures import ScoreSettings
from clcluster.similarity.neighbors import check_k, find_neighbors
from clcluster.similarity.panels import GeneState

Missing = Literal["auto", "raise", "skip"]
_THEIR_SCORES = "Their scores are {:g}."  # ends the warning about undefined genes


def sssim(
    X: Any,
    Y: Any = None,
    out: Any = None,
    *,
    reference: Reference = "first",
    missing: Missing = "auto",
    undefined: float = 0.0,
    device: DeviceSelector = None,
    precision: Precision = "auto",
) -> Any:
    """The shifting-and-scaling similarity of every gene of X with every gene of Y.

    Scores run from 0 to 1. Profiles that are shifted and scaled copies of each other score 1, negative scales
    included, and unrelated ones about 0.53. The score depends on the order of the columns.

    Parameters
    ----------
    X : array, DataFrame, Table, pyopencl array or Dask array of shape (n_genes, n_conditions)
        One gene to a row, with at least 3 conditions. Of a `Table`, the default columns are used.
    Y : like X, of shape (n_others, n_conditions), optional
        The genes to compare with. By default, those of X.
    out : array, memmap or pyopencl array of shape (n_genes, n_others), optional
        Filled and returned. A memmap may be larger than the memory of the device and of the host.
    reference : {"first", "rms"}, default="first"
        What a gene's steps between conditions are divided by. "first", its first step that is not zero, gives the
        published score. "rms", its root-mean-square step with the better of both signs, is steadier under noise.
    missing : {"auto", "raise", "skip"}, default="auto"
        Whether a gene with a NaN is an error, or is skipped as undefined. "auto" skips in a `Table`, and else raises.
    undefined : float, default=0.0
        The score of every pair with an undefined gene: one that is skipped, or constant. It may be NaN.
    device : str, Device, list or None, default=None
        Where to compute, such as "gpu" or "cpu". See `clcluster.context`.
    precision : {"auto", "single", "double"}, default="auto"
        Of the scores. "auto" is double for a float64 array, and single for anything else, a file's table included.
        Where doubles are slow or absent, those float64 scores are computed in single, to about 1e-5.

    Returns
    -------
    scores : array of shape (n_genes, n_others)
        Unless `out` is given, it is a DataFrame with the genes' names if X or Y is a DataFrame, and a lazy Dask array
        if either is a Dask array.
    """
    inputs = [prepared_genes(genes) for genes in ([X] if Y is None or Y is X else [X, Y])]
    settings = _settings(reference, missing, device, precision)
    if not isinstance(undefined, Real):
        raise TypeError(f"undefined must be a number or NaN, not {undefined!r}.")
    if out is None and any(map(is_dask, inputs)):
        return _lazy_matrix(inputs, settings, missing, undefined)
    tables = check_genes(*inputs)
    out_queue = None if out is None else _check_out(out, tables)
    with compare(tables, settings, dense=out is None, out_queue=out_queue) as comparison:
        if out_queue is not None and out.dtype != comparison.dtype:
            raise ValueError(f"out is a pyopencl array of {out.dtype}, but the scores are {comparison.dtype}.")
        _report_states(comparison, inputs, missing, _THEIR_SCORES.format(float(undefined)))
        scores = np.empty(comparison.shape, comparison.result_dtype) if out is None else out
        fill_matrix(comparison, scores, float(undefined))
    return scores if out is not None else labelled(scores, names_of(X), names_of(inputs[-1]))


def sssim_edges(
    X: Any,
    threshold: float,
    *,
    reference: Reference = "first",
    missing: Missing = "auto",
    device: DeviceSelector = None,
    precision: Precision = "auto",
) -> csr_array:
    """The pairs of genes i < j whose `sssim` score is at least `threshold`, without the dense matrix.

    Undefined pairs are never edges. If the edges would not fit in memory, a MemoryError gives their number.
    `reference`, `missing`, `device` and `precision` are as in `sssim`.

    Parameters
    ----------
    X : array, DataFrame, Table, pyopencl array or Dask array of shape (n_genes, n_conditions)
        One gene to a row, with at least 3 conditions.
    threshold : float
        The least score of an edge, from 0 to 1.

    Returns
    -------
    edges : scipy.sparse.csr_array of shape (n_genes, n_genes)
        The upper triangle, with sorted indices. Its attribute `genes` is a DataFrame's index, or else None.
    """
    settings, tables = _settings(reference, missing, device, precision), check_genes(X := prepared_genes(X))
    if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
        raise ValueError(f"threshold must be a number from 0 to 1, as scores are, not {threshold!r}.")
    with compare(tables, settings) as comparison:
        _report_states(comparison, [X], missing, "They have no edges.")
        edges = find_edges(comparison, threshold)
    edges.genes = names_of(X)
    return edges


def sssim_neighbors(
    X: Any,
    k: int,
    *,
    reference: Reference = "first",
    missing: Missing = "auto",
    device: DeviceSelector = None,
    precision: Precision = "auto",
) -> tuple[Any, Any]:
    """Each gene's `k` best other genes by their `sssim` score, without the dense matrix.

    Undefined pairs are never neighbours. `reference`, `missing`, `device` and `precision` are as in `sssim`.

    Parameters
    ----------
    X : array, DataFrame, Table, pyopencl array or Dask array of shape (n_genes, n_conditions)
        One gene to a row, with at least 3 conditions.
    k : int
        The number of neighbours, from 1 to n_genes - 1.

    Returns
    -------
    scores : array of shape (n_genes, k)
        The best first, and of equal scores the lower index. NaN where a gene has too few neighbours.
    indices : array of shape (n_genes, k)
        Row positions in X, or -1 beside a NaN. If X is a DataFrame, both results are DataFrames with its index.
    """
    settings, tables = _settings(reference, missing, device, precision), check_genes(X := prepared_genes(X))
    check_k(k, tables[0].n_rows)
    with compare(tables, settings, k=int(k)) as comparison:
        _report_states(comparison, [X], missing, "They have no neighbours.")
        scores, indices = find_neighbors(comparison, int(k))
    return labelled(scores.astype(comparison.result_dtype, copy=False), names_of(X)), labelled(indices, names_of(X))


def _settings(reference: Reference, missing: Missing, device: DeviceSelector, precision: Precision) -> ScoreSettings:
    check_choice("missing", missing, get_args(Missing))
    return ScoreSettings("sssim", device, precision, reference)


def _check_out(out: Any, tables: list[CheckedTable]) -> cl.CommandQueue | None:
    """The queue of an `out` that is on a device."""
    if not isinstance(out, np.ndarray | cl_array.Array):
        raise TypeError(f"out must be a NumPy array, a memmap or a pyopencl array, not {type(out).__name__}.")
    shape = tables[0].n_rows, tables[-1].n_rows
    if out.shape != shape or out.dtype.kind != "f":
        raise ValueError(f"out must hold floats in the shape {shape}, not {out.dtype} in the shape {out.shape}.")
    if isinstance(out, cl_array.Array):
        if not out.flags.c_contiguous:
            raise ValueError("out is a pyopencl array, so it must be C-contiguous.")
        return CheckedTable(out).queue
    if not out.flags.writeable:
        raise ValueError("out is read-only.")
    if np.ma.is_masked(out):
        raise ValueError("out has masked entries, which would hide their scores.")
    start, end = np.lib.array_utils.byte_bounds(out)
    if end - start < out.nbytes:
        raise ValueError("out is a view whose entries overlap.")
    if any(isinstance(table.values, np.ndarray) and np.shares_memory(out, table.values) for table in tables):
        raise ValueError("out shares memory with the input.")
    return None


def _report_states(comparison: GeneComparison, inputs: Sequence[Any], missing: Missing, consequence: str) -> None:
    for name, given, states in zip("XY", inputs, comparison.states, strict=False):
        raises = missing == "raise" or (missing == "auto" and not isinstance(given, Named))
        if raises and len(rows := np.flatnonzero(states == GeneState.MISSING)):
            names = names_of(given)
            gene = f"in row {rows[0]}" if names is None else f"{str(names[rows[0]])!r} (row {rows[0]})"
            others = f", and so do {len(rows) - 1:,} more" if len(rows) > 1 else ""
            raise ValueError(
                f"The gene {gene} of {name} has a missing value (NaN){others}. "
                "Pass missing='skip' to treat such genes as undefined."
            )
    comparison.warn_of_undefined(consequence)


def _lazy_matrix(inputs: Sequence[Any], settings: ScoreSettings, missing: Missing, undefined: float) -> Any:
    """The scores as a Dask array. A chunk of genes raises or warns once, and not again in each of its blocks."""
    from clcluster.shards.dask.mapping import map_pairs, map_rows

    tables, where = [_lazy_genes(given) for given in inputs], portable_settings(settings.device)
    check_conditions(tables[0], tables[-1])
    check = partial(_check_chunk, replace(settings, device=None), missing, undefined)
    checked = [
        map_rows(check, "genes", table.values, where, (table.n_features,), table.values.dtype, name)
        for name, table in zip("XY", tables, strict=False)
    ]
    double = wants_double(settings.precision, np.result_type(*(table.values.dtype for table in tables)))
    score = partial(_score_chunks, reference=settings.reference, undefined=undefined, precision=settings.precision)
    return map_pairs(score, "sssim", checked[0], checked[-1], where, np.dtype(np.float64 if double else np.float32))


def _check_chunk(settings: ScoreSettings, missing: Missing, undefined: float, genes: Any) -> Any:
    with compare(check_genes(genes), settings) as comparison:
        _report_states(comparison, [genes], missing, _THEIR_SCORES.format(float(undefined)))
    return genes


def _score_chunks(x: Any, y: Any, **options: Any) -> Any:
    with collecting_warnings():
        return sssim(x, y, missing="skip", **options)


def _lazy_genes(given: Any) -> CheckedTable:
    if is_dask(given):
        return CheckedTable(dask_rows(given, counted=True), columns=column_names(given))
    table = check_table(None, given, fitted=False, allow_nan=True)
    return CheckedTable(np.asarray(on_host(table.values)), columns=table.columns)
