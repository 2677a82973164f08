"""A network of similar genes: its edges, what chance would give, and its modules."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clcluster.core.columns import Named
from clcluster.core.errors import warn
from clcluster.core.phrases import counted
from clcluster.core.types import Floats
from clcluster.io.results import Column, table_of
from clcluster.similarity.comparison import GeneComparison, SSSimSettings, check_genes, compare
from clcluster.similarity.edges import count_edges, find_edges
from clcluster.similarity.neighbors import find_neighbors
from clcluster.similarity.network import UNASSIGNED, Network, correlations, find_modules
from clcluster.similarity.scorer import GeneState, describe_undefined
from clcluster.workflow.agreement import Agreement
from clcluster.workflow.results import Results, Seconds

if TYPE_CHECKING:
    from clcluster.workflow.genes import Genes

TOP = 10
MIN_MODULE_SIZE = 10

_EDGE_BYTES = 16  # for an edge's source and correlation, and their copies
_GRAPH_BYTES = 1000  # what networkx needs for an edge while it looks for communities


@dataclass(frozen=True, eq=False, repr=False)
class GeneNetwork(Results):
    """The pairs of similar genes, and their modules. `Genes.network` returns it."""

    genes: "Genes"
    """The table that was scored."""
    edges: Network
    """The `sources`, `targets` and `scores`, with genes given by their positions."""
    labels: NDArray[np.int64] | None
    """Each gene's module: 0 for the largest, or -1 for none. None unless modules were asked for."""
    top: int | None
    """How many neighbours each gene was given, if that was limited."""
    summary: dict[str, float]
    """The figures of summary.csv: how many edges reach a threshold, here and among shuffled genes."""
    states: NDArray[np.uint8]
    """A code for whether each gene was scored. The table "genes" has it in words."""

    def __repr__(self) -> str:
        return f"<GeneNetwork of {len(self.states):,} genes and {len(self.edges.scores):,} edges>"

    @cached_property
    def agreement(self) -> Agreement | None:
        """The modules' scores against the known labels, if there are both."""
        truth = self.study.truth
        return None if truth is None or self.labels is None else Agreement.of(truth.labels, self.labels)

    def tables(self) -> dict[str, pa.Table]:
        """Arrow tables: "edges", "summary" and "genes", and "labels" and "confusion" where they apply."""
        names = pa.array(self.genes.names, pa.string())
        edges: list[Column] = [
            ("source", pa.DictionaryArray.from_arrays(self.edges.sources, names)),
            ("target", pa.DictionaryArray.from_arrays(self.edges.targets, names)),
            ("score", self.edges.scores),
            ("pearson_r", correlations(self.edges, self.genes.values)),
        ]
        summary = table_of([(name, np.array([value])) for name, value in self.summary.items()])
        tables = {"edges": table_of(edges), "summary": summary}
        if self.labels is not None:
            modules = ["unassigned" if label == UNASSIGNED else f"M{label}" for label in self.labels.tolist()]
            tables["labels"] = table_of([("gene", self.genes.names), ("label", self.labels), ("module", modules)])
        if self.agreement:
            tables["confusion"] = self.agreement.confusion
        return tables | {"genes": self.genes.status_table(self.states)}


@contextmanager
def comparing(
    values: Floats, settings: SSSimSettings, k: int | None = None, undefined: str = ""
) -> Iterator[GeneComparison]:
    """The comparison of a file's genes. `undefined` says, in a warning, what becomes of those without a score."""
    with compare(check_genes(Named(values, [""] * values.shape[1])), settings, k=k or 0) as comparison:
        if undefined and (message := describe_undefined(comparison.states[0], undefined)):
            warn(message)
        yield comparison


def build(
    genes: "Genes", settings: SSSimSettings, threshold: float | None, top: int | None, min_size: int | None, seed: int
) -> GeneNetwork:
    """Without `min_size`, there are no modules."""
    n_others = len(genes.names) - 1
    if threshold is None and top is None:
        top = min(TOP, n_others)
    if threshold is not None and not 0 <= threshold <= 1:
        raise ValueError(f"`threshold={threshold:g}` is not a score from 0 to 1")
    if top is not None and not 1 <= top <= n_others:
        raise ValueError(
            f"`top={top}` is too {'many' if top > 0 else 'few'}: each gene has {counted(n_others, 'other')}"
        )
    seconds = Seconds()
    with seconds.timing("score"), comparing(genes.values, settings, top, "They have no edges.") as comparison:
        (states,) = comparison.states
        edges = _select(comparison, threshold or 0.0, top, _EDGE_BYTES if min_size is None else _GRAPH_BYTES)

    # Shuffled genes have as many neighbours as real ones, so those are counted from the real ones' median score.
    cutoff = threshold if threshold is not None else float(np.median(edges.scores)) if len(edges.scores) else np.nan
    with seconds.timing("shuffle"):
        n_by_chance = _count_shuffled(genes.values[states == GeneState.SCORED], settings, cutoff, top, seed)
    summary = {
        "genes": len(states),
        "scored_genes": int(np.count_nonzero(states == GeneState.SCORED)),
        "edges": len(edges.scores),
        "threshold": cutoff,
        "edges_at_threshold": int(np.count_nonzero(edges.scores >= cutoff)),
        "shuffled_edges_at_threshold": n_by_chance,
    }
    labels = None
    if min_size is not None:
        with seconds.timing("modules"):
            labels = find_modules(edges, genes.values, min_size, seed)
    return GeneNetwork(genes.study, seconds, genes, edges, labels, top, summary, states)


def _select(comparison: GeneComparison, threshold: float, top: int | None, edge_bytes: int = 0) -> Network:
    if top:
        return Network.of_neighbors(*find_neighbors(comparison, top), threshold)
    return Network.of_edges(find_edges(comparison, threshold, edge_bytes))


def _count_shuffled(scored: Floats, settings: SSSimSettings, threshold: float, top: int | None, seed: int) -> int:
    """The edges among the scored genes, once each one's values are in a random order of its own."""
    if len(scored) < 2:
        return 0
    top = top and min(top, len(scored) - 1)
    with comparing(np.random.default_rng(seed).permuted(scored, axis=1), settings, top) as comparison:
        return len(_select(comparison, threshold, top).scores) if top else count_edges(comparison, threshold)
