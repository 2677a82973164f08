"""Gates that place themselves: for cells, single cells and live cells. One gate serves all the files of a study."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from clcluster.core.types import Floats
from clcluster.io.curves import forward, inverse
from clcluster.io.fcs.channel_names import channel_role, is_scatter, pulse
from clcluster.io.fcs.cofactors import DEVIATIONS_PER_MEDIAN
from clcluster.io.fcs.instruments import instrument
from clcluster.io.table import Table
from clcluster.workflow.gating.events import Axis, Events, Numbers
from clcluster.workflow.gating.regions import Box, Gate, Polygon

_FEWEST_EVENTS = 100
_BINS, _SMOOTHING = 200, 3
_REACH = 4  # deviations from a peak, beyond which an event is not part of it
_NARROWEST_BAND = 0.15  # of a single cell's height. A doublet's is lower by a quarter to a half
_DEBRIS_SIZE = 1 / 4  # of the cells'. Lymphocytes have a third to a half of the forward scatter of larger cells
_DEAD_BRIGHTNESS = 2.0  # above live cells, in arcsinh units: seven times the light
_CLEAR_DIP = 3  # times the noise of the counts


@dataclass(frozen=True)
class ReadyGate:
    kind: Literal["cells", "singlets", "live"]
    channel: str = ""
    """The viability dye's."""

    def place(self, samples: Sequence[Events]) -> Gate:
        """From some events of each file, which have passed the gates before this one."""
        if (n_events := sum(map(len, samples))) < _FEWEST_EVENTS:
            raise ValueError(f"it takes {_FEWEST_EVENTS} events to place it, and {n_events} reach it")
        if self.kind == "live":
            return _live(samples, self.channel or _only_dye(samples[0].named))
        return _cells(samples) if self.kind == "cells" else _singlets(samples)


def _cells(samples: Sequence[Events]) -> Gate:
    """Debris is a peak in forward scatter that lies far below that of the cells."""
    channels = _scatter(samples[0].named, "f")
    if not (channel := channels.get("area") or channels.get("") or channels.get("height")):
        raise ValueError("debris is told by forward scatter, which the file lacks; give a threshold instead")
    sizes = _pooled(samples, channel)
    histogram = _Histogram(sizes[sizes < np.quantile(sizes, 0.97)])  # without the pile of saturated events
    floor = histogram.valley(lambda dim, bright: dim < _DEBRIS_SIZE * bright)
    if floor is None:
        return Gate("cells (no debris found)", Box([Axis(channel)], [-np.inf], [np.inf]))
    low = _rounded(floor[np.argmin(histogram.height(floor))])
    return Gate(f"cells ({channel} >= {low:g})", Box([Axis(channel)], [low], [np.inf]))


def _live(samples: Sequence[Events], channel: str) -> Gate:
    """Dead cells are bright. The gate ends midway between the two peaks; or if none is bright, past the only one."""
    cofactor, values = samples[0].cofactor(channel), _pooled(samples, channel)
    if instrument(samples[0].named) == "mass" and (values > 0).sum() >= _FEWEST_EVENTS:
        values = values[values > 0]  # cells without a single count would be a peak of their own
    shown = forward(cofactor, values)
    histogram = _Histogram(shown)
    floor = histogram.valley(lambda dim, bright: bright - dim > _DEAD_BRIGHTNESS and bright > _DEAD_BRIGHTNESS)
    end = np.median(shown) + _REACH * _deviation(shown - np.median(shown)) if floor is None else floor[[0, -1]].mean()
    if not end > np.median(shown) and floor is None:
        raise ValueError(f"{channel} is the same in most events, so it cannot tell the dead ones")
    high = _rounded(float(inverse(cofactor, np.asarray(end))))
    return Gate(f"live ({channel} < {high:g})", Box([Axis(channel)], [-np.inf], [high]))


def _singlets(samples: Sequence[Events]) -> Gate:
    """By the shape of the scatter's pulse. A mass cytometer has none, and there a doublet has twice the DNA."""
    table = samples[0].named
    for channels in (_scatter(table, "f"), _scatter(table, "s")):
        if "area" in channels and (other := channels.get("height") or channels.get("width")):
            return _band(samples, channels["area"], other)
    if instrument(table) != "mass" or not (dyes := _with_role(table, "DNA")):
        raise ValueError("it needs a scatter's area and its height or width, or a mass cytometer's DNA channel")
    cofactor, values = samples[0].cofactor(dyes[0]), _pooled(samples, dyes[0])
    shown = forward(cofactor, values)
    peak = _Histogram(shown[shown > np.quantile(shown, 0.99) / 2]).mode  # debris has far less
    gaps = shown[np.abs(shown - peak) < np.log(2)] - peak
    reach = _REACH * _deviation(gaps)
    ends = np.array([peak - reach, peak + min(reach, max(0.6 * np.log(2), 0.6 * reach))])
    low, high = map(_rounded, inverse(cofactor, ends))
    return Gate(f"singlets ({low:g} <= {dyes[0]} < {high:g})", Box([Axis(dyes[0])], [low], [high]))


