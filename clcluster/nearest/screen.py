"""The fast first step of a search: dot products with a bound on their error, which settle most rows."""

import pyopencl as cl

from clcluster.nearest.centres import Centres
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards import Block, Shard

_CENTRES_PER_BOUND = 128
_MAX_TENSOR_FEATURES = 128  # a warp's rows must fit in its registers
_MIN_TENSOR_FEATURES = 6
TUNE = {}


class Screen:
    """Labels the rows whose winner is beyond doubt, and gives the rest -1."""

    def __init__(self, shard: Shard, centres: Centres, values: cl.Buffer, metric: str) -> None:
        session, profile, dtype = shard.session, shard.session.profile, shard.dtype
        self._session, self._n_features, self._centres = session, shard.n_features, centres
        self._tensor = (
            bool(profile.tensor_cores)
            and (metric, dtype.itemsize) == ("euclidean", 4)
            and _MIN_TENSOR_FEATURES <= shard.n_features <= _MAX_TENSOR_FEATURES
        )
        if self._tensor:
            pack, n_blocks = TUNE.get("tpack", 16), ceil_div(shard.n_features, 16)
            self._n_tiles = TUNE.get("tiles", 4 if n_blocks <= 2 else 2)
            shape = {"n_blocks": n_blocks, "n_tiles": self._n_tiles, "tensor_cores": profile.tensor_cores}
            self._kernel = session.kernel("nearest/screen_tensor", dtype, pack=pack, unroll=TUNE.get("tunroll", 1), **shape)
            centre_size = 16 * n_blocks + 1
        else:
            pack = TUNE.get("pack", (8 if profile.gpu else 6) * (1 + profile.many_registers))
            members = TUNE.get("members", 8 if profile.gpu else 6)
            self._kernel = session.kernel("nearest/screen", dtype, pack=pack, members=members, unroll=TUNE.get("unroll", 4))
            self._width, centre_size = profile.vector_width(dtype), shard.n_features + 1

        n_padded = round_up(centres.n_centres, pack)
        self._n_packs, n_bounds = n_padded // pack, ceil_div(n_padded, _CENTRES_PER_BOUND)
        packs = session.buffer("packs of centres", centres.n_sets * n_padded * centre_size * dtype.itemsize)
        bounds = session.buffer("bounds of packs", centres.n_sets * n_bounds * 2 * dtype.itemsize)
        self._frame = (session.write("origin", centres.frame.origin.astype(dtype)), centres.frame.scale)
        self._packs = (packs, self._n_packs, bounds, n_bounds)
        packer = session.kernel("nearest/pack", dtype, form="tensor" if self._tensor else metric, pack=pack)
        given = (values, centres.n_centres, shard.n_features, *self._frame)
        packer(session.queue, (n_bounds, centres.n_sets), *given, n_padded, _CENTRES_PER_BOUND, packs, bounds)

    def run(self, chunk: Block, labels: cl.Buffer) -> None:
        kernel, queue, n_sets = self._kernel, self._session.queue, self._centres.n_sets
        rows, pitch = (chunk.values, chunk.first_segment, self._n_features), chunk.n_segments * SEGMENT
        if self._tensor:
            n_groups = pitch // (kernel.group_size // 2 * self._n_tiles)
            # A group converts its rows once for all of its sets.
            sets_per_group = max(1, min(n_sets, n_sets * n_groups // (TUNE.get("waves", 16) * self._session.profile.compute_units)))
            groups = (n_groups, ceil_div(n_sets, sets_per_group))
            kernel(queue, groups, *rows, *self._frame, *self._packs, n_sets, sets_per_group, labels)
        else:
            # Work-items that share rows keep them in the first cache.
            slices = min(max(1, kernel.group_size // 32), 1 << (self._n_packs.bit_length() - 1))
            n_groups = pitch // (kernel.group_size // slices * self._width)
            kernel(queue, (n_groups, n_sets), *rows, *self._packs, slices, labels)
