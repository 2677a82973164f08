"""A machine on one device, and the launches that training and inference share."""

from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clcluster.core.types import Floats
from clcluster.rbm.machine import Layer, Machine
from clcluster.rbm.selfcheck import ActivationCase, Sizes, possible_tilings, stand_in
from clcluster.rbm.tiling import Tiling, choose_tiling, row_multiple
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.kernel import Kernel
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.selfcheck import trusted
from clcluster.shards import Block

Launch = Callable[[int], object]
"""Queues a kernel whose arguments are fixed. It takes the launch's index: the number of the batch or Gibbs step."""


class GemmPass(NamedTuple):
    """A GEMM with its epilogue, over `n_tiles` tiles. The kernel is built only if it is launched."""

    kernel: Callable[[], Kernel]
    queue: cl.CommandQueue
    tiling: Tiling
    n_tiles: int
    arguments: tuple[Any, ...]

    def launch(self) -> Launch:
        return partial(self.kernel().repeat, self.queue, self.n_tiles, self.arguments)


class LaunchStride(NamedTuple):
    """What a launch's index advances: the seed, and the slot that holds the batch. Slots are `slot_rows` apart."""

    seed_step: int = 0
    n_slots: int = 1
    slot_rows: int = 0


_NO_STRIDE = LaunchStride()


class DeviceLayer:
    """Moves a layer's rows into and out of matrices on a device."""

    def __init__(self, session: Session, dtype: np.dtype[np.floating], layer: Layer, name: str) -> None:
        self.session, self.dtype, self.layer, self.name = session, dtype, layer, name
        self.n_units, self.pitch = layer.n_units, layer.pitch
        self.scale = self.write("scale", layer.scale)
        self.inverse_scale = self.write("inverse scale", 1 / layer.scale)
        self.parameters = self.write("parameters", np.array(layer.parameters)) if layer.parameters else None

    @cached_property
    def _shift(self) -> cl.Buffer:
        return self.write("shift of the rows", self.layer.shift)

    @cached_property
    def _offset(self) -> cl.Buffer | None:
        """The offset, unless it is far: the host adds that, since the result's type may be wider than the device's."""
        return self.write("offset", self.layer.offset) if self.layer.offset.any() and not self.layer.is_far else None

    def matrix(self, name: str, n_rows: int) -> cl.Buffer:
        n_padded = round_up(n_rows, row_multiple(self.session.profile))
        return self.session.buffer(f"{self.name} {name}", n_padded * self.pitch * self.dtype.itemsize)

    def write(self, name: str, rows: Floats) -> cl.Buffer:
        """Rows of a number for each unit, each followed by the 1 and the zeros."""
        wide = np.zeros((len(np.atleast_2d(rows)), self.pitch), self.dtype)
        wide[:, : self.n_units], wide[:, self.n_units] = rows, 1
        return self.session.write(f"{self.name} {name}", wide)

    def read(self, matrix: cl.Buffer, n_rows: int) -> Floats:
        return self.session.read(matrix, (n_rows, self.pitch), self.dtype)[:, : self.n_units]

    def state(self, n_rows: int) -> cl.Buffer | None:
        n_variables = len(self.layer.unit.state)
        return self.matrix("state", n_rows * n_variables) if n_variables else None

    def stage(
        self,
        block: Block,
        rows: range,
        matrix: cl.Buffer,
        batch_size: int,
        first: int = 0,
        filled: int = 0,
        order: cl.Buffer | None = None,
        flips: cl.Buffer | None = None,
    ) -> None:
        """Copy these rows of the block, or the rows at these indices of `order`, into `matrix`.

        They go from index `filled` on, among batches of `batch_size` rows that begin at the matrix's row `first`.
        """
        kernel, profile = self.session.kernel("rbm/stage", self.dtype), self.session.profile
        items_per_row, columns_per_group = (4, 64) if profile.gpu else (1, self.pitch)
        groups = (ceil_div(items_per_row * len(rows), kernel.group_size), ceil_div(self.pitch, columns_per_group))
        source = (block.values, block.first_segment * SEGMENT + rows.start, order, len(rows))
        columns = (self.n_units, self.pitch, columns_per_group, self._shift, self.inverse_scale, flips)
        target = (filled, batch_size, row_multiple(profile), first)
        kernel(self.session.queue, groups, *source, *columns, *target, matrix)

    def load(self, block: Block, flips: cl.Buffer | None = None) -> cl.Buffer:
        """A matrix of all the block's rows."""
        matrix = self.matrix("rows", block.n_rows)
        self.stage(block, range(block.n_rows), matrix, block.n_rows, flips=flips)
        return matrix

    def without_missing(
        self,
        source: cl.Buffer,
        gains: cl.Buffer,
        n_rows: int,
        *,
        marks: bool,
        target: cl.Buffer | None = None,
        first: int = 0,
        stride: LaunchStride = _NO_STRIDE,
        share: float = 0.0,
    ) -> Launch:
        """Sets the missing entries to 0, in place or in `target`: see kernels_cl/rbm/weigh_missing.cl."""
        kernel = self.session.kernel("rbm/weigh_missing", self.dtype)
        rows = (source, target or source, first, stride.n_slots, stride.slot_rows, self.n_units, self.pitch)
        return partial(kernel.repeat, self.session.queue, n_rows, (*rows, marks, share, gains))

    def download(self, matrix: cl.Buffer, out: Floats, scale: cl.Buffer | None = None) -> None:
        """Fill `out` with the matrix's first rows, times `scale` or else the layer's own, and plus its offset."""
        plain = self.session.buffer("plain rows", out.size * self.dtype.itemsize)
        kernel = self.session.kernel("rbm/unstage", self.dtype)
        kernel(self.session.queue, len(out), matrix, self.n_units, self.pitch, scale or self.scale, self._offset, plain)
        self.session.download(plain, self.dtype, out)
        if self.layer.is_far:
            out += self.layer.offset

    def row_errors(self, matrix: cl.Buffer, other: cl.Buffer, n_rows: int, *, squared: bool) -> Callable[[], Floats]:
        """Queues each row's mean error, and gives a function that waits for them. `other` gets each entry's error."""
        means = self.session.buffer("row errors", n_rows * self.dtype.itemsize)
        kernel = self.session.kernel("rbm/row_errors", self.dtype)
        done = kernel(self.session.queue, n_rows, matrix, other, self.n_units, self.pitch, self.scale, squared, means)
        return partial(self.session.read, means, n_rows, self.dtype, after=done)


