"""From a table as it was read to the rows that a model sees.

A `Request` holds what the user asked for. A `Preparer` settles the rest from the first table, as a `Preparation`
that the model keeps, and brings every later table to the same state. Estimators and `clcluster.workflow` both use it.
"""

from clcluster.workflow.preparation.estimators import prepare_for_estimator
from clcluster.workflow.preparation.preparer import Prepared, Preparer
from clcluster.workflow.preparation.request import Request
from clcluster.workflow.preparation.steps import Preparation

__all__ = ["Preparation", "Prepared", "Preparer", "Request", "prepare_for_estimator"]
