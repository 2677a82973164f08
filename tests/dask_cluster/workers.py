"""Functions that tests run on workers, to see what happens there or to make it go wrong."""

import gc
import os
import signal

from clcluster.runtime import speed
from clcluster.shards import blocks
from clcluster.shards.dask import partitions
from clcluster.shards.heuristics import ShardHeuristics

_uploads = []


def watch_uploads():
    """Returns the numbers of rows that went to the device since the last call."""
    if not hasattr(blocks._load, "watched"):
        load = blocks._load

        def watched(session, name, span, *arguments):
            _uploads.append(len(span.rows))
            return load(session, name, span, *arguments)

        watched.watched, blocks._load = True, watched
    seen, _uploads[:] = list(_uploads), []
    return seen


def bytes_received(dask_worker):
    """From other workers."""
    return sum(entry["total"] for entry in dask_worker.transfer_incoming_log)


def partitions_held():
    gc.collect()
    return sum(map(len, partitions._holders.values()))


def device_of(shard):
    return shard.session.device.id, shard.session.profile.memory, os.getpid()


def sample_limit_of(_):
    return ShardHeuristics.current().max_sample_rows


def sample_limits_of(rows):
    return [ShardHeuristics.current().max_sample_rows] * len(rows)


def n_rows_of(shard):
    return shard.n_rows


def pose_as(factor):
    """Pass for a device of another model and this speed; with None, for what it is."""
    partitions.model_of = speed.model_of if factor is None else lambda session: str(factor)
    partitions.speed_of = speed.speed_of if factor is None else lambda session, dtype: factor


def die_in_task(name, number):
    """Have this process killed in the task of that name and number, with its rows on the device."""
    call, seen = partitions.PartitionTask.__call__, []

    def fatal(task, partition):
        result = call(task, partition)
        seen.append(task.work.__name__)
        if seen.count(name) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    partitions.PartitionTask.__call__ = fatal
