"""A table of expression, ready to be scored: the genes, their names, and which of them have scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clcluster.core.choices import Precision, Reference
from clcluster.core.errors import warn
from clcluster.core.phrases import counted, listed
from clcluster.core.types import Floats
from clcluster.io.names import distinct_names
from clcluster.io.results import table_of
from clcluster.runtime import DeviceSelector
from clcluster.similarity.comparison import MIN_CONDITIONS, SSSimSettings
from clcluster.similarity.scorer import GeneState
from clcluster.workflow import networks
from clcluster.workflow.pooling import Input, Reader
from clcluster.workflow.preparation.request import GENES
from clcluster.workflow.reading import as_names
from clcluster.workflow.study import Study
from clcluster.workflow.truth import TruthOption

_STATUS = {GeneState.SCORED: "scored", GeneState.MISSING: "missing values", GeneState.CONSTANT: "constant"}


@dataclass(frozen=True, eq=False, repr=False)
class Genes:
    """A table of expression that is ready to be scored. `read_genes` returns it."""

    study: Study
    """The prepared table, with the columns that were used and left out."""
    names: list[str]
    """A distinct name for each gene."""

    def __repr__(self) -> str:
        return f"<Genes: {len(self.names):,} in {len(self.study.titles):,} conditions>"

    @property
    def values(self) -> Floats:
        """Genes x conditions, for `sssim(genes.values, missing="skip")`."""
        values: Floats = self.study.values
        return values

    def network(
        self,
        *,
        threshold: float | None = None,
        top: int | None = None,
        modules: bool = False,
        min_module_size: int = networks.MIN_MODULE_SIZE,
        reference: Reference = "first",
        seed: int = 0,
        device: DeviceSelector = None,
        precision: Precision = "auto",
        verbose: int = 0,
    ) -> networks.GeneNetwork:
        """Link the genes whose SSSim scores are high, and count the links that shuffled genes would get.

        Parameters
        ----------
        threshold : float, optional
            Keep the pairs with at least this score, from 0 to 1.
        top : int, optional
            Keep the pairs in which one gene is among the other's `top` best. It is 10 if there is no `threshold`.
        modules : bool, default=False
            Cluster the network into modules.
        min_module_size : int, default=10
            The genes of smaller modules are unassigned.
        seed : int, default=0
            Seeds the shuffling and the search for modules.
        reference, device, precision, verbose
            As for `clcluster.sssim`.
        """
        settings = SSSimSettings(reference, device, precision, bool(verbose))
        return networks.build(self, settings, threshold, top, min_module_size if modules else None, seed)

    def status_table(self, states: NDArray[np.uint8]) -> pa.Table:
        """Each gene, and whether it was scored or why not."""
        return table_of([("gene", self.names), ("status", [_STATUS[state] for state in states.tolist()])])


def read_genes(
    source: Input,
    *,
    columns: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] = (),
    transpose: bool = False,
    log_cpm: bool = False,
    truth: TruthOption = None,
    raw_columns: int | None = None,
    **hints: Any,
) -> Genes:
    """Read a table of genes x conditions, as `clcluster sssim` does.

    Annotation columns, totals and counts of unassigned reads are left out.

    Parameters
    ----------
    source : path or Table
        The table. With `transpose=True`, its columns are the genes.
    log_cpm : bool, default=False
        Replace each count x by log2(1 + x per million of its column's total).
    columns, exclude, transpose, truth, raw_columns, **hints
        As for `read_study`. The score depends on the order of `columns`.
    """
    wanted = None if columns is None else as_names(columns)
    request = replace(GENES, columns=wanted, exclude=as_names(exclude), transpose=transpose, log_cpm=log_cpm)
    study = Reader(request, truth, raw_columns=raw_columns, hints=hints).read(source)
    origin, (n_genes, n_conditions) = study.origin, study.values.shape
    hint = "" if study.preparation.transpose else "; if the genes are the columns, use `transpose=True`"
    if n_conditions < MIN_CONDITIONS:
        raise ValueError(
            f"{origin} has {counted(n_conditions, 'condition')}, and the score needs {MIN_CONDITIONS}{hint}"
        )
    if n_genes < 2:
        raise ValueError(f"{origin} has only one gene, so there is no pair to score")
    if (is_missing := np.isnan(study.values)).any(axis=1).all():
        worst = study.titles[is_missing.sum(axis=0).argmax()]
        raise ValueError(
            f"{origin}: every gene has missing values, most often in {worst!r}; leave it out with `exclude=`"
        )
    if hint and n_conditions > 10 * n_genes:
        warn(f"{origin} is read as {n_genes:,} genes in {n_conditions:,} conditions{hint}")
    names = [name or f"row{row + 1}" for row, name in enumerate(study.row_names)]
    names = names if study.dropped is None else list(compress(names, ~study.dropped))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        warn(f"gene names are duplicated; all rows are kept, the later ones as NAME.1, NAME.2, ...: {listed(repeated)}")
    return Genes(study, distinct_names(names))
