"""Decide where a table's rows go."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from clcluster.core.choices import Precision
from clcluster.core.errors import warn
from clcluster.runtime import SEGMENT, DeviceSelector, Session, open_sessions
from clcluster.runtime.mapped import mapping_of
from clcluster.runtime.parallel import parallel_map
from clcluster.runtime.speed import divide, relative_speeds
from clcluster.shards.blocks import Span, take_rows
from clcluster.shards.capacity import RequiredBuffer, check_capacity
from clcluster.shards.framing import choose_frame
from clcluster.shards.origin import Frame
from clcluster.shards.shard import Shard, held_bytes, row_capacity
from clcluster.shards.shards import LocalShards, Shards
from clcluster.shards.survey import Survey
from clcluster.shards.table import CheckedTable


@contextmanager
def open_shards(
    table: CheckedTable,
    device: DeviceSelector,
    precision: Precision,
    *,
    one_pass: bool = False,
    one_device: bool = False,
    required: Sequence[RequiredBuffer] = (),
    frame: Survey | Frame | None = None,
) -> Iterator[Shards]:
    """Split the rows among the chosen devices by their speed. For `one_pass`, holding them would gain nothing.

    With a `frame`, the rows may be shifted to an origin or computed in double precision: see framing.py.
    """
    if table.on_cluster:
        from clcluster.shards.dask.driver import open_cluster

        with open_cluster(table, device, precision, one_pass, required, frame) as shards:
            yield shards
        return
    with open_sessions(device, table.queue) as sessions:
        if one_device and len(sessions) > 1:
            warn(f"This fit runs on one device, so of the {len(sessions)} chosen it uses {sessions[0].device}.")
            sessions = sessions[:1]
        table, dtype = choose_frame(table, precision, frame, sessions, partial(take_rows, sessions[0], table))
        check_capacity(required, dtype, sessions)
        ranges = divide(table.n_rows, relative_speeds(sessions, dtype), SEGMENT)
        busy = [session for session, rows in zip(sessions, ranges, strict=True) if rows]
        spans = [Span(table, rows) for rows in ranges if rows]
        yield LocalShards(
            table, parallel_map(busy, lambda number: _place(busy[number], spans[number], dtype, one_pass))
        )


def _place(session: Session, span: Span, dtype: np.dtype[np.floating], one_pass: bool) -> Shard:
    profile, wanted = session.profile, held_bytes(len(span.rows), span.table.n_features, dtype)
    # A CPU's memory is the host's, and whoever maps a large file wants no copy of it there.
    mapped = not profile.gpu and wanted > profile.scratch_bytes and mapping_of(span.table.values) is not None
    return Shard.of(session, [span], dtype, 0 if one_pass or mapped else row_capacity(profile, wanted))
