"""Rows sorted into groups about centres, and cut into leaves: what a search prunes by."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.choices import NeighborMetric
from clcluster.core.types import Floats
from clcluster.nearest import Centres, Lloyd, NearestSearch
from clcluster.neighbors.heuristics import NeighborHeuristics
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.profile import power_of_two_below
from clcluster.runtime.tiling import PACKED_BLOCK_ROWS
from clcluster.shards import Block, CheckedTable, Shard
from clcluster.shards.blocks import Span, load_block
from clcluster.shards.lists import RowLists
from clcluster.shards.shards import LocalShards

_MAX_GROUPS = 1 << 14  # group_keys.cl has so many bits for them
_SAMPLE_SEED = 0x5EED5EED  # with a common one, the sample could follow rows that were drawn with it too
_CPU_LEAF, _GPU_PACK = 16, 2


@dataclass(frozen=True)
class Leaves:
    """A block's rows in leaves. kernels_cl/neighbors/fill_leaves.cl explains the buffers."""

    n_rows: int
    values: cl.Buffer
    indices: cl.Buffer
    shells: cl.Buffer
    lowest_indices: cl.Buffer
    extents: cl.Buffer
    """Each group's largest radius."""
    groups: NDArray[np.intp]
    """Each leaf's, ascending."""

    def __len__(self) -> int:
        return len(self.groups)


class MetricSpace(RowLists):
    """Rows as a metric compares them: for cosine and correlation, their directions, which have one more feature."""

    folder = "neighbors"

    def __init__(self, session: Session, dtype: np.dtype[np.floating], n_given: int, metric: NeighborMetric) -> None:
        self.metric, self.manhattan, self.angular = metric, metric == "manhattan", is_angular(metric)
        super().__init__(session, dtype, n_given + self.angular)
        self.leaf = PACKED_BLOCK_ROWS if self.profile.gpu else _CPU_LEAF
        self.pack = _GPU_PACK if self.profile.gpu else self.profile.vector_width(dtype)
        self.variant: dict[str, Any] = {"manhattan": self.manhattan, "leaf": self.leaf, "pack": self.pack}
        """The values of kernels_cl/neighbors/window.mako."""

    def on(self, session: Session) -> "MetricSpace":
        """The same, under the profile that a check has chosen."""
        return MetricSpace(session, self.dtype, self.n_features - self.angular, self.metric)

    def load(self, table: CheckedTable, rows: range) -> Block:
        """It is valid until the next call."""
        self.session.queue.finish()  # uploads have a queue of their own, and kernels may be using the last block
        block = load_block(self.session, "loaded", table, rows, self.dtype)
        if not self.angular:
            return block
        n_padded = block.n_segments * SEGMENT
        directions = self.reals("directions", n_padded * self.n_features)
        n_items = n_padded // self.profile.vector_width(self.dtype)
        self.run("normalise", n_items, block.values, table.n_features, self.metric == "correlation", directions)
        return replace(block, values=directions)

    def sample(self, block: Block, most: int) -> Floats:
        """Rows from all over the block, in an order that has no pattern."""
        chosen = np.random.default_rng(_SAMPLE_SEED).choice(block.n_rows, min(most, block.n_rows), replace=False)
        rows = np.empty((len(chosen), self.n_features), self.dtype)
        self.read_rows(block.values, self.write_list("order", chosen), rows)
        return rows

    def find_centres(self, block: Block, n_queries: int) -> Floats:
        """Those of the groups, by a few iterations of k-means. Few queries would not repay many groups."""
        limits = NeighborHeuristics.current()
        n_full = min(block.n_rows, n_queries) // (limits.min_leaves_per_group * self.leaf)
        n_groups = power_of_two_below(max(1, min(n_full, int(limits.groups_per_root * block.n_rows**0.5), _MAX_GROUPS)))
        rows = self.sample(block, n_groups * limits.sampled_rows_per_group)
        if n_groups == 1:
            return np.asarray(rows.mean(axis=0, keepdims=True, dtype=np.float64), self.dtype)
        table = CheckedTable(rows)
        shards = LocalShards(table, [Shard.of(self.session, [Span.whole(table)], self.dtype, name="sample")])
        centres = Lloyd(shards, rows[:n_groups]).run(limits.kmeans_iterations, 0).centres
        self.session.release("sample 0 values", "read")
        return _in_tree_order(centres).astype(self.dtype)

    def arrange(self, name: str, block: Block, centres: Floats) -> Leaves:
        """Sort the rows by their nearest centre and their distance from it. A group has whole leaves to itself."""
        session, n = self.session, block.n_rows
        search = NearestSearch(Shard(session, self.dtype, self.n_features, [block]), Centres.of(centres))
        radii, keys, counts = self.reals("radii", n), self.reals("keys", n), self.zeros("group sizes", len(centres))
        extents = self.zeros(f"{name} extents", len(centres))
        for chunk in search.chunks():
            rows = (block.values, chunk.first_segment * SEGMENT, chunk.n_rows, self.n_features)
            given = (search.labels(chunk), search.values)
            self.run_each(
                "group_keys", chunk.n_rows, *rows, *given, radii, keys, counts, extents, manhattan=self.manhattan
            )
        order = self.iota("order", n)
        if len(centres) > 1:  # otherwise the queries are too few to repay a sort
            self.sort_by_key(keys, None, order)

        groups, runs = _cut_into_leaves(session.read(counts, len(centres), np.uint32).astype(np.intp), self.leaf)
        n_places = len(groups) * self.leaf
        rows_out = self.reals(f"{name} leaves", n_places * self.n_features), self.uints(f"{name} indices", n_places)
        bounds = self.reals(f"{name} shells", 2 * len(groups)), self.uints(f"{name} lowest indices", len(groups))
        listed = (block.values, self.n_features, order.buffer, radii, session.write("runs", runs), n_places)
        self.run_each("fill_leaves", n_places, *listed, *rows_out, *bounds, leaf=self.leaf)
        return Leaves(n, *rows_out, *bounds, extents, groups)


def is_angular(metric: NeighborMetric) -> bool:
    return metric in ("cosine", "correlation")


def _cut_into_leaves(sizes: NDArray[np.intp], leaf: int) -> tuple[NDArray[np.intp], NDArray[np.uint32]]:
    """From the groups' sizes: each leaf's group, and its first place among the sorted rows with its number of rows."""
    n_leaves = (sizes + leaf - 1) // leaf
    groups = np.repeat(np.arange(len(sizes)), n_leaves)
    before = leaf * (np.arange(len(groups)) - (np.cumsum(n_leaves) - n_leaves)[groups])
    runs = np.column_stack([(np.cumsum(sizes) - sizes)[groups] + before, np.minimum(sizes[groups] - before, leaf)])
    return groups, runs.astype(np.uint32)


def _in_tree_order(centres: NDArray[np.float64]) -> NDArray[np.float64]:
    """So that centres which are near in the list are near in space. Their number is a power of two.

    Each run is sorted along the line between two of its members that lie far apart, and is then halved.
    """
    runs = centres[None]
    while runs.shape[1] > 2:
        ends = [runs[:, :1]]
        for _ in range(2):
            farthest = np.square(runs - ends[-1]).sum(axis=2).argmax(axis=1)
            ends.append(runs[np.arange(len(runs)), farthest][:, None])
        order = np.vecdot(runs - ends[1], ends[2] - ends[1]).argsort(axis=1, kind="stable")
        runs = runs[np.arange(len(runs))[:, None], order].reshape(2 * len(runs), -1, centres.shape[1])
    return runs.reshape(centres.shape)
