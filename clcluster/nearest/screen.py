"""The fast first step of a search: dot products with a bound on their error, which settle most rows."""

from typing import Any

import numpy as np
import pyopencl as cl

from clcluster.nearest.centres import Centres
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards import Block, Shard

_CENTRES_PER_BOUND = 128
_TENSOR_FEATURES = range(5, 129)  # fewer are quicker without, and more do not fit in a warp's registers
_LEAST_PRODUCT_FEATURES = 16
_STRETCHES = 31  # the bits of a negative label
_MOST_ROUNDED_FEATURES, _LEAST_ROUNDED_CENTRES = 1024, 48
# The screens on tensor cores have their own forms in pack.cl, and take features in blocks.
_FORMS = {"screen_tensor": ("tensor", 16), "screen_product": ("product", 8)}


def _choose_kernel(shard: Shard, n_centres: int, metric: str) -> tuple[str, dict[str, Any]]:
    """A kernel's name, and its shape. `pack` centres are scored at a time, and followed in blocks of `members`."""
    profile, n_features, size = shard.session.profile, shard.n_features, shard.dtype.itemsize
    if not profile.gpu:
        room = min(_MOST_ROUNDED_FEATURES, profile.local_memory // 128)  # for doubles that are rounded to singles
        rounded = (metric, size) == ("euclidean", 8) and n_features <= room and n_centres >= _LEAST_ROUNDED_CENTRES
        return "screen_cpu", {"pack": 12 if profile.many_registers else 6, "members": 6, "room": room * rounded}
    if profile.tensor_cores and (metric, size) == ("euclidean", 4) and n_features in _TENSOR_FEATURES:
        return "screen_tensor", {"pack": 16, "n_blocks": ceil_div(n_features, 16), "tensor_cores": profile.tensor_cores}
    if profile.tensor_cores and metric == "euclidean" and n_features >= _LEAST_PRODUCT_FEATURES:
        return "screen_product", {"pack": 256 // size, "tensor_cores": profile.tensor_cores}
    if n_features <= (40 if profile.many_registers else 16):
        pack = 8 if profile.many_registers else 4
        staged = min(128, profile.local_memory // 2 // ((n_features + 1) * size)) // pack
        return "screen_narrow", {"pack": pack, "members": pack, "n_features": n_features, "staged": staged}
    roomy = profile.many_registers and profile.local_memory >= 32 << 10
    return "screen_wide", {"pack": 16, "members": 8 if roomy else 4, "slab": 16 if roomy and n_features > 128 else 8}


class Screen:
    """Labels the rows whose winner is beyond doubt, and the rest negatively: see kernels_cl/nearest/screen.mako."""

    def __init__(self, shard: Shard, centres: Centres, values: cl.Buffer, metric: str) -> None:
        self._shard, self._centres, session, n_features = shard, centres, shard.session, shard.n_features
        name, shape = _choose_kernel(shard, centres.n_centres, metric)
        rounded = bool(shape.get("room"))
        self._dtype = dtype = np.dtype(np.float32) if rounded else shard.dtype
        self._kernel = session.kernel(f"nearest/{name}", dtype, **shape)
        form, block = ("rounded", 1) if rounded else _FORMS.get(name, (metric, 1))

        n_padded = round_up(centres.n_centres, shape["pack"])
        packs_per_stretch = ceil_div(n_padded // shape["pack"], _STRETCHES)
        self.stretch: int = packs_per_stretch * shape["pack"]
        """The centres that each bit of a negative label stands for."""
        self._extras = () if session.profile.gpu else (packs_per_stretch, *[centres.frame.scale] * rounded)
        n_bounds, n_terms = ceil_div(n_padded, _CENTRES_PER_BOUND), round_up(n_features, block) + 1
        packs = session.buffer("packs of centres", centres.n_sets * n_padded * n_terms * dtype.itemsize)
        bounds = session.buffer("bounds of packs", centres.n_sets * n_bounds * 2 * dtype.itemsize)
        origin = session.write("origin", centres.frame.origin.astype(shard.dtype))
        self._pack = session.kernel("nearest/pack", dtype, form=form, pack=shape["pack"])
        given = (values, centres.n_centres, n_features, origin, centres.frame.scale)
        self._packing = ((n_bounds, centres.n_sets), (*given, n_padded, _CENTRES_PER_BOUND, packs, bounds))

        tolerance = 2 * (n_features + 4) * np.finfo(dtype).eps if metric == "euclidean" else 0
        usual = min(1 / 8, 0.7 / n_features**0.5)  # errors add up as a random walk: this is four deviations or more
        self._terms = (n_features, origin, tolerance, usual, packs, n_padded // shape["pack"], bounds, n_bounds)

    def take_centres(self) -> None:
        """Call this before the first run, and whenever the buffer of the centres has changed."""
        groups, arguments = self._packing
        self._pack(self._shard.session.queue, groups, *arguments)

    def run(self, chunk: Block, labels: cl.Buffer) -> None:
        session, kernel, n_sets = self._shard.session, self._kernel, self._centres.n_sets
        arguments, pitch = (chunk.values, chunk.first_segment, *self._terms, labels), chunk.n_segments * SEGMENT
        if kernel.name == "screen_tensor":
            # A work-group has as many rows as work-items, and converts them once for all of its sets.
            n_groups = pitch // kernel.group_size
            sets_per_group = max(1, min(n_sets, n_sets * n_groups // (16 * session.profile.compute_units)))
            groups = (n_groups, ceil_div(n_sets, sets_per_group))
            kernel(session.queue, groups, *arguments, self._centres.frame.scale, n_sets, sets_per_group)
        elif kernel.name == "screen_product":
            kernel(session.queue, (pitch // kernel.group_size, n_sets), *arguments)
        else:
            n_vectors = min(32, kernel.group_size) if kernel.name == "screen_wide" else kernel.group_size
            groups = (pitch // (n_vectors * session.profile.vector_width(self._dtype)), n_sets)
            kernel(session.queue, groups, *arguments, *self._extras)
