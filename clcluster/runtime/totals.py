"""Sums that accumulate on the device over many launches, and are read back once."""

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.runtime.profile import ceil_div
from clcluster.runtime.session import Session


class Totals:
    """`size` compensated sums. Every one must be added to before they are read."""

    def __init__(self, session: Session, dtype: np.dtype[np.floating], size: int, name: str = "totals") -> None:
        self._session, self._dtype, self._size = session, dtype, size
        self._kernel = session.kernel("runtime/add_partial_sums", dtype)
        self.buffer = session.buffer(name, 2 * size * dtype.itemsize)
        self._begun: set[int] = set()

    def clear(self) -> None:
        self._begun.clear()

    def add(self, partial_sums: cl.Buffer, n_rows: int, n_columns: int, first: int = 0) -> cl.Event:
        """Add the column sums of the matrix `partial_sums` to the totals from number `first` on."""
        span = min(32, self._kernel.group_size)
        while span > 1 and n_columns < 4 * span * self._session.profile.compute_units:
            span //= 2
        fresh = first not in self._begun
        self._begun.add(first)
        arguments = (partial_sums, n_rows, n_columns, span, self.buffer, first, fresh)
        return self._kernel(self._session.queue, ceil_div(n_columns, span), *arguments)

    def read(self, part: range | None = None) -> NDArray[np.float64]:
        """All the totals, or those of some consecutive numbers."""
        part = part or range(self._size)
        pairs = self._session.read(self.buffer, (len(part), 2), self._dtype, first=2 * part.start)
        sums: NDArray[np.float64] = np.add(pairs[:, 0], pairs[:, 1], dtype=np.float64)
        return sums


def write_totals(session: Session, dtype: np.dtype[np.floating], sums: NDArray[np.float64]) -> cl.Buffer:
    """Sums from the host, as the (high, low) pairs that a Totals holds."""
    high = sums.astype(dtype)
    return session.write("totals", np.stack([high, (sums - high).astype(dtype)], axis=-1))
