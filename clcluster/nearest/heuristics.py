"""The sizes that choose the kernels of a search, and their blocks."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class NearestHeuristics(Heuristics):
    # The approximate argmin takes two more builds, and a GPU needs many rows to fill it.
    approximate_min_work: int = 1 << 24  # rows x sets x centres x features
    approximate_min_rows_per_compute_unit: int = 32

    # Which approximate kernel runs.
    fp16_min_features: int = 5  # fewer are quicker without tensor cores
    fp16_lane_features: int = 32  # that one lane holds in registers; on NVIDIA's cards, four lanes share a row
    filter_min_centres: int = 128  # with wider rows; for fewer, most of the filter's panel would be padding
    filter_max_candidates: float = 1 / 16  # of the centres: beyond that, a row's full search is quicker
    filter_group_size: int = 128
    filter_steps_ahead: int = 2  # that a lane fetches while it multiplies
    mma_min_features: int = 16
    narrow_max_features: int = 16  # a work-item holds its rows in registers
    narrow_max_features_many_registers: int = 40
    fp32_max_features: int = 1024  # a CPU rounds doubles to fp32, which scores them twice as fast
    fp32_min_centres: int = 48

    # One work-group takes all the fused sums of a set, and each sum scans every row, which a CPU soon feels.
    # A GPU stops where the approximate argmin starts, since that can break a near-tie differently.
    fused_max_sums: int = 1024
    fused_max_work_cpu: int = 1 << 21  # rows x sets x sums
    fused_max_work_gpu: int = 1 << 24

    kept_memory: float = 1 / 8  # of the device's, for each copy of the rows that a fit keeps: in fp16, or row-major
    row_major_min_centres: int = 256
    row_major_min_features: int = 16
    row_major_items_per_compute_unit: int = 4096  # that add up the rows

    centres_per_bound: int = 128  # that one work-group of prepare_centres.cl takes
    exact_max_rows_per_group: int = 2048
    max_rows_per_sort: int = 2048  # a run, which a GPU sorts by label in local memory
    # A partial sum is not compensated, so it is kept short.
    max_rows_per_partial: int = 4096
    max_runs_per_partial: int = 64
