"""From the text of a `gate` option to gates, or to what will give them."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clcluster.core.phrases import listed, split_list
from clcluster.estimator.fitted import fitted_centres
from clcluster.estimator.tables import preparation_of
from clcluster.workflow import models
from clcluster.workflow.gating.events import Axis
from clcluster.workflow.gating.imported import GateFile
from clcluster.workflow.gating.ready import ReadyGate
from clcluster.workflow.gating.regions import Box, Combination, EarlierPopulation, Gate, Polygon, Region
from clcluster.workflow.naming import find_labels
from clcluster.workflow.paths import file_named

GateOption = str | os.PathLike[str] | Gate

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"(?:({_NUMBER})\s*(<=?)\s*)?(.+?)(?:\s*([<>]=?)\s*({_NUMBER}))?")
_COMPARISON = re.compile(rf"[<>]=?\s*{_NUMBER}|^{_NUMBER}\s*>")  # a name alone may hold brackets, as "<PE-A>" does
_VERTEX = re.compile(rf"\(\s*({_NUMBER})\s*,\s*({_NUMBER})\s*\)")
_POLYGON = re.compile(rf"(.+?)\s+in\s+((?:{_VERTEX.pattern}[\s,]*)+)")
_READY = re.compile(r"(cells|singlets)|live(?:\s*[:=]\s*(.+))?", re.IGNORECASE)


class Interval(NamedTuple):
    """Such as "CD4 > 500" or "2e4 <= FSC-A < 2e5". An end that is not given is infinite."""

    channel: str
    low: float
    high: float
    holds_low: bool
    holds_high: bool

    @classmethod
    def of(cls, text: str) -> "Interval | None":
        if not (found := _RANGE.fullmatch(text.strip())):
            return None
        first, opening, channel, sign, last = found.groups()
        if not (first or last) or (first and sign and ">" in sign) or _COMPARISON.search(channel):
            return None
        if sign and ">" in sign:
            return cls(channel, float(last), math.inf, "=" in sign, False)
        low, high = float(first or "-inf"), float(last or "inf")
        return cls(channel, low, high, opening != "<", sign == "<=")

    def box(self) -> Box:
        low = self.low if self.holds_low else math.nextafter(self.low, math.inf)
        return Box([Axis(self.channel)], [low], [math.nextafter(self.high, math.inf) if self.holds_high else self.high])


def parse_gate(option: GateOption) -> Gate | ReadyGate | GateFile:
    if isinstance(option, Gate):
        return option
    text = os.fspath(option).strip()
    if ready := _READY.fullmatch(text):
        return ReadyGate((ready[1] or "live").lower(), ready[2] or "")  # type: ignore[arg-type]
    if named := file_named(text, folders=True):
        path, population = named
        if not _is_model(path):
            return GateFile(path, population)
        return population_gate(
            models.open_model(models.model_file(path)), [population] if population else [], str(path)
        )
    if region := _region(text):
        return Gate(text, region)
    raise ValueError(
        f"`gate=` {text!r} is no file, and none of 'CD45 > 500', '2e4 < FSC-A < 2e5', "
        "'FSC-A, SSC-A in (x,y) (x,y) (x,y)', cells, singlets or live:CHANNEL"
    )


def gate_files(options: Sequence[GateOption]) -> list[Path]:
    """The files that these options read."""
    named = (file_named(os.fspath(one).strip(), folders=True) for one in options if not isinstance(one, Gate))
    return [models.model_file(path) for path, _ in filter(None, named)]


def population_gate(model: Any, wanted: list[str], origin: str) -> Gate:
    """`wanted` has the labels or names of one population or more."""
    if (steps := preparation_of(model)) is None or hasattr(model, "components_"):
        raise ValueError(f"`gate=`: {origin} is no clustering of files, so it has no populations")
    if not wanted:
        raise ValueError(f"`gate=`: say which population of {origin} to keep, as in {origin}:3 or {origin}:NAME")
    labels = find_labels(steps, len(fitted_centres(model)), wanted)
    return Gate(
        f"population {listed(list(labels))} of {Path(origin).name}", EarlierPopulation(model, [*labels.values()])
    )


def _is_model(path: Path) -> bool:
    if path.is_dir():
        return True
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _region(text: str) -> Region | None:
    if (outside := re.fullmatch(r"not\s+(.+)", text, re.IGNORECASE)) and (region := _region(outside[1])):
        return Combination("none", [region])
    if polygon := _POLYGON.fullmatch(text):
        channels, vertices = split_list(polygon[1]), np.array(_VERTEX.findall(polygon[2]), np.float64)
        if len(channels) != 2 or len(vertices) < 3:
            raise ValueError(f"`gate=` {text!r}: a polygon has two channels, and three vertices or more")
        return Polygon([Axis(channel) for channel in channels], vertices)
    interval = Interval.of(text)
    return interval and interval.box()
