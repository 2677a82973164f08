import pytest

from clcluster.runtime import Session, select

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
    yield
    if report := capfd.readouterr().err.strip():
        pytest.fail(report[:4000], pytrace=False)
