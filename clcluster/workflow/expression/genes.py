"""A table of expression, ready to be scored: the genes, their names, and which of them have scores."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clcluster.core.choices import Measure, Precision, Reference
from clcluster.core.columns import is_frame
from clcluster.core.errors import warn
from clcluster.core.phrases import counted, listed
from clcluster.core.types import Floats
from clcluster.io.names import distinct_names
from clcluster.io.results import table_of
from clcluster.io.source import naming
from clcluster.io.table import Table, numbered_columns
from clcluster.runtime import DeviceSelector
from clcluster.similarity.comparison import MIN_CONDITIONS
from clcluster.similarity.measures import ScoreSettings
from clcluster.similarity.panels import GeneState
from clcluster.workflow.expression import networks
from clcluster.workflow.expression.counts import are_raw, are_unlogged, normalise
from clcluster.workflow.expression.orientation import sign_of_transposing
from clcluster.workflow.expression.traits import Traits
from clcluster.workflow.paths import files_named
from clcluster.workflow.pooling import Input, Reader
from clcluster.workflow.preparation.request import GENES
from clcluster.workflow.reading import as_names
from clcluster.workflow.study import Study
from clcluster.workflow.truth import TruthOption

_STATUS = {
    GeneState.SCORED: "scored",
    GeneState.MISSING: "missing values",
    GeneState.CONSTANT: "constant",
    GeneState.UNEXPRESSED: "barely expressed",
}
_UNLOGGED = (
    "used as they are, though the values do not look logged; if they are scaled counts, use `counts=True`, "
    'and else take logarithms first or use `measure="spearman"`'
)
_TRANSPOSE = "if the genes are the columns, use `transpose=True`"


@dataclass(frozen=True, eq=False, repr=False)
class Genes:
    """A table of expression that is ready to be scored. `read_genes` returns it."""

    study: Study
    """The prepared table, with the columns that were used and left out, and the `choices` that were made."""
    names: list[str]
    """A distinct name for each gene."""
    is_expressed: NDArray[np.bool_]
    """False for the genes that a table of raw counts has too few reads of. Their values are NaN."""

    def __repr__(self) -> str:
        return f"<Genes: {len(self.names):,} in {len(self.samples):,} samples>"

    @property
    def values(self) -> Floats:
        """Genes x samples, as they are scored."""
        values: Floats = self.study.values
        return values

    @property
    def samples(self) -> list[str]:
        """The names of the columns of `values`."""
        return self.study.titles

    def network(
        self,
        measure: Measure = "pearson",
        *,
        signed: bool = True,
        threshold: float | None = None,
        top: int | None = None,
        modules: bool = True,
        min_module_size: int = networks.MIN_MODULE_SIZE,
        traits: Any = None,
        reference: Reference = "first",
        seed: int = 0,
        device: DeviceSelector = None,
        precision: Precision = "auto",
        verbose: int = 0,
    ) -> networks.GeneNetwork:
        """Link the genes that are most alike, and find the modules among them that are more than chance.

        Parameters
        ----------
        measure : {"pearson", "spearman", "bicor", "sssim"}, default="pearson"
            See `clcluster.correlate` and `clcluster.sssim`. SSSim reads the columns as a sequence, and has no sign.
        signed : bool, default=True
            If False, genes that mirror each other are linked too, and share a module.
        threshold : float, optional
            Keep the pairs with at least this score.
        top : int, optional
            Keep the pairs in which one gene is among the other's `top` best. It is 10 if there is no `threshold`.
        modules : bool, default=True
            Whether to find modules.
        min_module_size : int, default=10
            The genes of smaller modules are unassigned.
        traits : path, DataFrame or dict, optional
            A row for each sample, with its name and its traits, as numbers or text. Each module is tested against each.
        seed : int, default=0
            Seeds the shuffling.
        reference, device, precision, verbose
            As for `clcluster.sssim`.
        """
        settings = ScoreSettings(measure, device, precision, reference, bool(signed), bool(verbose))
        if traits is not None and not modules:
            raise ValueError("`traits=` are related to modules, so they do not go with `modules=False`")
        if measure == "sssim":
            self.require_complete_gene()
        known = None if traits is None else Traits.read(traits, self.samples)
        described = replace(self, study=replace(self.study, descriptions=files_named([traits])))
        return networks.build(described, settings, threshold, top, min_module_size if modules else None, known, seed)

    def require_complete_gene(self) -> None:
        """SSSim skips a gene with missing values, so one failed sample could cost it every gene."""
        if (is_missing := np.isnan(self.values)).any(axis=1).all():
            worst = self.samples[is_missing.sum(axis=0).argmax()]
            raise ValueError(
                f"{self.study.origin}: every gene has missing values, most often in {worst!r}; "
                "leave it out with `exclude=`"
            )

    def with_unexpressed(self, states: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The states that a device has found for all genes, to which those that were filtered out seem missing."""
        return np.where(self.is_expressed, states, np.uint8(GeneState.UNEXPRESSED))

    def status_table(self, states: NDArray[np.uint8]) -> pa.Table:
        """Each gene, and whether it was scored or why not."""
        return table_of([("gene", self.names), ("status", [_STATUS[state] for state in states.tolist()])])


