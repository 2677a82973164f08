"""Check an array that is used on the host, such as weights or starting means, wherever the caller keeps it."""

from typing import Any

from numpy.typing import NDArray

from clcluster.core.validation import to_numbers
from clcluster.runtime.arrays import on_host


def check_numbers(given: Any, name: str, **options: Any) -> NDArray[Any]:
    """`to_numbers`, of a pyopencl array too."""
    return to_numbers(on_host(given), name, **options)
