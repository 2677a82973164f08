"""Whole calls at many shapes, each beside its fastest peer: python -m benchmarks.sweep --help."""

import argparse
import json
import multiprocessing
import multiprocessing.connection
import os
import sys
import traceback
from pathlib import Path

from joblib.externals.loky import get_reusable_executor

import clcluster
from benchmarks.cells import CELLS
from benchmarks.harness import describe_machine, typical_seconds
from benchmarks.profile import profile


def warmed(name, device, options):
    """The cell's contenders after a first call each, and how far each one's answer is from ours."""
    workload, found = CELLS[device.kind][name], []
    for contender in workload.contenders(device, None):
        if not found or not (contender.variant or any(word in contender.name for word in options.without)):
            found.append((contender, contender.fit(workload.n_iter)))
    return [(contender, workload.difference(answer, found[0][1])) for contender, answer in found]


def run_cell(name, options, all_warm, turn, results):
    """In a process of its own. Processes compile side by side, and are timed one at a time."""
    with clcluster.context(options.device) as (device, *_):
        workload, contenders = CELLS[device.kind][name], []
        try:
            contenders = warmed(name, device, options)
        except Exception:
            print(f"{name} failed.\n{traceback.format_exc(-6)}", file=sys.stderr)
        all_warm.wait()
        with turn:
            times = {each.name: typical_seconds(each.fit, workload.n_iter, budget=0.5) for each, _ in contenders}
            gaps = {
                each.name: float(gap) for each, gap in contenders if gap is not None and not gap <= workload.tolerance
            }
            results[name] = {"workload": str(workload), "rows": workload.n_rows, "seconds": times, "disagree": gaps}
            print(line(name, results[name]), flush=True)
            if options.profile and contenders:
                profile(contenders[0][0], workload.n_iter)
        all_warm.wait()  # a process that ends keeps the device busy for a while
    get_reusable_executor().shutdown()  # or the process waits five minutes for scikit-learn's idle workers


def line(name, result):
    if not result["seconds"]:
        return f"{name:14} FAILED"
    (_, ours), *peers = result["seconds"].items()
    others = "".join(f"; {peer} {time * 1e3:.1f} ms ({time / ours:.2f}x)" for peer, time in peers)
    faults = "".join(f"; {peer} DISAGREES by {gap:.1e}" for peer, gap in result["disagree"].items())
    return f"{name:14} {result['workload']}: {ours * 1e3:.1f} ms{others}{faults}"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__.partition(":")[0])
    parser.add_argument("cells", nargs="*", help="names, such as gmm-3, or their first words (default: all)")
    parser.add_argument("--device", help="as clcluster's device=")
    parser.add_argument("--jobs", type=int, default=1, help="cells that compile side by side")
    parser.add_argument("--without", action="append", default=[], metavar="PEER", help="leave out the peers so named")
    parser.add_argument("--profile", action="store_true", help="also show clcluster's time in each kernel")
    parser.add_argument("--out", type=Path, help="a JSON file for the results")
    options = parser.parse_args()
    with clcluster.context(options.device) as (device, *_):
        machine, names = describe_machine(device), list(CELLS[device.kind])
    print(machine, flush=True)
    names = [name for name in names if not options.cells or {name, name.rpartition("-")[0]} & set(options.cells)]

    os.environ["SCIPY_ARRAY_API"] = "1"  # scikit-learn asks for it before it takes torch's tensors
    processes = multiprocessing.get_context("spawn")
    with processes.Manager() as manager:
        results, turn = manager.dict(), manager.Lock()
        for first in range(0, len(names), options.jobs):
            wave = names[first : first + options.jobs]
            shared = (options, manager.Barrier(len(wave)), turn, results)
            workers = [processes.Process(target=run_cell, args=(name, *shared)) for name in wave]
            for worker in workers:
                worker.start()
            multiprocessing.connection.wait([worker.sentinel for worker in workers])
            if any(worker.exitcode for worker in workers):
                shared[1].abort()  # the others would wait for it for ever
            for worker in workers:
                worker.join()
        cells = {name: results[name] for name in names if name in results}
    if options.out:
        options.out.write_text(json.dumps({"machine": machine, "cells": cells}, indent=1) + "\n")
    sound = len(cells) == len(names) and all(cell["seconds"] and not cell["disagree"] for cell in cells.values())
    sys.exit(0 if sound else "Some cells failed, or their answers do not agree.")


if __name__ == "__main__":
    main()
