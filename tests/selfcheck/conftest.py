import re

import pyopencl as cl
import pytest

from clcluster.runtime import selfcheck
from clcluster.runtime import session as session_module
from clcluster.runtime.device_cache import cache_of
from clcluster.runtime.kernel import Kernel
from clcluster.runtime.selection import targets


@pytest.fixture
def new_process():
    """A function that forgets what a new process would not know: the verdicts in memory, and the sessions' kernels."""

    def forget():
        for cache in map(cache_of, targets(None)):
            cache.verdicts.clear()
            cache.idle.clear()

    forget()
    yield forget
    forget()


@pytest.fixture(autouse=True)
def _unseen_device(monkeypatch, tmp_path, new_process):
    monkeypatch.delenv("CLCLUSTER_SELF_CHECK", raising=False)
    monkeypatch.setenv("CLCLUSTER_CACHE_DIR", str(tmp_path))


@pytest.fixture
def judged(monkeypatch):
    """Each case that has been checked, with its verdict."""
    found, judge = [], selfcheck._judge

    def noting(session, case):
        found.append((case, judge(session, case)))
        return found[-1][1]

    monkeypatch.setattr(selfcheck, "_judge", noting)
    return found


@pytest.fixture
def plant(monkeypatch):
    """`plant(start, code)` puts the code first in each kernel whose name has that start."""

    def planting(start, code):
        render = session_module.render

        def wrongly(name, *arguments, **values):
            source = render(name, *arguments, **values)
            opening = rf"void {name.rpartition('/')[2]}\([^)]*\)\s*{{"
            return re.sub(opening, rf"\g<0> {code}", source) if name.startswith(start) else source

        monkeypatch.setattr(session_module, "render", wrongly)

    return planting


@pytest.fixture
def disable(monkeypatch):
    """`disable(start)` makes those kernels do nothing, which unlike `plant` takes no build."""

    def disabling(start):
        launch = Kernel._launch

        def unless_disabled(kernel, queue, *arguments):
            return cl.enqueue_marker(queue) if kernel.name.startswith(start) else launch(kernel, queue, *arguments)

        monkeypatch.setattr(Kernel, "_launch", unless_disabled)

    return disabling
