"""Which of a cytometer's channels are markers to cluster on."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from clcluster.core.errors import warn
from clcluster.core.types import Floats
from clcluster.io.fcs.channel_names import (
    Pulse,
    channel_role,
    is_detector,
    is_dual_count,
    is_named_compensated,
    isotope,
    laser,
    names_a_stain,
    pulse,
    split_heading,
)
from clcluster.io.fcs.instruments import instrument
from clcluster.io.names import words
from clcluster.io.table import Table, row_blocks

_EXPORTED = re.compile(
    r"(fsc|ssc)( .*)? [ahw]( .*)?|(fs|ss|fsc|ssc) (int|peak|lin|log|area|height)( .*)?|event ?length"
)
# Other fields have such headings too, as suspended sediment concentration is SSC. So one alone is not enough.
_SUGGESTIVE = re.compile(r"(fsc|ssc)( .*)?|cell ?length|fl ?\d+( .*)?")
_REPORTER = re.compile(r"[es]?[bcgyr]fp|m(cherry|scarlet|kate|orange|venus|neongreen)\d?|(td)?tomato|dsred")
_ANTIGEN = re.compile(r"(.* )?cd\d+[a-z]{0,2}( .*)?")
# Whoever names this many markers has named the panel. One or two names may be all that someone cared to type.
_NAMES_OF_A_PANEL = 3
_DETECTORS_OF_AN_ARRAY = 8  # the fewest that a spectral instrument has on one laser
_FEWEST_EVENTS = 20  # fewer may rise, or be whole numbers, by chance
_SAMPLE_EVENTS = 10_000
_RISES_PER_FALL = 10  # a clock falls only when it wraps around, or where files are joined; a signal as often as not
_MOST_CODES = 400  # the units of a large map


class _Channel(NamedTuple):
    name: str  # without a marker that its heading holds
    marker: str
    pulse: Pulse

    @property
    def is_stained(self) -> bool:
        """Whether it carries a marker: by its marker name, or by its own, such as "CD4", "Ki67_Er168" or "GFP-A"."""
        element, _, rest = isotope(self.name)
        is_named_so = rest if element else _ANTIGEN.fullmatch(rest) or _REPORTER.fullmatch(self.pulse.detector)
        return names_a_stain(self.name, self.marker) or bool(is_named_so)

    @property
    def is_signal(self) -> bool:
        """Whether it is named as a detector's signal is, and not as a number that a program added."""
        return bool(self.pulse.measure or is_detector(self.name) or isotope(self.name)[0] or is_dual_count(self.name))


def is_cytometry(table: Table) -> bool:
    """Whether the table is an FCS file's, or has headings that hardly anything but a cytometer's export has."""
    if table.markers is not None or table.transposed:
        return table.markers is not None
    if any(map(_is_from_cytometer, table.columns)):
        return True
    hints = [name for name in table.columns if _SUGGESTIVE.fullmatch(words(name))]
    others = (name for name in table.columns if isotope(name)[0] or _ANTIGEN.fullmatch(words(name)))
    return any(not words(name).startswith("fl") for name in hints) and (len(hints) > 1 or any(others))


def reasons_to_leave_out(table: Table, general: list[str | None]) -> list[str | None]:
    """For each column, why it is no marker, or None. `general` has the reasons that hold in any table."""
    channels = _channels(table)
    names_markers = any(channel.is_stained and not channel_role(channel.name, channel.marker) for channel in channels)
    roles = [channel_role(channel.name, channel.marker, names_markers=names_markers) for channel in channels]
    # A cluster number keeps the reason that it has in any table.
    reasons = [(why or role) if role == "derived" else (role or why) for role, why in zip(roles, general, strict=True)]

    def remaining() -> list[int]:
        return [position for position, why in enumerate(reasons) if not why]

    def leave_out(found: dict[int, str]) -> None:
        """Apply a rule, unless it would leave no channel."""
        if len(found) < len(remaining()):
            for position, reason in found.items():
                reasons[position] = reason

    unmeasured = _unmeasured(table, channels, remaining())
    # Without any marker, a DNA or viability dye is what the file was recorded for; or else beads, or a blank.
    for spared in (("DNA", "viability"), ("instrument", "empty", "barcode")):
        if len(unmeasured) < len(remaining()):
            break
        for position, (channel, why) in enumerate(zip(channels, reasons[:], strict=True)):
            is_dye = why in ("DNA", "viability") or (channel.is_signal and channel.pulse.measure != "width")
            if why in spared and is_dye and not _is_constant(table, position):
                reasons[position] = None
    leave_out(unmeasured)
    for rule, reason in ((_duplicate_dyes, "same dye"), (_raw_detectors, "raw detector"), (_unstained, "no marker")):
        leave_out(dict.fromkeys(rule(table, channels, remaining()), reason))
    return reasons


