"""Refuse a model that a device cannot hold, before any row is sent there."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from clcluster.core.errors import DeviceMemoryError
from clcluster.shards.table import DeviceInfo


class RequiredBuffer(NamedTuple):
    """A buffer that the work cannot do without, however few rows it takes at a time."""

    n_reals: int
    what: str
    remedy: str


def check_capacity(
    required: Iterable[RequiredBuffer], dtype: np.dtype[np.floating], devices: Iterable[DeviceInfo]
) -> None:
    smallest = min(devices, key=lambda device: device.profile.max_allocation)
    for n_reals, what, remedy in required:
        if (n_bytes := n_reals * dtype.itemsize) > smallest.profile.max_allocation:
            raise DeviceMemoryError(
                f"{what} need a buffer of {n_bytes:,} bytes in {dtype}, and {smallest.device} allows "
                f"{smallest.profile.max_allocation:,} in one. {remedy}"
            )
