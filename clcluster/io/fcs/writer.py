"""Writes a copy of an FCS file with more channels, such as each event's cluster."""

import math
import re
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcluster.io.fcs.events import Channel, decode_events, linearise
from clcluster.io.fcs.keywords import Keywords
from clcluster.io.fcs.reader import choose_data_set
from clcluster.io.fcs.segments import HEADER_BYTES, DataSet
from clcluster.io.hints import NO_HINTS, Hints
from clcluster.io.source import STANDARD_INPUT, naming, open_source
from clcluster.io.table import row_blocks

_DELIMITERS = "/|\f!~"
_LARGEST_IN_HEADER = 99_999_999
_DATATYPES = {"u2": "I", "u4": "I", "f4": "F", "f8": "D"}


def fcs_writer(
    path: Path, channels: Mapping[str, ArrayLike], hints: Hints = NO_HINTS, notes: Mapping[str, str] | None = None
) -> Callable[[BinaryIO], None]:
    """Writes FCS 3.1 with the file's own events and keywords, and then `channels`: a value for every event.

    The events keep their stored values. Only where integers must become floats, which the standard allows
    no logarithmic scale, are such channels stored as linear. A name that is taken gets a suffix: _2, _3, ...
    Of several data sets, the one is copied that `read_table` reads with the same `hints`. `notes` are more keywords.
    """
    with naming(path):
        if path == STANDARD_INPUT or path.is_fifo():
            raise ValueError("a pipe can be read only once, so it cannot be copied; give the FCS file by name")
        original = choose_data_set(open_source(path), hints.sheet)
        added = {name: np.asarray(values) for name, values in channels.items()}
        for name, values in added.items():
            if values.shape != (len(original.stored),):
                raise ValueError(f"the file has {len(original.stored):,} events, but {name!r} has {values.size:,}")
    dtype = _common_type(original.channels, list(added.values()))
    made_linear = [n for n, channel in enumerate(original.channels) if channel.decades and dtype.kind == "f"]
    keywords = _keywords(original, added, dtype, made_linear)
    keywords |= notes or {}

    def write(file: BinaryIO) -> None:
        file.write(_header_and_text(keywords, len(original.stored) * int(keywords["$PAR"]) * dtype.itemsize))
        for rows in row_blocks(original.stored):
            events = decode_events(original.stored[rows], original.channels)
            for position in made_linear:
                linearise(events[:, position], original.channels[position])
            file.write(np.column_stack([events, *(values[rows] for values in added.values())]).astype(dtype).data)
        file.write(b"00000000")  # the standard's way to give no checksum

    return write


def _common_type(channels: list[Channel], added: list[NDArray[Any]]) -> np.dtype[Any]:
    """One type that holds every stored value exactly: many programs cannot read mixed or 3-byte widths."""
    widest = max(len(channel.significance) for channel in channels)
    datatypes = {channel.datatype for channel in channels}
    are_whole = all(np.array_equal(values, np.abs(np.round(values))) for values in added)
    largest = max((values.max() for values in added), default=0)
    if datatypes == {"I"} and widest <= 4 and are_whole and largest < 2**32:
        return np.dtype("<u2" if widest <= 2 and largest < 2**16 else "<u4")
    fits_single = all(c.datatype == "F" or (c.datatype == "I" and c.bits <= 24) for c in channels)
    return np.dtype("<f4" if fits_single and not (are_whole and largest > 2**24) else "<f8")


def _keywords(
    original: DataSet, added: Mapping[str, NDArray[Any]], dtype: np.dtype[Any], made_linear: list[int]
) -> Keywords:
    keywords = original.keywords.without(re.compile(r"\$P\d+DATATYPE"))
    names = [channel.name for channel in original.channels]
    for position, channel in enumerate(original.channels):
        prefix = f"$P{position + 1}"
        keywords[f"{prefix}E"] = "0,0"
        if position in made_linear:
            keywords |= {f"{prefix}R": str(math.ceil(channel.lowest * 10**channel.decades)), f"{prefix}G": "1"}
        elif channel.decades:
            keywords[f"{prefix}E"] = f"{channel.decades:.15g},{channel.lowest:.15g}"
        elif channel.was_logarithmic and f"{prefix}G" in keywords:
            keywords[f"{prefix}G"] = "1"  # it had no effect beside $PnE, and must have none without it
    for position, largest in _largest_where_range_is_unreliable(original).items():
        if largest > (stated := original.channels[position].limit) or not stated:
            keywords[f"$P{position + 1}R"] = _range_above(largest)
    for name, values in added.items():
        names.append(next(new for n in count(1) if (new := name if n == 1 else f"{name}_{n}") not in names))
        limit = _range_above(np.max(values, initial=0, where=np.isfinite(values)))
        keywords |= {f"$P{len(names)}R": limit, f"$P{len(names)}E": "0,0", f"$P{len(names)}S": names[-1]}
    for number, name in enumerate(names, 1):
        keywords |= {f"$P{number}N": name, f"$P{number}B": str(8 * dtype.itemsize)}
    keywords |= dict.fromkeys(("$NEXTDATA", "$BEGINSTEXT", "$ENDSTEXT", "$BEGINANALYSIS", "$ENDANALYSIS"), "0")
    keywords |= {
        "$MODE": "L",
        "$BYTEORD": "1,2,3,4",
        "$DATATYPE": _DATATYPES[dtype.str[1:]],
        "$PAR": str(len(names)),
        "$TOT": str(len(original.stored)),
        "$ORIGINALITY": "DataModified" if made_linear else "Appended",
    }
    return keywords


def _largest_where_range_is_unreliable(original: DataSet) -> dict[int, float]:
    """The largest stored value of each channel whose $PnR is missing, or may be left from a logarithmic scale."""
    unreliable = [n for n, channel in enumerate(original.channels) if not channel.limit or channel.was_logarithmic]
    largest = np.zeros(len(unreliable))
    for rows in row_blocks(original.stored) if unreliable else ():
        events = decode_events(original.stored[rows], original.channels)[:, unreliable]
        largest = np.maximum(largest, events.max(axis=0, initial=0, where=np.isfinite(events)))
    return dict(zip(unreliable, largest.tolist(), strict=True))


def _range_above(largest: float) -> str:
    """Two above the largest value, which would otherwise count as saturated."""
    return str(math.ceil(largest) + 2)


def _header_and_text(keywords: Keywords, data_bytes: int) -> bytes:
    used = set("".join((*keywords, *keywords.values())))
    delimiter = next((mark for mark in _DELIMITERS if mark not in used), _DELIMITERS[0])

    def text(start: int, end: int) -> bytes:
        pairs = Keywords([*keywords.as_written(), ("$BEGINDATA", f"{start:015}"), ("$ENDDATA", f"{end:015}")])
        # A value may be neither empty nor begin with the delimiter.
        words = [f" {word}" if word[:1] in delimiter else word for pair in pairs.as_written() for word in pair]
        return (delimiter + "".join(word.replace(delimiter, 2 * delimiter) + delimiter for word in words)).encode()

    start = HEADER_BYTES + len(text(0, 0))
    end = start + data_bytes - 1
    offsets = (HEADER_BYTES, start - 1, *((start, end) if end <= _LARGEST_IN_HEADER else (0, 0)), 0, 0)
    return f"FCS3.1    {''.join(f'{offset:8}' for offset in offsets)}".encode() + text(start, end)
