"""A network of similar genes: its edges, what chance would give, its modules and their traits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clcluster.core.files import Writer
from clcluster.core.phrases import counted, listed
from clcluster.core.types import Floats, Integers
from clcluster.estimator.fitted import with_dropped
from clcluster.io.graphml import graphml_writer
from clcluster.io.results import Column, table_of
from clcluster.io.table import sampled_rows
from clcluster.modules import Modules, find_modules
from clcluster.modules.search import FEWEST_GENES
from clcluster.similarity.comparison import GeneComparison, check_file_genes, compare
from clcluster.similarity.edges import count_edges, find_edges
from clcluster.similarity.measures import ScoreSettings
from clcluster.similarity.neighbors import find_neighbors
from clcluster.similarity.network import Network, correlations
from clcluster.similarity.panels import GeneState
from clcluster.workflow.agreement import Agreement
from clcluster.workflow.expression import pictures, tables
from clcluster.workflow.expression.traits import Associations, Traits
from clcluster.workflow.results import Results, Seconds

if TYPE_CHECKING:
    from clcluster.workflow.expression.genes import Genes

TOP = 10
MIN_MODULE_SIZE = 10
GRAPHML = "network.graphml"

_TELLING_VALUES = 50  # with fewer different ones, two samples may well be equal
_EDGE_BYTES = 16  # for an edge's source and correlation, and their copies
_GRAPH_BYTES = 120  # while the edges are sorted by gene, in both directions


@dataclass(frozen=True, eq=False, repr=False)
class GeneNetwork(Results):
    """The pairs of similar genes, and their modules. `Genes.network` returns it."""

    genes: "Genes"
    """The table that was scored."""
    settings: ScoreSettings
    """Its `measure`, and whether it is `signed`."""
    edges: Network
    """The `sources`, `targets` and `scores`, with genes given by their positions."""
    modules: Modules | None
    """Their `labels`, `memberships`, `eigengenes`, `sizes` and `p_values`. None if modules were not asked for."""
    traits: Traits | None
    """Their `names` and `values`, if any were given."""
    top: int | None
    """How many neighbours each gene was given, if that was limited."""
    summary: dict[str, float]
    """The figures of summary.csv: how many edges reach a threshold, here and among shuffled genes."""
    states: NDArray[np.uint8]
    """A code for whether each gene was scored. The table "genes" has it in words."""

    def __repr__(self) -> str:
        modules = "" if self.modules is None else f", with {counted(len(self.modules.sizes), 'module')}"
        return f"<GeneNetwork of {len(self.states):,} genes and {len(self.edges.scores):,} edges{modules}>"

    @property
    def labels(self) -> Integers | None:
        """Each gene's module: 0 for the largest, or -1 for none."""
        return None if self.modules is None else self.modules.labels

    def hubs(self, label: int, n: int = tables.N_HUBS) -> list[str]:
        """The names of the `n` genes that follow a module's eigengene most closely, the closest first."""
        if self.modules is None or not 0 <= label < len(self.modules.sizes):
            raise ValueError(f"There is no module with the label {label!r}.")
        return [self.genes.names[gene] for gene in self.modules.members(label)[:n]]

    @cached_property
    def associations(self) -> Associations | None:
        """The `correlations` of eigengenes with traits, with `p` and `p_adjusted`: each is modules x traits."""
        return Associations.of(self.modules.eigengenes, self.traits) if self.modules and self.traits else None

    @cached_property
    def agreement(self) -> Agreement | None:
        """The modules' scores against the known labels, if there are both."""
        truth = self.study.truth
        return None if truth is None or self.labels is None else Agreement.of(truth.labels, self.labels)

    def tables(self) -> dict[str, pa.Table]:
        """Arrow tables: "edges", "summary" and "genes"; with modules, "labels", "modules", "hubs" and "eigengenes".

        "traits" and "confusion" are there if traits or known labels were given.
        """
        summary = table_of([(name, np.array([value])) for name, value in self.summary.items()])
        found = {"edges": self._edge_table, "summary": summary}
        found |= self._module_tables
        if self.traits and self.associations:
            found["traits"] = tables.of_traits(self.traits, self.associations)
        if self.agreement:
            found["confusion"] = self.agreement.confusion
        return found | {"genes": self.genes.status_table(self.states)}

    def files(self, plot: bool = False) -> dict[str, Writer]:
        """The tables; with modules, a GraphML file; and with `plot`, the pictures."""
        writers = super().files()
        if self.modules:
            nodes = self._module_tables["labels"].drop_columns("label")  # some viewers would show it as the name
            writers[GRAPHML] = graphml_writer(nodes, self._edge_table)
        return writers | (pictures.of_network(self) if plot else {})

    @cached_property
    def _module_tables(self) -> dict[str, pa.Table]:
        return tables.of_modules(self.modules, self.genes.names, self.genes.samples) if self.modules else {}

    @cached_property
    def _edge_table(self) -> pa.Table:
        names = pa.array(self.genes.names, pa.string())
        columns: list[Column] = [
            ("source", pa.DictionaryArray.from_arrays(self.edges.sources, names)),
            ("target", pa.DictionaryArray.from_arrays(self.edges.targets, names)),
            ("score", self.edges.scores),
        ]
        if self.settings.measure == "sssim":  # which has no sign
            columns.append(("pearson_r", correlations(self.edges, self.genes.values)))
        return table_of(columns)


