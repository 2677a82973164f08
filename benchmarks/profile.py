"""Where a fit's time goes: the device's own clock on every kernel."""

from collections import defaultdict
from unittest.mock import patch

import pyopencl as cl

import clcluster
from benchmarks.harness import seconds
from clcluster.runtime.kernel import Kernel
from clcluster.runtime.selection import targets


def profile(contender, n_iter):
    context = cl.Context([targets(None)[0].handle])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    events = defaultdict(list)

    def recording(launch):
        def recorded(kernel, on, *arguments):
            event = launch(kernel, on, *arguments)
            if on == queue:  # uploads have a queue of their own
                events[kernel.name].append(event)
            return event

        return recorded

    with clcluster.context(queue):
        contender.fit(1)
        with patch.multiple(Kernel, __call__=recording(Kernel.__call__), repeat=recording(Kernel.repeat)):
            whole = seconds(contender.fit, n_iter) * 1e3
    times = {name: sum(e.profile.end - e.profile.start for e in found) / 1e6 for name, found in events.items()}
    for name, spent in sorted(times.items(), key=lambda item: -item[1]):
        print(f"  {name:24}{len(events[name]):6} launches{spent:10.2f} ms")
    print(f"  {'transfers and the host':39}{whole - sum(times.values()):10.2f} ms\n  {'whole fit':39}{whole:10.2f} ms")
