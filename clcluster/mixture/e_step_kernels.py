"""The kernels of the E-step, and which of them suits a model and a device."""

from dataclasses import dataclass

import numpy as np
import pyopencl as cl

from clcluster.mixture.limits import MAX_DISTANCE
from clcluster.mixture.model import Floats, Model
from clcluster.mixture.packing import PackLayout, pack_layout
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.kernel import Kernel
from clcluster.runtime.profile import ceil_div
from clcluster.shards import Shard

_STAGE_BYTES = 24 << 10  # more would leave room for too few work-groups
_CACHED_BYTES = 96 << 10  # of terms, that stay in a compute unit's first cache
_WIDE = 24  # features, and components, from which diagonal covariances have kernels of their own
_HALVES_FEATURES = range(12, 65)  # fewer are quicker without, and more do not fit in a warp's registers
# By the bytes of a real: the gaps to a row's greatest score at which a responsibility is dropped, and underflows.
_REACH = {4: (42, 104), 8: (84, 745)}

FRAME_REACH = 64
"""The most deviations between the origin and a mean at which halves keep single precision."""
FRAME_WIDTH = 2048
"""The same for a deviation, in units."""


@dataclass(frozen=True)
class EStepKernel:
    """A kernel with the arguments of e_step.cl, and then its `extras`."""

    kernel: Kernel
    terms: cl.Buffer
    n_packs: int
    """What the kernel counts the terms in."""
    group_rows: int = SEGMENT
    group_ranges: int = 1
    """The rows, and the ranges of packs, that a work-group takes."""
    least_ranges: int = 1
    extras: tuple[object, ...] = ()
    preparation: tuple[Kernel, int, tuple[object, ...]] | None = None
    """The launch that makes the terms, if they are not the packs themselves."""


@dataclass(frozen=True)
class DeviceModel:
    """A model on a device."""

    layout: PackLayout
    packs: cl.Buffer
    n_packs: int
    frame: cl.Buffer | None
    """For a plain layout, whose kernel is right only while the model stays within this frame."""

    @classmethod
    def of(cls, shard: Shard, model: Model) -> "DeviceModel":
        session, dtype, profile = shard.session, shard.dtype, shard.session.profile
        halves = model.full and profile.gpu and profile.tensor_cores and dtype.itemsize == 4
        frame = _frame(model) if halves and shard.n_features in _HALVES_FEATURES else None
        layout = pack_layout(profile, dtype.itemsize, shard.n_features, model.full, plain=frame is not None)
        packs = layout.pack(model, dtype)
        on_device = None if frame is None else session.write("frame", frame.astype(dtype))
        return cls(layout, session.write("packs", packs), len(packs), on_device)


def _frame(model: Model) -> Floats | None:
    """Each feature's origin and unit, a power of two near its least deviation; if the model stays within them."""
    origin, sizes = (model.weights @ model.means).astype(np.float32), np.abs(model.factors)
    units = 2.0 ** -np.ceil(np.log2(np.einsum("kii->ki", sizes).max(axis=0)))
    reaches = np.einsum("ki,kij->kj", np.abs(model.means - origin) + units, sizes)
    within = reaches.max() <= FRAME_REACH and (np.einsum("kii->ki", sizes) * units).min() * FRAME_WIDTH >= 1
    return np.column_stack([origin, units]) if within and 1e-20 < units.min() <= units.max() < 1e20 else None


def choose_e_step_kernel(shard: Shard, model: Model, packed: DeviceModel, smallest: bool) -> EStepKernel:
    """`smallest` says whether responsibilities too small to change a sum must be right too."""
    session, dtype, profile, layout = shard.session, shard.dtype, shard.session.profile, packed.layout
    if packed.frame is not None:
        return _in_halves(session, dtype, packed)
    if layout.form == "tensor":
        n_tiles = 4 if dtype.itemsize == 4 and shard.n_features <= 40 else 2
        shape = {"layout": layout, "n_tiles": n_tiles, "tensor_cores": profile.tensor_cores}
        kernel = session.kernel("mixture/e_step_tensor", dtype, **shape)
        return EStepKernel(kernel, packed.packs, packed.n_packs, kernel.group_size * n_tiles // 2)
    if profile.group_size >= 32 and not layout.full and min(model.means.shape) >= _WIDE:
        # Expanding squares the factors and the differences apart, which must neither overflow nor vanish.
        if profile.tensor_cores and model.factors.max() <= MAX_DISTANCE[dtype.itemsize] ** 0.5:
            return _expanded(session, dtype, model, packed, _REACH[dtype.itemsize][smallest])
        n_vecs = 2 if profile.many_registers and profile.local_memory >= 32 << 10 else 1
        kernel = session.kernel("mixture/e_step_wide", dtype, layout=layout, n_vecs=n_vecs)
        group_rows = 32 * n_vecs * profile.vector_width(dtype)
        return EStepKernel(kernel, packed.packs, packed.n_packs, group_rows, kernel.group_size // 32)
    fitting = min(_STAGE_BYTES, profile.local_memory // 2) // (layout.size * dtype.itemsize)
    kernel = session.kernel("mixture/e_step", dtype, layout=layout, staged=min(64, fitting) if profile.gpu else 0)
    return EStepKernel(kernel, packed.packs, packed.n_packs)


def _in_halves(session: Session, dtype: np.dtype[np.floating], packed: DeviceModel) -> EStepKernel:
    layout, n, n_eights = packed.layout, packed.layout.n_features, ceil_div(packed.n_packs, 8)
    size, n_tiles = 8 + 16 * n + 128 * sum(j // 16 + 1 for j in range(n)), 4 if n <= 32 else 2
    terms = session.buffer("terms", n_eights * size * dtype.itemsize)
    halve = session.kernel("mixture/pack_fp16", dtype, layout=layout, size=size)
    shape = {"layout": layout, "size": size, "n_tiles": n_tiles, "tensor_cores": session.profile.tensor_cores}
    kernel = session.kernel("mixture/e_step_fp16", dtype, **shape)
    return EStepKernel(
        kernel,
        terms,
        n_eights,
        kernel.group_size * n_tiles // 2,
        least_ranges=ceil_div(n_eights, max(2, _CACHED_BYTES // (size * dtype.itemsize))),
        extras=(packed.frame,),
        preparation=(halve, 8 * n_eights, (packed.packs, packed.n_packs, packed.frame, terms)),
    )


def _expanded(
    session: Session, dtype: np.dtype[np.floating], model: Model, packed: DeviceModel, reach: float
) -> EStepKernel:
    panel, n = 256 // dtype.itemsize, packed.layout.n_features
    n_panels, shape = ceil_div(len(model.weights), panel), {"layout": packed.layout, "panel": panel}
    origin = session.write("frame", np.einsum("k,kf->f", model.weights, model.means).astype(dtype))
    terms = session.buffer("terms", n_panels * panel * (2 + 8 * ceil_div(n, 4)) * dtype.itemsize)
    expand = session.kernel("mixture/pack_expanded", dtype, **shape)
    kernel = session.kernel("mixture/e_step_expanded", dtype, **shape, tensor_cores=session.profile.tensor_cores)
    extras = (origin, packed.packs, len(model.weights), reach)
    preparation = (expand, n_panels * panel, (packed.packs, packed.n_packs, origin, terms))
    return EStepKernel(kernel, terms, n_panels, kernel.group_size, extras=extras, preparation=preparation)
