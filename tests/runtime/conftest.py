from functools import cache

import pyopencl as cl
import pytest

from clcluster.runtime import discovery, selection


@pytest.fixture
def machine(monkeypatch):
    """Call it with FakePlatforms, and they are all that the loader lists."""

    def install(*platforms):
        monkeypatch.setattr(cl, "get_platforms", lambda: platforms)
        monkeypatch.setattr(discovery, "_enumerate", cache(discovery._enumerate.__wrapped__))
        for name in ("_rank", "_is_outdated"):
            monkeypatch.setattr(selection, name, cache(getattr(selection, name).__wrapped__))

    monkeypatch.delenv("CLCLUSTER_DEVICE", raising=False)
    monkeypatch.delenv("PYOPENCL_CTX", raising=False)
    monkeypatch.delenv("RUSTICL_ENABLE", raising=False)
    return install
