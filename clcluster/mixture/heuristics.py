"""The sizes at which a mixture changes its kernel variant, its method or its block size."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class MixtureHeuristics(Heuristics):
    """A pair holds the value for single precision, then for double."""

    # The E-step
    ruled_out: tuple[str, ...] = ()  # of the two kernels that subtract one origin from the rows, and not each mean
    centred_min_features: int = 10  # with fewer, the subtractions that it saves cost less than its repacking
    centred_max_features: tuple[int, int] = (16, 32)  # that a work-item holds with few registers, and with many
    fp16_min_features: int = 12  # fewer are quicker without tensor cores
    fp16_lane_features: int = 16  # more do not fit in a lane's registers; on NVIDIA's cards four lanes share a row
    fp16_cached_bytes: int = 96 << 10  # of parameters in one range, so that they stay in the L1 cache
    tensor_e_step_min_features: tuple[int, int] = (24, 14)  # with fewer, splitting and padding cost more than is gained
    tensor_narrow_max_features: int = 40  # up to which a lane has registers for eight rows in single precision
    wide_min_size: int = 24  # features, and components, from which diagonal covariances have kernels of their own
    staged_bytes: int = 24 << 10  # of parameters in local memory; more would lower occupancy
    probability_span: int = 32  # components that a work-group writes for predict_proba

    # The scatter
    tensor_scatter_min_features: tuple[int, int] = (56, 14)  # with fewer, the portable kernel is as quick
    sparse_min_features: int = 64  # from these two on, skipping rows gains more than it costs
    sparse_min_components: int = 8
    compact_features: tuple[int, int] = (32, 63)  # the least and the most at which listing each component's rows pays
    compact_min_work: int = 1 << 33  # rows x components x features^2; less does not repay the copy of the rows
    compact_max_density: float = 0.3  # the share of the responsibilities that are not negligible
    compact_rows_per_lane: int = 8  # that are staged at a time
    compact_spans: int = 2  # of 32 rows for each work-item, that a work-group takes
    slab_sizes: tuple[int, ...] = (32, 21, 16, 10, 4)  # components in a GPU's work-group; each size is a build
    slab_staging_cost: int = 3  # of staging a slab's rows, in components' worth of arithmetic
    partial_min_rows: int = 32  # one work-group adds up the partial sums, so each should cover more than a few rows
    partial_max_rows: int = 4096  # that a work-item adds plainly, before compensated sums take over
    cpu_split_segments: int = 8  # that stay in a core's cache while it goes through the components

    # The M-step
    device_m_step: bool = True  # on a large GPU, the host's M-step takes longer than a pass
    local_m_step_max_features: int = 64  # larger matrices are factorised in tiles, in global memory
    m_step_entries_per_group: int = 2048  # of such a matrix
    batch_max_work: int = 1 << 27  # multiply-adds in a pass that a GPU finishes before the host has checked the last
    batch_max_state: int = 1 << 12  # the same limit, on the numbers in the model
    batch_iterations: int = 16  # that are then queued between checks

    # A tied covariance as a difference (TotalCovariance). A smaller job does not repay the extra pass and its builds.
    difference_min_launches: float = 1 / 64  # the work of a pass
    difference_min_components: int = 4
    difference_min_features: int = 8
    difference_max_ratio: tuple[int, int] = (8, 256)  # of a column's variance to its tied one; more loses digits

    # Where single precision was only tried, a component beyond these limits has the fit repeated in double.
    single_min_steps: int = 256  # of rounding at its mean, in one deviation
    single_max_inflation: float = 1e4  # a column's variance, over what is left of it given the other columns

    # MixtureSearch (rounding.py). Unlike the others, this can change the answer.
    rounded_min_repeats: float = 0.1  # the fraction of rows whose value recurs, below which a column is continuous
