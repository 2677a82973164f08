"""The rows that a machine takes: those of every estimator, and sparse matrices too."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from clcluster.shards import Table, check_table


class SparseRows:
    """A CSR matrix that passes for an array. Only the pieces on their way to a device are made dense."""

    ndim = 2

    def __init__(self, matrix: Any) -> None:
        self._matrix, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype
        self.size = self.shape[0] * self.shape[1]
        self.nbytes = self.size * self.dtype.itemsize
        self.strides = (self.shape[1] * self.dtype.itemsize, self.dtype.itemsize)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> Self:
        return self if isinstance(rows, slice) and rows == slice(0, len(self)) else type(self)(self._matrix[rows])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._matrix.toarray(), dtype)


def check_rows(estimator: Any, X: Any, *, fitted: bool, allow_nan: bool = False) -> Table:
    """As `check_table`. The estimator may be None, if not `fitted`."""
    if not sparse.issparse(X):
        return check_table(estimator, X, fitted=fitted, allow_nan=allow_nan)
    matrix = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X", estimator=estimator)
    if fitted:
        validate_data(estimator, matrix, reset=False, skip_check_array=True)
    return Table(SparseRows(matrix), allow_nan=allow_nan)
