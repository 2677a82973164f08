"""Points out columns whose units would decide the clusters."""

import numpy as np

from clcluster.core.columns import Named, list_columns
from clcluster.core.errors import warn
from clcluster.io.table import sampled_rows

_UNEQUAL = 50  # times the deviation of the narrower columns


def warn_of_unequal_scales(rows: Named) -> None:
    """Distances, and with them clusters, follow the widest columns. Whether those matter most is not in the values."""
    sample = np.array(rows.values[sampled_rows(rows.values)], np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        varies = np.fmax.reduce(sample) > np.fmin.reduce(sample)
        deviations = np.nanstd(sample[:, varies], axis=0)
    if not varies.any():
        return
    narrow = np.quantile(deviations, 0.25, method="lower")
    if len(wide := np.flatnonzero(varies)[deviations > _UNEQUAL * narrow]):
        warn(
            f"the scales are very unequal, so the clusters may follow only {list_columns(wide, rows.columns)}: "
            f"deviations reach {deviations.max():.3g}, against {narrow:.3g} in others; "
            "rescale, or leave them out with `exclude=`"
        )
