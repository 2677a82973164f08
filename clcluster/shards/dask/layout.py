"""Group a Dask array's chunks into parts, and give each part to a worker."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from clcluster.runtime.speed import soonest

_MAX_PART_BYTES = 16 << 30
_SLACK = 1.1  # a worker keeps up to this many times its share, rather than send chunks away


class Capacity(NamedTuple):
    speed: float
    host_memory: int | None


def lay_out(
    sizes: Sequence[int], holders: Sequence[Collection[str]], workers: Mapping[str, Capacity]
) -> list[tuple[str, list[int]]]:
    """Parts, as a worker and chunk numbers, in the order of their first chunks. `sizes` are the chunks' bytes."""
    shares = _share_out(sizes, holders, {name: worker.speed for name, worker in workers.items()})
    parts = [(name, part) for name in workers for part in _group(sorted(shares[name]), sizes, workers[name])]
    return sorted(parts, key=lambda part: part[1][0])


def _share_out(
    sizes: Sequence[int], holders: Sequence[Collection[str]], speeds: Mapping[str, float]
) -> dict[str, list[int]]:
    """Chunks stay with their holders as far as is fair, and the others go where they are done soonest."""
    shares: dict[str, list[int]] = {name: [] for name in speeds}
    loads, fair = dict.fromkeys(speeds, 0), _SLACK * sum(sizes) / sum(speeds.values())

    def give(chunk: int, name: str) -> None:
        shares[name].append(chunk)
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
    return shares


def _group(chunks: list[int], sizes: Sequence[int], worker: Capacity) -> Iterator[list[int]]:
    """A part is in its worker's memory whole, so it is kept small enough for Dask to spill the others."""
    limit = min(_MAX_PART_BYTES, worker.host_memory // 8) if worker.host_memory else _MAX_PART_BYTES
    part: list[int] = []
    n_bytes = 0
    for chunk in chunks:
        if part and n_bytes + sizes[chunk] > limit:
            yield part
            part, n_bytes = [], 0
        part.append(chunk)
        n_bytes += sizes[chunk]
    if part:
        yield part
