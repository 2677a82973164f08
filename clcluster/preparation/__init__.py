"""From a table as it was read to the rows that a model sees.

A `Request` holds what the user asked for. A `Preparer` settles the rest from the first table, as a `Preparation`
that the model keeps, and brings every later table to the same state. Estimators and `clcluster.workflow` both use it.
"""

from clcluster.preparation.preparer import Prepared, Preparer
from clcluster.preparation.request import Request
from clcluster.preparation.steps import Preparation, preparation_of, set_preparation

__all__ = ["Preparation", "Prepared", "Preparer", "Request", "preparation_of", "set_preparation"]
