"""One device's share of the rows: held there, or streamed through it on every pass."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import pyopencl as cl

from clcluster.runtime import SEGMENT, Session
from clcluster.shards.blocks import Block, load_block
from clcluster.shards.table import Table

_MAX_BLOCK_ROWS = 1 << 30  # kernels number a block's rows in 32 bits, and its values in 64
_STREAMED_BLOCK_BYTES = 128 << 20


class Shard(ABC):
    def __init__(self, session: Session, table: Table, rows: range, dtype: np.dtype[np.floating]) -> None:
        self.session, self.table, self.rows, self.dtype = session, table, rows, dtype
        self.n_features = table.n_features

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Each block in turn. Queue all work on a block before asking for the next."""

    def chunks(self, max_segments: int) -> Iterator[Block]:
        """Each block in parts of at most `max_segments`, never more than two of them queued."""
        begun = False
        for block in self.blocks():
            for chunk in block.split(max_segments):
                if begun:
                    self.session.pace()
                begun = True
                yield chunk

    def _block_rows(self, block_bytes: int) -> list[range]:
        fitting = min(block_bytes, self.session.profile.max_allocation) // (self.n_features * self.dtype.itemsize)
        step = max(1, min(fitting, _MAX_BLOCK_ROWS) // SEGMENT) * SEGMENT
        return [self.rows[start : start + step] for start in range(0, len(self.rows), step)]


class ResidentShard(Shard):
    def __init__(
        self,
        session: Session,
        table: Table,
        rows: range,
        dtype: np.dtype[np.floating],
        name: str = "resident",
    ) -> None:
        super().__init__(session, table, rows, dtype)
        parts = enumerate(self._block_rows(session.profile.max_allocation))
        self.held = [load_block(session, f"{name} {number}", table, part, dtype) for number, part in parts]

    def blocks(self) -> Iterator[Block]:
        return iter(self.held)


class StreamedShard(Shard):
    """Two blocks take turns: one is uploaded while the kernels work on the other."""

    def blocks(self) -> Iterator[Block]:
        queue = self.session.queue
        last_use = [cl.enqueue_marker(queue)] * 2
        # A block's weights can take as much room as its values, so two blocks take at most a quarter.
        block_bytes = min(_STREAMED_BLOCK_BYTES, self.session.profile.memory // 16)
        for number, part in enumerate(self._block_rows(block_bytes)):
            queue.flush()
            last_use[number % 2].wait()
            yield load_block(self.session, f"streamed {number % 2}", self.table, part, self.dtype)
            last_use[number % 2] = cl.enqueue_marker(queue)
