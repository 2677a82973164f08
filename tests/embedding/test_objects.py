"""Every algorithm on an application's own context, queues and arrays."""

import gc
import threading
import weakref
from contextlib import contextmanager

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.tools
import pytest

import clcluster
from clcluster.runtime import device_cache as hosts
from clcluster.runtime import open_sessions
from clcluster.runtime.arrays import on_host
from clcluster.runtime.selection import targets
from tests.embedding.jobs import ALGORITHMS, JOBS, assert_same_bits, estimator, fitted_values, results, rows

X = rows()


@pytest.fixture(scope="module")
def own():
    """One context for the module, since each has to load the kernels again."""
    return cl.Context([targets(None)[0].handle])


def new_queue(context, in_order=True):
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE & context.devices[0].queue_properties
    return cl.CommandQueue(context, properties=0 if in_order else unordered)


@contextmanager
def arriving(queue, target, values):
    """Queues a copy that begins only after a while, and yields its event."""
    gate = cl.UserEvent(queue.context)
    source = cl_array.to_device(queue, values).data
    event = cl.enqueue_copy(
        queue, target, source, wait_for=[gate], **({"is_blocking": False} if isinstance(target, np.ndarray) else {})
    )
    timer = threading.Timer(0.05, gate.set_status, [cl.command_execution_status.COMPLETE])
    timer.start()
    try:
        yield event
    finally:
        timer.join()
        queue.finish()


def blank(queue, values):
    return cl_array.to_device(queue, np.full_like(values, np.nan))


@pytest.mark.parametrize("job", JOBS)
def test_a_view_with_an_offset_and_strides_is_read_where_it_is_and_not_changed(job, own):
    whole = np.full((2 * len(X) + 5, 8), np.nan, np.float32)
    place = np.s_[-2:3:-2, 6:1:-2]
    whole[place] = X
    array = cl_array.to_device(new_queue(own, in_order=False), whole)
    assert_same_bits(results(job, array[place]), results(job, X))
    np.testing.assert_array_equal(array.get(), whole)


@pytest.mark.parametrize("job", ALGORITHMS)
@pytest.mark.parametrize("told_by", ["its queue", "its queue, out of order", "its event", "the block's queue"])
def test_rows_that_are_still_being_written_are_waited_for(told_by, job, own):
    queue = new_queue(own, in_order="out of order" not in told_by)
    array, expected = blank(queue, X), results(job, X)
    if "its queue" not in told_by:
        array = array.with_queue(None)
    results(job, cl_array.to_device(queue, X))  # so that loading the kernels does not pass for waiting
    with arriving(queue, array.data, X) as event, clcluster.context(queue if "block" in told_by else None):
        if told_by == "its event":
            array.add_event(event)
        assert_same_bits(results(job, array), expected)


def test_a_numpy_array_that_the_blocks_queue_is_filling_is_waited_for(own):
    queue, values = new_queue(own, in_order=False), np.full_like(X, np.nan)
    with clcluster.context(queue):
        expected = results("GaussianMixture", X)
        with arriving(queue, values, X):
            assert_same_bits(results("GaussianMixture", values), expected)


@pytest.mark.parametrize("job", ["GaussianMixture", "MeanShift", "SOM"])
def test_weights_may_be_a_column_that_is_still_being_written(job, own):
    queue, table = new_queue(own, in_order=False), np.c_[X, 1 + np.arange(len(X), dtype=np.float32) % 3]
    array, expected = blank(queue, table), estimator(job).fit(X, sample_weight=table[:, 3])
    with arriving(queue, array.data, table):
        found = estimator(job).fit(array[:, :3], sample_weight=array[:, 3])
    assert_same_bits(fitted_values(found), fitted_values(expected))


def test_an_rbms_other_arrays_may_be_on_the_device(own):
    def use(place):
        model = estimator("RBM").partial_fit(place(X), uniforms=place(np.tile(X, 3)[:, :8].copy()))
        mask = place((X > 0.5).astype(np.uint8))
        filled = model.impute(place(X), mask)
        return [filled, model.gibbs(place(X)[7]), model.reconstruction_error(X, reconstruction=place(X)[::-1])]

    assert_same_bits(use(lambda values: cl_array.to_device(new_queue(own), values).with_queue(None)), use(np.asarray))


def test_scores_are_written_after_what_was_queued_and_only_to_their_part(own):
    queue, zeros = new_queue(own, in_order=False), np.zeros((len(X) + 2, len(X)), np.float32)
    array = blank(queue, zeros)
    with arriving(queue, array.data, zeros), clcluster.context(queue):
        clcluster.sssim(X, out=array.with_queue(None)[1:-1])
    np.testing.assert_array_equal(array.get(), np.pad(clcluster.sssim(X), [(1, 1), (0, 0)]))


def test_an_array_from_a_memory_pool(own):
    queue = new_queue(own)
    array = cl_array.to_device(queue, X, allocator=cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue)))
    assert_same_bits(results("RBM", array), results("RBM", X))


def test_values_that_straddle_elements_are_refused(own):
    packed = cl_array.to_device(new_queue(own), np.zeros(14 * 20, np.uint8))
    array = cl_array.Array(packed.queue, (20, 3), np.float32, data=packed.data, strides=(14, 4))
    with pytest.raises(ValueError, match=r"strides \(14, 4\) must be multiples of the 4 bytes"):
        estimator("GaussianMixture").fit(array)


@pytest.mark.parametrize("view", [np.s_[:], np.s_[5:0:-2, ::2], np.s_[:, 1], np.s_[3:3]], ids=str)
def test_any_view_comes_to_the_host(view, own):
    array = cl_array.to_device(new_queue(own), X)
    np.testing.assert_array_equal(on_host(array[view]), X[view], strict=True)


def kept_for(queue):
    """A weak reference to what a call on this queue leaves behind. Not every driver counts references to a context."""
    with open_sessions(None, queue) as (session,):
        return weakref.ref(session)


def test_release_resources_gives_the_context_back_and_the_next_call_works(own):
    large = rows(30_000)  # whose results pass through pinned memory
    context = cl.Context(own.devices)
    gc.disable()
    try:
        array = cl_array.to_device(new_queue(context), large)
        model = estimator("SOM").fit(array)
        expected = model.transform(array)
        kept = kept_for(array.queue)
        del array
        assert kept() is not None
        clcluster.release_resources()
        assert kept() is None
        assert_settles(lambda: context.reference_count, 1)
    finally:
        gc.enable()
    np.testing.assert_array_equal(model.transform(large), expected)


def assert_settles(measure, expected):
    """A driver's own threads let go of finished commands a little later."""
    for _ in range(100):
        if measure() != expected:
            threading.Event().wait(0.02)
    assert measure() == expected


def test_a_call_that_is_under_way_survives_release_resources(queue):
    with clcluster.context(queue), open_sessions(None) as (session,):
        clcluster.release_resources()
        assert session.read(session.write("values", np.arange(3)), 3, np.int64).tolist() == [0, 1, 2]


def test_only_the_latest_contexts_are_kept(queue):
    before, kept = queue.context.reference_count, kept_for(queue)
    for _ in range(hosts._MAX_APPLICATION_CONTEXTS):
        assert kept() is not None
        other = cl.Context([queue.device])
        kept_for(new_queue(other))
    assert kept() is None
    assert_settles(lambda: queue.context.reference_count, before)
