"""From a table as it was read to the rows that a model sees.

A `request` holds what the user asked for. `Preparer.prepare`, in `preparer`, takes each table through five stages:

1. A `panel` names the channels. `columns` chooses some, or matches them to those of the model or the first table.
2. `prior_steps` finds out whether the values are compensated or transformed already.
3. `defaults` settles the `steps` from the first table, with the cofactors for arcsinh. The model keeps them.
4. A `recipe` applies those steps that this table still needs, also to the `other_markers`. Gates come between the
   compensation and the transform.
5. `misfits` refuses a later table if its values are not on the `scale` of the first.
"""

from clcluster.workflow.preparation.preparer import Prepared, Preparer, prepare_for_estimator
from clcluster.workflow.preparation.request import Request
from clcluster.workflow.preparation.steps import Preparation

__all__ = ["Preparation", "Prepared", "Preparer", "Request", "prepare_for_estimator"]
