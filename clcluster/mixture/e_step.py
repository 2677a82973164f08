"""The E-step: put the responsibilities for one chunk of rows on the device, from a model or from an initial assignment.

They exist for one chunk at a time, so device memory does not grow as rows x components. The kernel's variants:

e_step            any device and covariance type
e_step_centred    GPUs; full covariances in single precision, with few features, if the means are close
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
from clcluster.runtime import SEGMENT, Profile, Session
from clcluster.runtime.fragments import Instruction
from clcluster.runtime.kernel import Kernel
from clcluster.runtime.profile import ceil_div, power_of_two_below, round_up
from clcluster.shards import Block, Shard
from clcluster.shards.selfcheck import checked

# By the bytes of a real: how far below a row's greatest score a responsibility is dropped from sums, and underflows.
CUTOFFS = {4: (42, 104), 8: (84, 745)}

# Two kernels subtract one origin from the rows, and not each mean. They keep single precision only within these limits.
_MAX_OFFSET = 64  # from the origin to a mean, in standard deviations; a rougher instruction allows less
_FP16_MAX_DEVIATION = 2048  # in the feature's units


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


class Centring(NamedTuple):
    """The limits within which a kernel may work about one origin, and the fp16 instruction if it uses one."""

    kernel: str
    unit: Instruction | None
    max_offset: float
    max_deviation: float

    @classmethod
    def options(cls, shard: Shard, model: Model) -> list["Centring"]:
        """Those that suit the job's shape, the fastest first."""
        profile, limits, n = shard.session.profile, MixtureHeuristics.current(), shard.n_features
        if not (profile.gpu and model.full and shard.dtype.itemsize == 4):
            return []
        options, unit = [], profile.instruction("fp16")
        if unit and n >= limits.fp16_min_features and _lane_features(unit, n) <= limits.fp16_lane_features:
            options.append(cls("e_step_fp16", unit, _MAX_OFFSET / unit.roughness, _FP16_MAX_DEVIATION))
        if limits.centred_min_features <= n <= limits.centred_max_features[profile.many_registers]:
            options.append(cls("e_step_centred", None, _MAX_OFFSET, 1e30))
        return [option for option in options if option.kernel not in limits.ruled_out]

    def admits(self, spread: "_Spread") -> bool:
        units = spread.scaling[:, 1]
        within = spread.offset <= self.max_offset and spread.least_precision * self.max_deviation >= 1
        return bool(within and 1e-20 < units.min() <= units.max() < 1e20)


class _Spread(NamedTuple):
    """How a model lies about its origin."""

    scaling: Floats
    """Each feature's origin, and its unit: a power of two near its least deviation."""
    offset: float
    """The greatest from the origin to a mean, in standard deviations."""
    least_precision: float
    """One over the greatest deviation, in its feature's units."""

    @classmethod
    def of(cls, model: Model) -> "_Spread":
        origin, sizes = (model.weights @ model.means).astype(np.float32), np.abs(model.factors)
        units = 2.0 ** -np.ceil(np.log2(diagonals(sizes).max(axis=0)))
        offsets = np.einsum("ki,kij->kj", np.abs(model.means - origin) + units, sizes)
        return cls(np.column_stack([origin, units]), offsets.max(), (diagonals(sizes) * units).min())


class DeviceModel:
    """A model on a device, as packing.py lays it out. Unless the E-step works about one origin, `scaling` is None."""

    def __init__(self, shard: Shard, model: Model) -> None:
        session, dtype, profile, n = shard.session, shard.dtype, shard.session.profile, shard.n_features
        self.centring, scaling = Centring("", None, 0, 0), None
        if options := Centring.options(shard, model):
            spread = _Spread.of(model)
            if admitting := [option for option in options if option.admits(spread)]:
                self.centring, scaling = admitting[0], spread.scaling
        min_features = MixtureHeuristics.current().tensor_e_step_min_features[dtype.itemsize == 8]
        kind: PackKind = "full" if model.full else "diagonal"
        if scaling is not None:
            kind = "plain"
        elif model.full and _streaming_unit(profile, dtype) and n >= min_features:
            kind = "tensor"
        self.layout = pack_layout(profile, dtype.itemsize, n, kind)
        packs = self.layout.pack(model, dtype)
        self.scaling = None if scaling is None else session.write("mixture scaling", scaling.astype(dtype))
        self.packs, self.n_packs = session.write("packs", packs), len(packs)


def ruled_out(shard: Shard, model: Model) -> tuple[str, ...]:
    """The kernels that suit the job's shape, but whose limits the model's values exceed."""
    if not (options := Centring.options(shard, model)):
        return ()
    spread = _Spread.of(model)
    return tuple(option.kernel for option in options if not option.admits(spread))


def _case(shard: Shard, model: Model, keep_tiny: bool = False) -> EStepCase:
    n_components = min(len(model.weights), MAX_CHECKED_COMPONENTS)
    return EStepCase(shard.dtype, shard.n_features, n_components, model.full, ruled_out(shard, model), EStep)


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


def _lane_features(unit: Instruction, n_features: int) -> int:
    return ceil_div(n_features, unit.depth) * unit.own_depth


def _streaming_unit(profile: Profile, dtype: np.dtype[np.floating]) -> Instruction | None:
    """The instruction at full precision, if partners can share out four rows, and a tile is a whole number of steps."""
    unit = profile.instruction_for_reals(dtype.itemsize)
    return unit if unit and unit.partners <= 4 and unit.own_depth <= 2 and unit.depth <= unit.columns <= 16 else None


