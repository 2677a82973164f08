"""The E-step: put the responsibilities for one chunk of rows on the device, from a model or from an initial assignment.

They exist for one chunk at a time, so device memory does not grow as rows x components. The kernel's variants:

e_step            any device and covariance type
e_step_wide       GPUs; diagonal covariances with many features and components
e_step_expanded   the same on tensor cores, as a GEMM
e_step_fp16       tensor cores; full covariances in single precision, as a split-fp16 GEMM, if the means are close
e_step_tensor     tensor cores; other full covariances, in 3xTF32 or fp64
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.mixture.model import MAX_DISTANCE, Floats, Model, diagonals
from clcluster.mixture.packing import PackKind, pack_layout
from clcluster.mixture.selfcheck import MAX_CHECKED_COMPONENTS, EStepCase
from clcluster.nearest import Centres, FusedAssign, NearestSearch
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.kernel import Kernel
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards import Block, Shard
from clcluster.shards.selfcheck import checked

# By the bytes of a real: how far below a row's greatest score a responsibility is dropped from sums, and underflows.
_CUTOFFS = {4: (42, 104), 8: (84, 745)}

# Split fp16 keeps single precision only within these limits.
FP16_MAX_OFFSET = 64  # from the origin to a mean, in standard deviations
FP16_MAX_DEVIATION = 2048  # in the feature's units


class Responsibilities(NamedTuple):
    """weight x responsibility = exp(score - row_max) x scale: see kernels_cl/mixture/responsibilities.mako."""

    scores: cl.Buffer
    n_scores: int
    row_max: cl.Buffer
    scale: cl.Buffer


class EStepOutput(NamedTuple):
    responsibilities: Responsibilities
    log_densities: cl.Buffer
    labels: cl.Buffer
    likelihoods: cl.Buffer
    """The weighted sum of the log-densities in each segment."""


@dataclass(frozen=True)
class _Variant:
    """A kernel that takes the arguments of e_step.cl, and then its `extras`."""

    kernel: Kernel
    packs: cl.Buffer
    """The model's own, or what `repacking` makes of them."""
    n_packs: int
    group_rows: int = SEGMENT
    group_ranges: int = 1
    """A work-group takes `group_rows` rows, and so many ranges of packs."""
    min_ranges: int = 1
    extras: tuple[object, ...] = ()
    repacking: tuple[Kernel, int, tuple[object, ...]] | None = None
    """A launch: its kernel, work-groups and arguments."""


class DeviceModel:
    """A model on a device, as packing.py lays it out. Unless the E-step is in split fp16, `fp16_scaling` is None."""

    def __init__(self, shard: Shard, model: Model) -> None:
        session, dtype, profile, n = shard.session, shard.dtype, shard.session.profile, shard.n_features
        heuristics = MixtureHeuristics.current()
        tensor_cores = bool(model.full and profile.gpu and profile.tensor_cores)
        scaling = _fp16_scaling(model) if _fp16_suits(shard, model) else None
        kind: PackKind = "full" if model.full else "diagonal"
        if scaling is not None:
            kind = "plain"
        elif tensor_cores and n >= heuristics.tensor_e_step_min_features[dtype.itemsize == 8]:
            kind = "tensor"
        self.layout = pack_layout(profile, dtype.itemsize, n, kind)
        packs = self.layout.pack(model, dtype)
        self.fp16_scaling = None if scaling is None else session.write("fp16 scaling", scaling.astype(dtype))
        self.packs, self.n_packs = session.write("packs", packs), len(packs)


def _fp16_suits(shard: Shard, model: Model) -> bool:
    profile, heuristics = shard.session.profile, MixtureHeuristics.current()
    able = bool(model.full and profile.gpu and profile.tensor_cores) and shard.dtype.itemsize == 4
    return able and heuristics.fp16_min_features <= shard.n_features <= heuristics.fp16_max_features


def _case(shard: Shard, model: Model, keep_tiny: bool = False) -> EStepCase:
    fp16 = _fp16_suits(shard, model) and _fp16_scaling(model) is not None
    n_components = min(len(model.weights), MAX_CHECKED_COMPONENTS)
    return EStepCase(shard.dtype, shard.n_features, n_components, model.full, fp16, EStep)


