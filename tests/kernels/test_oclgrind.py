"""Faults planted in a kernel, built as the library's are, show that each of Oclgrind's checks is on."""

import numpy as np
import pytest

from clcluster.runtime import open_sessions
from clcluster.runtime.programs import Programs

pytestmark = [pytest.mark.kernels, pytest.mark.oclgrind]

REVERSE = """
kernel void reverse(global float *values) {
    local float held[8];
    const uint id = get_local_id(0);
    held[id] = values[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[id] = held[7 - id];
}
"""


def run(source):
    with open_sessions(None) as (session,):
        queue, buffer = session.queue, session.write("values", np.arange(8, dtype=np.float32))
        kernel = Programs(queue.context, queue.device).kernel(source, "reverse")
        kernel(queue, (8,), (8,), buffer)
        return session.read(buffer, 8, np.float32)


def test_a_sound_kernel_is_not_reported(capfd):
    assert run(REVERSE).tolist() == [7, 6, 5, 4, 3, 2, 1, 0]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("sound", "faulty", "report"),
    [
        ("barrier(CLK_LOCAL_MEM_FENCE);", "", "data race"),
        ("= values[id]", "= values[id + 1]", "Invalid read"),
        ("held[id] =", "if (id > 0) held[id] =", "Uninitialized value"),
        ("held[id] = values[id]", "float own; if (id > 0) own = values[id]; held[id] = own", "Uninitialized value"),
        ("held[id] = values[id]", "float own[2]; own[0] = values[id]; held[id] = own[1]", "Uninitialized value"),
        ("barrier(", "if (id > 0) barrier(", "divergence"),
    ],
    ids=["race", "bounds", "unwritten local", "unset variable", "unset element", "divergence"],
)
def test_a_planted_fault_is_reported(capfd, sound, faulty, report):
    run(REVERSE.replace(sound, faulty))
    assert report in capfd.readouterr().err
