"""Blocks of pairs of genes, and what scores them on one device."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyopencl as cl

from clcluster.runtime import Session
from clcluster.similarity.panels import GenePanels

Panels = TypeVar("Panels", bound=GenePanels)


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
class BlockScorer(ABC, Generic[Panels]):
    rows: Panels
    columns: Panels

    @property
    def session(self) -> Session:
        return self.rows.session

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return self.rows.dtype

    def score_into(self, pairs: Pairs, target: BlockTarget, mirror: BlockTarget | None, undefined: float) -> cl.Event:
        """Queue the block's scores to `target`, and their transpose to `mirror`."""
        return self._launch(pairs, (undefined, pairs.diagonal, mirror is not None, *target, *(mirror or target)))

    @abstractmethod
    def _launch(self, pairs: Pairs, block: tuple[Any, ...]) -> cl.Event:
        """`block` has the `block_parameters` of kernels_cl/similarity/squares.mako."""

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
