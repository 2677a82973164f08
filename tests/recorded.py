"""The inputs and outputs of the original kernels, recorded on an NVIDIA GPU."""

from pathlib import Path

import numpy as np


def recording(case):
    """Its inputs and its outputs, each by name."""
    with np.load(Path(__file__).parent / "data" / "recorded.npz") as file:
        return tuple(
            {key.rpartition("/")[2]: file[key] for key in file if key.startswith(f"{case}/{side}/")}
            for side in ("in", "out")
        )
