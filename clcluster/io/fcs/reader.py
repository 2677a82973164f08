"""Reads FCS 2.0 to 3.2 into a table."""

import re

from clcluster.io.fcs.datasets import choose_data_set
from clcluster.io.fcs.events import decode_events, linearise
from clcluster.io.hints import NO_HINTS, Hints
from clcluster.io.source import Source
from clcluster.io.table import Table


def is_fcs(source: Source) -> bool:
    return bool(re.match(rb"FCS\d\.\d", source.start(6))) or source.name.lower().endswith((".fcs", ".fcs.gz"))


def read_fcs(source: Source, hints: Hints = NO_HINTS) -> Table:
    """The events of one data set, with linear values. Of several, `hints.sheet` says which."""
    keywords, channels, stored = choose_data_set(source, hints.sheet)
    values = decode_events(stored, channels)
    ceilings = [linearise(values[:, position], channel) for position, channel in enumerate(channels)]
    return Table(
        values,
        [channel.name for channel in channels],
        markers=[channel.marker for channel in channels],
        keywords=dict(keywords),
        locate=_event_number,
        ceilings=ceilings,
    )


def _event_number(row: int) -> str:
    return f"event {row + 1}"
