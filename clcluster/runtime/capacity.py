"""How much a device can do, in terms that mean the same under every driver.

Nothing here is timed, so the same device gets the same answers, and hence gives the same results, in every run.
"""

import re

from clcluster.runtime.discovery import Device

# No driver reports the rate of doubles. These GPUs run them at a quarter of single's rate or better.
_FAST_DOUBLES = re.compile(
    r"""
    \b(K20|K40|K80|G?P100|G?V100|TITAN\ V|A30|A[18]00|G?H[128]00|G?B[12]00)[a-z]?\b  # NVIDIA
    | gfx9(06|08|0a|4.|5.)\b | Instinct\ MI(50|60|\d{3}) | Radeon\ (Pro\ )?VII       # AMD, by chip or by product
    | GPU\ Max | HD\ Graphics | Iris\S*\ (Plus|Pro)                                  # Intel
    """,
    re.VERBOSE | re.IGNORECASE,
)


def has_slow_doubles(device: Device) -> bool:
    """Whether doubles are absent, or at least 16 times slower than single, as on most GPUs outside data centres."""
    if not device.fp64:
        return True
    if device.kind == "cpu" or device.software:
        return False
    return not _FAST_DOUBLES.search(device.name)
