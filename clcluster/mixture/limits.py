"""What a mixture needs of the host, of a device and of a precision."""

import numpy as np

from clcluster.core.memory import require_memory
from clcluster.mixture.model import CovarianceForm, Floats
from clcluster.runtime import SEGMENT
from clcluster.shards.magnitudes import check_magnitude
from clcluster.shards.shard import RequiredBuffer

MAX_DISTANCE = {4: 1e30, 8: 1e290}
"""By the bytes of a real: what kernels clamp a squared Mahalanobis distance to, as in responsibilities.mako."""

_MAX_SUMS = (1 << 32) - 1  # kernels number them in 32 bits


def fit_needs(form: CovarianceForm, n_components: int, n_features: int) -> list[RequiredBuffer]:
    """The buffers of a fit. Refuses a model that is too large on any device."""
    what = f"{n_components:,} components of {n_features:,} features"
    remedy = "Use fewer features or components" + (", or covariance_type='diag'." if form.full else ".")
    n_products = n_features * (n_features + 1) // 2 if form.full else n_features
    if (n_sums := n_components * (1 + n_features + n_products)) > _MAX_SUMS:
        raise ValueError(f"{what} have {n_sums:,} sums, and the limit is {_MAX_SUMS:,}. {remedy}")
    n_copies = 5 if "k" in form.axes else 3  # of every component's scatter, at the least, during an M-step
    require_memory(8 * n_copies * n_components * n_features ** (1 + form.full), what, remedy)
    return [RequiredBuffer(max(2 * n_sums, SEGMENT * n_components), what, remedy)]


def check_representable(dtype: np.dtype[np.floating], arrays: dict[str, Floats]) -> None:
    """Refuse a model, perhaps of another precision, that this one cannot hold."""
    for name, values in arrays.items():
        check_magnitude(name, values, dtype, MAX_DISTANCE[dtype.itemsize])
