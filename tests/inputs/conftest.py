from dataclasses import replace

import pytest

from clcluster.runtime import force_profile
from tests.inputs.forms import unchanged
from tests.oracles import ORACLES
from tests.reference import BIG_GPU

PROFILES = {"own profile": {}, "gpu profile": BIG_GPU}


@pytest.fixture(params=["own profile", pytest.param("gpu profile", marks=pytest.mark.thorough)])
def profile(request):
    with force_profile(**PROFILES[request.param]):
        yield request.param


@pytest.fixture
def judge(profile):
    """Runs an oracle. PoCL is slow to build a GPU's kernels, so under that profile it keeps to single precision."""

    def run(name, case):
        with unchanged(case.given):
            ORACLES[name](case if profile == "own profile" else replace(case, precision="single"))

    return run
