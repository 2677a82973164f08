"""Time and memory at ten times the rows: python -m benchmarks.growth --help."""

import argparse
import tracemalloc

import clcluster
from benchmarks.harness import describe_machine, typical_seconds
from benchmarks.meanshift import MeanShiftWorkload
from benchmarks.mixtures import MixtureWorkload
from benchmarks.rbm import RBMWorkload
from benchmarks.similarity import SimilarityWorkload
from benchmarks.som import SOMWorkload

# Each workload, and the power of the rows that its arithmetic grows by.
WORKLOADS = {
    "gmm": (MixtureWorkload(1_000_000, 16, 32, 10), 1),
    "som": (SOMWorkload(1_000_000, 16, 32, 10), 1),
    "meanshift": (MeanShiftWorkload(100_000), 2),
    "rbm": (RBMWorkload(100_000, 1000, 2, n_visible=128, n_hidden=256), 1),
    "sssim": (SimilarityWorkload(20_000, 28, "float32", top=50), 2),
}


def costs(workload, device):
    """Seconds, and the most bytes on the device and on the host, of a warm call. The input is not counted."""
    ours = next(workload.contenders(device, None))
    ours.fit(workload.n_iter)
    taken = typical_seconds(ours.fit, workload.n_iter, budget=0.5)
    tracemalloc.start()
    ours.fit(workload.n_iter)
    host = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return taken, ours.device_bytes(), host


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__.partition(":")[0])
    parser.add_argument("--device", help="as clcluster's device=")
    parser.add_argument("--shrink", type=int, default=1, help="divide the rows by this, for a slow device")
    options = parser.parse_args()
    with clcluster.context(options.device) as (device, *_):
        print(describe_machine(device))
        for name, (workload, power) in WORKLOADS.items():
            sizes = [times * workload.n_rows // options.shrink for times in (1, 10)]
            small, large = (costs(workload.resized(n_rows), device) for n_rows in sizes)
            print(f"\n{name}: {workload.resized(sizes[0])}; then {sizes[1]:,} rows, which is {10**power}x the work")
            units = [("ms", 1e-3), ("MB on the device", 1e6), ("MB on the host", 1e6)]
            for before, after, (label, unit) in zip(small, large, units, strict=True):
                print(f"{before / unit:12.1f}{after / unit:12.1f} {label:18}{after / before:6.1f}x", flush=True)


if __name__ == "__main__":
    main()