def build(
    genes: "Genes",
    settings: ScoreSettings,
    threshold: float | None,
    top: int | None,
    min_size: int | None,
    traits: Traits | None,
    seed: int,
) -> GeneNetwork:
    """Without `min_size`, there are no modules. Only the genes that are expressed go to the device."""
    values, order = genes.values if genes.is_expressed.all() else genes.values[genes.is_expressed], None
    if settings.measure != "sssim":
        values = values.take(order := _fixed_order(values), axis=1)
        if min_size is not None:
            _refuse_repeated_samples(values, [genes.samples[sample] for sample in order.tolist()])
    top = min(TOP, len(values) - 1) if threshold is None and top is None else top
    _check_rule(settings, threshold, top, min_size, len(values) - 1)
    seconds, least = Seconds(), -1.0 if threshold is None else threshold
    with seconds.timing("score"), compare(check_file_genes(values), settings, k=top or 0) as comparison:
        comparison.warn_of_undefined("They have no edges.")
        (states,) = comparison.states
        edges = _select(comparison, least, top, _EDGE_BYTES if min_size is None else _GRAPH_BYTES)
    with seconds.timing("shuffle"):
        counts = _against_shuffled(values[states == GeneState.SCORED], settings, edges, threshold, top, seed)
    summary = {"genes": len(genes.names), "scored_genes": int(np.count_nonzero(states == GeneState.SCORED)), **counts}

    modules = None
    if min_size is not None:
        with seconds.timing("modules"):
            found = find_modules(values, edges, settings, min_size, seed)
        modules = replace(
            found,
            labels=with_dropped(found.labels, ~genes.is_expressed),
            memberships=with_dropped(found.memberships, ~genes.is_expressed),
            eigengenes=found.eigengenes if order is None else found.eigengenes[:, order.argsort()],
        )
    every_state = np.full(len(genes.names), GeneState.UNEXPRESSED, np.uint8)
    every_state[genes.is_expressed] = states
    if len(values) < len(genes.names):
        rows = np.flatnonzero(genes.is_expressed)
        edges = Network(rows[edges.sources], rows[edges.targets], edges.scores)
    return GeneNetwork(genes.study, seconds, genes, settings, edges, modules, traits, top, summary, every_state)


def _fixed_order(values: Floats) -> Integers:
    """The samples, sorted by their values.

    Their order means nothing to a correlation. But it would change its rounding and the shuffles, and with those, which
    of two tied genes is a neighbour, or whether a borderline module is kept.
    """
    return np.lexsort(values[sampled_rows(values)])


def _refuse_repeated_samples(values: Floats, names: list[str]) -> None:
    """They are neighbours in the fixed order. Every chance likeness of two genes would be seen twice, and seem real."""
    columns = np.nan_to_num(values[sampled_rows(values)]).T
    equal = np.flatnonzero((columns[1:] == columns[:-1]).all(axis=1)).tolist()
    if repeats := [place for place in equal if len(np.unique(columns[place])) >= _TELLING_VALUES]:
        pairs = listed([f"{names[place]} and {names[place + 1]}" for place in repeats])
        raise ValueError(f"these samples have the very same values: {pairs}; leave one of each out with `exclude=`")


def _check_rule(
    settings: ScoreSettings, threshold: float | None, top: int | None, min_size: int | None, n_others: int
) -> None:
    lowest = -1 if settings.signed and settings.measure != "sssim" else 0
    if threshold is not None and not lowest <= threshold <= 1:
        raise ValueError(f"`threshold={threshold:g}` is not a score from {lowest} to 1")
    if top is not None and not 1 <= top <= n_others:
        amount = "many" if top > 0 else "few"
        raise ValueError(f"`top={top}` is too {amount}: each gene has {counted(n_others, 'other')}")
    if min_size is not None and min_size < FEWEST_GENES:
        raise ValueError(f"`min_module_size={min_size}` is too small: a module has at least {FEWEST_GENES} genes")


def _select(comparison: GeneComparison, threshold: float, top: int | None, edge_bytes: int = 0) -> Network:
    if top:
        scores, indices = find_neighbors(comparison, top)
        return Network.of_neighbors(scores, indices, comparison.settings.strength(scores) >= threshold)
    return Network.of_edges(find_edges(comparison, threshold, edge_bytes))


def _against_shuffled(
    scored: Floats, settings: ScoreSettings, edges: Network, threshold: float | None, top: int | None, seed: int
) -> dict[str, float]:
    """The edges here, and among the `scored` genes once each one's values are shuffled, which is done in place."""
    strengths, n_by_chance = settings.strength(edges.scores), 0
    # Shuffled genes have as many neighbours as real ones, so those are counted from the real ones' median score.
    cutoff = threshold if threshold is not None else float(np.median(strengths)) if len(strengths) else np.nan
    if len(scored) > 1:
        top = top and min(top, len(scored) - 1)
        np.random.default_rng(seed).permuted(scored, axis=1, out=scored)
        with compare(check_file_genes(scored), settings, k=top or 0) as comparison:
            n_by_chance = len(_select(comparison, cutoff, top).scores) if top else count_edges(comparison, cutoff)
    return {
        "edges": len(strengths),
        "threshold": cutoff,
        "edges_at_threshold": int(np.count_nonzero(strengths >= cutoff)),
        "shuffled_edges_at_threshold": n_by_chance,
    }
