"""The network of `clcluster sssim`: its edges, what chance would give, and its modules."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clcluster.cli import truth
from clcluster.cli.console import counted, listed
from clcluster.cli.genes import Genes
from clcluster.io.results import Column, Writer, csv_writer
from clcluster.io.table import Floats
from clcluster.similarity.comparison import Comparison
from clcluster.similarity.edges import count_edges, find_edges
from clcluster.similarity.neighbors import find_neighbors
from clcluster.similarity.network import UNASSIGNED, Network, correlations, find_modules
from clcluster.similarity.terms import State

_EDGE_BYTES = 16  # for an edge's source and correlation, and their copies
_GRAPH_BYTES = 1000  # what networkx needs for an edge while it looks for communities


def files(modules: bool, scored: bool) -> list[str]:
    return ["edges.csv", "summary.csv", *["labels.csv"] * modules, *[truth.FILE] * scored]


def write(genes: Genes, threshold: float | None, top: int | None, min_size: int | None, seed: int) -> None:
    """Either `threshold` or `top` may be None. Without `min_size`, there are no modules."""
    if top and top >= len(genes.names):
        raise ValueError(f"--top {top} is too many: each gene has {counted(len(genes.names) - 1, 'other')}")
    job = genes.job
    with job.timing("score"), genes.compare(genes.rows.values, top) as comparison:
        (states,) = comparison.states
        genes.report_states(states, "They have no edges.")
        network = _select(comparison, threshold or 0.0, top, _EDGE_BYTES if min_size is None else _GRAPH_BYTES)
    n_edges = len(network.scores)

    # Shuffled genes have as many neighbours as real ones, so those are counted from the real ones' median score.
    bar = threshold if threshold is not None else float(np.median(network.scores)) if n_edges else np.nan
    n_reaching = int(np.count_nonzero(network.scores >= bar))
    with job.timing("shuffle"):
        n_by_chance = _count_shuffled(genes, states, bar, top, seed)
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
    job.record["network"] = summary
    results = {
        "edges.csv": _edge_list(genes, network),
        "summary.csv": csv_writer([(name, np.array([value])) for name, value in summary.items()]),
    }
    modules = None
    if min_size is not None:
        with job.timing("modules"):
            modules = find_modules(network, genes.rows.values, min_size, seed)
        results["labels.csv"] = _labels(genes, modules)
        if genes.rows.known is not None:
            results |= truth.score(job, genes.rows.known, modules)
    genes.write(results, states, modules, network)


def _select(comparison: Comparison, threshold: float, top: int | None, edge_bytes: int = 0) -> Network:
    if top:
        return Network.of_neighbors(*find_neighbors(comparison, top), threshold)
    return Network.of_edges(find_edges(comparison, threshold, edge_bytes))


def _count_shuffled(genes: Genes, states: NDArray[np.uint8], threshold: float, top: int | None, seed: int) -> int:
    """The edges among the scored genes, once each one's values are in a random order of its own."""
    shuffled = _shuffled(genes.rows.values[states == State.SCORED], genes.settings.reference == "first", seed)
    if len(shuffled) < 2:
        return 0
    top = top and min(top, len(shuffled) - 1)
    with genes.compare(shuffled, top) as comparison:
        return len(_select(comparison, threshold, top).scores) if top else count_edges(comparison, threshold)


def _shuffled(values: Floats, needs_first_step: bool, seed: int) -> Floats:
    """No gene loses its score: one with many equal values, as counts have, would make chance look smaller."""
    shuffled = np.random.default_rng(seed).permuted(values, axis=1)
    if needs_first_step:
        rows, other = np.arange(len(values)), (shuffled != shuffled[:, :1]).argmax(axis=1)
        shuffled[rows, 1], shuffled[rows, other] = shuffled[rows, other], shuffled[rows, 1]
    return shuffled


def _edge_list(genes: Genes, network: Network) -> Writer:
    names = pa.array(genes.names, pa.string())
    columns: list[Column] = [
        ("source", pa.DictionaryArray.from_arrays(network.sources, names)),
        ("target", pa.DictionaryArray.from_arrays(network.targets, names)),
        ("score", network.scores),
        ("pearson_r", correlations(network, genes.rows.values)),
    ]
    return csv_writer(columns)


def _labels(genes: Genes, labels: NDArray[np.int64]) -> Writer:
    sizes = np.bincount(labels[labels != UNASSIGNED])
    genes.job.record["modules"] = sizes
    found = f"{len(sizes):,}, of {listed([str(size) for size in sizes])} genes" if len(sizes) else "none"
    genes.job.say("Modules", f"{found}; {counted(len(labels) - int(sizes.sum()), 'gene')} unassigned")
    modules = ["unassigned" if label == UNASSIGNED else f"M{label}" for label in labels.tolist()]
    return csv_writer([("gene", genes.names), ("label", labels), ("module", modules)])
