"""The tables that describe a network's modules."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from clcluster.core.types import Integers
from clcluster.io.results import Column, table_of, without_nan
from clcluster.modules import Modules
from clcluster.workflow.expression.traits import Associations, Traits

N_HUBS = 10
"""Of each module, in hubs.csv."""


def module_name(label: int) -> str:
    return "unassigned" if label < 0 else f"M{label}"


def of_modules(modules: Modules, genes: Sequence[str], samples: Sequence[str]) -> dict[str, pa.Table]:
    every = np.arange(len(modules.eigengenes))
    members = [modules.members(label) for label in every.tolist()]
    hubs = np.concatenate([every[:0], *(own[:N_HUBS] for own in members)])
    explained = np.array([np.nanmean(modules.memberships[own] ** 2) for own in members], float)

    def of_genes(rows: Integers) -> pa.Table:
        membership = without_nan(modules.memberships[rows].astype(np.float32))
        return table_of([("gene", _texts(genes, rows)), *_named(modules.labels[rows]), ("membership", membership)])

    overview: list[Column] = [
        ("size", modules.sizes),
        ("hub", _texts(genes, np.array([own[0] for own in members], np.intp))),
        ("variance_explained", explained.astype(np.float32)),
        ("p_shuffled", modules.p_values),
    ]
    profiles = [(module_name(label), row.astype(np.float32)) for label, row in enumerate(modules.eigengenes)]
    return {
        "labels": of_genes(np.arange(len(genes))),
        "modules": table_of([*_named(every), *overview]),
        "hubs": of_genes(hubs),
        "eigengenes": table_of([("sample", samples), *profiles]),
    }


def of_traits(traits: Traits, found: Associations) -> pa.Table:
    """The surest association comes first."""
    labels, columns = found.ranking
    figures = {"n": found.n_samples, "correlation": found.correlations, "p": found.p, "p_adjusted": found.p_adjusted}
    cells = [(name, without_nan(matrix[labels, columns])) for name, matrix in figures.items()]
    return table_of([*_named(labels), ("trait", _texts(traits.names, columns)), *cells])


def _named(labels: Integers) -> list[Column]:
    return [("label", labels), ("module", pa.array(map(module_name, labels.tolist()), pa.string()))]


def _texts(texts: Sequence[str], rows: Integers) -> pa.Array:
    return pa.array(texts, pa.string()).take(rows)
