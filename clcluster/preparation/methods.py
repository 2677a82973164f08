"""Lets the estimators' methods, and the package's functions, take the `Table` that `read_table` returns."""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from typing import Any, Literal, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from clcluster.columns import Named, is_frame
from clcluster.grouping import regroup
from clcluster.io.table import Table
from clcluster.phrases import listed
from clcluster.preparation.columns import by_reason
from clcluster.preparation.preparer import Prepared, Preparer
from clcluster.preparation.request import Request, gene_request
from clcluster.preparation.scale import Scale
from clcluster.preparation.steps import Preparation, preparation_of, set_preparation
from clcluster.shards.dask_input import is_dask

Method = TypeVar("Method", bound=Callable[..., Any])

_ROWS_FROM_DEVICE = 1000
_log = logging.getLogger("clcluster")


def fits_table(method: Method) -> Method:
    """For a method that fits. A Table gets the default columns and steps, which the model keeps as `preparation_`.

    A fit that goes on from the last one, as `partial_fit` does, repeats that one's steps.
    """

    @wraps(method)
    def fit(model: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        goes_on = method.__name__ == "partial_fit" or getattr(model, "warm_start", False)
        resumed = model if goes_on and hasattr(model, "n_features_in_") else None
        steps, dropped = preparation_of(resumed), None
        if isinstance(X, Table):
            prepared, settled = prepare_table(X, resumed)
            X, dropped, steps = prepared.named, prepared.dropped, steps or settled
        elif steps:
            _require_scale(steps, X)
        result = _without_dropped(dropped, method, model, X, *args, **kwargs)
        set_preparation(model, steps and replace(steps, metaclusters=None))  # the clusters have moved
        if dropped is not None and hasattr(model, "labels_"):
            model.labels_ = with_dropped(model.labels_, dropped)
        return with_dropped(result, dropped) if isinstance(result, np.ndarray) else result

    return cast(Method, fit)


def takes_table(gives: Literal["labels", "rows", "summary"]) -> Callable[[Method], Method]:
    """For a fitted model's method. A Table is prepared by the model's steps, and other rows must be on their scale.

    The method `gives` a label for each row, other results for each row, or a summary of all. A Table's labels are the
    model's metaclusters if it has any, and a row that the steps drop keeps its place.
    """

    def decorate(method: Method) -> Method:
        rows_name = list(inspect.signature(method).parameters)[1]

        @wraps(method)
        def use(model: Any, *given: Any, **kwargs: Any) -> Any:
            if not given and rows_name not in kwargs:
                return method(model, **kwargs)  # which says what is missing
            (X, *args), steps = given or (kwargs.pop(rows_name),), preparation_of(model)
            if not isinstance(X, Table):
                if steps:
                    _require_scale(steps, X)
                return method(model, X, *args, **kwargs)
            check_is_fitted(model)
            prepared, _ = prepare_table(X, model)
            result = _without_dropped(prepared.dropped, method, model, prepared.named, *args, **kwargs)
            # A further argument chooses another map than the one whose units were grouped.
            if gives == "labels" and steps and steps.metaclusters is not None and not args and not kwargs:
                result = regroup(result, steps.metaclusters)
            is_by_row = gives != "summary" and np.shape(result)[:1] == (len(prepared.table.values),)
            return with_dropped(result, prepared.dropped) if is_by_row else result

        return cast(Method, use)

    return decorate


def group_rows(model: Any, labels: Any, groups: NDArray[np.int64]) -> NDArray[np.int64]:
    """`regroup`, unless the labels are the model's metaclusters already, as those that `predict` gives a Table are."""
    steps = preparation_of(model)
    if steps and steps.metaclusters is not None and not is_dask(labels):
        used, n_groups = np.unique(labels), steps.metaclusters.max() + 1
        if len(used) > 1 and used.max() < n_groups < len(groups):
            raise ValueError(
                "These labels are the model's own metaclusters, as predict gives them for a Table. The rows' units or "
                "components are among the columns of clcluster.workflow.predict(model, table)."
            )
    return regroup(labels, groups)


def prepared_rows(X: Any) -> Any:
    """For a function that treats all rows together: a Table with the default columns and steps, or else X itself."""
    return prepare_table(X)[0].named if isinstance(X, Table) else X


def prepared_genes(X: Any) -> Any:
    """The same for genes. A row that is no gene, such as a total, keeps its place, and its values are missing."""
    if not isinstance(X, Table):
        return X
    prepared, _ = prepare_table(X, request=gene_request())
    return Named(with_dropped(prepared.table.values, prepared.dropped), prepared.titles)


def prepare_table(table: Table, model: Any = None, request: Request | None = None) -> tuple[Prepared, Preparation]:
    """The table by a fitted model's steps, or else by the default ones; and those steps.

    Missing values are let through, since each method has its own rule for them.
    """
    preparer = Preparer(request or Request(allow_missing=True), model)
    with _pointing_to_workflow():
        prepared = preparer.prepare(table)
    assert preparer.steps is not None
    about = [f"Using {listed(prepared.titles)}", *prepared.choices, f"left out: {by_reason(prepared.left_out)}"]
    _log.info("; ".join(about))
    return prepared, replace(preparer.steps, allow_missing=bool(np.isnan(prepared.table.values.min())))


def with_dropped(results: NDArray[Any], dropped: NDArray[np.bool_] | None) -> NDArray[Any]:
    """A result for every row of the table. A dropped row has the label -1, or NaN."""
    if dropped is None:
        return results
    are_labels = results.dtype.kind == "i"
    dtype = results.dtype if are_labels else np.result_type(results.dtype, np.float32)
    whole = np.full((len(dropped), *results.shape[1:]), -1 if are_labels else np.nan, dtype)
    whole[~dropped] = results
    return whole


def _without_dropped(
    dropped: NDArray[np.bool_] | None, method: Callable[..., Any], model: Any, X: Any, *args: Any, **kwargs: Any
) -> Any:
    """Call the method, leaving the dropped rows out of its other arguments too, such as `sample_weight`."""

    def kept(argument: Any) -> Any:
        if dropped is None or np.shape(argument)[:1] != dropped.shape:
            return argument
        return np.asanyarray(argument)[~dropped]

    return method(model, X, *map(kept, args), **{name: kept(argument) for name, argument in kwargs.items()})


def _require_scale(steps: Preparation, X: Any) -> None:
    """Rows that cannot be judged here pass. The method refuses bad input, and meets Dask's chunks as arrays."""
    rows = None if isinstance(X, Named) else _on_host(X)
    if rows is None or rows.ndim != 2 or rows.shape[1] != len(steps.columns) or not len(rows):
        return
    if misfit := steps.misfit(Scale.of(rows)):
        raise ValueError(
            f"X is not on the scale that the model was fitted to: {misfit}. An array must hold {steps}. "
            "The Table that read_table returns is prepared for you."
        )


def _on_host(X: Any) -> NDArray[Any] | None:
    if is_frame(X) or isinstance(X, list | tuple):
        try:
            X = np.asarray(X)
        except ValueError:  # rows of unequal length
            return None
    elif hasattr(X, "queue") and X.ndim == 2 and X.flags.c_contiguous:
        X = X[:_ROWS_FROM_DEVICE].get()
    return X if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" else None


@contextmanager
def _pointing_to_workflow() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if "--" in str(error):
            error.add_note("In Python, the options are keywords of clcluster.workflow.read_study and .predict.")
        raise
