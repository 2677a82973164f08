"""The public functions for correlations between genes."""

from typing import Any, get_args

import numpy as np

from clcluster.core.choices import Correlation, Precision
from clcluster.core.errors import check_choice
from clcluster.estimator.tables import prepared_genes
from clcluster.runtime import DeviceSelector
from clcluster.similarity.comparison import check_genes, compare
from clcluster.similarity.frames import labelled, names_of
from clcluster.similarity.matrix import fill_matrix
from clcluster.similarity.measures import ScoreSettings
from clcluster.similarity.neighbors import check_k, find_neighbors


def correlate(
    X: Any,
    Y: Any = None,
    *,
    measure: Correlation = "pearson",
    device: DeviceSelector = None,
    precision: Precision = "auto",
) -> Any:
    """The correlation of every gene of X with every gene of Y, over the samples that both genes have.

    It is NaN if either is constant in those, or if they are fewer than a quarter of all samples or than 4.

    Parameters
    ----------
    X : array, DataFrame, Table or pyopencl array of shape (n_genes, n_samples)
        One gene to a row, with at least 3 samples. A missing value is NaN. Of a `Table`, the default columns are used.
    Y : like X, of shape (n_others, n_samples), optional
        The genes to compare with. By default, those of X.
    measure : {"pearson", "spearman", "bicor"}, default="pearson"
        Spearman's gives tied values their mean rank. "bicor" is the biweight midcorrelation, which discounts outliers.
    device : str, Device, list or None, default=None
        Where to compute, such as "gpu" or "cpu". See `clcluster.context`.
    precision : {"auto", "single", "double"}, default="auto"
        As in `sssim`.

    Returns
    -------
    correlations : array of shape (n_genes, n_others)
        A DataFrame with the genes' names, if X or Y is a DataFrame.
    """
    inputs = [prepared_genes(genes) for genes in ([X] if Y is None or Y is X else [X, Y])]
    settings = ScoreSettings(_checked(measure), device, precision)
    with compare(check_genes(*inputs), settings, dense=True) as comparison:
        fill_matrix(comparison, scores := np.empty(comparison.shape, comparison.result_dtype), np.nan)
        comparison.warn_of_undefined("Their correlations are NaN.")
    return labelled(scores, names_of(X), names_of(inputs[-1]))


def correlation_neighbors(
    X: Any,
    k: int,
    *,
    measure: Correlation = "pearson",
    signed: bool = True,
    device: DeviceSelector = None,
    precision: Precision = "auto",
) -> tuple[Any, Any]:
    """Each gene's `k` best correlated other genes, without the dense matrix.

    `X`, `measure`, `device` and `precision` are as in `correlate`. A pair without a correlation is never chosen.

    Parameters
    ----------
    k : int
        The number of neighbours, from 1 to n_genes - 1.
    signed : bool, default=True
        If False, a negative correlation is as good as a positive one of its size. It keeps its sign in the result.

    Returns
    -------
    correlations : array of shape (n_genes, k)
        The best first, and of equal ones the lower index. NaN where a gene has too few neighbours.
    indices : array of shape (n_genes, k)
        Row positions in X, or -1 beside a NaN. If X is a DataFrame, both results are DataFrames with its index.
    """
    settings = ScoreSettings(_checked(measure), device, precision, signed=bool(signed))
    tables = check_genes(X := prepared_genes(X))
    check_k(k, tables[0].n_rows)
    with compare(tables, settings, k=int(k)) as comparison:
        scores, indices = find_neighbors(comparison, int(k))
        # Not before: the states would load every panel while the device had nothing to do.
        comparison.warn_of_undefined("They have no neighbours.")
    return labelled(scores.astype(comparison.result_dtype, copy=False), names_of(X)), labelled(indices, names_of(X))


def _checked(measure: Correlation) -> Correlation:
    check_choice("measure", measure, get_args(Correlation))
    return measure
