"""Applies gates to a file, and keeps each one's count and a few of its events, to report and to draw."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

import numpy as np

from clcluster.io.source import naming
from clcluster.workflow.decoding.columns import can_decode
from clcluster.workflow.decoding.gates import inside_each
from clcluster.workflow.gating.events import Events, Mask, Numbers
from clcluster.workflow.gating.regions import Gate, Shape

_TRIED_EVENTS = 2000


@dataclass(eq=False)
class GateCounts:
    """What one gate did to the files of a study."""

    gate: Gate
    """As it was for the first file."""
    reached: list[int] = field(default_factory=list)
    """For each file, the events that had passed the gates before."""
    kept: list[int] = field(default_factory=list)
    cofactors: list[float | None] = field(default_factory=list)
    """For the axes of `shape`, those of the arcsinh scales to draw them on."""
    points: list[Numbers] = field(default_factory=list)
    """For each file, some of the events that reached the gate, on those axes."""
    are_kept: list[Mask] = field(default_factory=list)

    @property
    def shape(self) -> Shape | None:
        """The one to draw the gate by."""
        return next(iter(self.gate.region.shapes), None)


def passing(gates: Sequence[Gate], events: Events) -> Mask:
    """The events that pass all gates."""
    _evaluate_on_device(gates, events)
    kept = np.ones(len(events), bool)
    for gate in gates:
        with naming_gate(gate.name):
            kept &= gate.region.contains(events)
    return kept


def count_passing(gates: Sequence[Gate], events: Events, counts: list[GateCounts], n_drawn: int) -> Mask:
    """As `passing`. `counts` gains this file's, with up to `n_drawn` events for each gate."""
    counts += map(GateCounts, gates[len(counts) :])
    _evaluate_on_device(gates, events)
    kept = np.ones(len(events), bool)
    for gate, count in zip(gates, counts, strict=True):
        with naming_gate(gate.name):
            inside = gate.region.contains(events)
        reaching = np.flatnonzero(kept)
        kept &= inside
        count.reached.append(len(reaching))
        count.kept.append(int(kept.sum()))
        if shape := count.shape:
            drawn = reaching[:: max(1, -(-len(reaching) // n_drawn))]
            count.cofactors = count.cofactors or [events.cofactor(axis.channel) for axis in shape.axes]
            count.points.append(shape.measure(events.take_rows(drawn)))
            count.are_kept.append(inside[drawn])
    return kept


def _evaluate_on_device(gates: Sequence[Gate], events: Events) -> None:
    """If the events are still as the file stores them, find those in every shape at once."""
    shapes = [shape for gate in gates for shape in gate.region.shapes]
    if not (shapes and can_decode(events.named.values)):
        return
    some = events.take_rows(np.arange(0, len(events), max(1, len(events) // _TRIED_EVENTS)))
    for gate in gates:
        with naming_gate(gate.name):
            for shape in gate.region.shapes:
                shape.contains(some)  # which refuses a shape that does not suit the file
    events.verdicts.update(zip(shapes, inside_each(shapes, events), strict=True))


def naming_gate(name: str) -> AbstractContextManager[None]:
    return naming(f"the gate {name!r}")