def warn_of_shared_markers(table: Table, positions: list[int]) -> None:
    """One marker on two detectors weighs double. They may be two antibodies, so neither is left out."""
    markers = {position: table.markers[position] for position in positions} if table.markers else {}
    shared = [
        f"{marker} ({', '.join(table.columns[position] for position in markers if markers[position] == marker)})"
        for marker, count in Counter(markers.values()).items()
        if count > 1 and names_a_stain("", marker)
    ]
    if shared:
        warn(f"a marker name is ambiguous, and all its channels are used: {'; '.join(shared)}; choose with `columns=`")


def _is_from_cytometer(heading: str) -> bool:
    """An isotope alone is not enough: a geochemist's table has columns such as "Nd143"."""
    name, marker = split_heading(heading)
    element, _, rest = isotope(name)
    if element:
        return is_dual_count(name) or any(_ANTIGEN.fullmatch(text) for text in (rest, words(marker)))
    is_named_in_full = marker or is_named_compensated(name) or re.match(r"fl ?\d|fitc|apc|percp", words(name))
    return bool(_EXPORTED.fullmatch(words(name)) or (is_named_in_full and is_detector(name) and pulse(name).measure))


def _channels(table: Table) -> list[_Channel]:
    """The channels. A marker name that is on only one of a detector's channels holds for its others too."""
    channels = []
    for heading, marker in zip(table.columns, table.markers or [""] * len(table.columns), strict=True):
        name, in_heading = split_heading(heading)
        marker = marker or in_heading
        own = pulse(name)
        # Where channels are only numbered, the marker names may be "FITC-A" and "FITC-H".
        is_only_numbered = not own.measure and not own.scale and marker.endswith(("-A", "-H")) and not isotope(name)[0]
        channels.append(_Channel(name, marker, pulse(marker) if is_only_numbered else own))
    stains = {
        _dye(channel): channel.marker
        for channel in channels
        if names_a_stain(channel.name, channel.marker) and channel.pulse.measure != "width"
    }
    return [c if names_a_stain(c.name, c.marker) else c._replace(marker=stains.get(_dye(c), "")) for c in channels]


def _dye(channel: _Channel) -> tuple[str, bool]:
    """A key that a detector's channels share. "FL2" goes with "FL2-A", but "IL-17" not with "IL-17 A"."""
    detector, measure, scale = channel.pulse
    return detector, bool(measure or scale or is_detector(channel.name))


def _duplicate_dyes(table: Table, channels: list[_Channel], positions: list[int]) -> list[int]:
    """The channels of a dye that has a better one: compensated before raw, and area before height.

    An analogue instrument's logarithmic height spans four decades, and comes before its 10-bit linear area.
    """
    keywords = table.keywords
    logarithmic = {
        name
        for key, name in keywords.items()
        if re.fullmatch(r"\$P\d+N", key) and re.match(r"[0.]*[1-9]", keywords.get(f"{key[:-1]}E", ""))
    }

    def rank(channel: _Channel) -> tuple[bool, bool, int, bool]:
        _, measure, scale = channel.pulse
        is_wide = channel.name in logarithmic or (scale == "log" and table.markers is None)
        by_measure = {"area": 0, "": 1}.get(measure, 2)
        return not is_named_compensated(channel.name), not is_wide, by_measure, scale == "log"

    ranks = {position: rank(channels[position]) for position in positions}
    best = {_dye(channels[n]): ranks[n] for n in sorted(positions, key=ranks.__getitem__, reverse=True)}  # last wins
    return [position for position in positions if ranks[position] > best[_dye(channels[position])]]


