import threading
from dataclasses import dataclass

import pytest

from clcluster.core.heuristics import Heuristics
from clcluster.runtime import open_sessions
from clcluster.runtime.parallel import parallel_map


@dataclass(frozen=True)
class Sizes(Heuristics):
    least: int = 1
    most: int = 9


@dataclass(frozen=True)
class Others(Heuristics):
    least: int = 2


def test_blocks_nest_and_leave_other_tables_alone():
    with Sizes.force(least=3):
        with Sizes.force(most=4):
            assert (Sizes.current(), Others.current()) == (Sizes(3, 4), Others(2))
        assert Sizes.current() == Sizes(3, 9)
    assert Sizes.current() == Sizes(1, 9)


def test_a_misspelt_name_is_refused():
    with pytest.raises(TypeError, match="lest"):
        Sizes.force(lest=0)


def test_values_reach_the_threads_of_a_call_and_no_others(force):
    force(Sizes, least=3)
    with open_sessions(None) as first, open_sessions(None) as second:
        assert parallel_map([first[0], second[0]], lambda _: Sizes.current().least) == [3, 3]
    seen = []
    (thread := threading.Thread(target=lambda: seen.append(Sizes.current().least))).start()
    thread.join()
    assert seen == [1]
