"""The sizes of SSSim's blocks, and the fractions of memory that choose how they are kept."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class SimilarityHeuristics(Heuristics):
    steps_per_launch: int = 250_000_000  # along profiles or top-k lists, for each compute unit: well within a second
    squares_per_group_gpu: tuple[int, int] = (16, 8)  # down and across: see score.cl
    squares_per_group_cpu: tuple[int, int] = (4, 4)
    # Of a device's memory. Terms that need more are computed again for each block, and lists go back to the host.
    resident_terms_fraction: float = 3 / 8
    resident_top_k_fraction: float = 1 / 8
    # Edges are fetched as they are found until they take this much of the host's free memory. The rest wait until
    # all have been counted, so that a refusal comes before the memory is spent.
    eager_edges_fraction: float = 1 / 8