def _raw_detectors(table: Table, channels: list[_Channel], positions: list[int]) -> list[int]:
    """A spectral instrument's numbered detectors, if the file also has the dyes that were unmixed from them."""
    raw = [n for n in positions if laser(channels[n].name) and not channels[n].is_stained]
    is_unmixed = any(channels[n].is_stained or channels[n].is_signal for n in positions if not laser(channels[n].name))
    return raw if is_unmixed and (len(raw) >= _DETECTORS_OF_AN_ARRAY or instrument(table) == "spectral") else []


def _unstained(table: Table, channels: list[_Channel], positions: list[int]) -> list[int]:
    """The detectors that have no marker, in a file that names its panel. One name is enough among bare isotopes."""
    n_stained = sum(channels[position].is_stained for position in positions)
    unnamed = {position: channels[position] for position in positions if not channels[position].is_stained}
    isotopes = [n for n, channel in unnamed.items() if isotope(channel.name)[0] and n_stained]
    # Without marker names beside them, headings such as "Foxp3" are the markers.
    has_marker_names = any(names_a_stain(channels[n].name, channels[n].marker) for n in positions)
    detectors = [n for n, channel in unnamed.items() if has_marker_names or is_detector(channel.name)]
    return isotopes + (detectors if n_stained > len(detectors) or n_stained >= _NAMES_OF_A_PANEL else [])


def _unmeasured(table: Table, channels: list[_Channel], positions: list[int]) -> dict[int, str]:
    """The channels that hold no signal from the cells, each with the reason."""
    start = table.values[:_FEWEST_EVENTS]
    constant = [n for n in positions if (start[:, n] == start[:1, n]).all() and _is_constant(table, n)]
    others = [position for position in positions if position not in constant]
    derived = _components(channels, others) + _codes(table, channels, others)
    return (
        dict.fromkeys(derived, "derived")
        | dict.fromkeys(_clocks(table, channels, others), "time")
        | dict.fromkeys(constant, "constant")
    )


def _components(channels: list[_Channel], positions: list[int]) -> list[int]:
    """Principal components. PC5 and PC7 are also dyes, so they count only beside PC1."""
    numbers = {n: match[1] for n in positions if (match := re.fullmatch(r"pc ?(\d+)", words(channels[n].name)))}
    return list(numbers) if "1" in numbers.values() else []


def _clocks(table: Table, channels: list[_Channel], positions: list[int]) -> list[int]:
    """An FCS file's channels that count up from event to event, whatever their name. A text table may be sorted."""
    if table.markers is None or len(table.values) < _FEWEST_EVENTS:
        return []

    def counts_up(cells: Floats) -> bool:
        rises, falls = np.count_nonzero(cells[1:] > cells[:-1]), np.count_nonzero(cells[1:] < cells[:-1])
        return bool(rises > _RISES_PER_FALL * falls) and _are_whole(cells)

    # A clock's low word wraps around too often for a spread sample, and its high word moves too seldom for the start.
    samples = table.values[:_SAMPLE_EVENTS], _spread_sample(table)
    unknown = [n for n in positions if not channels[n].is_stained and not channels[n].is_signal]
    return [position for position in unknown if any(counts_up(sample[:, position]) for sample in samples)]


def _codes(table: Table, channels: list[_Channel], positions: list[int]) -> list[int]:
    """Channels of a few whole numbers beside fractional signals, such as cluster numbers under any name."""
    sample = _spread_sample(table)
    whole = [position for position in positions if _are_whole(sample[:, position])]
    if len(sample) < _FEWEST_EVENTS or whole == positions:
        return []
    most = min(_MOST_CODES, len(sample) // 2)
    unknown = [n for n in whole if not channels[n].is_signal and not _ANTIGEN.fullmatch(words(table.titles[n]))]
    few = [position for position in unknown if len(np.unique(sample[:, position])) <= most]
    # The sample of a rare marker may hold nothing but zeros.
    return [n for n in few if all(_are_whole(table.values[rows, n]) for rows in row_blocks(table.values))]


def _spread_sample(table: Table) -> Floats:
    return table.values[:: max(1, len(table.values) // _SAMPLE_EVENTS)]


def _are_whole(cells: Floats) -> bool:
    return np.array_equal(cells, np.round(cells))


def _is_constant(table: Table, position: int) -> bool:
    """It is read only as far as it is."""
    first = table.values[:1, position]
    return all((table.values[rows, position] == first).all() for rows in row_blocks(table.values))
