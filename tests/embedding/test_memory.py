"""A device that runs out of memory says what was needed, and the next call works."""

import re
from contextlib import suppress

import numpy as np
import pyopencl as cl
import pytest

from clcluster import DeviceError
from clcluster.core.errors import DeviceMemoryError
from clcluster.runtime import Session, open_sessions
from tests.embedding.jobs import ALGORITHMS, assert_same_bits, estimator, results, rows
from tests.processes import run_python

NEEDED = r"ran out of memory, with ([\d,]+) bytes asked for"


def failure(code):
    return cl.RuntimeError(cl._cl._ErrorRecord(routine="clEnqueue", code=code, msg=""))


@pytest.mark.thorough
@pytest.mark.parametrize("job", ALGORITHMS)
def test_any_buffer_may_be_the_one_that_is_refused(job, monkeypatch):
    X, buffer, names, refused = rows(200), Session.buffer, set(), None

    def scarce(session, name, n_bytes):
        made = buffer(session, name, n_bytes)
        names.add(name)
        if name == refused:
            raise failure(cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE)
        return made

    monkeypatch.setattr(Session, "buffer", scarce)
    expected = results(job, X)
    for name in sorted(names):
        refused = name
        with pytest.raises(DeviceMemoryError, match=NEEDED):
            results(job, X)
    refused = None
    assert_same_bits(results(job, X), expected)


def test_a_vague_error_mentions_memory_too():
    explained = pytest.raises(DeviceError, match=r"may have run out of memory, with 1,000 bytes")
    with explained, open_sessions(None) as (session,):
        session.buffer("work", 1000)
        raise failure(cl.status_code.OUT_OF_RESOURCES)


def test_buffers_are_freed_though_the_queue_has_failed():
    class Broken:
        def finish(self):
            raise failure(cl.status_code.OUT_OF_RESOURCES)

    with open_sessions(None) as (session,):
        made = cl.Buffer.from_int_ptr(session.buffer("work", 1000).int_ptr)
        session.queue = Broken()
    assert made.reference_count == 1
    with open_sessions(None) as (following,):
        assert following is not session


def assert_refused_and_recovers(X, free_again):
    expected = results("GaussianMixture", rows())
    with pytest.raises(DeviceMemoryError, match=NEEDED) as caught:
        estimator("GaussianMixture").fit(X)
    assert int(re.search(NEEDED, str(caught.value))[1].replace(",", "")) >= X.nbytes
    free_again()
    assert_same_bits(results("GaussianMixture", rows()), expected)


def repeated(n_bytes):
    return np.broadcast_to(rows()[0], (n_bytes // 12, 3))


@pytest.mark.thorough
def test_pocl_in_a_process_whose_memory_is_limited(pocl):
    code = f"""
        import psutil, resource
        from {__name__} import *
        results("GaussianMixture", rows())
        room = psutil.Process().memory_info().vms + (200 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (room, resource.RLIM_INFINITY))
        assert_refused_and_recovers(repeated(400 << 20), lambda: None)
    """
    run_python(code, CLCLUSTER_DEVICE=pocl)


@pytest.mark.large
def test_a_gpu_that_the_application_has_filled(session):
    if session.device.kind != "gpu":
        pytest.skip("a CPU's memory is the host's")
    results("GaussianMixture", rows())
    queue, taken, step = cl.CommandQueue(session.queue.context), [], 512 << 20
    with suppress(cl.Error):
        while len(taken) * step < session.device.memory:
            taken.append(cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, step))
            cl.enqueue_fill_buffer(queue, taken[-1], np.uint32(0), 0, step).wait()
    del taken[-2:]
    assert_refused_and_recovers(repeated(4 * step), taken.clear)
