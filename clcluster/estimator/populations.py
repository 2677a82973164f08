"""The size and the medians of each population of rows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from clcluster.core.types import Floats, Integers

_ROWS_WORTH_A_THREAD = 1000


@dataclass(frozen=True)
class Populations:
    """One entry for each label that some row has, in the order of the labels."""

    labels: Integers
    sizes: Integers
    medians: Floats  # populations x columns

    @classmethod
    def of(cls, values: Floats, labels: Integers) -> Self:
        present, sizes = np.unique(labels, return_counts=True)
        # NumPy sorts 8- and 16-bit integers in linear time.
        order = np.argsort((labels - present[0]).astype(np.min_scalar_type(np.ptp(present))), kind="stable")
        with ThreadPoolExecutor() as pool:
            each = pool.map if sizes.mean() >= _ROWS_WORTH_A_THREAD else map
            medians = list(each(partial(_medians, values), np.split(order, np.cumsum(sizes)[:-1])))
        return cls(present, sizes, np.array(medians))

    @property
    def shares(self) -> Floats:
        return np.asarray(self.sizes / self.sizes.sum())


def _medians(values: Floats, rows: Integers) -> Floats:
    """By a vectorised selection along contiguous columns, which is several times as quick as np.median."""
    if values.flags.c_contiguous:
        taken = values.take(rows, axis=0).T
    else:  # `take` would first copy the whole array
        taken = np.array([column[rows] for column in values.T])
    columns = np.ascontiguousarray(taken, np.result_type(values.dtype, np.float32))
    with np.errstate(invalid="ignore", over="ignore"):
        if np.isnan(columns.sum()):
            present = (column[~np.isnan(column)] for column in columns)
            return np.array([np.median(column) if len(column) else np.nan for column in present], columns.dtype)
    middle = len(rows) // 2
    columns.partition(middle)
    upper = columns[:, middle].copy()
    return upper if len(rows) % 2 else np.asarray((columns[:, :middle].max(axis=1) + upper) / 2)
