"""A table's genes on one device, in the form that a measure scores, and cut into panels."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeVar

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.validation import naming
from clcluster.runtime import Session
from clcluster.runtime.extended import split_into_floats
from clcluster.shards import CheckedTable
from clcluster.shards.blocks import Span, bad_value, load_block, take_rows
from clcluster.shards.magnitudes import LARGEST_VALUE, LEAST_PLAIN, check_row_sizes

T = TypeVar("T")

RESIDUE = 4 * float(np.finfo(np.float64).eps)
"""Values that were equal before a few operations in double precision differ by up to this fraction of their size."""
DOUBLE = np.dtype(np.float64)
_NOT_LOADED = 255
_SCALED_EXPONENT = 40  # a gene's largest value is scaled to about 2^40, which leaves room for its smallest steps


class GeneState(IntEnum):
    """Whether a gene has scores, or why not."""

    SCORED = 0
    MISSING = 1
    CONSTANT = 2
    UNEXPRESSED = 3
    """Not found by a kernel: the gene was filtered out beforehand."""


def panels(n_genes: int, side: int) -> list[range]:
    return [range(start, min(start + side, n_genes)) for start in range(0, n_genes, side)]


@dataclass(eq=False)
class GenePanels(ABC):
    """A panel has `side` genes. It is loaded when it is first used, while the device still works on the one before.

    Unless the panels are `resident`, it is loaded again for each use.
    """

    session: Session
    name: str
    table: CheckedTable
    dtype: np.dtype[np.floating]
    side: int
    resident: bool

    def __post_init__(self) -> None:
        self._held: dict[str, tuple[range, Any]] = {}
        self._states = np.full(self.table.n_rows, _NOT_LOADED, np.uint8)

    @property
    def states(self) -> NDArray[np.uint8]:
        """Each gene's GeneState. It loads the panels that no block has needed yet."""
        for genes in panels(self.table.n_rows, self.side):
            if self._states[genes.start] == _NOT_LOADED:
                self.panel(genes, "rows")
        return self._states

    def panel(self, genes: range, role: str) -> cl.Buffer:
        """What these genes' scores are made of. It stays valid until the next call with the same `role`."""
        return self.cached("panel", genes, role, self._compute)

    def cached(self, kind: str, genes: range, role: str, compute: Callable[[str, range], T], keep: bool = True) -> T:
        """`compute` fills buffers of the name that it is given. They are kept for each panel, or else for each role."""
        name = f"{self.name} {kind} {genes.start if keep and self.resident else role}"
        if name not in self._held or self._held[name][0] != genes:
            self._held[name] = genes, compute(name, genes)
        found: T = self._held[name][1]
        return found

    @abstractmethod
    def _compute(self, name: str, genes: range) -> cl.Buffer:
        """It also sets the genes' `_states`."""

    def _load(self, genes: range, wide: bool) -> tuple[cl.Buffer, np.dtype[np.floating], int]:
        """A block of the genes' values, with all their digits if `wide`; its type; and the parts of each value."""
        split = wide and not self.session.profile.fp64
        dtype: np.dtype[np.floating] = DOUBLE if wide and not split else self.dtype
        with naming(self.name):
            table, rows = Span.whole(_in_floats(self.session, self.table, genes)) if split else (self.table, genes)
            block = load_block(self.session, "genes", table, rows, dtype)
        return block.values, dtype, table.n_features // self.table.n_features


def _in_floats(session: Session, table: CheckedTable, genes: range) -> CheckedTable:
    """These genes for a device without doubles, with each value as three floats that add up to it.

    Each gene is first scaled by a power of two into the range of a float, which changes none of its scores.
    """
    given = take_rows(session, table, np.arange(genes.start, genes.stop))
    sizes = np.fmax.reduce(np.abs(given.astype(np.promote_types(given.dtype, DOUBLE))), axis=1)
    if len(refused := np.flatnonzero(sizes > LARGEST_VALUE[8])):
        raise bad_value(session, table, genes[int(refused[0])], DOUBLE)
    check_row_sizes("X", sizes[:, None], LEAST_PLAIN[8], DOUBLE, table.first_row + genes.start)
    with np.errstate(under="ignore"):
        scaled = np.ldexp(given.astype(DOUBLE), _SCALED_EXPONENT - np.frexp(sizes)[1][:, None])
    return CheckedTable(split_into_floats(scaled, 3).reshape(len(genes), -1), allow_nan=True)
