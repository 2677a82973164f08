import pytest

from clcluster.runtime import Session, context, force_profile, select
from tests.kernels.profiles import PROFILES

_released = []


def _release_and_keep(session, *names):
    _released.extend(session._buffers.pop(name) for name in names if name in session._buffers)


@pytest.fixture(autouse=True)
def no_oclgrind_report(request, capfd, monkeypatch):
    """Oclgrind exits with 0 whatever it finds, so anything on standard error fails the test."""
    if not request.config.getoption("--oclgrind"):
        yield
        return
    assert [device.platform for device in select()] == ["Oclgrind"], "run these through scripts/oclgrind"
    # A buffer at a freed one's address inherits Oclgrind's record of what was written there, which both
    # invents reports and hides them. So none is freed.
    monkeypatch.setattr(Session, "release", _release_and_keep)
    monkeypatch.setattr("clcluster.runtime.session._MAX_SPARE_BYTES", 0)
    yield
    if report := capfd.readouterr().err.strip():
        pytest.fail(report[:4000], pytrace=False)


@pytest.fixture
def profile(request):
    with force_profile(**PROFILES[request.param]):
        yield request.param


@pytest.fixture
def used(monkeypatch):
    """The kernels that a test asks for, each with the values that it is rendered with."""
    found, original = [], Session.kernel

    def kernel(session, name, dtype, **values):
        found.append((name, values))
        return original(session, name, dtype, **values)

    monkeypatch.setattr(Session, "kernel", kernel)
    return found


@pytest.fixture
def simulated_tensor_cores(profile, monkeypatch, request):
    # Oclgrind 21.10's check for unwritten values crashes on a vector that is built from shorter ones, as in
    # (float4)(a.s01, b.s01). A context made without the variable has only the other checks.
    monkeypatch.delenv("OCLGRIND_UNINITIALIZED", raising=False)
    with context(request.getfixturevalue("queue")), force_profile(tensor_cores="simulated"):
        yield
