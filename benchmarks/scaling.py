"""`python -m benchmarks.scaling`: the `gmm` workload beyond one device's memory, one device, and one process."""

import argparse
import multiprocessing
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import pyopencl as cl

import clcluster
from benchmarks.harness import describe_machine, seconds
from benchmarks.mixtures import WORKLOADS
from clcluster.runtime import open_sessions
from clcluster.runtime.session import last_peak_bytes
from clcluster.runtime.speed import relative_speeds
from clcluster.shards import check_table, open_shards

GMM = WORKLOADS["gmm"]
REPEATS = 3


def repeated(rows, n_rows, out=None):
    """The rows again and again. A whole number of times gives the same mixture."""
    out = np.empty((n_rows, rows.shape[1]), rows.dtype) if out is None else out
    for start in range(0, n_rows, len(rows)):
        out[start : start + len(rows)] = rows[: n_rows - start]
    return out


def fitter(workload, rows, X):
    """Fits X from the start that the workload has on `rows`."""
    return workload.estimator_fit(clcluster.GaussianMixture, X, workload.start(rows))


def timed(fit, n_iter):
    """The answer, and the seconds of a warm fit and of an iteration."""
    answer = fit(n_iter)
    pairs = [(seconds(fit, n_iter), seconds(fit, 2 * n_iter)) for _ in range(REPEATS)]
    short, long = map(median, zip(*pairs, strict=True))
    return answer, short, (long - short) / n_iter


def differing(answer, expected):
    difference = GMM.difference(answer, expected)
    if not difference <= GMM.tolerance:
        raise SystemExit(f"The answers differ by {difference:.1e}.")
    return f"difference {difference:.1e}"


def copy_rates():
    """Bytes a second to the device, by the driver alone: from ordinary memory, and from pinned."""
    size, flags = 256 << 20, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
    with open_sessions(None) as (session, *_):
        queue, target = session.queue, session.buffer("target", size)
        pinned, _ = cl.enqueue_map_buffer(
            queue, cl.Buffer(queue.context, flags, size), cl.map_flags.WRITE, 0, size, "u1"
        )
        pinned[:] = 1
        return [
            size / min(seconds(lambda s=source: cl.enqueue_copy(queue, target, s).wait()) for _ in range(5))
            for source in (np.ones(size, np.uint8), pinned)
        ]


