"""Launches are replayed only while that has the effect of calling the work."""

import numpy as np
import pytest

from clcluster.runtime.launch_graph import LaunchGraph
from clcluster.runtime.totals import Totals

SINGLE = np.dtype(np.float32)


class Adding:
    """Each call adds 1 and then 2 to a total, with one kernel."""

    def __init__(self, session, between=lambda: None):
        self.session, self.between, self.n_calls = session, between, 0
        self.partial_sums = session.write("ones", np.ones(2, SINGLE))
        self.totals = Totals(session, SINGLE, 1)
        self.totals.add(self.partial_sums, 0, 1)

    def __call__(self):
        self.n_calls += 1
        self.totals.add(self.partial_sums, 1, 1)
        self.between()
        self.totals.add(self.partial_sums, 2, 1)


def test_launches_are_replayed_with_their_own_arguments(session):
    work = Adding(session)
    graph = LaunchGraph(session, work)
    for _ in range(4):
        graph()
        work.totals.add(work.partial_sums, 2, 1)
    assert (work.n_calls, work.totals.read()[0]) == (1, 4 * 5)


@pytest.mark.parametrize("action", ["write", "read", "download", "throttle"])
def test_work_that_does_more_than_launch_is_called_each_time(session, action):
    other = session.write("other", np.zeros(1, SINGLE))
    actions = {
        "write": lambda: session.write("other", np.zeros(1, SINGLE)),
        "read": lambda: session.read(other, 1, SINGLE),
        "download": lambda: session.download(other, SINGLE, np.empty(1)),
        "throttle": session.throttle,
    }
    work = Adding(session, actions[action])
    graph = LaunchGraph(session, work)
    for _ in range(3):
        graph()
    assert (work.n_calls, work.totals.read()[0]) == (3, 9)


def test_it_is_recorded_again_once_a_buffer_has_been_replaced(session):
    work = Adding(session)
    graph = LaunchGraph(session, work)
    graph()
    work.partial_sums = session.write("ones", np.full(3, 10, SINGLE))
    graph()
    graph()
    assert (work.n_calls, work.totals.read()[0]) == (2, 3 + 2 * 30)
