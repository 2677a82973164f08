"""A second copy of a shard, stored row after row, for the kernels of a long fit that fetch single rows.

In a block, a row's features lie far apart, so fetching one row costs a GPU as much as fetching eight or more.
"""

import pyopencl as cl

from clcluster.nearest.centres import Centres
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import round_up
from clcluster.shards import Shard

COPY = "row-major rows"
"""The name of its buffer."""


def pays(shard: Shard, centres: Centres) -> bool:
    profile, limits = shard.session.profile, NearestHeuristics.current()
    if not (profile.gpu and centres.n_sets == 1) or centres.ties_last:
        return False
    large = centres.n_centres >= limits.row_major_min_centres and shard.n_features >= limits.row_major_min_features
    return large and has_room(shard)


def has_room(shard: Shard) -> bool:
    profile, share = shard.session.profile, NearestHeuristics.current().kept_memory
    return shard.is_one_block and _count_bytes(shard) <= min(share * profile.memory, profile.max_allocation)


def copy_row_major(shard: Shard) -> cl.Buffer:
    session, (block,) = shard.session, shard.held
    kernel, copy = session.kernel("nearest/copy_row_major", shard.dtype), session.buffer(COPY, _count_bytes(shard))
    kernel(session.queue, block.n_segments * SEGMENT // kernel.group_size, block.values, shard.n_features, copy)
    return copy


def _count_bytes(shard: Shard) -> int:
    return round_up(shard.n_rows, SEGMENT) * round_up(shard.n_features, 4) * shard.dtype.itemsize
