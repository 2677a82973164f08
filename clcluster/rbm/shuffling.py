"""Shuffle the rows for an epoch. The order is the same whether they are resident or streamed."""

from collections.abc import Iterator

import numpy as np
import pyopencl as cl

from clcluster.runtime.profile import ceil_div
from clcluster.shards import Block, CheckedTable, Shard
from clcluster.shards.blocks import Span, take_rows
from clcluster.shards.deferred import PickedRows


def shuffled(shard: Shard, table: CheckedTable, seed: int) -> Iterator[tuple[Block, cl.Buffer | None]]:
    """Blocks, each with the order to read it in. Rows that are not one resident block are gathered beforehand."""
    session, every = shard.session, range(table.n_rows)
    if shard.is_one_block:
        yield shard.held[0], _order(shard, session.queue, seed, every)
        return

    def gathered(positions: range) -> Span:
        queue, indices = session.staging.queue, np.empty(len(positions), np.uint32)
        cl.enqueue_copy(queue, indices, _order(shard, queue, seed, positions), is_blocking=False).wait()
        values = take_rows(session, table, indices) if table.on_device else PickedRows(table.values, indices)
        return Span.whole(CheckedTable(values, allow_nan=table.allow_nan, frame=table.frame, origin=table.origin))

    for block in shard.stream(gathered(span.rows) for span in shard.cut([Span(table, every)])):
        yield block, None


def _order(shard: Shard, queue: cl.CommandQueue, seed: int, positions: range) -> cl.Buffer:
    session, n_rows = shard.session, shard.n_rows
    kernel, order = session.kernel("rbm/permute", shard.dtype), session.buffer("order", 4 * len(positions))
    per_item, half_bits = 1 if session.profile.gpu else 256, max(2, ceil_div((n_rows - 1).bit_length(), 2))
    groups = ceil_div(len(positions), per_item * kernel.group_size)
    kernel(queue, groups, seed, n_rows, half_bits, positions.start, len(positions), per_item, order)
    return order
