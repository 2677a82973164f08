"""The sizes of the groups, the launches and the filter of a search for neighbours."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class NeighborHeuristics(Heuristics):
    # Smaller groups have tighter bounds, but each costs a distance for every query and half a leaf of padding.
    min_leaves_per_group: int = 3
    groups_per_root: float = 6  # times the square root of the rows
    sampled_rows_per_group: int = 32  # k-means finds the groups' centres in a sample
    kmeans_iterations: int = 4

    queries_per_compute_unit: int = 4096  # in one launch
    # Of the rows in one window. A GPU's work-item takes them one by one, and a CPU keeps them in its cache.
    max_window_values_gpu: int = 1 << 22
    max_window_values_cpu: int = 1 << 19
    result_scratch: int = 4  # scratch buffers' worth of neighbours that are on the device at a time

    filter_min_features: int = 12
    filter_min_work: float = 1 << 32  # queries x rows x features: it takes four more builds
    filter_prefetch_min_features: int = 65
