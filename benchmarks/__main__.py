import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

import clcluster
from benchmarks import (
    correlation,
    kmeans,
    meanshift,
    mixtures,
    modules,
    neighbors,
    rbm,
    reading,
    similarity,
    som,
    study,
)
from benchmarks.harness import compare, describe_machine
from benchmarks.profile import profile

WORKLOADS = {**meanshift.WORKLOADS, **mixtures.WORKLOADS, **rbm.WORKLOADS, **similarity.WORKLOADS, **som.WORKLOADS}
WORKLOADS |= correlation.WORKLOADS | kmeans.WORKLOADS | modules.WORKLOADS | neighbors.WORKLOADS | reading.WORKLOADS
WORKLOADS |= study.WORKLOADS


def main():
    listing = "\n".join(f"  {name:12} {workload}" for name, workload in WORKLOADS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Time clcluster beside its peers, and check that their answers agree.",
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS, metavar="WORKLOAD")
    parser.add_argument("--device", help="as clcluster's device=")
    parser.add_argument("--rows", type=int, help="instead of the workload's own number")
    parser.add_argument("--table", type=Path, help="rows for neighbours, UMAP or gmm-default; or a study's folder")
    parser.add_argument("--repeats", type=int, default=5, help="warm runs; the median is shown (default 5)")
    parser.add_argument("--originals", type=Path, help="a folder with the original kernels and their drivers.py")
    parser.add_argument("--profile", action="store_true", help="show clcluster's time in each kernel instead")
    options = parser.parse_args()

    agreed = True
    if options.device:
        os.environ["CLCLUSTER_DEVICE"] = options.device  # for the workloads that start processes
    with clcluster.context(options.device) as (device, *_):
        print(describe_machine(device))
        for name in options.workloads:
            workload = WORKLOADS[name].resized(options.rows)
            if options.table and hasattr(workload, "table"):
                workload = replace(workload, table=options.table)
            print(f"\n{name}: {workload}")
            if hasattr(workload, "compare"):  # it times whole processes
                agreed &= workload.compare(options.repeats)
                continue
            contenders = workload.contenders(device, options.originals)
            if options.profile:
                profile(next(contenders), workload.n_iter)
            else:
                agreed &= compare(workload, contenders, options.repeats)
    sys.exit(0 if agreed else "The answers do not agree.")


main()
