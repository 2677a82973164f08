"""One device's rows: held there, streamed through it on every pass, or some of each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, cycle
from typing import NamedTuple, Self

import numpy as np
import pyopencl as cl

from clcluster.core.errors import DeviceMemoryError
from clcluster.runtime import SEGMENT, Profile, Session
from clcluster.runtime.profile import ceil_div
from clcluster.shards.blocks import Block, Span, load_blocks
from clcluster.shards.framing import DeviceInfo
from clcluster.shards.heuristics import ShardHeuristics
from clcluster.shards.table import CheckedTable

_MAX_BLOCK_ROWS = 1 << 30  # kernels number a block's rows in 32 bits, and its values in 64


@dataclass(frozen=True)
class Shard:
    session: Session
    dtype: np.dtype[np.floating]
    n_features: int
    held: Sequence[Block] = ()
    streamed: Sequence[Span] = ()
    """The rows that follow the held ones."""

    @classmethod
    def of(
        cls,
        session: Session,
        spans: Sequence[Span],
        dtype: np.dtype[np.floating],
        capacity: float = np.inf,
        name: str = "resident",
    ) -> Self:
        """Hold the first rows, as many as take `capacity` bytes, and stream the rest."""
        n_features, held, streamed = spans[0].table.n_features, [], []
        segment_bytes = held_bytes(SEGMENT, n_features, dtype)
        for table, rows in spans:
            n_segments = int(min(ceil_div(len(rows), SEGMENT), max(0, capacity / segment_bytes)))
            capacity -= n_segments * segment_bytes
            held.append(Span(table, rows[: n_segments * SEGMENT]))
            streamed.append(Span(table, rows[n_segments * SEGMENT :]))
        names = (f"{name} {number}" for number in count())
        blocks = list(load_blocks(session, names, _cut(held, dtype, session.profile.max_allocation), dtype))
        return cls(session, dtype, n_features, blocks, [span for span in streamed if span.rows])

    @classmethod
    def streaming(cls, session: Session, table: CheckedTable, dtype: np.dtype[np.floating]) -> Self:
        """The whole table, with nothing held."""
        return cls(session, dtype, table.n_features, streamed=[Span.whole(table)])

    @property
    def n_rows(self) -> int:
        return sum(block.n_rows for block in self.held) + sum(len(span.rows) for span in self.streamed)

    @property
    def is_one_block(self) -> bool:
        return len(self.held) == 1 and not self.streamed

    def blocks(self) -> Iterator[Block]:
        """Each block in turn. Queue all work on a block before asking for the next."""
        yield from self.held
        if self.streamed:
            yield from self.stream(self.cut(self.streamed))

    def chunks(self, max_segments: int) -> Iterator[Block]:
        """Each block in chunks of at most `max_segments`, never more than two of them queued."""
        begun = False
        for block in self.blocks():
            for chunk in block.split(max_segments):
                if begun:
                    self.session.throttle()
                begun = True
                yield chunk

    def cut(self, spans: Iterable[Span]) -> Iterator[Span]:
        """Cut the spans to the size of a streamed block."""
        profile, sizes = self.session.profile, ShardHeuristics.current()
        wanted = sizes.streamed_block_bytes_gpu if profile.gpu else sizes.streamed_block_bytes_cpu
        # A block's weights can take as much memory as its values, so two blocks take at most a quarter of it.
        return _cut(spans, self.dtype, min(wanted, profile.memory // 16, profile.max_allocation))

    def stream(self, spans: Iterable[Span]) -> Iterator[Block]:
        """Double buffering: one block is uploaded while the kernels work on the other."""
        queue = self.session.queue
        in_use = cl.enqueue_marker(queue)
        queue.flush()
        in_use.wait()
        for block in load_blocks(self.session, cycle(("streamed 0", "streamed 1")), spans, self.dtype):
            yield block
            before, in_use = in_use, cl.enqueue_marker(queue)
            queue.flush()
            before.wait()


def held_bytes(n_rows: int, n_features: int, dtype: np.dtype[np.floating]) -> int:
    """Beside its features, a row has a weight, and a distance while k-means++ runs."""
    return ceil_div(n_rows, SEGMENT) * SEGMENT * (n_features + 2) * dtype.itemsize


def row_capacity(profile: Profile, wanted: int) -> int:
    """The bytes for held rows: half of the memory, or less if `wanted` exceeds that and blocks must stream too."""
    return profile.memory // 2 if wanted <= profile.memory // 2 else profile.memory * 3 // 8


def _cut(spans: Iterable[Span], dtype: np.dtype[np.floating], block_bytes: int) -> Iterator[Span]:
    for table, rows in spans:
        fitting = block_bytes // (table.n_features * dtype.itemsize)
        step = max(1, min(fitting, _MAX_BLOCK_ROWS) // SEGMENT) * SEGMENT
        yield from (Span(table, rows[start : start + step]) for start in range(0, len(rows), step))


class RequiredBuffer(NamedTuple):
    """A buffer that the work cannot do without, however few rows it takes at a time."""

    n_reals: int
    what: str
    remedy: str


def check_capacity(
    required: Iterable[RequiredBuffer], dtype: np.dtype[np.floating], devices: Iterable[DeviceInfo]
) -> None:
    """Refuse a model that a device cannot hold, before any row is sent there."""
    smallest = min(devices, key=lambda device: device.profile.max_allocation)
    for n_reals, what, remedy in required:
        if (n_bytes := n_reals * dtype.itemsize) > smallest.profile.max_allocation:
            raise DeviceMemoryError(
                f"{what} need a buffer of {n_bytes:,} bytes in {dtype}, and {smallest.device} allows "
                f"{smallest.profile.max_allocation:,} in one. {remedy}"
            )
