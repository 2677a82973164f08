from types import SimpleNamespace

from clcluster.shards.dask.assignment import assign_ranks
from clcluster.shards.dask.layout import WorkerCapacity, lay_out

EQUAL = {"a": WorkerCapacity(1, None), "b": WorkerCapacity(1, None)}


def test_chunks_that_are_well_spread_stay_where_they_are():
    assert lay_out([10] * 5, ["b", "a", "b", "a", "b"], EQUAL) == [("b", [0, 2, 4]), ("a", [1, 3])]
    assert lay_out([10], ["b"], EQUAL) == [("b", [0])]


def test_a_pile_on_one_worker_is_shared_by_speed():
    workers = {"a": WorkerCapacity(1, None), "b": WorkerCapacity(3, None)}
    assert lay_out([10] * 8, ["a"] * 8, workers) == [("a", [0, 1]), ("b", [2, 3, 4, 5, 6, 7])]


def test_empty_chunks_are_left_out_and_those_of_lost_workers_are_not():
    assert lay_out([0, 10, 10], ["a", "z", ""], EQUAL) == [("a", [1]), ("b", [2])]


def test_a_partition_is_small_beside_its_workers_memory():
    assert lay_out([10, 10, 10, 50], ["a"] * 4, {"a": WorkerCapacity(1, 8 * 25)}) == [
        ("a", [0, 1]),
        ("a", [2]),
        ("a", [3]),
    ]


def test_a_newcomer_takes_the_rank_that_a_lost_worker_left():
    def worker(name, host):
        return {name: SimpleNamespace(name=name, address=name, host=host, extra={})}

    scheduler = SimpleNamespace(workers=worker("c", 1) | worker("b", 1) | worker("d", 1) | worker("e", 2))
    assert {name: rank.number for name, rank in assign_ranks(scheduler).items()} == {"b": 0, "c": 1, "d": 2, "e": 0}
    del scheduler.workers["c"]
    scheduler.workers |= worker("a", 1)
    assert {name: rank.number for name, rank in assign_ranks(scheduler).items()} == {"b": 0, "a": 1, "d": 2, "e": 0}
