"""What a machine needs of the host, of a device and of a precision."""

import numpy as np

from clcluster.core.memory import require_memory
from clcluster.core.types import Floats
from clcluster.rbm.machine import Layer
from clcluster.rbm.training import Rule
from clcluster.shards.capacity import RequiredBuffer

_MOST_SHUFFLED_ROWS = (1 << 32) - 1
_BYTES_PER_STEP = 2000  # the arguments of a Gibbs step's two launches, which are set once


def training_needs(n_visible: int, n_hidden: int, rule: Rule, n_batch_rows: int, n_chains: int) -> list[RequiredBuffer]:
    """The buffers of a fit. Refuses one that is too large for the host."""
    visible, hidden = Layer("binary", n_visible), Layer("binary", n_hidden)  # any type of unit has the same sizes
    weights = f"The weights of {visible.n_units:,} x {hidden.n_units:,} units", "Use fewer features or components."
    batches = f"Batches of {max(n_batch_rows, n_chains):,} rows", "Use a smaller batch."
    require_memory(16 * visible.n_units * hidden.n_units, *weights)
    require_memory(8 * n_chains * hidden.n_units, *batches)
    require_memory(_BYTES_PER_STEP * rule.cd_steps, f"The launches of cd_steps={rule.cd_steps:,}", "Use fewer.")
    n_rows = n_batch_rows + (n_chains or n_batch_rows)
    return [
        RequiredBuffer(visible.pitch * hidden.pitch, *weights),
        RequiredBuffer(n_rows * max(visible.pitch, hidden.pitch), *batches),
    ]


def check_shuffling(n_rows: int) -> None:
    if n_rows > _MOST_SHUFFLED_ROWS:
        raise ValueError(f"At most {_MOST_SHUFFLED_ROWS:,} rows can be shuffled, not {n_rows:,}. Use shuffle=False.")


def check_finite(result: Floats) -> Floats:
    """Units without bounds can grow from pass to pass, and so can their energies."""
    if not np.isfinite(result).all():
        row = np.isfinite(result).reshape(len(result), -1).all(axis=1).argmin()
        raise ValueError(
            f"The result overflows, first in row {row}: the weights are too large for these values and units. "
            "Standardise the data, or train with a lower learning_rate."
        )
    return result