def _band(samples: Sequence[Events], area: str, other: str) -> Gate:
    """Single cells lie along a line. It is fitted to the half of the events that is nearest to it, again and again."""
    x, y = _pooled(samples, area, finite=False), _pooled(samples, other, finite=False)
    x, y = x[is_usable := (x > 0) & (y > 0) & np.isfinite(x + y)], y[is_usable]
    if len(x) < _FEWEST_EVENTS or np.ptp(x) == 0:
        raise ValueError(f"{area} and {other} hold no signal")
    # A height grows with the area, and a width hardly does. Start from whichever suits the events better.
    starts = np.diag([np.median(y / x), np.median(y)])
    line = min(starts, key=lambda start: np.median(np.abs(np.polyval(start, x) / y - 1)))
    for _ in range(10):
        gaps = np.polyval(line, x) / y - 1
        near = np.abs(gaps) <= np.median(np.abs(gaps))
        line = np.polyfit(x[near], y[near], 1, w=1 / y[near]) if np.ptp(x[near]) else line
    reach = max(_REACH * _deviation(gaps), _NARROWEST_BAND)
    ends = np.array([0, 100 * x.max()])
    corners = np.c_[
        np.r_[ends, ends[::-1]], np.r_[(1 - reach) * np.polyval(line, ends), (1 + reach) * np.polyval(line, ends[::-1])]
    ]
    return Gate(
        f"singlets ({other} within {reach:.0%} of its line with {area})", Polygon([Axis(area), Axis(other)], corners)
    )


class _Histogram:
    """Smoothed, over all but the most extreme values."""

    def __init__(self, values: Floats) -> None:
        counts, edges = np.histogram(values, _BINS, tuple(np.quantile(values, [0.001, 0.999])))
        self.places = (edges[1:] + edges[:-1]) / 2
        # After a square root, a count's noise is the same whether it is large or small.
        self._roots = np.sqrt(scipy.ndimage.gaussian_filter1d(counts.astype(np.float64), _SMOOTHING, mode="nearest"))
        self._noise = 0.5 / np.sqrt(2 * np.sqrt(np.pi) * _SMOOTHING)

    @property
    def mode(self) -> float:
        return float(self.places[self._roots.argmax()])

    def height(self, places: Numbers) -> Numbers:
        return np.asarray(np.interp(places, self.places, self._roots))

    def valley(self, are_apart: Callable[[float, float], bool]) -> Numbers | None:
        """The places on the floor of the deepest valley between a dim and a bright peak that `are_apart`, or None."""
        roots, deepest, floor = self._roots, _CLEAR_DIP * np.sqrt(2) * self._noise, None
        for split in range(1, _BINS - 1):
            dim, bright = int(roots[:split].argmax()), split + int(roots[split:].argmax())
            depth = min(roots[dim], roots[bright]) - roots[split]
            if depth > deepest and are_apart(self.places[dim], self.places[bright]):
                is_low = roots[dim:bright] <= roots[split] + depth / 4
                deepest, floor = depth, self.places[dim:bright][is_low]
        return floor


def _pooled(samples: Sequence[Events], channel: str, finite: bool = True) -> Numbers:
    values = np.concatenate([events.measure(Axis(channel)) for events in samples])
    return values[np.isfinite(values)] if finite else values


def _scatter(table: Table, initial: str) -> dict[str, str]:
    """The forward ("f") or side ("s") scatter's first channel of each measure."""
    own = [name for name in table.columns if is_scatter(name) and pulse(name).detector.startswith(initial)]
    return {pulse(name).measure: name for name in own if pulse(name).detector == pulse(own[0]).detector}


def _with_role(table: Table, role: str) -> list[str]:
    channels = zip(table.columns, table.markers or [""] * len(table.columns), table.titles, strict=True)
    return [title for name, marker, title in channels if channel_role(name, marker, names_markers=True) == role]


def _only_dye(table: Table) -> str:
    if len(dyes := _with_role(table, "viability")) != 1:
        raise ValueError('name the channel of the viability dye, as in `gate="live:Zombie"`')
    return dyes[0]


def _deviation(gaps: Numbers) -> float:
    """One that outliers do not inflate."""
    return float(DEVIATIONS_PER_MEDIAN * np.median(np.abs(gaps)))


def _rounded(threshold: float) -> float:
    """So that the gate's name tells it exactly."""
    return float(f"{threshold:.3g}")
