"""How many of its rows a device holds. Encoded rows stay there after the call, so that they cross only once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clcluster.runtime import Session
from clcluster.runtime.mapped import mapping_of
from clcluster.shards.blocks import Block, Span
from clcluster.shards.shard import Shard, held_bytes, row_capacity


class _KeptRows(NamedTuple):
    loaded_for: object
    """Whatever decides the blocks' rows and layout."""
    blocks: Sequence[Block]
    n_bytes: int


def place(session: Session, span: Span, dtype: np.dtype[np.floating], one_pass: bool) -> Shard:
    """For `one_pass`, holding the rows would gain nothing."""
    if shard := kept_shard(session, span, dtype):
        return shard
    (table, rows), profile, kept = span, session.profile, session.cache.kept_rows
    wanted, keeps = held_bytes(len(rows), table.n_features, dtype), _can_be_kept(span) and not table.takes_any_value
    # Whoever maps a large file wants no copy of it in the host's memory, which a CPU and an integrated GPU use.
    in_host_memory = not profile.gpu or profile.integrated
    mapped = in_host_memory and wanted > profile.scratch_bytes and mapping_of(table.values) is not None
    if mapped or (one_pass and not keeps):
        return Shard.of(session, [span], dtype, 0)
    capacity = row_capacity(profile, wanted)
    if keeps:
        kept.pop(table.values, None)
    if wanted + sum(other.n_bytes for other in list(kept.values())) > capacity:
        kept.clear()
    shard = Shard.of(session, [span], dtype, capacity)
    if keeps:
        session.detach(*(buffer for block in shard.held for buffer in (block.values, block.weights)))
        kept[table.values] = _KeptRows(_purpose(session, span, dtype), shard.held, min(wanted, capacity))
    return shard


def kept_shard(session: Session, span: Span, dtype: np.dtype[np.floating]) -> Shard | None:
    """The span's shard, if an earlier call has left its rows on the device."""
    table, rows = span
    kept = session.cache.kept_rows.get(table.values) if _can_be_kept(span) else None
    if kept is None or kept.loaded_for != _purpose(session, span, dtype):
        return None
    if any((block.has_missing and not table.allow_nan) or block.clipped for block in kept.blocks):
        return None  # loading them again deals with such rows as this table asks
    rest = rows[sum(block.n_rows for block in kept.blocks) :]
    return Shard(session, dtype, table.n_features, kept.blocks, [Span(table, rest)] if rest else [])


def _can_be_kept(span: Span) -> bool:
    """Weights are loaded with the rows, and some models have stricter limits for the values."""
    table = span.table
    return table.is_encoded and table.weights is None and table.least_row is None and table.gain == 1


def _purpose(session: Session, span: Span, dtype: np.dtype[np.floating]) -> object:
    return span.rows, dtype, session.profile
