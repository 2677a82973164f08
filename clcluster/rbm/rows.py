"""The rows that a machine takes: those of every estimator, and sparse matrices too."""

from typing import Any

from scipy import sparse
from sklearn.utils.validation import validate_data

from clcluster.shards import CheckedTable, check_table
from clcluster.shards.arguments import check_numbers
from clcluster.shards.deferred import SparseRows
from clcluster.shards.table import check_width


def check_rows(estimator: Any, X: Any, *, fitted: bool, allow_nan: bool = False) -> CheckedTable:
    """As `check_table`. The estimator may be None, if not `fitted`."""
    if not sparse.issparse(X):
        return check_table(estimator, X, fitted=fitted, allow_nan=allow_nan)
    matrix = check_numbers(X, "X", accept_sparse="csr", ensure_all_finite=False, estimator=estimator)
    check_width(matrix.shape[1])
    if fitted:
        validate_data(estimator, matrix, reset=False, skip_check_array=True)
    return CheckedTable(SparseRows(matrix), allow_nan=allow_nan)
