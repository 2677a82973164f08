"""Lazy stand-ins for an array. Only the pieces on their way to a device are ever materialised."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clcluster.runtime.mapped import drop_pages, mapping_of
from clcluster.shards.origin import subtract_origin

_PICKED_AT_ONCE = 256


class Deferred:
    ndim = 2

    def __init__(self, shape: tuple[int, int], dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype, self.size = shape, dtype, shape[0] * shape[1]
        self.nbytes, self.strides = self.size * dtype.itemsize, (shape[1] * dtype.itemsize, dtype.itemsize)

    def __len__(self) -> int:
        return int(self.shape[0])


class SparseRows(Deferred):
    """The rows of a CSR matrix."""

    def __init__(self, matrix: Any) -> None:
        super().__init__(matrix.shape, matrix.dtype)
        self.matrix = matrix

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> Self:
        return self if isinstance(rows, slice) and rows == slice(0, len(self)) else type(self)(self.matrix[rows])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.matrix.toarray(), dtype)


class PickedRows(Deferred):
    """`values[indices]`."""

    def __init__(self, values: Any, indices: NDArray[np.integer]) -> None:
        super().__init__((len(indices), values.shape[1]), values.dtype)
        self._values, self._indices = values, indices

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> Self:
        return type(self)(self._values, self._indices[rows])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(pick_rows(self._values, self._indices), dtype)


class ShiftedRows(Deferred):
    """`values - origin`, as `dtype` and in the order of `values`."""

    def __init__(self, values: Any, origin: NDArray[np.float64], dtype: np.dtype[np.floating]) -> None:
        super().__init__(values.shape, dtype)
        self._values, self._origin, self.strides = values, origin, values.strides

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        shifted = subtract_origin(np.asarray(self._values), self._origin, self.dtype)
        drop_pages(self._values)
        return np.asarray(shifted, dtype)


def pick_rows(values: Any, indices: NDArray[np.integer]) -> NDArray[Any]:
    """`values[indices]`. Few of a memmap's pages are in the process at a time."""
    if mapping_of(values) is None:
        return np.asarray(values[indices])
    picked, order = np.empty((len(indices), values.shape[1]), values.dtype), np.argsort(indices)
    for start in range(0, len(order), _PICKED_AT_ONCE):
        places = order[start : start + _PICKED_AT_ONCE]
        rows = indices[places]
        picked[places] = values[rows]
        drop_pages(values[int(rows[0]) : int(rows[-1]) + 1])
    return picked
