"""Reads a data set of an FCS 2.0 to 3.2 file, which may hold a plate's wells, or its events at two resolutions."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import cast

import numpy as np

from clcluster.core.errors import warn
from clcluster.core.types import Floats
from clcluster.io.fcs.channel_names import pulse
from clcluster.io.fcs.events import Channel, decode_events
from clcluster.io.fcs.keywords import whole_number
from clcluster.io.fcs.segments import HEADER_BYTES, DataSet, Description, describe, find_events, header_offsets
from clcluster.io.fcs.stored import FileBytes, StoredEvents
from clcluster.io.hints import NO_HINTS, Hints
from clcluster.io.names import is_time
from clcluster.io.source import Source
from clcluster.io.table import Table

_SAMPLE_EVENTS = 2000
_MOST_CHANNELS = 100  # every pair is compared; the instruments that write two copies have under 20
# Two copies of a signal differ by rounding: nearly every event keeps its rank, to within a stored step.
_FRACTION_IN_ORDER = 0.99
_MOST_LISTED = 8
_SAMPLE_KEYWORDS = ("$WELLID", "$SMNO", "TUBE NAME", "$SRC")
# What describes one copy's channels, layout or compensation, and so does not hold for the other copy.
_OF_ONE_COPY = re.compile(r"\W?(P|G|DFC)\d.*|\$(BEGIN|END).*|\$(TOT|MODE|TIMESTEP)|.*(SPILL|COMP).*")


def is_fcs(source: Source) -> bool:
    return bool(re.match(rb"FCS\d\.\d", source.start(6))) or source.name.lower().endswith((".fcs", ".fcs.gz"))


def read_fcs(source: Source, hints: Hints = NO_HINTS) -> Table:
    """The events of one data set, with linear values. Of several, `hints.sheet` says which."""
    table = map_fcs(source, hints)
    return replace(table, values=table.values[:])


def map_fcs(source: Source, hints: Hints = NO_HINTS) -> Table:
    """As `read_fcs`, but the values are StoredEvents, which decode only what is asked for."""
    keywords, channels, stored, start = choose_data_set(source, hints.sheet)
    path = source.plain_path
    events = StoredEvents(FileBytes.of(path, start, stored.shape) if path else stored, channels).with_true_ranges()
    return Table(
        cast(Floats, events),
        [channel.name for channel in channels],
        markers=[channel.marker for channel in channels],
        keywords=dict(keywords),
        locate=_event_number,
        ceilings=events.ceilings(),
    )


def _event_number(row: int) -> str:
    return f"event {row + 1}"


def choose_data_set(source: Source, sheet: str | None) -> DataSet:
    """The data set whose number, from 1, is `sheet`. Without one, the set that holds all of the file's events."""
    header_offsets(source.start(HEADER_BYTES))  # before a large file of another kind is unpacked
    content = source.content()
    if sheet is not None:
        return _by_number(source, content, str(sheet))
    descriptions = list(_descriptions(source, content))
    with_events = [description for description in descriptions if _has_events(description)] or descriptions[:1]
    if len(with_events) == 1:
        return find_events(content, with_events[0])
    if len(with_events) == 2 and (copies := _two_copies(content, *with_events)):
        return _completed(*copies)
    raise ValueError(f"the file holds {len(descriptions)} data sets; choose with `sheet=`: {_listed(descriptions)}")


def _by_number(source: Source, content: bytes, sheet: str) -> DataSet:
    number = int(sheet) if re.fullmatch("[0-9]{1,9}", sheet) else 0
    descriptions = list(islice(_descriptions(source, content), number or None))
    if not 1 <= number <= len(descriptions):
        if len(descriptions) == 1 and not number:  # the name is meant for a workbook among the inputs
            return find_events(content, descriptions[0])
        raise ValueError(f"there is no data set {sheet[:40]!r}; choose with `sheet=`: {_listed(descriptions)}")
    chosen = descriptions[-1]
    if number == 2 and (copies := _two_copies(content, *descriptions)) and copies[0].keywords is chosen.keywords:
        return _completed(*copies)
    return find_events(content, chosen)


def _descriptions(source: Source, content: bytes) -> Iterator[Description]:
    """The data sets in order. $NEXTDATA counts from the start of its own set, or with some writers of the file."""
    description = describe(content, 0)
    while True:
        yield description
        if not (step := whole_number(description.keywords, "$NEXTDATA", default=0)):
            return
        passed = description.origin + description.text[1]
        places = [at for at in (description.origin + step, step) if at >= passed and content[at : at + 3] == b"FCS"]
        if not places:  # as when a program saves one set with all of its keywords
            warn(f"{source.name}: $NEXTDATA announces another data set, but the file does not hold it")
            return
        try:
            description = describe(content, places[0])
        except ValueError as error:
            raise ValueError(f"a later data set cannot be read ({error}); give `sheet=` for an earlier one") from None