class EStep:
    """The E-step of one model, ready on a shard's device."""

    @checked(_case)
    def __init__(self, shard: Shard, model: Model, keep_tiny: bool = False) -> None:
        """With `keep_tiny`, responsibilities too small to change a sum are accurate too."""
        self._session, self._dtype = shard.session, shard.dtype
        self.model = packed = DeviceModel(shard, model)
        self.work_per_row = packed.n_packs * (packed.layout.size + 32)
        self.n_scores = packed.n_packs * packed.layout.members
        self._variant = _choose_kernel(shard, model, packed, keep_tiny)
        self.min_ranges = max(self._variant.group_ranges, self._variant.min_ranges)
        self._logsumexp = shard.session.kernel("mixture/logsumexp", shard.dtype)
        self.prepare()

    def prepare(self) -> None:
        """Convert the packs to the kernel's own layout, if it has one. Call this whenever they have changed."""
        if self._variant.repacking:
            kernel, groups, arguments = self._variant.repacking
            kernel(self._session.queue, groups, *arguments)

    def run(self, chunk: Block, keep_scores: bool) -> EStepOutput:
        """Fills in either the scores of the responsibilities, or the log-densities and labels."""
        session, variant, n_segments = self._session, self._variant, chunk.n_segments
        # Few rows cannot fill the device, so the components are split into ranges too.
        n_groups = n_segments * SEGMENT // variant.group_rows
        wanted = ceil_div(session.profile.compute_units * (6 if session.profile.gpu else 2), n_groups)
        packs_per_range = ceil_div(variant.n_packs, max(wanted * variant.group_ranges, variant.min_ranges))
        n_ranges = round_up(ceil_div(variant.n_packs, packs_per_range), variant.group_ranges)

        column_bytes = n_segments * SEGMENT * self._dtype.itemsize
        n_scores = self.n_scores if keep_scores else 0
        scores = session.buffer("scores", max(1, n_scores) * column_bytes)
        # The kernel's maxima, sums and bests. logsumexp.cl merges the ranges, and turns each sum into weight / sum.
        ranges = [session.buffer(name, n_ranges * column_bytes) for name in ("row max", "scale", "best")]
        per_row = session.buffer("densities", column_bytes), session.buffer("labels", column_bytes)
        likelihoods = session.buffer("likelihoods", n_segments * self._dtype.itemsize)

        inputs = (chunk.values, chunk.first_segment, variant.packs, variant.n_packs, packs_per_range)
        groups = (n_groups, n_ranges // variant.group_ranges)
        variant.kernel(session.queue, groups, *inputs, scores, n_scores, *ranges, *variant.extras)
        weights = (chunk.weights, chunk.first_segment)
        self._logsumexp(session.queue, n_segments, *weights, n_ranges, not keep_scores, *ranges, *per_row, likelihoods)
        return EStepOutput(Responsibilities(scores, n_scores, *ranges[:2]), *per_row, likelihoods)


def _fp16_scaling(model: Model) -> Floats | None:
    """Each feature's origin, and its unit: a power of two near its least deviation. None beyond the limits of fp16."""
    origin, sizes = (model.weights @ model.means).astype(np.float32), np.abs(model.factors)
    units = 2.0 ** -np.ceil(np.log2(diagonals(sizes).max(axis=0)))
    offsets = np.einsum("ki,kij->kj", np.abs(model.means - origin) + units, sizes)
    within = offsets.max() <= FP16_MAX_OFFSET and (diagonals(sizes) * units).min() * FP16_MAX_DEVIATION >= 1
    return np.column_stack([origin, units]) if within and 1e-20 < units.min() <= units.max() < 1e20 else None


def _choose_kernel(shard: Shard, model: Model, packed: DeviceModel, keep_tiny: bool) -> _Variant:
    session, dtype, profile, layout = shard.session, shard.dtype, shard.session.profile, packed.layout
    heuristics = MixtureHeuristics.current()
    if packed.fp16_scaling is not None:
        return _split_fp16(session, dtype, packed, heuristics.fp16_cached_bytes)
    if layout.kind == "tensor":
        n_tiles = 4 if dtype.itemsize == 4 and shard.n_features <= 40 else 2
        shape = {"layout": layout, "n_tiles": n_tiles, "tensor_cores": profile.tensor_cores}
        kernel = session.kernel("mixture/e_step_tensor", dtype, **shape)
        return _Variant(kernel, packed.packs, packed.n_packs, kernel.group_size * n_tiles // 2)
    if profile.group_size >= 32 and not layout.full and min(model.means.shape) >= heuristics.wide_min_size:
        # The expanded form squares the factors and the differences separately, so neither may overflow or vanish.
        if profile.tensor_cores and model.factors.max() <= MAX_DISTANCE[dtype.itemsize] ** 0.5:
            return _expanded(session, dtype, model, packed, _CUTOFFS[dtype.itemsize][keep_tiny])
        n_vecs = 2 if profile.many_registers and profile.local_memory >= 32 << 10 else 1
        kernel = session.kernel("mixture/e_step_wide", dtype, layout=layout, n_vecs=n_vecs)
        group_rows = 32 * n_vecs * profile.vector_width(dtype)
        return _Variant(kernel, packed.packs, packed.n_packs, group_rows, kernel.group_size // 32)
    fitting = min(heuristics.staged_bytes, profile.local_memory // 2) // (layout.size * dtype.itemsize)
    kernel = session.kernel("mixture/e_step", dtype, layout=layout, staged=min(64, fitting) if profile.gpu else 0)
    return _Variant(kernel, packed.packs, packed.n_packs)


def _split_fp16(session: Session, dtype: np.dtype[np.floating], packed: DeviceModel, cached_bytes: int) -> _Variant:
    layout, n, n_panels = packed.layout, packed.layout.n_features, ceil_div(packed.n_packs, 8)
    size, n_tiles = 8 + 16 * n + 128 * sum(j // 16 + 1 for j in range(n)), 4 if n <= 32 else 2
    panels = session.buffer("mixture panels", n_panels * size * dtype.itemsize)
    repack = session.kernel("mixture/pack_fp16", dtype, layout=layout, size=size)
    shape = {"layout": layout, "size": size, "n_tiles": n_tiles, "tensor_cores": session.profile.tensor_cores}
    kernel = session.kernel("mixture/e_step_fp16", dtype, **shape)
    group_rows, extras = kernel.group_size * n_tiles // 2, (packed.fp16_scaling,)
    min_ranges = ceil_div(n_panels, max(2, cached_bytes // (size * dtype.itemsize)))
    repacking = (repack, 8 * n_panels, (packed.packs, packed.n_packs, packed.fp16_scaling, panels))
    return _Variant(kernel, panels, n_panels, group_rows, min_ranges=min_ranges, extras=extras, repacking=repacking)


def _expanded(
    session: Session, dtype: np.dtype[np.floating], model: Model, packed: DeviceModel, cutoff: int
) -> _Variant:
    panel, n = 256 // dtype.itemsize, packed.layout.n_features
    n_panels, shape = ceil_div(len(model.weights), panel), {"layout": packed.layout, "panel": panel}
    origin = session.write("mixture origin", np.einsum("k,kf->f", model.weights, model.means).astype(dtype))
    panels = session.buffer("mixture panels", n_panels * panel * (2 + 8 * ceil_div(n, 4)) * dtype.itemsize)
    repack = session.kernel("mixture/pack_expanded", dtype, **shape)
    kernel = session.kernel("mixture/e_step_expanded", dtype, **shape, tensor_cores=session.profile.tensor_cores)
    extras = (origin, packed.packs, len(model.weights), cutoff)
    repacking = (repack, n_panels * panel, (packed.packs, packed.n_packs, origin, panels))
    return _Variant(kernel, panels, n_panels, kernel.group_size, extras=extras, repacking=repacking)


@dataclass(frozen=True)
class InitialAssignment:
    """The responsibilities of a start: all to the nearest centre or, given a seed, at random."""

    centres: Floats
    seed: int | None = None


class InitialEStep:
    """An InitialAssignment, ready on a shard's device."""

    def __init__(self, shard: Shard, assignment: InitialAssignment) -> None:
        self._session, self._dtype, self._seed = shard.session, shard.dtype, assignment.seed
        centres = Centres.of(assignment.centres)
        fused = assignment.seed is None and FusedAssign.suits(shard, centres)
        search = FusedAssign if fused else NearestSearch  # as in k-means
        self._search = search(shard, centres) if assignment.seed is None else None
        self._kernel = shard.session.kernel("mixture/initial_responsibilities", shard.dtype, at_random=not self._search)
        self.n_scores = len(assignment.centres)
        self.work_per_row = self._search.work_per_row if self._search else 256 * self.n_scores

    def run(self, chunk: Block) -> Responsibilities:
        session = self._session
        column_bytes = chunk.n_segments * SEGMENT * self._dtype.itemsize
        scores = session.buffer("scores", self.n_scores * column_bytes)
        row_max, scale = session.buffer("row max", column_bytes), session.buffer("scale", column_bytes)
        source = (self._search.labels(chunk),) if self._search else (self._seed, chunk.first_row)
        weights = (chunk.weights, chunk.first_segment)
        self._kernel(session.queue, chunk.n_segments, *weights, self.n_scores, *source, scores, row_max, scale)
        return Responsibilities(scores, self.n_scores, row_max, scale)
