"""Running inside a host application's own pyopencl objects."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest
from sklearn.base import clone

from clcluster import DeviceError, context
from clcluster.runtime import open_sessions, select
from tests.fits import FIXED_ITERATIONS, assert_same_fit, blobs, mixture

pytestmark = FIXED_ITERATIONS


@pytest.fixture
def unordered(queue):
    flag = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    return cl.CommandQueue(queue.context, properties=flag & queue.device.queue_properties)


def test_work_goes_to_the_applications_queue_and_leaves_it_afterwards(queue):
    with context(queue), open_sessions(None) as (session,):
        assert session.queue == queue
    with context(queue.context), open_sessions(None) as (session,):
        assert session.queue.context == queue.context
        assert session.queue != queue


def test_kernels_never_run_out_of_order(unordered):
    with context(unordered), open_sessions(None) as (session,):
        assert session.queue.context == unordered.context
        assert not session.queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE


def test_every_kind_of_object_gives_the_same_fit(queue, unordered):
    X = blobs()
    expected, default = mixture().fit(X), list(select())
    for given in (queue.device, queue.context, queue, unordered):
        with context(given) as devices:
            assert devices == default
            assert_same_fit(mixture().fit(X), expected)


def test_rows_still_on_their_way_are_waited_for(unordered):
    X = blobs(200_000)
    rows = cl_array.empty(unordered, X.shape, X.dtype)
    rows.set(X, async_=True)
    assert_same_fit(mixture().fit(rows), mixture().fit(X))


def test_the_device_argument_refuses_what_cannot_be_pickled(queue):
    for given in (queue, queue.context, queue.device):
        with pytest.raises(TypeError, match=r"Give pyopencl objects to clcluster\.context"):
            mixture(device=given).fit(blobs())


def test_the_device_argument_survives_clone_and_decides_the_fit():
    (device,) = select()
    X = blobs()
    assert_same_fit(clone(mixture(device=device)).fit(X), mixture().fit(X))
    with context(device), pytest.raises(DeviceError, match="device='voodoo'"):
        clone(mixture(device="voodoo")).fit(X)


def test_an_applications_array_is_not_changed(queue):
    X = blobs()
    rows = cl_array.to_device(queue, X)
    np.testing.assert_array_equal(mixture().fit_predict(rows), mixture().fit_predict(X))
    np.testing.assert_array_equal(rows.get(), X)
