"""Group a Dask array's chunks into partitions, and give each partition to a worker."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from clcluster.runtime.speed import soonest
from clcluster.shards.heuristics import ShardHeuristics


class WorkerCapacity(NamedTuple):
    speed: float
    host_memory: int | None


def lay_out(
    sizes: Sequence[int], holders: Sequence[Collection[str]], workers: Mapping[str, WorkerCapacity]
) -> list[tuple[str, list[int]]]:
    """Partitions, as a worker and chunk numbers, in the order of their first chunks. `sizes` are the chunks' bytes."""
    assigned = _assign_chunks(sizes, holders, {name: worker.speed for name, worker in workers.items()})
    partitions = [
        (name, partition) for name in workers for partition in _group(sorted(assigned[name]), sizes, workers[name])
    ]
    return sorted(partitions, key=lambda partition: partition[1][0])


def _assign_chunks(
    sizes: Sequence[int], holders: Sequence[Collection[str]], speeds: Mapping[str, float]
) -> dict[str, list[int]]:
    """Chunks stay with their holders as far as is fair, and the others go where they are done soonest."""
    assigned: dict[str, list[int]] = {name: [] for name in speeds}
    loads = dict.fromkeys(speeds, 0)
    fair = ShardHeuristics.current().worker_load_slack * sum(sizes) / sum(speeds.values())

    def give(chunk: int, name: str) -> None:
        assigned[name].append(chunk)
        loads[name] += sizes[chunk]

    surplus = []
    for chunk in (chunk for chunk, size in enumerate(sizes) if size):
        near = sorted(speeds.keys() & holders[chunk])
        if keeper := next((name for name in near if loads[name] + sizes[chunk] <= fair * speeds[name]), None):
            give(chunk, keeper)
        else:
            surplus.append((chunk, near))
    for chunk, near in surplus:
        names = [*near, *speeds]  # a holder wins a tie
        give(chunk, names[soonest([loads[name] for name in names], sizes[chunk], [speeds[name] for name in names])])
    return assigned


def _group(chunks: list[int], sizes: Sequence[int], worker: WorkerCapacity) -> Iterator[list[int]]:
    """A partition is in its worker's memory whole, so it is kept small enough for Dask to spill the others."""
    limit = ShardHeuristics.current().max_partition_bytes
    if worker.host_memory:
        limit = min(limit, worker.host_memory // 8)
    partition: list[int] = []
    n_bytes = 0
    for chunk in chunks:
        if partition and n_bytes + sizes[chunk] > limit:
            yield partition
            partition, n_bytes = [], 0
        partition.append(chunk)
        n_bytes += sizes[chunk]
    if partition:
        yield partition
