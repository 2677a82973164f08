"""Prepares a table that is given straight to an estimator, with no study around it."""

import logging
import re
from dataclasses import replace
from typing import Any

import numpy as np

from clcluster.core.phrases import listed
from clcluster.io.table import Table
from clcluster.workflow.preparation.columns import by_reason
from clcluster.workflow.preparation.preparer import Prepared, Preparer
from clcluster.workflow.preparation.request import Request, gene_request
from clcluster.workflow.preparation.steps import Preparation

_log = logging.getLogger("clcluster")


def prepare_for_estimator(table: Table, model: Any, genes: bool) -> tuple[Prepared, Preparation]:
    """The table by a fitted model's steps, or else by the default ones; and those steps.

    Missing values are let through, since each method has its own rule for them.
    """
    preparer = Preparer(gene_request() if genes else Request(allow_missing=True), model)
    try:
        prepared = preparer.prepare(table)
    except ValueError as error:
        if re.search(r"`\w+=", str(error)):  # which the estimator lacks
            error.add_note("These are keywords of clcluster.workflow.read_study and clcluster.workflow.predict.")
        raise
    assert preparer.steps is not None
    about = [f"Using {listed(prepared.titles)}", *prepared.choices, f"left out: {by_reason(prepared.left_out)}"]
    _log.info("; ".join(about))
    return prepared, replace(preparer.steps, allow_missing=bool(np.isnan(prepared.table.values.min())))