def _choose_kernel(shard: Shard, model: Model, packed: DeviceModel, keep_tiny: bool) -> _Variant:
    session, dtype, profile, layout = shard.session, shard.dtype, shard.session.profile, packed.layout
    heuristics = MixtureHeuristics.current()
    staged_bytes = min(heuristics.staged_bytes, profile.local_memory // 2)
    if packed.scaling is not None:
        unit = packed.centring.unit
        return _split_fp16(session, dtype, unit, packed, heuristics) if unit else _centred(shard, packed, staged_bytes)
    if unit := layout.unit:
        narrow = dtype.itemsize == 4 and shard.n_features <= heuristics.tensor_narrow_max_features
        lane_rows = 8 if narrow and unit.partners > 1 else 4
        n_strips = lane_rows // profile.vector_width(dtype)
        kernel = session.kernel("mixture/e_step_tensor", dtype, layout=layout, unit=unit, n_strips=n_strips)
        return _Variant(kernel, packed.packs, packed.n_packs, kernel.group_size // unit.partners * lane_rows)
    if profile.group_size >= 32 and not layout.full and min(model.means.shape) >= heuristics.wide_min_size:
        # The expanded form squares the factors and the differences separately, so neither may overflow or vanish.
        if (unit := _streaming_unit(profile, dtype)) and model.factors.max() <= MAX_DISTANCE[dtype.itemsize] ** 0.5:
            return _expanded(session, dtype, unit, model, packed, CUTOFFS[dtype.itemsize][keep_tiny])
        roomy = profile.local_memory >= 32 << 10
        group_size = min(256 if roomy else 128, power_of_two_below(profile.max_group_size))
        kernel = session.kernel("mixture/e_step_wide", dtype, layout=layout, first_group_size=group_size)
        return _Variant(kernel, packed.packs, packed.n_packs, 32 * profile.vector_width(dtype), kernel.group_size // 32)
    fitting = staged_bytes // (layout.size * dtype.itemsize)
    kernel = session.kernel("mixture/e_step", dtype, layout=layout, staged=min(64, fitting) if profile.gpu else 0)
    return _Variant(kernel, packed.packs, packed.n_packs)


def _centred(shard: Shard, packed: DeviceModel, staged_bytes: int) -> _Variant:
    session, n_pairs = shard.session, ceil_div(shard.n_features, 2)
    pack_bytes = 4 * round_up(2 + 2 * n_pairs * (n_pairs + 2), 4)  # see centred_pack.mako
    packs = session.buffer("mixture panels", packed.n_packs * pack_bytes)
    repack = session.kernel("mixture/pack_centred", shard.dtype, layout=packed.layout)
    staged = min(64, staged_bytes // pack_bytes)
    kernel = session.kernel("mixture/e_step_centred", shard.dtype, layout=packed.layout, staged=staged)
    repacking = (repack, packed.n_packs, (packed.packs, packed.scaling, packs))
    return _Variant(kernel, packs, packed.n_packs, 4 * kernel.group_size, extras=(packed.scaling,), repacking=repacking)


def _split_fp16(
    session: Session, dtype: np.dtype[np.floating], unit: Instruction, packed: DeviceModel, limits: MixtureHeuristics
) -> _Variant:
    n, n_panels = packed.layout.n_features, ceil_div(packed.n_packs, unit.columns)
    shape = {"layout": packed.layout, "unit": unit}
    n_steps = sum(j // unit.depth + 1 for j in range(n))
    panel_bytes = round_up(4 * (1 + n * unit.own_rows) * unit.columns, 128) + n_steps * 2 * unit.terms_bytes
    panels = session.buffer("mixture panels", n_panels * panel_bytes)  # see fp16_panel.mako
    # Two vectors of rows for each lane halve the reading of terms, where its registers can hold them and their sums.
    n_strips = 2 if 2 * _lane_features(unit, n) <= limits.fp16_lane_features and unit.own_columns <= 2 else 1
    repack = session.kernel("mixture/pack_fp16", dtype, **shape)
    kernel = session.kernel("mixture/e_step_fp16", dtype, **shape, n_strips=n_strips)
    group_rows, extras = kernel.group_size // unit.partners * 4 * n_strips, (packed.scaling,)
    min_ranges = ceil_div(n_panels, max(2, limits.fp16_cached_bytes // panel_bytes))
    repacking = (repack, n_panels * unit.columns, (packed.packs, packed.n_packs, packed.scaling, panels))
    return _Variant(kernel, panels, n_panels, group_rows, min_ranges=min_ranges, extras=extras, repacking=repacking)


def _expanded(
    session: Session, dtype: np.dtype[np.floating], unit: Instruction, model: Model, packed: DeviceModel, cutoff: int
) -> _Variant:
    panel = round_up(unit.partners * 64 // dtype.itemsize, unit.columns)
    n_panels, shape = ceil_div(len(model.weights), panel), {"layout": packed.layout, "unit": unit, "panel": panel}
    n_steps = ceil_div(2 * round_up(packed.layout.n_features, unit.depth // unit.own_depth), unit.depth)
    panel_bytes = 2 * panel * dtype.itemsize + n_steps * panel // unit.columns * unit.terms_bytes
    origin = session.write("mixture origin", np.einsum("k,kf->f", model.weights, model.means).astype(dtype))
    panels = session.buffer("mixture panels", n_panels * panel_bytes)  # see expanded_panel.mako
    repack = session.kernel("mixture/pack_expanded", dtype, **shape)
    kernel = session.kernel("mixture/e_step_expanded", dtype, **shape)
    extras = (origin, packed.packs, len(model.weights), cutoff)
    repacking = (repack, n_panels * panel, (packed.packs, packed.n_packs, origin, panels))
    return _Variant(
        kernel, panels, n_panels, kernel.group_size // unit.partners * 4, extras=extras, repacking=repacking
    )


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
