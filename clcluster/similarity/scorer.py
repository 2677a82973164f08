"""Scores blocks of pairs on one device."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from clcluster.runtime import Session
from clcluster.runtime.profile import ceil_div
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.terms import Terms, square_width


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
        width = square_width(profile, self.dtype)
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
