from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pyopencl as cl
import pytest

from clcluster import DeviceError
from clcluster.core.errors import DeviceMemoryError
from clcluster.runtime import force_profile, open_sessions
from clcluster.runtime.source import render
from tests.fits import FIXED_ITERATIONS, assert_same_fit, blobs, mixture
from tests.processes import run_python

pytestmark = FIXED_ITERATIONS

SINGLE = np.dtype(np.float32)


def test_a_buffer_is_kept_until_it_has_to_grow(session):
    first = session.buffer("work", 1000)
    assert session.buffer("work", 10) is first
    assert session.buffer("work", 2000).size == 2000
    session.buffer("other", 500)
    session.release("work", "never made")
    session.buffer("third", 100)
    assert session.peak_bytes == 2500


def test_a_call_leaves_no_buffers_and_no_forced_profile_to_the_next():
    with force_profile(compute_units=777), open_sessions(None) as (first,):
        assert first.profile.compute_units == 777
        first.buffer("work", 1000)
    with open_sessions(None) as (second,):
        assert second is first
        assert second.profile.compute_units != 777
        assert second.buffer("work", 10).size == second.peak_bytes == 10


def test_the_next_call_reuses_small_buffers_and_frees_the_rest():
    def call(**sizes):
        with force_profile(memory=64_000), open_sessions(None) as (session,):
            held = {name: session.buffer(name, size) for name, size in sizes.items()}
        return session, held

    _, first = call(small=300, medium=600, large=900)
    session, second = call(small=300, large=900)
    assert second["small"] is first["small"]
    assert second["large"] is not first["large"]
    assert list(session._spares) == [("small", 300)]


def test_calls_at_once_share_a_context_but_no_kernel_or_queue():
    with open_sessions(None) as (one,), open_sessions(None) as (other,):
        assert one.queue.context == other.queue.context
        assert one.queue != other.queue
        assert one.kernel("runtime/probe", SINGLE) is one.kernel("runtime/probe", SINGLE)
        assert one.kernel("runtime/probe", SINGLE) is not other.kernel("runtime/probe", SINGLE)


def test_a_buffer_beyond_the_largest_allocation_is_refused():
    with force_profile(max_allocation=1000), open_sessions(None) as (session,):
        assert session.buffer("work", 1000).size == 1000
        with pytest.raises(DeviceMemoryError, match=r"'work' needs 1,001 bytes.*allows 1,000"):
            session.buffer("work", 1001)


def test_a_drivers_error_names_the_device_and_the_next_call_works():
    with pytest.raises(DeviceError, match="OpenCL failed on") as caught, open_sessions(None) as (session,):
        session.read(session.buffer("short", 4), 100, np.float32)
    assert isinstance(caught.value.__cause__, cl.Error)
    assert session.device.name in str(caught.value)
    with open_sessions(None) as (session,):
        assert session.read(session.write("values", np.arange(3)), 3, np.int64).tolist() == [0, 1, 2]


def test_groups_are_halved_until_their_local_memory_fits():
    """The kernel has one real of local memory for each work-item."""
    with force_profile(kind="gpu", max_group_size=64, local_memory=100), open_sessions(None) as (session,):
        assert session.kernel("runtime/probe", SINGLE).group_size == 64
        assert session.kernel("rows/moments", SINGLE, missing=False).group_size == 16


def test_a_kernel_that_fits_at_no_size_is_refused():
    refused = pytest.raises(DeviceError, match="'moments' needs more local memory")
    with force_profile(kind="cpu", local_memory=-1), open_sessions(None) as (session,), refused:
        session.kernel("rows/moments", SINGLE, missing=False)


def test_halving_ends_once_it_frees_no_local_memory(monkeypatch):
    """This kernel has one real of local memory for each row of a segment, whatever the group."""
    watched = Mock(wraps=render)
    monkeypatch.setattr("clcluster.runtime.session.render", watched)
    refused = pytest.raises(DeviceError, match=r"'draw_seeds' needs more local memory .*: 2,0\d\d bytes, of 1,000")
    with force_profile(kind="gpu", max_group_size=64, local_memory=1000), open_sessions(None) as (session,), refused:
        session.kernel("nearest/draw_seeds", SINGLE)
    assert [call.args[3] for call in watched.call_args_list] == [64, 32]


def test_groups_are_halved_to_the_built_kernels_limit(pocl):
    code = """
        import numpy as np
        from clcluster.runtime import force_profile, open_sessions
        from clcluster.runtime.__main__ import probe
        with force_profile(kind="gpu", max_group_size=128):
            probe(None)
            with open_sessions(None) as (session,):
                print(session.kernel("runtime/probe", np.dtype("f4")).group_size)
    """
    assert run_python(code, CLCLUSTER_DEVICE=pocl, POCL_MAX_WORK_GROUP_SIZE=32).stdout == "32\n"


def test_threads_fitting_at_once_get_what_they_would_alone():
    def fit(seed):
        return mixture().fit(blobs(1000 + 9000 * (seed % 4), seed=seed))

    alone = [fit(seed) for seed in range(24)]
    with ThreadPoolExecutor(6) as threads:
        for together, expected in zip(threads.map(fit, range(24)), alone, strict=True):
            assert_same_fit(together, expected)
