"""The DATA segment of an FCS file: from stored bytes to linear values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clcluster.errors import warn
from clcluster.io.fcs_keywords import numbers, required, whole_number
from clcluster.io.names import is_time
from clcluster.io.table import Floats

_FLOAT_BITS = {"F": 32, "D": 64}
_BLOCK_BYTES = 1 << 20  # channels are interleaved, so a block is visited once for each and should stay cached


@dataclass(frozen=True)
class Channel:
    """How one channel is stored."""

    name: str
    marker: str
    significance: tuple[int, ...]  # of each stored byte, 0 for the lowest
    limit: float  # $PnR; 0 if it is not needed
    decades: float  # 0 for a linear channel
    lowest: float  # what a stored 0 stands for on a logarithmic channel
    gain: float

    @classmethod
    def describe(cls, keywords: Mapping[str, str], number: int, datatype: str) -> Self:
        prefix = f"$P{number}"
        bits = whole_number(keywords, f"{prefix}B")
        if datatype in _FLOAT_BITS and bits != _FLOAT_BITS[datatype]:
            raise ValueError(f"{prefix}B is {bits}, but $DATATYPE {datatype} has {_FLOAT_BITS[datatype]} bits")
        if bits % 8 or not 8 <= bits <= 64:
            raise ValueError(f"{prefix}B is {bits}; only integers of 1 to 8 whole bytes can be read")

        marker = keywords.get(f"{prefix}S", "")
        name = keywords.get(f"{prefix}N") or marker or f"P{number}"
        decades, lowest = numbers(keywords, f"{prefix}E", 2) if keywords.get(f"{prefix}E") else (0, 0)
        if decades > 30:
            raise ValueError(f"{prefix}E gives {decades:g} decades, which no amplifier has")
        limit = numbers(keywords, f"{prefix}R", 1)[0] if decades or datatype == "I" else 0
        if decades and not limit:
            raise ValueError(f"{prefix}R is 0, so the logarithmic channel {name!r} has no scale")
        # Gain belongs to linear amplifiers. On the clock, instruments use the keyword for the time step.
        amplified = keywords.get(f"{prefix}G") and not decades and not is_time(name)
        gain = numbers(keywords, f"{prefix}G", 1)[0] if amplified else 1
        return cls(name, marker, _significance(keywords, bits // 8), limit, decades, lowest or 1, gain or 1)


def decode_events(stored: NDArray[np.uint8], channels: list[Channel], datatype: str) -> Floats:
    """Events x channels on a linear scale, from events x bytes."""
    values = np.empty((len(stored), len(channels)), np.float32 if datatype == "F" else np.float64)
    block = max(1, _BLOCK_BYTES // stored.shape[1])
    with np.errstate(all="ignore"):  # NaN and infinity are reported where a column is used
        for first in range(0, len(stored), block):
            rows, start = slice(first, first + block), 0
            for position, channel in enumerate(channels):
                end = start + len(channel.significance)
                values[rows, position] = _unpack(stored[rows, start:end], channel, datatype)
                start = end
        for position, channel in enumerate(channels):
            _linearise(values[:, position], channel, datatype)
    return values


def _significance(keywords: Mapping[str, str], width: int) -> tuple[int, ...]:
    text = required(keywords, "$BYTEORD")
    order = [part.strip() for part in text.split(",")]
    rising = [str(byte + 1) for byte in range(len(order))]
    if width == 1 or (order == rising and len(order) > 1):
        return tuple(range(width))
    if order == rising[::-1] and len(order) > 1:
        return tuple(reversed(range(width)))
    if sorted(order) == rising and len(order) == width:
        return tuple(int(byte) - 1 for byte in order)
    raise ValueError(f"$BYTEORD is {text[:40]!r}, which is no byte order for values of {width} bytes")


def _unpack(stored: NDArray[np.uint8], channel: Channel, datatype: str) -> NDArray[np.generic]:
    width = stored.shape[1]
    kind = "u" if datatype == "I" else "f"
    rising = tuple(range(width))
    if width in (1, 2, 4, 8) and channel.significance in (rising, rising[::-1]):
        words = stored.view(f"{'<' if channel.significance == rising else '>'}{kind}{width}")
    else:
        padded = np.zeros((len(stored), 4 if width <= 4 else 8), np.uint8)
        padded[:, channel.significance] = stored
        words = padded.view(f"<{kind}{padded.shape[1]}")

    # Bits above the range are not part of the value: some instruments keep flags there.
    bits = (math.ceil(channel.limit) - 1).bit_length()
    if datatype == "I" and channel.limit > 1 and bits < 8 * width:
        words = words & ((1 << bits) - 1)
    return words[:, 0]


def _linearise(column: Floats, channel: Channel, datatype: str) -> None:
    if channel.gain != 1:
        column /= channel.gain
    if not channel.decades:
        return
    if datatype != "I" and (column.min() < 0 or column.max() > channel.limit):
        warn(f"channel {channel.name!r} is marked logarithmic but exceeds its range, so it is read as linear")
        return
    column[:] = channel.lowest * 10 ** (column.astype(np.float64) * (channel.decades / channel.limit))