def read_genes(
    source: Any,
    *,
    columns: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] = (),
    transpose: bool | None = None,
    counts: bool | Literal["auto"] = "auto",
    log_cpm: bool = False,
    truth: TruthOption = None,
    raw_columns: int | None = None,
    **hints: Any,
) -> Genes:
    """Read a table of genes x samples, as `clcluster network` does.

    Annotation columns, totals and counts of unassigned reads are left out.

    Parameters
    ----------
    source : path, Table, DataFrame or array
        The table. A DataFrame's index names the genes.
    transpose : bool, optional
        Whether the genes are the columns. By default, a table that looks so is a ValueError.
    counts : bool or "auto", default="auto"
        Whether the values are raw counts of reads. Those are normalised for depth and log-transformed, and barely
        expressed genes are filtered out. "auto" decides from the values.
    log_cpm : bool, default=False
        Instead, replace each count x by log2(1 + x per million of its column's total), and keep every gene.
    columns, exclude, truth, raw_columns, **hints
        As for `read_study`. SSSim depends on the order of `columns`.
    """
    if counts not in (True, False, "auto"):
        raise ValueError(f"counts must be True, False or 'auto', not {counts!r}")
    if counts is True and log_cpm:
        raise ValueError("`counts=True` and `log_cpm=True` are two ways to normalise; choose one")
    wanted = None if columns is None else as_names(columns)
    request = replace(GENES, columns=wanted, exclude=as_names(exclude), transpose=bool(transpose), log_cpm=log_cpm)
    study = Reader(request, truth, raw_columns=raw_columns, hints=hints).read(_as_input(source))
    _check_shape(study, transpose)

    is_expressed = np.ones(len(study.values), bool)
    if counts is True or (counts == "auto" and not log_cpm and are_raw(study.values)):
        with naming(study.origin):
            values, is_expressed, phrase = normalise(study.values, study.titles)
        study = replace(study, rows=values, choices=[*study.choices, phrase])
    elif counts == "auto" and are_unlogged(study.values):
        study = replace(study, choices=[*study.choices, _UNLOGGED])

    names = [name or f"row{row + 1}" for row, name in enumerate(study.row_names)]
    names = names if study.dropped is None else list(compress(names, ~study.dropped))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        warn(f"gene names are duplicated; all rows are kept, the later ones as NAME.1, NAME.2, ...: {listed(repeated)}")
    return Genes(study, distinct_names(names), is_expressed)


def _as_input(source: Any) -> Input:
    if isinstance(source, str | os.PathLike | Table):
        return source
    if is_frame(source):
        if texts := [str(name) for name, kind in source.dtypes.items() if kind.kind not in "iuf"]:
            raise ValueError(f"the columns {listed(texts)} are not numbers; the genes' names belong in the index")
        values = source.to_numpy(np.float64, na_value=np.nan)
        return Table(values, list(map(str, source.columns)), list(map(str, source.index)), chosen=True)
    if (values := np.ma.filled(np.asanyarray(source).astype(np.float64), np.nan)).ndim != 2:
        raise ValueError(f"a table of genes x samples has two dimensions, not the shape {values.shape}")
    return Table(values, numbered_columns(values.shape[1]), chosen=True)


def _check_shape(study: Study, transpose: bool | None) -> None:
    origin, (n_genes, n_conditions) = study.origin, study.values.shape
    if n_conditions < MIN_CONDITIONS:
        hint = "" if transpose else f"; {_TRANSPOSE}"
        raise ValueError(
            f"{origin} has {counted(n_conditions, 'condition')}, and the score needs {MIN_CONDITIONS}{hint}"
        )
    if transpose is None and (sign := sign_of_transposing(study.values)):
        raise ValueError(
            f"{origin} looks transposed, as {counted(n_genes, 'gene')} in {n_conditions:,} conditions: {sign}; "
            f"{_TRANSPOSE}, and if they are the rows, `transpose=False`"
        )
    if n_genes < 2:
        raise ValueError(f"{origin} has only one gene, so there is no pair to score")
