"""The sizes that choose a SOM's kernels and methods. Those of the BMU search are in NearestHeuristics."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class SOMHeuristics(Heuristics):
    separable_min_gain: float = 6  # times fewer units to visit, which pays for one more launch and a buffer
    # The features of a work-item in the update. Each block computes the weights again, which costs a CPU more than
    # register spills do.
    max_block_cpu: int = 31
    max_block_gpu: int = 3
    max_block_gpu_many_registers: int = 7
    update_items_per_compute_unit: int = 1024  # below this, several work-items split the units that one would visit
    fused_epochs_per_wait: int = 16  # these are quick, so the host queues several before it waits for the device
    pca_segments_per_group: int = 16
