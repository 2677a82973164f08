"""Amounts of memory, as people write them."""

import math
import re
from numbers import Real

_SIZE = re.compile(r"(\d+\.?\d*(?:e\+?\d+)?|\.\d+)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


def parse_size(size: object, name: str) -> int:
    """Bytes, from a number or from text: "2GB" and "2G" are 2 x 10^9, and "2GiB" is 2^31."""
    n_bytes = math.nan
    if isinstance(size, str) and (match := _SIZE.fullmatch(size.strip())):
        number, prefix, binary = match.groups()
        n_bytes = float(number) * (1024 if binary else 1000) ** " kmgt".index((prefix or " ").lower())
    elif isinstance(size, Real) and not isinstance(size, bool):
        n_bytes = float(size)
    if not 1 <= n_bytes < math.inf:
        raise ValueError(f"{name} must be a positive number of bytes, or a size such as '2GB', not {size!r}.")
    return int(n_bytes)
