"""A table's genes on a device, as the slopes and bends that scores are made of. See kernels_cl/similarity/terms.cl."""

from enum import IntEnum

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.runtime import Profile, Session
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.source import c_type
from clcluster.shards import CheckedTable
from clcluster.shards.blocks import load_block

# A step this many times smaller than a gene's largest counts as zero. Terms, and products of eight, stay finite.
_MAX_STEP_RATIO = 1e30
# Values that were equal before a few operations in double precision differ by up to this fraction of their size.
_RESIDUE = 4 * float(np.finfo(np.float64).eps)


class GeneState(IntEnum):
    """Whether a gene has scores, or why not."""

    SCORED = 0
    MISSING = 1
    CONSTANT = 2


def describe_undefined(states: NDArray[np.uint8], consequence: str) -> str | None:
    """The one warning about complete genes that have no score, if there are any."""
    if not (n_constant := np.count_nonzero(states == GeneState.CONSTANT)):
        return None
    return (
        f"The score is undefined for {n_constant:,} of {len(states):,} genes, which are constant. "
        f"{consequence} Leave such genes out beforehand."
    )


def square_width(profile: Profile, dtype: np.dtype[np.floating]) -> int:
    """The genes in one vector of terms, and along each side of a work-item's square of pairs."""
    return max(4, profile.vector_width(dtype))


class Terms:
    """The genes come in panels of `side`. Unless they are `resident`, a panel is computed again for each use."""

    def __init__(
        self,
        session: Session,
        name: str,
        table: CheckedTable,
        dtype: np.dtype[np.floating],
        by_rms: bool,
        side: int,
        resident: bool,
    ) -> None:
        self._session, self._name, self._table, self._dtype = session, name, table, dtype
        self._by_rms, self._resident = by_rms, resident
        self._held: dict[str, tuple[range, cl.Buffer]] = {}
        self.states: NDArray[np.uint8] = np.empty(table.n_rows, np.uint8)
        for genes in panels(table.n_rows, side):
            self.panel(genes, "rows")

    def panel(self, genes: range, role: str) -> cl.Buffer:
        """The terms of these genes. They stay valid until the next call with the same `role`."""
        name = f"{self._name} terms {genes.start if self._resident else role}"
        if name not in self._held or self._held[name][0] != genes:
            self._held[name] = genes, self._compute(name, genes)
        return self._held[name][1]

    def _compute(self, name: str, genes: range) -> cl.Buffer:
        session, profile, n_steps = self._session, self._session.profile, self._table.n_features - 1
        # Steps are small differences of large values, so they are taken in double even for scores in single.
        wide: np.dtype[np.floating] = np.dtype(np.float64) if profile.fp64 else self._dtype
        values = load_block(session, "genes", self._table, genes, wide).values
        tile = profile.tile_vectors * square_width(profile, self._dtype)
        padded = round_up(len(genes), tile)  # the padding is constant genes
        terms = session.buffer(name, padded * 2 * n_steps * self._dtype.itemsize)
        states = session.buffer("gene states", padded)
        kernel = session.kernel("similarity/terms", wide, term=c_type(self._dtype), term_tile=tile, GeneState=GeneState)
        groups = ceil_div(padded, kernel.group_size)
        kernel(session.queue, groups, values, padded, n_steps, self._by_rms, _MAX_STEP_RATIO, _RESIDUE, terms, states)
        self.states[genes.start : genes.stop] = session.read(states, len(genes), np.uint8)
        return terms


def panels(n_genes: int, side: int) -> list[range]:
    return [range(start, min(start + side, n_genes)) for start in range(0, n_genes, side)]
