"""The fast first step of a search: a GEMM with an argmin epilogue, and a bound on its rounding error."""

from typing import Any

import numpy as np
import pyopencl as cl

from clcluster.nearest.centres import Centres
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards import Block, Shard

_CANDIDATE_RANGES = 31  # one for each bit of a negative label
# The tensor-core kernels have their own forms in prepare_centres.cl, and pad the features to a multiple.
_FORMS = {"fp16": ("fp16", 16), "mma": ("mma", 8)}


def _choose_variant(shard: Shard, centres: Centres) -> tuple[str, dict[str, Any]]:
    """The ending of a kernel's name, and its template values, which approx_argmin.mako explains."""
    profile, n_features, size = shard.session.profile, shard.n_features, shard.dtype.itemsize
    limits, euclidean, many = NearestHeuristics.current(), centres.metric == "euclidean", profile.many_registers
    if not profile.gpu:
        capacity = min(limits.fp32_max_features, profile.local_memory // 128)
        rounded = euclidean and size == 8 and n_features <= capacity and centres.n_centres >= limits.fp32_min_centres
        return "cpu", {"panel": 12 if many else 6, "block": 6, "fp32_capacity": capacity * rounded}
    if profile.tensor_cores and euclidean:
        if size == 4 and limits.fp16_min_features <= n_features <= limits.fp16_max_features:
            return "fp16", {"panel": 16, "n_blocks": ceil_div(n_features, 16), "tensor_cores": profile.tensor_cores}
        if n_features >= limits.mma_min_features:
            return "mma", {"panel": 256 // size, "tensor_cores": profile.tensor_cores}
    if n_features <= (limits.narrow_max_features_many_registers if many else limits.narrow_max_features):
        panel = 8 if many else 4
        staged = min(128, profile.local_memory // 2 // ((n_features + 1) * size)) // panel
        return "narrow", {"panel": panel, "block": panel, "n_features": n_features, "staged": staged}
    large = many and profile.local_memory >= 32 << 10
    return "wide", {"panel": 16, "block": 8 if large else 4, "slab": 16 if large and n_features > 128 else 8}


class ApproximateArgmin:
    """Labels the rows that it settles as surely as direct differences would. The ambiguous get a negative label."""

    def __init__(self, shard: Shard, centres: Centres, values: cl.Buffer) -> None:
        self._shard, self._centres, session, n_features = shard, centres, shard.session, shard.n_features
        self._variant, shape = _choose_variant(shard, centres)
        panel, rounded = shape["panel"], bool(shape.get("fp32_capacity"))
        self._dtype = dtype = np.dtype(np.float32) if rounded else shard.dtype
        self._kernel = session.kernel(f"nearest/approx_argmin_{self._variant}", dtype, **shape)
        form, multiple = ("rounded", 1) if rounded else _FORMS.get(self._variant, (centres.metric, 1))

        n_panels, per_bound = ceil_div(centres.n_centres, panel), NearestHeuristics.current().centres_per_bound
        n_padded, panels_per_range = n_panels * panel, ceil_div(n_panels, _CANDIDATE_RANGES)
        self.centres_per_range: int = panels_per_range * panel
        self._extras = () if session.profile.gpu else (panels_per_range, *[centres.scaling.scale] * rounded)
        n_bounds, n_terms = ceil_div(n_padded, per_bound), round_up(n_features, multiple) + 1
        panels = session.buffer("centre panels", centres.n_sets * n_padded * n_terms * dtype.itemsize)
        bounds = session.buffer("error bounds", centres.n_sets * n_bounds * 2 * dtype.itemsize)
        origin = session.write("origin", centres.scaling.origin.astype(shard.dtype))
        self._prepare = session.kernel("nearest/prepare_centres", dtype, form=form, panel=panel)
        given = (values, centres.n_centres, n_features, origin, centres.scaling.scale)
        self._preparation = ((n_bounds, centres.n_sets), *given, n_padded, per_bound, panels, bounds)

        tolerance = 2 * (n_features + 4) * np.finfo(dtype).eps if centres.metric == "euclidean" else 0
        typical = min(1 / 8, 0.7 / n_features**0.5)  # errors add up as a random walk: this is four deviations or more
        self._terms = (n_features, origin, tolerance, typical, panels, n_panels, bounds, n_bounds)

    def refresh_centres(self) -> None:
        """Call this before the first run, and whenever the buffer of the centres has changed."""
        self._prepare(self._shard.session.queue, *self._preparation)

    def run(self, chunk: Block, labels: cl.Buffer) -> None:
        session, kernel, n_sets = self._shard.session, self._kernel, self._centres.n_sets
        arguments, pitch = (chunk.values, chunk.first_segment, *self._terms, labels), chunk.n_segments * SEGMENT
        if self._variant == "fp16":
            # A work-group has as many rows as work-items, and converts them once for all of its sets.
            n_groups = pitch // kernel.group_size
            sets_per_group = max(1, min(n_sets, n_sets * n_groups // (16 * session.profile.compute_units)))
            groups = (n_groups, ceil_div(n_sets, sets_per_group))
            kernel(session.queue, groups, *arguments, self._centres.scaling.scale, n_sets, sets_per_group)
        elif self._variant == "mma":
            kernel(session.queue, (pitch // kernel.group_size, n_sets), *arguments)
        else:
            n_vectors = min(32, kernel.group_size) if self._variant == "wide" else kernel.group_size
            groups = (pitch // (n_vectors * session.profile.vector_width(self._dtype)), n_sets)
            kernel(session.queue, groups, *arguments, *self._extras)
