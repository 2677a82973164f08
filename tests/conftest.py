import gc
import os
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from threadpoolctl import threadpool_limits

from clcluster.core.errors import DeviceError
from clcluster.runtime import Profile, Session, devices, open_sessions, select
from clcluster.runtime.discovery import POCL
from clcluster.runtime.programs import OPTIONS, Programs
from clcluster.runtime.selection import settings, targets
from clcluster.runtime.tuning import TuningFile
from clcluster.shards import framing
from tests.kernels.census import Census

SHARED = Path(__file__).resolve().parents[2] / "shared"

# A test with one of these markers runs only if the option of the same name is given.
ON_REQUEST = {
    "shared": "read the public data sets in ../shared",
    "kernels": "build every branch of every kernel",
    "thorough": "take too long for every run",
    "large": "need a device with 10 GB in one buffer",
    "oclgrind": "need the Oclgrind simulator: use scripts/oclgrind",
    "compile": "need the vendors' compilers, which then take what tests/kernels launches: use scripts/kernels",
    "install": "install the package into new virtual environments",
    "scanpy": "need scanpy, which is in the dev extra",
    "release": "run the last release, from the git history, beside this code",
}


def pytest_addoption(parser):
    for name, what in ON_REQUEST.items():
        parser.addoption(f"--{name}", action="store_true", help=f"also run the tests that {what}")
    parser.addoption("--device", help="run on this device: a selector such as gpu, amd or 0:1")
    parser.addoption("--every-branch", action="store_true", help="fail if tests/kernels misses a template's branch")


def pytest_configure(config):
    for name, what in ON_REQUEST.items():
        config.addinivalue_line("markers", f"{name}: deselected without --{name}; tests that {what}")
    config.addinivalue_line("markers", "optimised: has too many rows for a GPU's kernels that PoCL has not optimised")
    config.addinivalue_line("markers", "doubles: is skipped on a device without double precision")
    tunings = tempfile.TemporaryDirectory()
    config.add_cleanup(tunings.cleanup)
    os.environ["CLCLUSTER_TUNING_DIR"] = tunings.name  # no test, or process of one, meets the user's own
    # A wrong kernel must fail its test, and not be replaced by its twin. tests/selfcheck turns the checks on.
    os.environ.setdefault("CLCLUSTER_SELF_CHECK", "0")
    if (device := config.option.device) is not None:
        try:
            select(device)
        except DeviceError as error:
            raise pytest.UsageError(f"--device: {error}") from None
        os.environ["CLCLUSTER_DEVICE"] = device  # which also reaches subprocesses and Dask's workers
    if (config.option.every_branch or config.option.compile) and not hasattr(config, "workerinput"):
        config.pluginmanager.register(Census())


def pytest_report_header():
    try:
        return [f"device: {device}, {device.platform}, driver {device.driver}" for device in select()]
    except DeviceError as error:
        return f"device: none. {error}"


def pytest_make_parametrize_id(val, argname):
    """Parallel workers must agree on every id, and gzipped bytes hold the time."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(config, items):
    unwanted = {name for name in ON_REQUEST if not config.getoption(f"--{name}")}
    left_out = {item for item in items if any(mark.name in unwanted for mark in item.iter_markers())}
    config.hook.pytest_deselected(items=[item for item in items if item in left_out])
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    """By now the tests have loaded their libraries."""
    threadpool_limits(1)  # beside other workers, BLAS's and OpenMP's threads make small products far slower
    gc.freeze()  # or each full garbage collection goes through every module and test again


@pytest.fixture(autouse=True)
def unoptimised_gpu_forms(request, monkeypatch):
    """PoCL takes three times as long to build a GPU's kernel if it optimises, and no user has it run one.

    Intel's runtime and the vendors' compilers do optimise them.
    """
    if request.node.get_closest_marker("optimised"):
        return
    build, of_source, thread = Session._build, Programs.kernel, threading.local()

    def noting(session, *arguments):
        thread.flags = " -cl-opt-disable" * (session.profile.gpu and session.device.platform == POCL)
        return build(session, *arguments)

    def kernel(programs, source, entry, options=OPTIONS):
        return of_source(programs, source, entry, options + getattr(thread, "flags", ""))

    monkeypatch.setattr(Session, "_build", noting)
    monkeypatch.setattr(Programs, "kernel", kernel)


@pytest.fixture(scope="session")
def has_doubles():
    """Whether the default device has. With no device at all, the tests that need one say so themselves."""
    with suppress(DeviceError):
        return all(device.fp64 for device in select())
    return True


@pytest.fixture(autouse=True)
def skip_what_needs_doubles(request, has_doubles, monkeypatch):
    """On a device without doubles, a test ends where it first asks for them, unless it is a test of their absence.

    One that relies on the library to choose them does not ask, so it has the marker `doubles`.
    """
    if has_doubles:
        return
    if request.node.get_closest_marker("doubles"):
        pytest.skip("needs double precision")
    wants_double, build = framing.wants_double, Session._build

    def skip_if(wanted):
        if wanted and dict(settings().profile_changes).get("fp64", True):
            pytest.skip("needs double precision")
        return wanted

    def building(session, name, dtype, *arguments, **keywords):
        skip_if(dtype == np.float64)
        return build(session, name, dtype, *arguments, **keywords)

    monkeypatch.setattr(framing, "wants_double", lambda *arguments: skip_if(wants_double(*arguments)))
    monkeypatch.setattr(Session, "_build", building)


@pytest.fixture(autouse=True)
def skip_cpu_forms_on_a_gpu(monkeypatch):
    """No user's GPU gets a CPU's kernels. It would reserve gigabytes for their arrays, and Mesa's Zink can crash."""
    kernel = Session.kernel

    def skipping(session, *arguments, **values):
        if session.cache.profile.gpu and not session.device.software and not session.profile.gpu:
            pytest.skip("tests a CPU's kernels")
        return kernel(session, *arguments, **values)

    monkeypatch.setattr(Session, "kernel", skipping)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets beside the checkout, for tests marked `shared`."""
    assert SHARED.is_dir(), f"{SHARED} is missing"
    return SHARED


@pytest.fixture
def force():
    """`force(SomeHeuristics, name=value)` holds until the test ends: see clcluster/core/heuristics.py."""
    with ExitStack() as stack:
        yield lambda table, **changes: stack.enter_context(table.force(**changes))


@pytest.fixture
def queue():
    """An application's own queue, in a context of its own on the default device."""
    (target, *_) = targets(None)
    context = cl.Context([target.handle])  # on Intel's runtime, a queue does not keep its context usable
    yield cl.CommandQueue(context)  # noqa: PT022


@pytest.fixture
def session():
    with open_sessions(None) as sessions:
        yield sessions[0]


@pytest.fixture
def untuned():
    """The default device's profile."""
    (target, *_) = targets(None)
    return Profile.of(target.device, target.handle)


@pytest.fixture
def tuning_file(untuned, tmp_path, monkeypatch):
    """The default device's, in a folder that does not exist yet. Other tests keep their untuned, open devices."""
    monkeypatch.setenv("CLCLUSTER_TUNING_DIR", str(tmp_path / "tuning"))
    monkeypatch.setattr("clcluster.runtime.device_cache._own_caches", {})
    return TuningFile(select()[0], untuned)


@pytest.fixture(scope="session")
def pocl():
    """The id of a PoCL device, for tests that set PoCL's own variables. With no device at all, they fail."""
    found = [device.id for device in devices() if device.platform == POCL]
    if not found:
        pytest.skip("needs PoCL beside this machine's driver")
    return found[0]
