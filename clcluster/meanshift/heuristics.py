"""The sizes that choose mean shift's index, kernel variants and launch shapes."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class MeanShiftHeuristics(Heuristics):
    kd_max_features: int = 12  # beyond this, a seed outgrows the registers and boxes prune little: use the ball tree
    kd_leaf_size: int = 32  # points
    kd_items_per_unit: int = 8192  # work-items for each of a GPU's compute units; teams grow until there are as many

    ball_max_gpu_leaf_size: int = 64  # points; a work-item keeps their distances in registers
    ball_items_per_gpu_unit: int = 2048  # work-items; the leaves are partitioned until there are as many
    ball_items_per_cpu_unit: int = 4
    ball_min_check_interval: int = 32  # features between a seed's chances to abandon a leaf
    ball_max_checks: int = 16

    prefilter_min_work: int = 1 << 36  # pairs x features, to repay the build of two more kernels
    prefilter_waves: int = 4  # of work-groups, over which the uneven work that the prefilter leaves evens out
    prefilter_leaves_per_partition: int = 16  # of a branch

    round_work_per_gpu_unit: int = 2 * 10**8  # operations between merges of seeds: a few times the cost of a merge
    round_work_per_cpu_unit: int = 2 * 10**7

    merge_max_host_modes: int = 256  # so few modes are merged sooner on the host
    merge_max_rounds: int = 16  # on the device, where a chain of modes loses only one link a round
    label_tree_min_centres: int = 4096  # from here, a k-d tree finds the nearest centre sooner than brute force
