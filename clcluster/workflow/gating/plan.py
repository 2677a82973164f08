"""The gates of a study: the model's first, and then those that were asked for."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clcluster.io.source import naming
from clcluster.workflow.gating.events import Events
from clcluster.workflow.gating.imported import GateFile
from clcluster.workflow.gating.ready import ReadyGate
from clcluster.workflow.gating.regions import Adjusted, Gate
from clcluster.workflow.gating.report import naming_gate, passing
from clcluster.workflow.gating.syntax import GateOption, parse_gate


class GatePlan:
    """The option "none" drops the `inherited` gates, which are a model's."""

    def __init__(self, inherited: Sequence[Gate], options: Sequence[GateOption]) -> None:
        asked = [option for option in options if not (isinstance(option, str) and option.strip().lower() == "none")]
        self._steps = [parse_gate(option) for option in asked]
        self.inherited = list(inherited) if len(asked) == len(options) else []
        self._given: list[list[Gate]] = []

    def __bool__(self) -> bool:
        return bool(self._steps or self.inherited)

    @property
    def needs_samples(self) -> bool:
        return any(isinstance(step, ReadyGate) for step in self._steps)

    def place_ready_gates(self, samples: Sequence[tuple[Path | str, Events]]) -> None:
        """`samples` has each file's path or name, and some of its events."""
        for number, step in enumerate(self._steps):
            if isinstance(step, ReadyGate):
                reaching = [self._passing(name, events, number) for name, events in samples]
                with naming_gate(step.kind):
                    self._steps[number] = step.place(reaching)

    def gates_for(self, name: Path | str, events: Events) -> list[Gate]:
        """Every file's gates must have the same names."""
        self._given.append(gates := self._gates(name, events, len(self._steps)))
        if (own := [gate.name for gate in gates]) != (first := [gate.name for gate in self._given[0]]):
            raise ValueError(f"its gates are {'/'.join(own)}, and those of the first file {'/'.join(first)}")
        return gates

    def repeatable(self) -> list[Gate]:
        """The gates that were given to the files, for a model to keep."""
        return [
            first if all(_are_equal(first, other) for other in others) else Gate(first.name, Adjusted())
            for first, *others in zip(*self._given, strict=True)
        ]

    def _gates(self, name: Path | str, events: Events, n_steps: int) -> list[Gate]:
        """A gate that is given takes the place of a model's of that name, as a new workspace's gates do."""
        asked: list[Gate] = []
        for step in self._steps[:n_steps]:
            assert not isinstance(step, ReadyGate)
            asked += (
                step.gates(Path(name), events.named.keywords.get("$FIL", "")) if isinstance(step, GateFile) else [step]
            )
        return [gate for gate in self.inherited if all(gate.name != other.name for other in asked)] + asked

    def _passing(self, name: Path | str, events: Events, n_steps: int) -> Events:
        with naming(name):
            return events.take_rows(passing(self._gates(name, events, n_steps), events))


def _are_equal(one: Any, other: Any) -> bool:
    if one is other or type(one) is not type(other):
        return one is other
    if is_dataclass(one):
        return all(_are_equal(getattr(one, field.name), getattr(other, field.name)) for field in fields(one))
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_are_equal, one, other))
    return np.array_equal(one, other, equal_nan=True) if isinstance(one, np.ndarray) else bool(one == other)
