"""Exit with 0 if the named device, or else the default one, builds and runs a kernel correctly."""

import sys

import numpy as np

from clcluster.core.errors import DeviceError
from clcluster.runtime import open_sessions


def probe(device: str | None) -> None:
    with open_sessions(device) as sessions:
        for session in sessions:
            kernel = session.kernel("runtime/probe", np.dtype(np.float32))
            values = np.arange(4 * kernel.group_size, dtype=np.float32)
            buffer = session.write("probe", values)
            kernel(session.queue, 4, buffer)
            if not np.array_equal(session.read(buffer, values.shape, np.float32), 2 * values + 1):
                raise DeviceError(f"{session.device} ran a test kernel and gave a wrong result.")


if __name__ == "__main__":
    try:
        probe(sys.argv[1] if len(sys.argv) > 1 else None)
    except DeviceError as error:
        sys.exit(str(error))
