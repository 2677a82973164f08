"""An application's own pyopencl arrays: their queue, their layout, and the work that may still be writing them."""

from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

from clcluster.runtime.quirks.probe import check_alive
from clcluster.runtime.selection import application_queues


def queue_of(array: Any) -> cl.CommandQueue:
    """The array's own; or else that of the enclosing `context()`, if it fits; or else a new one."""
    fitting = (queue for queue in application_queues() if queue.context == array.context)
    queue = array.queue or next(fitting, None)
    check_alive(array.context.devices[0] if queue is None else queue.device)
    return queue or cl.CommandQueue(array.context)


def wait_for(array: Any) -> None:
    """The application's own kernels need not have left their events on the array, so its queues are finished too."""
    for queue in (queue_of(array), *application_queues()):
        queue.finish()
    for event in list(array.events):
        event.wait()


def element_steps(array: Any) -> list[int]:
    """In elements: where the first value is, and the step along each axis."""
    size, in_bytes = array.dtype.itemsize, (array.offset, *array.strides)
    if any(n_bytes % size for n_bytes in in_bytes):
        raise ValueError(
            f"A pyopencl array's offset ({array.offset}) and strides {array.strides} must be multiples of the "
            f"{size} bytes of one value."
        )
    return [n_bytes // size for n_bytes in in_bytes]


def on_host(values: Any) -> Any:
    """A NumPy copy of a pyopencl array, whatever its strides. Anything else is returned as it is."""
    if not isinstance(values, cl_array.Array):
        return values
    if not values.size:
        return np.empty(values.shape, values.dtype)
    wait_for(values)
    reaches = [(length - 1) * stride for length, stride in zip(values.shape, values.strides, strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    span = np.empty(sum(map(abs, reaches)) + values.dtype.itemsize, np.uint8)
    source: Any = values.base_data
    cl.enqueue_copy(queue_of(values), span, source, src_offset=values.offset - before, is_blocking=False).wait()
    return np.ndarray(values.shape, values.dtype, span, before, values.strides)
