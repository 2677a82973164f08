"""Which of a large file's events lie in the shapes of gates, or on the margins: one pass on a device finds them all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clcluster.core.types import Doubles
from clcluster.io.fcs.stored import StoredEvents
from clcluster.runtime import SEGMENT, Session, open_sessions
from clcluster.runtime.extended import to_scalars
from clcluster.runtime.profile import ceil_div
from clcluster.shards.encoded import decoded
from clcluster.workflow.decoding.columns import NONE, Columns
from clcluster.workflow.gating.events import KNOTS, Axis, Events, Mask
from clcluster.workflow.gating.regions import Box, Ellipsoid, Polygon, Shape


class _Test(NamedTuple):
    """A shape, as kernels_cl/decoding/gate.cl takes it."""

    shape: str
    axes: list[tuple[int, int, int, int]]
    ratios: list[tuple[float, float, float, float]]
    numbers: Doubles


def inside_each(shapes: Sequence[Shape], events: Events) -> list[Mask]:
    stored = events.named.values
    assert isinstance(stored, StoredEvents)
    # A measurement is linear in the channels, so what it gives for each channel alone are its weights.
    units, weights, scales = events.with_values(np.eye(len(stored.channels))), list[Doubles](), [KNOTS]

    def column(axis: Axis) -> int:
        weights.append(units.measure(replace(axis, over=None)))
        return len(weights) - 1

    def described(axis: Axis) -> tuple[int, int, int, int]:
        scales.extend([] if axis.scale is None else [axis.scale])
        scale = NONE if axis.scale is None else (len(scales) - 1) * len(KNOTS)
        return column(axis), column(axis.over[0]) if axis.over else NONE, scale, 0

    tests = []
    for shape in shapes:
        ratios = [(*axis.over[1:], 0) if axis.over else (0.0, 0.0, 0.0, 0.0) for axis in shape.axes]
        name, numbers = _definition(shape)
        tests.append(_Test(name, list(map(described, shape.axes)), ratios, numbers))
    return _evaluate(stored, np.transpose(weights), tests, np.concatenate(scales))


def margin_events(stored: StoredEvents, positions: Sequence[int], ceilings: Sequence[float]) -> Mask:
    """As `io.margin_events`. Where the file gives a range, its own numbers are compared, which nothing has rounded."""
    channels = [stored.channels[position] for position in positions]
    tops = [channel.top if channel.limit else ceilings[n] for n, channel in zip(positions, channels, strict=True)]
    axes = [(column, NONE, NONE, 0) for column in range(len(positions))]
    test = _Test("margins", axes, [(0, 0, 0, 0)] * len(positions), np.array(tops))
    return _evaluate(stored.unamplified(), np.eye(len(stored.channels))[:, positions], [test], KNOTS)[0]


def _definition(shape: Shape) -> tuple[str, Doubles]:
    match shape:
        case Box():
            return "box", np.column_stack([shape.lows, shape.highs]).ravel()
        case Polygon():
            return "polygon", np.ravel(shape.vertices)
        case Ellipsoid():
            return "ellipsoid", np.r_[shape.centre, np.linalg.inv(shape.covariance).ravel()]
    raise TypeError(f"A device cannot evaluate a {type(shape).__name__}.")


def _evaluate(stored: StoredEvents, weights: Doubles, tests: Sequence[_Test], scales: Doubles) -> list[Mask]:
    """In double precision, if the device has it."""
    masks, first = np.empty((len(tests), len(stored)), bool), 0
    with open_sessions(None) as (session, *_):
        dtype = to_scalars(session.profile, 0).dtype
        kernels = [session.kernel("decoding/gate", dtype, shape=test.shape) for test in tests]
        knots = (len(KNOTS), session.write_for_upload("gate scales", to_scalars(session.profile, scales)))
        arguments = [_arguments(session, number, test, knots) for number, test in enumerate(tests)]
        columns = Columns(stored, weights, [None] * weights.shape[1])
        for piece in decoded(session, columns.pieces(session, dtype, range(len(stored)))):
            n_events, queue = piece.n_rows, session.staging.queue
            inside, source = (
                session.buffer("inside", len(tests) * n_events),
                (piece.buffer, piece.column_step, n_events),
            )
            for number, kernel in enumerate(kernels):
                kernel(queue, ceil_div(n_events, SEGMENT), *source, *arguments[number], number * n_events, inside)
            queue.finish()
            masks[:, first : first + n_events] = session.read(inside, (len(tests), n_events), bool)
            first += n_events
    return list(masks)


def _arguments(session: Session, number: int, test: _Test, knots: tuple[Any, ...]) -> tuple[Any, ...]:
    """Those of gate.cl, from `n_axes` to `numbers`."""
    numbers, send = to_scalars(session.profile, test.numbers), session.write_for_upload
    if test.shape in ("box", "margins"):  # a limit is rounded up, so that any float stays on its side of it
        numbers = np.where(numbers < test.numbers, np.nextafter(numbers, numbers.dtype.type(np.inf)), numbers)
    axes = send(f"gate {number} axes", np.array(test.axes, np.uint32))
    ratios = send(f"gate {number} ratios", to_scalars(session.profile, test.ratios))
    return len(test.axes), axes, ratios, *knots, len(numbers), send(f"gate {number} numbers", numbers)
