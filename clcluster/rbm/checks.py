"""Checks of an RBM's rows, of the memory that training needs, and of its results."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from clcluster.core.memory import require_memory
from clcluster.core.types import Floats
from clcluster.rbm.contrastive_divergence import Schedule, UpdateRule
from clcluster.rbm.machine import Layer
from clcluster.shards import CheckedTable, check_table
from clcluster.shards.arguments import check_numbers
from clcluster.shards.capacity import RequiredBuffer
from clcluster.shards.deferred import SparseRows
from clcluster.shards.table import check_width

_MAX_SHUFFLED_ROWS = (1 << 32) - 1
_BYTES_PER_STEP = 2000  # the arguments of a Gibbs step's two launches, which are set once


def check_rows(estimator: Any, X: Any, *, fitted: bool, allow_nan: bool = False) -> CheckedTable:
    """As `check_table`, but for sparse matrices too. The estimator may be None, if not `fitted`."""
    if not sparse.issparse(X):
        return check_table(estimator, X, fitted=fitted, allow_nan=allow_nan)
    matrix = check_numbers(X, "X", accept_sparse="csr", ensure_all_finite=False, estimator=estimator)
    check_width(matrix.shape[1])
    if fitted:
        validate_data(estimator, matrix, reset=False, skip_check_array=True)
    return CheckedTable(SparseRows(matrix), allow_nan=allow_nan)


def check_training(
    table: CheckedTable, n_hidden: int, rule: UpdateRule, schedule: Schedule, n_chains: int
) -> list[RequiredBuffer]:
    """Refuse a fit that is too large for the host, and return the buffers that it needs on the device."""
    n_rows, n_visible, batch = table.n_rows, table.n_features, min(schedule.batch_size, table.n_rows)
    if schedule.shuffle and schedule.n_epochs and n_rows > _MAX_SHUFFLED_ROWS:
        raise ValueError(f"At most {_MAX_SHUFFLED_ROWS:,} rows can be shuffled, not {n_rows:,}. Use shuffle=False.")
    visible, hidden = Layer("binary", n_visible), Layer("binary", n_hidden)  # any type of unit has the same sizes
    weights = f"The weights of {n_visible:,} x {hidden.n_units:,} units", "Use fewer features or components."
    batches = f"Batches of {max(batch, n_chains):,} rows", "Use a smaller batch."
    require_memory(16 * n_visible * hidden.n_units, *weights)
    require_memory(8 * n_chains * hidden.n_units, *batches)
    require_memory(_BYTES_PER_STEP * rule.cd_steps, f"The launches of cd_steps={rule.cd_steps:,}", "Use fewer.")
    n_staged = (batch + (n_chains or batch)) * max(visible.pitch, hidden.pitch)
    return [RequiredBuffer(visible.pitch * hidden.pitch, *weights), RequiredBuffer(n_staged, *batches)]


def check_finite(result: Floats) -> Floats:
    """Units without bounds can grow from pass to pass, and so can their energies."""
    if not np.isfinite(result).all():
        row = np.isfinite(result).reshape(len(result), -1).all(axis=1).argmin()
        raise ValueError(
            f"The result overflows, first in row {row}: the weights are too large for these values and units. "
            "Standardise the data, or train with a lower learning_rate."
        )
    return result
