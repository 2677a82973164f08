"""The DATA segment of an FCS file: from stored bytes to linear values."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Literal, Self, cast, get_args

import numpy as np
from numpy.typing import NDArray

from clcluster.core.types import Floats
from clcluster.io.fcs.keywords import numbers, required, whole_number
from clcluster.io.names import is_time

Datatype = Literal["I", "F", "D"]  # unsigned integer, float, double

_FLOAT_BITS = {"F": 32, "D": 64}
_SMALLEST_RAW_RANGE = 256


@dataclass(frozen=True)
class Channel:
    """How one channel is stored."""

    name: str
    marker: str
    datatype: Datatype
    declared_bits: int  # $PnB
    significance: tuple[int, ...]  # of each stored byte, 0 for the lowest
    limit: float  # $PnR; 0 if it is not given
    decades: float  # 0 for a linear channel
    lowest: float  # what a stored 0 stands for on a logarithmic channel
    gain: float
    was_logarithmic: bool  # floats are linear, but a program that converts integers often leaves $PnE and $PnR behind

    @classmethod
    def describe(cls, keywords: Mapping[str, str], number: int) -> Self:
        prefix = f"$P{number}"
        key = f"{prefix}DATATYPE" if keywords.get(f"{prefix}DATATYPE") else "$DATATYPE"  # FCS 3.2 can mix types
        datatype = cast(Datatype, required(keywords, key).upper())
        if datatype not in get_args(Datatype):
            raise ValueError(f"{key} is {datatype[:40]!r}; only I, F and D can be read")
        bits = whole_number(keywords, f"{prefix}B")
        if datatype in _FLOAT_BITS and bits != _FLOAT_BITS[datatype]:
            raise ValueError(f"{prefix}B is {bits}, but {key} {datatype} has {_FLOAT_BITS[datatype]} bits")
        if not 1 <= bits <= 64:
            raise ValueError(f"{prefix}B is {bits}; only integers of 1 to 64 bits can be read")

        marker = keywords.get(f"{prefix}S", "")
        name = keywords.get(f"{prefix}N") or marker or f"P{number}"
        decades, lowest = numbers(keywords, f"{prefix}E", 2) if keywords.get(f"{prefix}E") else (0, 0)
        if decades > 30:
            raise ValueError(f"{prefix}E gives {decades:g} decades, which no amplifier has")
        # Gain belongs to linear amplifiers. On the clock, instruments use the keyword for the time step.
        amplified = keywords.get(f"{prefix}G") and not decades and not is_time(name)
        gain = numbers(keywords, f"{prefix}G", 1)[0] if amplified else 1
        if was_logarithmic := decades > 0 and datatype != "I":
            decades = 0
        limit = 0.0
        with suppress(*(() if datatype == "I" else (ValueError,))):  # floats can do without
            (limit,) = numbers(keywords, f"{prefix}R", 1)
        if decades and not limit:
            raise ValueError(f"{prefix}R is 0, so the logarithmic channel {name!r} has no scale")
        significance = byte_significance(keywords, math.ceil(bits / 8))
        return cls(name, marker, datatype, bits, significance, limit, decades, lowest or 1, gain or 1, was_logarithmic)

    @property
    def bits(self) -> int:
        """Bits above an integer's range are not part of its value: some instruments keep flags there."""
        if self.datatype == "I" and self.limit > 1:
            return min(self.declared_bits, (math.ceil(self.limit) - 1).bit_length())
        return self.declared_bits

    @property
    def top(self) -> float:
        """The least stored value that is saturated. Floats with a small range are transformed, and have no steps."""
        if self.limit <= 1 or is_time(self.name):
            return math.inf
        if self.datatype == "I":
            return min(self.limit, 2.0**self.bits) - 1
        return self.limit - 1 if self.limit >= _SMALLEST_RAW_RANGE else self.limit


def decoded_type(channels: list[Channel]) -> np.dtype[np.floating]:
    return np.dtype(np.float32 if all(channel.datatype == "F" for channel in channels) else np.float64)


def decode_events(stored: NDArray[np.uint8], channels: list[Channel]) -> Floats:
    """Events x channels as they are stored, from events x bytes. Neighbours that are stored alike go together."""
    values, position, start = np.empty((len(stored), len(channels)), decoded_type(channels)), 0, 0
    with np.errstate(all="ignore"):  # NaN and infinity are reported where a column is used
        for _, run in groupby(channels, attrgetter("datatype", "significance", "bits")):
            count, width = len(alike := list(run)), len(alike[0].significance)
            own = stored[:, start : start + count * width].reshape(len(stored), count, width)
            values[:, position : position + count] = _unpack(own, alike[0])
            position, start = position + count, start + count * width
    return values


def byte_significance(keywords: Mapping[str, str], width: int) -> tuple[int, ...]:
    """The significance of each of a value's `width` bytes, 0 for the lowest."""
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


def _unpack(stored: NDArray[np.uint8], channel: Channel) -> NDArray[np.generic]:
    """From events x channels x bytes."""
    width = stored.shape[2]
    kind = "u" if channel.datatype == "I" else "f"
    rising = tuple(range(width))
    if width in (1, 2, 4, 8) and channel.significance in (rising, rising[::-1]):
        words = stored.view(f"{'<' if channel.significance == rising else '>'}{kind}{width}")
    else:
        padded = np.zeros((*stored.shape[:2], 4 if width <= 4 else 8), np.uint8)
        padded[..., channel.significance] = stored
        words = padded.view(f"<{kind}{padded.shape[2]}")

    if channel.bits < 8 * width:
        words = words & ((1 << channel.bits) - 1)
    return words[..., 0]


def linearise(column: Floats, channel: Channel) -> None:
    """Undo the amplifier, in place."""
    with np.errstate(all="ignore"):
        if channel.decades:
            column[:] = channel.lowest * 10 ** (column.astype(np.float64) * (channel.decades / channel.limit))
        elif channel.gain != 1:
            column /= channel.gain
