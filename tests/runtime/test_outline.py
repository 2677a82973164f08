import numpy as np
import pyopencl as cl
import pytest

from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.programs import Programs, is_pocl
from clcluster.runtime.quirks.outline import outlined

SOURCE = """
#define GROUP 1
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define PLACE (get_group_id(1) * get_num_groups(0) + get_group_id(0))
static inline uint place(uint given) { return given; }
KERNEL void locate(uint n_answers,
                   global uint *restrict out) {
    local uint shared[GROUP];
    shared[get_local_id(0)] = place(PLACE);
    barrier(CLK_LOCAL_MEM_FENCE);
    out += shared[0] * n_answers;
    for (uint axis = 0; axis < 2; axis++, out += 5) {
        out[0] = get_group_id(axis), out[1] = get_num_groups(axis), out[2] = get_global_offset(axis);
        out[3] = get_global_id(axis), out[4] = get_global_size(axis);
    }
}
"""


@pytest.mark.parametrize("helper_asks", [False, True])
def test_a_kernel_knows_its_place_and_is_outlined_unless_a_helper_asks(helper_asks, queue, monkeypatch, tmp_path):
    if not is_pocl(queue.device, RuntimeHeuristics().outline_pocl_versions):
        pytest.skip("needs a PoCL whose kernels are outlined")
    monkeypatch.setenv("CLCLUSTER_CACHE_DIR", str(tmp_path))  # a stored binary has no source
    built = Programs(queue.context, queue.device)  # some drivers give a kernel's program only while it is held
    kernel = built.kernel(SOURCE.replace("return given", "return PLACE") if helper_asks else SOURCE, "locate")
    out = np.zeros((2, 3, 10), np.uint32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, out.nbytes)
    kernel(queue, (3, 2), (1, 1), np.uint32(10), buffer, global_offset=(20, 7))
    cl.enqueue_copy(queue, out, buffer).wait()
    assert out.tolist() == [[[x, 3, 20, 20 + x, 3, y, 2, 7, 7 + y, 2] for x in range(3)] for y in range(2)]
    assert ("locate_body" in kernel.get_info(cl.kernel_info.PROGRAM).get_info(cl.program_info.SOURCE)) != helper_asks


@pytest.mark.parametrize(
    "change",
    [
        ("GROUP 1\n", "GROUP 16\n"),
        ("KERNEL void", "kernel void"),
        ("barrier(CLK_LOCAL_MEM_FENCE)", "atomic_inc(shared)"),
    ],
    ids=["larger group", "unknown group", "local atomics"],
)
def test_a_kernel_that_needs_its_group_is_left_alone(change):
    assert outlined(SOURCE.replace(*change), "locate") == SOURCE.replace(*change)
