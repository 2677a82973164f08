"""The devices that every kernel is built for."""

import pytest

# One compute unit gives the fewest work-groups, and the longest loops within each.
_PLAIN = {"compute_units": 1, "tensor_cores": ""}
PROFILES = {
    "large gpu": {"kind": "gpu", "many_registers": True, "local_memory": 32 << 10, **_PLAIN},
    "small gpu": {"kind": "gpu", "many_registers": False, "max_group_size": 32, "local_memory": 48 << 10, **_PLAIN},
    "large cpu": {"kind": "cpu", "many_registers": True, **_PLAIN},
    "small cpu": {"kind": "cpu", "many_registers": False, **_PLAIN},
}
TOLERANCE = {"single": 1e-4, "double": 1e-9}
BOTH_KINDS = pytest.mark.parametrize(
    ("profile", "precision"), [("large gpu", "single"), ("small cpu", "single")], indirect=["profile"]
)
BOTH_PRECISIONS = pytest.mark.parametrize(
    ("profile", "precision"),
    [("large gpu", "single"), ("small gpu", "double"), ("small cpu", "single"), ("large cpu", "double")],
    indirect=["profile"],
)


def names(used):
    return {name for name, _ in used}
