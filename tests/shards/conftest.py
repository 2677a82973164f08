from contextlib import nullcontext

import pytest

from clcluster.runtime import context, force_profile

# For 100,000 rows of 3 features.
PLACES = {
    "one block": nullcontext,
    "several blocks": lambda: force_profile(max_allocation=128 << 10),
    "streamed": lambda: context(memory_limit=1 << 20),
}


@pytest.fixture(params=PLACES)
def place(request):
    """Puts the test's rows in each kind of place in turn."""
    with PLACES[request.param]():
        yield request.param
