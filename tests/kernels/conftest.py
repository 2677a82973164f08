import pyopencl as cl
import pytest

from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import Session, force_profile, select
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.programs import Programs
from clcluster.similarity import matrix
from tests.kernels import census, compiling, oclgrind
from tests.kernels.branches import project_templates
from tests.kernels.launches import watch_launches
from tests.kernels.profiles import PROFILES

_released = []


def _release_and_keep(session, *names):
    _released.extend(session._buffers.pop(name) for name in names if name in session._buffers)


def _copy_and_keep(session, values):
    """Oclgrind takes the host's own memory to be unwritten."""
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    _released.append(cl.Buffer(session.queue.context, flags, hostbuf=values))
    return _released[-1]


def _fill_and_keep(comparison, buffer, *more, fill=matrix._fill_buffer):
    """A CPU writes a matrix of scores through a buffer that no session holds."""
    _released.append(cl.Buffer.from_int_ptr(buffer.int_ptr))
    fill(comparison, buffer, *more)


@pytest.fixture(autouse=True)
def no_oclgrind_report(simulator, capfd, monkeypatch, force):
    """Oclgrind exits with 0 whatever it finds, so anything on standard error fails the test."""
    if not simulator:
        yield
        return
    assert [device.platform for device in select()] == ["Oclgrind"], "run these through scripts/oclgrind"
    # A buffer at a freed one's address inherits Oclgrind's record of what was written there, which both
    # invents reports and hides them. So none is freed.
    monkeypatch.setattr(Session, "release", _release_and_keep)
    monkeypatch.setattr(Session, "borrow", _copy_and_keep)
    monkeypatch.setattr(matrix, "_fill_buffer", _fill_and_keep)
    monkeypatch.setattr(Programs, "_build_as_written", oclgrind.build_simplified)
    force(RuntimeHeuristics, max_spare_bytes_gpu=0, max_spare_bytes_cpu=0)
    yield
    if report := capfd.readouterr().err.strip():
        pytest.fail(report[:4000], pytrace=False)


@pytest.fixture(autouse=True)
def launched(request, monkeypatch):
    """Each kernel that the test launches is held to its profile, and is noted for `--every-branch` and `--compile`."""
    templates, launches, sources = project_templates(), watch_launches(monkeypatch), []
    with templates.watching_units() as branches:
        yield launches
    for launch in launches.values():
        source, taken = templates.render(launch.name, launch.profile, launch.dtype, launch.group_size, **launch.values)
        launch.check(source)
        branches |= taken
        if not taken & templates.vendors_own:
            sources += compiling.forms_of(launch, source, taken)
    census.record(request.node, sources, branches)


@pytest.fixture
def profile(request):
    with force_profile(**PROFILES[request.param]):
        yield request.param


@pytest.fixture
def simulator(request):
    """Whether this is Oclgrind, which has time for a few hundred rows and one iteration."""
    return request.config.getoption("--oclgrind")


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
def simulated_tensor_cores(profile):
    with force_profile(tensor_cores="simulated sm_90"):
        yield


@pytest.fixture(params=["fused", "unfused"])
def either_search(request, force):
    """A job this small would never reach the kernels that search and sum a large one."""
    if request.param == "unfused":
        force(NearestHeuristics, fused_max_sums=0)
    return request.param