def large(n_rows=200_000_000, limit="2GB"):
    """Many rows beside the workload's own: held, and streamed under a memory limit."""
    rows, n_iter = GMM.rows(), 10
    _, _, base = timed(fitter(GMM, rows, rows), GMM.n_iter)
    print(f"{len(rows):>13,} rows, held: {base * 1e3:8.2f} ms an iteration, {base / len(rows) * 1e9:.3f} ns a row")
    rows = rows[: n_rows // -(-n_rows // len(rows))]
    X = repeated(rows, n_rows // len(rows) * len(rows))
    workload = GMM.resized(len(rows))
    expected = fitter(workload, rows, rows)(n_iter)
    for place, memory_limit in (("held", None), (f"{limit} limit", limit)):
        with clcluster.context(memory_limit=memory_limit):
            answer, whole, iteration = timed(fitter(workload, rows, X), n_iter)
            peak = last_peak_bytes()
            with open_shards(check_table(None, X, fitted=False), None, "auto") as shards:
                n_streamed = sum(shards.each(lambda shard: sum(len(span.rows) for span in shard.streamed)))
        print(
            f"{len(X):>13,} rows, {place}: {iteration * 1e3:8.2f} ms an iteration, {iteration / len(X) * 1e9:.3f} ns a "
            f"row ({iteration / len(X) / (base / GMM.n_rows):.2f}x); {whole:.2f} s for {n_iter} iterations; "
            f"{peak / 1e9:.2f} GB on the device; {n_streamed * X[0].nbytes / iteration / 1e9:.1f} GB/s streamed; "
            f"{differing(answer, expected)}"
        )
    print(
        "The driver's own copies: {:.1f} GB/s from ordinary memory, {:.1f} from pinned".format(
            *np.divide(copy_rates(), 1e9)
        )
    )


def _peak_of_fit(path, device):
    """In a new process: the seconds of a default fit of the file, and how far its resident memory rose."""
    process, X, done = psutil.Process(), np.load(path, mmap_mode="r"), threading.Event()
    model = clcluster.GaussianMixture(8, max_iter=5, tol=1e9, random_state=0, device=device)
    model.fit(np.array(X[:100_000]))  # builds the kernels
    peak = before = process.memory_info().rss

    def watch():
        nonlocal peak
        while not done.wait(0.002):
            peak = max(peak, process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    taken = seconds(model.fit, X)
    done.set()
    watcher.join()
    return taken, peak - before


def memmap(n_rows=4_000_000):
    """The host's resident memory, mapped pages included, for a file and for one of ten times the rows."""
    rows = GMM.resized(1 << 18).rows()
    for size in (n_rows, 10 * n_rows):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "rows.npy"
            repeated(rows, size, np.lib.format.open_memmap(path, "w+", rows.dtype, (size, rows.shape[1]))).flush()
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                taken, grown = fresh.submit(_peak_of_fit, path, clcluster.runtime.select()).result()
            print(f"{size:>13,} rows, {path.stat().st_size / 1e6:,.0f} MB: {grown / 1e6:.0f} MB more, in {taken:.1f} s")


def devices(n_rows=GMM.n_rows):
    """Each of the chosen devices alone, and all together."""
    workload, chosen = GMM.resized(n_rows), clcluster.runtime.select()
    rows, expected = workload.rows(), None
    with open_sessions(None) as sessions:
        speeds = relative_speeds(sessions, rows.dtype)
    for group, share in [
        *(([one], speed / sum(speeds)) for one, speed in zip(chosen, speeds, strict=True)),
        (chosen, 1),
    ]:
        with clcluster.context(list(group)):
            answer, _, iteration = timed(fitter(workload, rows, rows), 5)
        expected = expected or answer
        names = " and ".join(map(str, group))
        print(f"{names}: share {share:.1%}, {iteration * 1e3:.2f} ms an iteration; {differing(answer, expected)}")


def workers(n_rows=1_000_000):
    """Dask workers with one core of PoCL each: one, two, and more if there are cores."""
    import dask.array as da
    import distributed

    workload, n_iter = GMM.resized(n_rows), 5
    rows, first = workload.rows(), None
    one_core = {"POCL_MAX_PTHREAD_COUNT": "1", "POCL_CPU_MAX_CU_COUNT": "1"}
    for n_workers in (n for n in (1, 2, 4, 8) if n <= max(2, psutil.cpu_count())):
        settings = {
            "n_workers": n_workers,
            "threads_per_worker": 1,
            "dashboard_address": "127.0.0.1:0",
            "env": one_core,
        }
        with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
            chunks = np.array_split(rows, 8)
            pieces = zip(client.scatter(chunks), chunks, strict=True)
            X = da.concatenate([da.from_delayed(piece, chunk.shape, chunk.dtype) for piece, chunk in pieces]).persist()
            with clcluster.context("cpu"):
                fit = fitter(workload, rows, X)
                answer, whole, iteration = timed(fit, n_iter)
                traffic = (_traffic(fit, 2 * n_iter) - _traffic(fit, n_iter)) / n_iter
        first = first or (answer, whole, iteration)
        print(
            f"{n_workers} worker(s): {iteration * 1e3:7.1f} ms an iteration ({first[2] / iteration:.2f}x), "
            f"{whole:.2f} s a fit ({first[1] / whole:.2f}x); {traffic / 1e3:.0f} KB on the network an iteration; "
            f"{differing(answer, first[0])}"
        )


def _traffic(fit, n_iter):
    """Bytes through the loopback interface, every hop counted. Other programs' traffic would count too."""

    def sent():
        time.sleep(0.2)
        return sum(nic.bytes_sent for name, nic in psutil.net_io_counters(pernic=True).items() if name.startswith("lo"))

    before = sent()
    fit(n_iter)
    return sent() - before


def main():
    measures = {measure.__name__: measure for measure in (large, memmap, devices, workers)}
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.scaling",
        epilog="\n".join(f"  {name:9} {measure.__doc__}" for name, measure in measures.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--device", help="as clcluster's device=; several are joined by commas")
    parser.add_argument("--rows", type=int, help="instead of the measure's own number")
    options = parser.parse_args()
    with clcluster.context(options.device) as (device, *_):
        print(describe_machine(device))
        for name in options.measures:
            print(f"\n{name}: {measures[name].__doc__}")
            measures[name](*([options.rows] if options.rows else []))


if __name__ == "__main__":
    main()
