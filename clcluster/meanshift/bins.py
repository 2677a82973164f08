"""Bin seeding: seeds at the grid points that have rows near them, as in scikit-learn's get_bin_seeds."""

import numpy as np

from clcluster.core.errors import warn
from clcluster.meanshift.unique import unique_rows
from clcluster.meanshift.workspace import RowList, Workspace
from clcluster.shards import Block, CheckedTable


def bin_seeds(
    work: Workspace, table: CheckedTable, rows: Block, size: float, min_frequency: int
) -> CheckedTable | None:
    """The bins that hold enough rows, in order of first appearance; or None if the rows should be the seeds.

    The grid passes through the caller's zero, as in scikit-learn, and the seeds are relative to the table's origin.
    """
    if size == 0:
        return None
    bins, parents = work.session.buffer("seeds values", rows.values.size), work.uints("parents", rows.n_rows)
    # Bins are counted from an even one near the origin, so that ties round as they would from 0.
    origin = np.zeros(table.n_features) if table.origin is None else table.origin
    phases = np.fmod(origin, 2 * size)
    grid = (work.session.write("phases", phases.astype(work.dtype)), min(float(size), work.largest))
    work.run_each("bin", rows.n_rows, rows.values, rows.n_rows, table.n_features, *grid, bins)
    every = work.iota("active 0", rows.n_rows)
    firsts = unique_rows(work, "active 1", bins, rows.weights, every, parents, first=True)
    found = np.empty((firsts.n, table.n_features), work.dtype)
    work.read_rows(bins, firsts, found)

    if min_frequency > 1:
        parent_of = work.read_list(RowList(parents, rows.n_rows))
        frequencies = np.bincount(parent_of, table.weights)[work.read_list(firsts)] * table.mean_weight
        if frequencies.max() < min_frequency:
            raise ValueError(
                f"No bin of size {size:g} holds min_bin_freq={min_frequency} rows; the fullest has "
                f"{frequencies.max():g}. Lower min_bin_freq, or increase the bandwidth."
            )
        found = found[frequencies >= min_frequency]
    total = table.n_rows if table.weights is None else table.weights.sum() * table.mean_weight
    too_fine = np.spacing(np.abs(found).max()) > 0.25  # for the precision
    if len(found) == table.n_usable == total or too_fine:
        warn(f"Binning data failed with provided bin_size={size:f}, using data points as seeds.")
        return None

    # scikit-learn rounds its seeds to single precision. That is followed only where it does no harm.
    exact = found.astype(np.float64) * size - phases
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = table.shift((found + np.rint((origin - phases) / size)).astype(np.float32) * size)
    return CheckedTable(rounded if np.abs(rounded - exact).max() <= size / 100 else exact)
