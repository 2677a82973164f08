from functools import partial

import pytest

from clcluster.core import memory
from clcluster.io.limits import check_memory


def test_a_container_limits_what_is_read(tmp_path, monkeypatch):
    available = partial(memory.available_memory, [limit := tmp_path / "memory.max", tmp_path / "absent"])
    monkeypatch.setattr("clcluster.io.limits.available_memory", available)
    limit.write_text("max\n")
    check_memory(1 << 25, "the table")
    limit.write_text("1000000\n")
    assert available() == 0
    with pytest.raises(ValueError, match="GB are free"):
        check_memory(1 << 25, "the table")
