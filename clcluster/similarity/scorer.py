"""The launches on one device: the genes' terms, and from those the scores of blocks of pairs."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.runtime import Profile, Session
from clcluster.runtime.extended import split_into_floats
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.source import c_type
from clcluster.shards import CheckedTable
from clcluster.shards.blocks import Span, bad_value, load_block, take_rows
from clcluster.shards.magnitudes import LARGEST_VALUE, LEAST_PLAIN, check_row_sizes
from clcluster.similarity.heuristics import SimilarityHeuristics

# A step this many times smaller than a gene's largest counts as zero. Terms, and products of eight, stay finite.
_MAX_STEP_RATIO = 1e30
# Values that were equal before a few operations in double precision differ by up to this fraction of their size.
_RESIDUE = 4 * float(np.finfo(np.float64).eps)
_DOUBLE = np.dtype(np.float64)
_SCALED_EXPONENT = 40  # a gene's largest value is scaled to about 2^40, which leaves room for its smallest steps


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


def _square_width(profile: Profile, dtype: np.dtype[np.floating]) -> int:
    """The genes in one vector of terms, and along each side of a work-item's square of pairs."""
    return max(4, profile.vector_width(dtype))


class Terms:
    """A table's genes as the slopes and bends that scores are made of: see kernels_cl/similarity/terms.cl.

    They come in panels of `side`. Unless they are `resident`, a panel is computed again for each use.
    """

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
        # Steps are small differences of large values, so they are taken with all digits even for scores in single.
        wide: np.dtype[np.floating] = _DOUBLE if profile.fp64 else self._dtype
        table, rows = (self._table, genes) if profile.fp64 else Span.whole(_in_floats(session, self._table, genes))
        values = load_block(session, "genes", table, rows, wide).values
        tile = profile.tile_vectors * _square_width(profile, self._dtype)
        padded = round_up(len(genes), tile)  # the padding is constant genes
        terms = session.buffer(name, padded * 2 * n_steps * self._dtype.itemsize)
        states = session.buffer("gene states", padded)
        form = {"doubles": profile.fp64, "n_parts": table.n_features // (n_steps + 1), "term_tile": tile}
        kernel = session.kernel("similarity/terms", wide, term=c_type(self._dtype), GeneState=GeneState, **form)
        groups = ceil_div(padded, kernel.group_size)
        kernel(session.queue, groups, values, padded, n_steps, self._by_rms, _MAX_STEP_RATIO, _RESIDUE, terms, states)
        self.states[genes.start : genes.stop] = session.read(states, len(genes), np.uint8)
        return terms


def _in_floats(session: Session, table: CheckedTable, genes: range) -> CheckedTable:
    """These genes for a device without doubles, with each value as three floats that add up to it.

    Each gene is first scaled by a power of two into the range of a float, which changes none of its scores.
    """
    given = take_rows(session, table, np.arange(genes.start, genes.stop))
    sizes = np.fmax.reduce(np.abs(given.astype(np.promote_types(given.dtype, _DOUBLE))), axis=1)
    if len(refused := np.flatnonzero(sizes > LARGEST_VALUE[8])):
        raise bad_value(session, table, genes[int(refused[0])], _DOUBLE)
    check_row_sizes("X", sizes[:, None], LEAST_PLAIN[8], _DOUBLE, table.first_row + genes.start)
    with np.errstate(under="ignore"):
        scaled = np.ldexp(given.astype(_DOUBLE), _SCALED_EXPONENT - np.frexp(sizes)[1][:, None])
    return CheckedTable(split_into_floats(scaled, 3).reshape(len(genes), -1), allow_nan=True)


def panels(n_genes: int, side: int) -> list[range]:
    return [range(start, min(start + side, n_genes)) for start in range(0, n_genes, side)]


class Pairs(NamedTuple):
    """A block of the matrix: one panel of genes against another."""

    rows: range
    columns: range
    diagonal: bool = False
    """Whether rows and columns are the same genes."""

    @property
    def transposed(self) -> "Pairs":
        return Pairs(self.columns, self.rows, self.diagonal)

    @property
    def size(self) -> int:
        return len(self.rows) * len(self.columns)

    @property
    def n_distinct(self) -> int:
        """The pairs of different genes, each counted once."""
        return (self.size - len(self.rows)) // 2 if self.diagonal else self.size


class BlockTarget(NamedTuple):
    """Where a block is written: a buffer and, in elements, its start and the step from row to row."""

    buffer: cl.Buffer
    offset: int
    pitch: int


@dataclass(frozen=True)
class BlockScorer:
    session: Session
    dtype: np.dtype[np.floating]
    n_steps: int
    both_signs: bool
    row_terms: Terms
    column_terms: Terms

    def score_into(self, pairs: Pairs, target: BlockTarget, mirror: BlockTarget | None, undefined: float) -> cl.Event:
        """Queue the block's scores to `target`, and their transpose to `mirror`."""
        profile, limits = self.session.profile, SimilarityHeuristics.current()
        width = _square_width(profile, self.dtype)
        down, across = limits.squares_per_group_gpu if profile.gpu else limits.squares_per_group_cpu
        shape = {"width": width, "down": down, "across": across, "at_once": self._rows_at_once()}
        kernel = self.session.kernel("similarity/score", self.dtype, both_signs=self.both_signs, **shape)
        groups = ceil_div(len(pairs.columns), across * width), ceil_div(len(pairs.rows), down * width)
        rows = self.row_terms.panel(pairs.rows, "rows"), len(pairs.rows)
        columns = self.column_terms.panel(pairs.columns, "columns"), len(pairs.columns)
        flags = pairs.diagonal, mirror is not None
        return kernel(
            self.session.queue, groups, *rows, *columns, self.n_steps, undefined, *flags, *target, *(mirror or target)
        )

    def _rows_at_once(self) -> int:
        """As many as leave their sums in registers."""
        rows = 4 if self.session.profile.many_registers else 2
        return max(1, rows // (1 + self.both_signs) // (self.dtype.itemsize // 4))

    def score(self, pairs: Pairs, undefined: float) -> cl.Buffer:
        """The block in a scratch buffer. On the diagonal, only the scores from the diagonal rightwards."""
        target = self._scratch("scores", pairs)
        self.score_into(pairs, target, None, undefined)
        return target.buffer

    def score_with_transpose(self, pairs: Pairs, undefined: float) -> list[tuple[Pairs, cl.Buffer]]:
        """The whole block of a symmetric matrix and, unless it is its own, its transpose, in scratch buffers."""
        target = self._scratch("scores", pairs)
        mirror = target if pairs.diagonal else self._scratch("mirrored scores", pairs.transposed)
        self.score_into(pairs, target, mirror, undefined)
        return [(pairs, target.buffer), (pairs.transposed, mirror.buffer)][: 1 if pairs.diagonal else 2]

    def _scratch(self, name: str, pairs: Pairs) -> BlockTarget:
        return BlockTarget(self.session.buffer(name, pairs.size * self.dtype.itemsize), 0, len(pairs.columns))