class DeviceMachine:
    """The weights and both layers, on one device."""

    def __init__(self, session: Session, dtype: np.dtype[np.floating], machine: Machine) -> None:
        self.session, self.dtype, self.machine = session, dtype, machine
        self.weights = session.write("weights", machine.packed(dtype))
        self.visible = DeviceLayer(session, dtype, machine.visible, "visible")
        self.hidden = DeviceLayer(session, dtype, machine.hidden, "hidden")

    def gemm(self, name: str, tiling: Tiling, n_tiles: int, *arguments: Any, **values: Any) -> GemmPass:
        values |= {"tiling": tiling, "unit": tiling.unit, "first_group_size": tiling.group_size}
        kernel = partial(self.session.kernel, name, self.dtype, **values)
        return GemmPass(kernel, self.session.queue, tiling, n_tiles, arguments)

    def activation(
        self,
        layer: DeviceLayer,
        source: cl.Buffer,
        target: cl.Buffer,
        n_rows: int,
        *,
        first_source: int = 0,
        first_target: int = 0,
        stride: LaunchStride = _NO_STRIDE,
        seed: int = 0,
        first_row: int = 0,
        sampled: bool = False,
        factor: float = 1.0,
        samples: cl.Buffer | None = None,
        shift: cl.Buffer | None = None,
        uniforms: cl.Buffer | None = None,
        fresh: bool = True,
        role: str = "",
        check: bool = True,
    ) -> GemmPass:
        """The pass that computes `layer` from the other: see kernels_cl/rbm/passes/activate.mako.

        Each `role` has a kernel object of its own, so passes that alternate need not set their arguments again.
        A training step needs no `check` of its passes, since it is checked as a whole.
        """
        visible = layer is self.visible
        model = self._checked(layer, n_rows) if check else self
        other = self.hidden if visible else self.visible
        n_written = round_up(n_rows, row_multiple(self.session.profile))
        tiling = choose_tiling(model.session.profile, self.dtype, n_written, layer.pitch, update=False)
        arguments = (
            *(source, self.weights, target, samples, first_source, first_target, stride.n_slots, stride.slot_rows),
            *(other.pitch, layer.pitch, layer.n_units, n_rows, n_written, seed, stride.seed_step, first_row),
            *(sampled, factor, shift, uniforms, layer.parameters, layer.state(n_rows), fresh),
        )
        values = {"unit_type": layer.layer.code, "visible": visible, "role": role}
        return model.gemm("rbm/activate", tiling, tiling.n_tiles(n_written, layer.pitch), *arguments, **values)

    def _checked(self, layer: DeviceLayer, n_rows: int) -> "DeviceMachine":
        """This machine, on a session whose GEMM for that activation is right."""
        sizes, visible = Sizes(n_rows, self.visible.n_units, self.hidden.n_units), layer is self.visible
        tilings = possible_tilings(sizes, self.session.profile, self.dtype)[visible]
        case = ActivationCase(self.dtype, stand_in(layer.layer.unit), visible, tilings, sizes, DeviceMachine)
        with trusted(self.session, case) as session:
            if session is self.session:
                return self
            model = copy(self)
            model.session = session
            return model

    def mean(self, layer: DeviceLayer, source: cl.Buffer, n_rows: int) -> cl.Buffer:
        """The activations of `layer`."""
        launch, target = self.planned_mean(layer, source, n_rows)
        launch(0)
        return target

    def planned_mean(self, layer: DeviceLayer, source: cl.Buffer, n_rows: int) -> tuple[Launch, cl.Buffer]:
        """The launch of `mean`, and the buffer that it fills."""
        target = layer.matrix("means", n_rows)
        return self.activation(layer, source, target, n_rows).launch(), target

    def load_observed(self, block: Block) -> cl.Buffer:
        """The block's rows as the hidden layer takes them."""
        visible, rows = self.visible, self.visible.load(block)
        if block.has_missing:
            visible.without_missing(rows, visible.matrix("gains", block.n_rows), block.n_rows, marks=True)(0)
        return rows

    def reconstruction(self, rows: cl.Buffer, n_rows: int) -> cl.Buffer:
        return self.mean(self.visible, self.mean(self.hidden, rows, n_rows), n_rows)
