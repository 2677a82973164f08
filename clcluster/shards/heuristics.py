"""The sizes in which rows are moved, sampled and shared out."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class ShardHeuristics(Heuristics):
    streamed_block_bytes_gpu: int = 128 << 20  # in each of the two blocks through which a shard streams
    streamed_block_bytes_cpu: int = 16 << 20
    borrowed_bytes: int = 128 << 20  # that a CPU reads in place in one launch, so that Ctrl-C is prompt
    max_sample_rows: int = 1 << 20  # of a sample that stands in for rows which do not fit in one block

    max_partition_bytes: int = 16 << 30  # of the rows that one Dask task works on
    worker_load_slack: float = 1.1  # a Dask worker keeps up to this many times its fair share, rather than send chunks
    lazy_chunk_bytes: int = 128 << 20  # in one chunk of a lazy Dask result

    check_max_work: int = 1 << 28  # multiply-adds in the reference of a stage's check, if more than
    check_min_rows: int = 83  # this many rows allow it
    timed_rows_per_compute_unit: int = 2048  # when matrix units are timed beside the portable kernels
