import pytest

from clcluster.runtime import force_profile
from tests.inputs.forms import PROFILES


@pytest.fixture(params=["own profile", pytest.param("gpu profile", marks=pytest.mark.thorough)])
def profile(request):
    with force_profile(**PROFILES[request.param]):
        yield
