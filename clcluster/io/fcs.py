"""Reads FCS 2.0 to 3.2: finds the segments, and checks that the file's accounts of them agree."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcluster.errors import warn
from clcluster.io.fcs_events import Channel, decode_events, linearise
from clcluster.io.fcs_keywords import parse_keywords, whole_number
from clcluster.io.source import Source
from clcluster.io.table import Table

HEADER_BYTES = 58
_VERSIONS = (b"FCS2.0", b"FCS3.0", b"FCS3.1", b"FCS3.2")


class DataSet(NamedTuple):
    keywords: dict[str, str]
    channels: list[Channel]
    stored: NDArray[np.uint8]  # events x bytes


def is_fcs(source: Source) -> bool:
    return bool(re.match(rb"FCS\d\.\d", source.start(6))) or source.name.lower().endswith((".fcs", ".fcs.gz"))


def read_fcs(source: Source) -> Table:
    keywords, channels, stored = parse_fcs(source)
    if keywords.get("$NEXTDATA", "").strip("0"):
        warn(f"{source.name} holds more than one data set; only the first is read")
    values = decode_events(stored, channels)
    ceilings = [linearise(values[:, position], channel) for position, channel in enumerate(channels)]
    return Table(
        values,
        [channel.name for channel in channels],
        markers=[channel.marker for channel in channels],
        keywords=keywords,
        locate=_event_number,
        ceilings=ceilings,
    )


def parse_fcs(source: Source) -> DataSet:
    text_start, text_end, data_start, data_end = _header_offsets(source.start(HEADER_BYTES))
    content = source.content()
    keywords = _keywords(content, text_start, text_end)

    mode = keywords.get("$MODE", "L")
    if mode.upper() != "L":
        raise ValueError(f"$MODE is {mode[:40]!r}: the file holds no list of events")
    channels = [Channel.describe(keywords, n + 1) for n in range(whole_number(keywords, "$PAR"))]
    if not channels:
        raise ValueError("$PAR is 0: the file has no channels")
    if whole_number(keywords, "$TOT", default=-1) == 0:
        raise ValueError("$TOT is 0: the file has no events")

    event_bytes = sum(len(channel.significance) for channel in channels)
    start = _data_start(keywords, data_start)
    n_events = _count_events(keywords, start, data_end, event_bytes)
    end = start + n_events * event_bytes
    # The TEXT segment's end offset may be one too large, like the DATA segment's.
    if start < HEADER_BYTES or (start < text_end and end > text_start):
        raise ValueError(f"the data, at byte {start}, overlaps the header or the keywords")
    if end > len(content):
        raise ValueError(f"the file is cut short: its events end at byte {end:,}, of {len(content):,}")
    stored = np.frombuffer(content, np.uint8, end - start, start).reshape(n_events, event_bytes)
    return DataSet(keywords, channels, stored)


def _event_number(row: int) -> str:
    return f"event {row + 1}"


def _header_offsets(content: bytes) -> list[int]:
    """The first and last byte of the TEXT segment, then of the DATA segment."""
    if not re.match(rb"FCS\d\.\d", content):
        raise ValueError("this is not an FCS file: it does not begin with an FCS version")
    if not content.startswith(_VERSIONS):
        raise ValueError(f"this is FCS {content[3:6].decode()}; the versions read are 2.0 to 3.2")
    if len(content) < HEADER_BYTES:
        raise ValueError("the file is cut short within its header")
    fields = [content[start : start + 8].strip() or b"0" for start in range(10, 42, 8)]
    if not all(field.isdigit() for field in fields):
        raise ValueError("the FCS header is damaged: its offsets are not numbers")
    return [int(field) for field in fields]


def _keywords(content: bytes, start: int, end: int) -> dict[str, str]:
    if not HEADER_BYTES <= start < end:
        raise ValueError(f"the FCS header is damaged: it puts the keywords at bytes {start} to {end}")
    if end > len(content):
        raise ValueError(f"the file is cut short: its keywords end at byte {end:,}, of {len(content):,}")
    keywords = parse_keywords(content[start : end + 1])

    # Some instruments point the supplemental segment at an archive or XML, which has no such delimiter.
    first, last = (whole_number(keywords, key, default=0) for key in ("$BEGINSTEXT", "$ENDSTEXT"))
    if 0 < first < last and content[first : first + 1] == content[start : start + 1]:
        return parse_keywords(content[first : last + 1]) | keywords
    return keywords


def _data_start(keywords: Mapping[str, str], in_header: int) -> int:
    """FCS 2.0 has only the header's offset, and a file over 100 MB only the keyword's."""
    in_keywords = whole_number(keywords, "$BEGINDATA", default=0)
    if in_header and in_keywords and in_header != in_keywords:
        raise ValueError(f"the header says the data starts at byte {in_header}, $BEGINDATA at {in_keywords}")
    if not in_header and not in_keywords:
        raise ValueError("neither the header nor $BEGINDATA says where the data starts")
    return in_header or in_keywords


def _count_events(keywords: Mapping[str, str], start: int, end_in_header: int, event_bytes: int) -> int:
    """$TOT, if an end offset bears it out. That may be one byte off, or take in padding short of an event."""
    ends = [end for end in (whole_number(keywords, "$ENDDATA", default=0), end_in_header) if end]
    if not ends:
        raise ValueError("neither the header nor $ENDDATA says where the data ends")
    lengths = [end - start + 1 for end in ends]
    if not keywords.get("$TOT"):  # optional in FCS 2.0
        if lengths[0] < event_bytes or lengths[0] % event_bytes > 1:
            raise ValueError(f"$TOT is missing, and {lengths[0]:,} bytes are not events of {event_bytes} each")
        return lengths[0] // event_bytes

    n_events = whole_number(keywords, "$TOT")
    needed = n_events * event_bytes
    if not any(-1 <= length - needed < max(event_bytes, 2) for length in lengths):
        raise ValueError(
            f"$TOT gives {n_events:,} events, or {needed:,} bytes, but the data segment has {lengths[0]:,}"
        )
    return n_events