def _has_events(description: Description) -> bool:
    keywords = description.keywords
    return keywords.get("$MODE", "L").upper() == "L" and not re.fullmatch("0+", keywords.get("$TOT", ""))


def _listed(descriptions: list[Description]) -> str:
    entries = []
    for number, (*_, keywords) in enumerate(descriptions[:_MOST_LISTED], 1):
        name = next(filter(None, map(keywords.get, _SAMPLE_KEYWORDS)), "")
        size = f"{keywords.get('$TOT', '?')[:20]} events, {keywords.get('$PAR', '?')[:20]} channels"
        entries.append(f"{number} ({f'{name[:40]!r}, ' if name else ''}{' '.join(size.split())})")
    return ", ".join(entries) + (f", ... {len(descriptions)}" if len(descriptions) > _MOST_LISTED else "")


def _two_copies(content: bytes, *descriptions: Description) -> tuple[DataSet, DataSet] | None:
    """The fine and the coarse copy, if the two sets are the same events at two resolutions.

    Beckman Coulter's LMD files hold a 10-bit copy, often logarithmic and compensated, and then the measurements.
    Compensation changes the dyes' order among the events, but it leaves the two scatter channels alone.
    """
    with suppress(ValueError):
        coarse, fine = sorted((find_events(content, description) for description in descriptions), key=_resolution)
        is_alike = len(fine.stored) == len(coarse.stored) and len(fine.channels + coarse.channels) <= _MOST_CHANNELS
        if is_alike and _resolution(fine) > _resolution(coarse):
            needed = min(2, sum(not is_time(channel.name) for channel in coarse.channels))
            if len(set(_same_signals(fine, coarse).values())) >= max(needed, 1):
                return fine, coarse
    return None


def _resolution(data_set: DataSet) -> int:
    """The bits of a typical channel. The clock often has more."""
    return int(np.median([channel.bits for channel in data_set.channels]))


def _same_signals(fine: DataSet, coarse: DataSet) -> dict[int, int]:
    """For each channel of `fine` that puts the events in the same order as one of `coarse`, that one's position."""
    every = slice(None, None, max(1, len(fine.stored) // _SAMPLE_EVENTS))
    exact, rounded = (decode_events(copy.stored[every], copy.channels) for copy in (fine, coarse))
    informative = [position for position, column in enumerate(rounded.T) if _tells_events_apart(column)]
    twins = {}
    for position, column in enumerate(exact.T):
        in_order = rounded[np.argsort(column, kind="stable")][:, informative]
        with np.errstate(invalid="ignore"):
            fractions = (np.abs(in_order - np.sort(in_order, axis=0)) <= 1).mean(axis=0)
        if informative and fractions.max() >= _FRACTION_IN_ORDER:
            twins[position] = informative[fractions.argmax()]
    return twins


def _tells_events_apart(column: Floats) -> bool:
    """A clock rises in any run, and a channel that is nearly constant is in order however it is sorted."""
    with np.errstate(invalid="ignore"):
        return bool((np.diff(column) < 0).any() and np.mean(np.abs(column - np.median(column)) > 1) > 0.1)


def _completed(fine: DataSet, coarse: DataSet) -> DataSet:
    """The fine copy, with the marker names and the notes on the sample that only the coarse one has."""
    twins = _same_signals(fine, coarse)
    keywords = fine.keywords.filled_from(coarse.keywords.without(_OF_ONE_COPY))
    channels = []
    for position, channel in enumerate(fine.channels):
        kindred = [other for other in coarse.channels if _are_named_alike(channel, other)]
        if not kindred and position in twins:
            kindred = [coarse.channels[twins[position]]]
        if not _has_marker(channel) and (named := next(filter(_has_marker, kindred), None)):
            channel = replace(channel, marker=named.marker)
            keywords[f"$P{position + 1}S"] = named.marker
        channels.append(channel)
    return fine._replace(keywords=keywords, channels=channels)


def _are_named_alike(*channels: Channel) -> bool:
    """As are "FL1-A" and "FL1 INT LOG", or "FL1" and "FL1 Log"."""
    one, other = (pulse(channel.name) for channel in channels)
    return one.detector == other.detector and (one.measure == other.measure or not (one.measure and other.measure))


def _has_marker(channel: Channel) -> bool:
    return pulse(channel.marker).detector not in ("", pulse(channel.name).detector)
