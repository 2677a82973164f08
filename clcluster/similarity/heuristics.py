"""The sizes of the blocks of pairs, and the fractions of memory that choose how they are kept."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class SimilarityHeuristics(Heuristics):
    steps_per_launch: int = 250_000_000  # along profiles or top-k lists, for each compute unit: well within a second
    squares_per_group_gpu: tuple[int, int] = (16, 8)  # down and across: see sssim.cl
    squares_per_group_cpu: tuple[int, int] = (4, 4)
    profile_span: int = 32  # the samples that a work-item copies into a tile
    # A correlation's steps are one multiply-add each, which is this many times quicker than a step of SSSim's.
    correlation_speed: int = 8
    gap_cost: int = 8  # in a pair's steps, for each gap and sample
    filter_min_work: float = 1 << 34  # pairs x samples: the fp16 prefilter takes four more builds
    filter_steps_ahead: int = 1  # that a lane fetches while it multiplies
    filter_group_size: int = 128
    recheck_group_size: int = 64  # a gene has few marks in a block
    filtered_blocks_per_wait: int = 8  # they are quick, and the device needs a queue of them while a panel is loaded
    # Of a device's memory. Panels that need more are computed again for each block, and lists go back to the host.
    resident_panels_fraction: float = 3 / 8
    resident_top_k_fraction: float = 1 / 8
    # Edges are fetched as they are found until they take this much of the host's free memory. The rest wait until
    # all have been counted, so that a refusal comes before the memory is spent.
    eager_edges_fraction: float = 1 / 8
