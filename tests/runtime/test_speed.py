import threading

import numpy as np
import pyopencl as cl
import pytest

from clcluster import DeviceError
from clcluster.runtime import open_sessions, speed
from clcluster.runtime.parallel import parallel_map

SINGLE = np.dtype(np.float32)


@pytest.fixture
def two():
    with open_sessions(None) as (first, *_), open_sessions(None) as (second, *_):
        yield [first, second]


@pytest.mark.parametrize(
    ("n", "speeds", "multiple", "lengths"),
    [
        (10, [1, 1], 1, [5, 5]),
        (100, [1, 3], 1, [25, 75]),
        (1101, [1, 1, 2], 100, [300, 300, 501]),
        (30, [1, 50], 1, [0, 30]),
        (5, [1, 1], 512, [5, 0]),
    ],
)
def test_work_is_divided_by_speed(n, speeds, multiple, lengths):
    shares = speed.divide(n, speeds, multiple)
    assert [len(share) for share in shares] == lengths
    assert [thing for share in shares for thing in share] == list(range(n))


def test_devices_of_one_model_are_not_measured(two, monkeypatch):
    monkeypatch.delattr(speed, "measure")
    assert speed.relative_speeds(two, SINGLE) == [1, 1]


def test_a_speed_is_measured_once_and_outlives_the_process(session, monkeypatch, tmp_path):
    monkeypatch.setenv("CLCLUSTER_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(speed, "_known", {})
    first = speed.speed_of(session, SINGLE)
    assert 0 < first < np.inf
    monkeypatch.setattr(speed, "_known", {})
    monkeypatch.delattr(speed, "measure")
    assert speed.speed_of(session, SINGLE) == first


def test_one_devices_failure_stops_the_other_and_is_the_error(two):
    def work(number):
        while number == 0:
            two[0].throttle()
        cl.Buffer(two[1].queue.context, cl.mem_flags.READ_WRITE, 0)

    with pytest.raises(DeviceError, match="OpenCL failed on"):
        parallel_map(two, work)


def test_of_two_bad_values_the_earlier_rows_is_named(two):
    later_failed = threading.Event()

    def work(number):
        while number == 0 and not (later_failed.is_set() and two[1].cancelled):
            two[0].throttle()
        later_failed.set()
        raise ValueError(f"share {number}")

    with pytest.raises(ValueError, match="share 0"):
        parallel_map(two, work)
