"""One data set of an FCS file: finds its segments, and settles where the file's accounts of them disagree."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcluster.io.fcs.events import Channel, byte_significance
from clcluster.io.fcs.keywords import Keywords, parse_keywords, whole_number

HEADER_BYTES = 58
_VERSIONS = (b"FCS2.0", b"FCS3.0", b"FCS3.1", b"FCS3.2")
_CHECKSUM_BYTES = 8


class Description(NamedTuple):
    """A data set's header and keywords. All its offsets count from `origin`, the header's place in the file."""

    origin: int
    text: tuple[int, int]  # the first and last byte, as the header gives them
    data: tuple[int, int]
    keywords: Keywords


class DataSet(NamedTuple):
    keywords: Keywords
    channels: list[Channel]
    stored: NDArray[np.uint8]  # events x bytes
    start: int  # of those, in the file


def describe(content: bytes, origin: int) -> Description:
    """Read the header at `origin`, and the keywords that it points to."""
    start, end, data_start, data_end = header_offsets(content[origin : origin + HEADER_BYTES])
    if not HEADER_BYTES <= start < end:
        raise ValueError(f"the FCS header is damaged: it puts the keywords at bytes {start} to {end}")
    if origin + end > len(content):
        raise ValueError(f"the file is cut short: its keywords end at byte {origin + end:,}, of {len(content):,}")
    text = content[origin + start : origin + end + 1]
    keywords = parse_keywords(text)

    # Some instruments point the supplemental segment at an archive or XML, which has no such delimiter.
    first, last = (origin + whole_number(keywords, key, default=0) for key in ("$BEGINSTEXT", "$ENDSTEXT"))
    if origin < first < last and content[first : first + 1] == text[:1]:
        keywords = keywords.filled_from(parse_keywords(content[first : last + 1]))
    return Description(origin, (start, end), (data_start, data_end), keywords)


def header_offsets(header: bytes) -> list[int]:
    """The first and last byte of the TEXT segment, then of the DATA segment."""
    if not re.match(rb"FCS\d\.\d", header):
        raise ValueError("this is not an FCS file: it does not begin with an FCS version")
    if not header.startswith(_VERSIONS):
        raise ValueError(f"this is FCS {header[3:6].decode()}; the versions read are 2.0 to 3.2")
    if len(header) < HEADER_BYTES:
        raise ValueError("the file is cut short within its header")
    fields = [header[start : start + 8].strip() or b"0" for start in range(10, 42, 8)]
    if not all(field.isdigit() for field in fields):
        raise ValueError("the FCS header is damaged: its offsets are not numbers")
    return [int(field) for field in fields]


def find_events(content: bytes, description: Description) -> DataSet:
    """The channels that the keywords describe, and the bytes of their events."""
    keywords = description.keywords
    mode = keywords.get("$MODE", "L")
    if mode.upper() != "L":
        raise ValueError(f"$MODE is {mode[:40]!r}: the file holds no list of events")
    channels = [Channel.describe(keywords, n + 1) for n in range(whole_number(keywords, "$PAR"))]
    if not channels:
        raise ValueError("$PAR is 0: the file has no channels")
    if whole_number(keywords, "$TOT", default=-1) == 0:
        raise ValueError("$TOT is 0: the file has no events")

    if all(channel.declared_bits % 8 == 0 for channel in channels):
        return DataSet(keywords, channels, *_stored(content, description, channels))
    for widened in _in_whole_words(keywords, channels):
        with suppress(ValueError):
            return DataSet(keywords, widened, *_stored(content, description, widened, exact=True))
    number, bits = next((n, c.declared_bits) for n, c in enumerate(channels, 1) if c.declared_bits % 8)
    raise ValueError(f"$P{number}B is {bits}, and the data's length does not show that each value has whole bytes")


def _in_whole_words(keywords: Mapping[str, str], channels: list[Channel]) -> Iterator[list[Channel]]:
    """The ways to store values of, say, 10 bits without packing them. Only $TOT and the length can tell which."""
    if not keywords.get("$TOT"):
        return
    yield channels  # each in the fewest bytes that hold it
    # Then in words of 4 bytes: those that would take 3, or all if none of them fills its bytes.
    fewest = 3 if any(channel.declared_bits % 8 == 0 for channel in channels) else 1
    yield [
        replace(channel, significance=byte_significance(keywords, 4))
        if channel.declared_bits % 8 and fewest <= len(channel.significance) < 4
        else channel
        for channel in channels
    ]


class _Reading(NamedTuple):
    """A place where the events may be, and how well the end offsets agree with it."""

    mismatch: int  # 0: to within a byte; 1: but for padding; 2: there is no end offset to ask
    start: int  # in the file
    size: int


def _stored(
    content: bytes, description: Description, channels: list[Channel], exact: bool = False
) -> tuple[NDArray[np.uint8], int]:
    """Events x bytes and their start, by whichever of the header's start and $BEGINDATA agrees with $TOT and the file.

    FCS 2.0 has only the header's offsets, and a file over 100 MB only the keywords'. A program that changes
    the keywords moves the data, and often leaves one of the two pairs as it was.
    """
    event_bytes = sum(len(channel.significance) for channel in channels)
    in_header, in_keywords = description.data[0], whole_number(description.keywords, "$BEGINDATA", default=0)
    if not in_header and not in_keywords:
        raise ValueError("neither the header nor $BEGINDATA says where the data starts")
    readings, faults = [], []
    for start in dict.fromkeys(filter(None, (in_header, in_keywords))):
        try:
            readings.append(_reading(content, description, start, event_bytes, exact))
        except ValueError as fault:
            faults.append(fault)
    if not readings:
        raise faults[0]
    if (reading := _better(content, description, *readings) if len(readings) == 2 else readings[0]) is None:
        raise ValueError(f"the header says the data starts at byte {in_header}, $BEGINDATA at {in_keywords}")
    return np.frombuffer(content, np.uint8, reading.size, reading.start).reshape(-1, event_bytes), reading.start


def _reading(content: bytes, description: Description, start: int, event_bytes: int, exact: bool) -> _Reading:
    """The events from `start`. An end offset may be one byte off.

    Unless it must be `exact`, it may also take in padding short of an event, or be absent.
    """
    origin, (text_start, text_end), (start_in_header, end_in_header), keywords = description
    start_in_keywords, end_in_keywords = (whole_number(keywords, key, default=0) for key in ("$BEGINDATA", "$ENDDATA"))
    # Some instruments never fill in the end, and leave it at 0 or at the start.
    pairs = ((start_in_keywords, end_in_keywords), (start_in_header, end_in_header))
    lengths = [last - start + 1 for first, last in pairs if last > first]

    if keywords.get("$TOT"):
        size = whole_number(keywords, "$TOT") * event_bytes
    elif not lengths:  # $TOT is optional in FCS 2.0
        raise ValueError("neither $TOT, the header nor $ENDDATA says where the data ends")
    elif lengths[0] < event_bytes or lengths[0] % event_bytes > 1:
        raise ValueError(f"$TOT is missing, and {lengths[0]:,} bytes are not events of {event_bytes} each")
    else:
        size = lengths[0] - lengths[0] % event_bytes
    most_spare = 1 if exact else max(event_bytes - 1, 1)
    spare = [length - size for length in lengths if -1 <= length - size <= most_spare]
    if not spare and (lengths or exact):
        raise ValueError(
            f"$TOT gives {size // event_bytes:,} events, or {size:,} bytes, "
            f"but the data segment has {lengths[0] if lengths else 0:,}"
        )

    # The TEXT segment's end offset may be one too large, like the DATA segment's.
    if start < HEADER_BYTES or (start < text_end and start + size > text_start):
        raise ValueError(f"the data, at byte {start}, overlaps the header or the keywords")
    if (end := origin + start + size) > len(content):
        raise ValueError(f"the file is cut short: its events end at byte {end:,}, of {len(content):,}")
    return _Reading(int(min(spare) > 1) if spare else 2, origin + start, size)


def _better(content: bytes, description: Description, *readings: _Reading) -> _Reading | None:
    """Of two readings that both lie within the file, the one that the other bytes support, if either is."""
    early, late = sorted(readings, key=lambda reading: reading.start)
    first, last = (description.origin + offset for offset in description.text)
    if early.start == last and content[last] == content[first]:  # its first byte is the keywords' last delimiter
        return late
    if early.mismatch != late.mismatch:
        return min(readings)
    # A few blank bytes may belong to an event or a checksum. A longer run is padding, and holds no events.
    if late.start - early.start <= _CHECKSUM_BYTES:
        return None
    starts_blank = _is_blank(content[early.start : late.start])
    ends_blank = _is_blank(content[early.start + early.size : late.start + late.size].removeprefix(b"0" * 8))
    return None if starts_blank == ends_blank else late if starts_blank else early


def _is_blank(content: bytes) -> bool:
    return not content.strip(b" \0")
