"""The network of `clcluster sssim`: its edges, what chance would give, and its modules."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clcluster.cli.console import counted, listed
from clcluster.cli.genes import Job
from clcluster.io.results import Column, Destination, Writer, csv_writer
from clcluster.io.table import Floats
from clcluster.similarity.comparison import Comparison
from clcluster.similarity.edges import count_edges, find_edges
from clcluster.similarity.neighbors import find_neighbors
from clcluster.similarity.network import UNASSIGNED, Network, correlations, find_modules
from clcluster.similarity.terms import State

_EDGE_BYTES = 16  # for an edge's source and correlation, and their copies
_GRAPH_BYTES = 1000  # what networkx needs for an edge while it looks for communities


def files(modules: bool) -> list[str]:
    return ["edges.csv", "summary.csv", *["labels.csv"] * modules]


def write(
    job: Job, destination: Destination, threshold: float | None, top: int | None, min_size: int | None, seed: int
) -> None:
    """Either `threshold` or `top` may be None. Without `min_size`, there are no modules."""
    if top and top >= len(job.names):
        raise ValueError(f"--top {top} is too many: each gene has {counted(len(job.names) - 1, 'other')}")
    with job.compare(job.values, top) as comparison:
        (states,) = comparison.states
        job.report_states(states, "They have no edges.")
        network = _select(comparison, threshold or 0.0, top, _EDGE_BYTES if min_size is None else _GRAPH_BYTES)
    n_edges = len(network.scores)

    # Shuffled genes have as many neighbours as real ones, so those are counted from the real ones' median score.
    bar = threshold if threshold is not None else float(np.median(network.scores)) if n_edges else np.nan
    n_reaching = int(np.count_nonzero(network.scores >= bar))
    n_by_chance = _count_shuffled(job, states, bar, top, seed)
    rule = [f"each gene's best {top}"] * bool(top) + [f"scores of at least {bar:g}"] * (threshold is not None)
    job.say("Edges", f"{n_edges:,}, from {' with '.join(rule)}")
    median = f" at or above the median score of {bar:.3f}" if threshold is None and n_edges else ""
    job.say("Shuffled", f"{counted(n_by_chance, 'edge')}{median}, against {n_reaching:,}")

    summary = {
        "genes": len(states),
        "scored_genes": np.count_nonzero(states == State.SCORED),
        "edges": n_edges,
        "threshold": bar,
        "edges_at_threshold": n_reaching,
        "shuffled_edges_at_threshold": n_by_chance,
    }
    writers = [_edge_list(job, network), csv_writer([(name, np.array([value])) for name, value in summary.items()])]
    if min_size is not None:
        writers.append(_labels(job, find_modules(network, job.values, min_size, seed)))
    job.write(destination, dict(zip(files(min_size is not None), writers, strict=True)), states)


def _select(comparison: Comparison, threshold: float, top: int | None, edge_bytes: int = 0) -> Network:
    if top:
        return Network.of_neighbors(*find_neighbors(comparison, top), threshold)
    return Network.of_edges(find_edges(comparison, threshold, edge_bytes))


def _count_shuffled(job: Job, states: NDArray[np.uint8], threshold: float, top: int | None, seed: int) -> int:
    """The edges among the scored genes, once each one's values are in a random order of its own."""
    shuffled = _shuffled(job.values[states == State.SCORED], job.settings.reference == "first", seed)
    if len(shuffled) < 2:
        return 0
    top = top and min(top, len(shuffled) - 1)
    with job.compare(shuffled, top) as comparison:
        return len(_select(comparison, threshold, top).scores) if top else count_edges(comparison, threshold)


def _shuffled(values: Floats, needs_first_step: bool, seed: int) -> Floats:
    """No gene loses its score: one with many equal values, as counts have, would make chance look smaller."""
    shuffled = np.random.default_rng(seed).permuted(values, axis=1)
    if needs_first_step:
        genes, other = np.arange(len(values)), (shuffled != shuffled[:, :1]).argmax(axis=1)
        shuffled[genes, 1], shuffled[genes, other] = shuffled[genes, other], shuffled[genes, 1]
    return shuffled


def _edge_list(job: Job, network: Network) -> Writer:
    names = pa.array(job.names, pa.string())
    columns: list[Column] = [
        ("source", pa.DictionaryArray.from_arrays(network.sources, names)),
        ("target", pa.DictionaryArray.from_arrays(network.targets, names)),
        ("score", network.scores),
        ("pearson_r", correlations(network, job.values)),
    ]
    return csv_writer(columns)


def _labels(job: Job, labels: NDArray[np.int64]) -> Writer:
    sizes = np.bincount(labels[labels != UNASSIGNED])
    found = f"{len(sizes):,}, of {listed([str(size) for size in sizes])} genes" if len(sizes) else "none"
    job.say("Modules", f"{found}; {counted(len(labels) - int(sizes.sum()), 'gene')} unassigned")
    modules = ["unassigned" if label == UNASSIGNED else f"M{label}" for label in labels.tolist()]
    return csv_writer([("gene", job.names), ("label", labels), ("module", modules)])
