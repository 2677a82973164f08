"""The ladder and its verdicts, with a made-up stage and a fake clock."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from clcluster import context
from clcluster.core.errors import BuildError, DeviceError, DeviceMemoryError
from clcluster.runtime import force_profile, open_sessions, selfcheck
from clcluster.runtime.device_cache import cache_of
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.selection import targets
from clcluster.runtime.selfcheck import StageCase, trusted

pytestmark = pytest.mark.filterwarnings("error")


def form_of(session):
    return "matrix" if session.profile.tensor_cores else "portable" if session.profile.many_registers else "twin"


class Pretence:
    """What each form of the stage gives and how long it takes, and which have been run."""

    def __init__(self):
        self.results = {"matrix": 1.0, "portable": 1.0, "twin": 1.0}
        self.seconds = {"matrix": 1, "portable": 2}
        self.now, self.checked, self.timed, self.has_matrix_kernels = 0, [], set(), True


@pytest.fixture
def device(monkeypatch, force):
    """The default device, as if it had matrix units of its own that no benchmark has timed."""
    cache, pretence = cache_of(targets(None)[0]), Pretence()
    monkeypatch.setattr(cache, "profile", replace(cache.profile, tensor_cores="simulated sm_90", many_registers=True))
    monkeypatch.setattr(selfcheck, "perf_counter", lambda: pretence.now)
    monkeypatch.setattr(MadeUp, "pretence", pretence, raising=False)
    force(RuntimeHeuristics, benchmarked_devices=())
    return pretence


@dataclass(frozen=True)
class MadeUp(StageCase):
    stage, folder = "made-up stage", "runtime"

    def check(self, session):
        if session.rehearsal is not None:  # a GPU's first use, which only lists the kernels to build
            return
        self.pretence.checked.append(form := form_of(session))
        session.sources.add((f"{form}_kernel" if self.pretence.has_matrix_kernels else "kernel", ""))
        if isinstance(result := self.pretence.results[form], BaseException):
            raise result
        self.expect("values", [1, result], [1, 1], 1)

    def workload(self, session):
        def work():
            self.pretence.timed.add(form_of(session))
            self.pretence.now += self.pretence.seconds[form_of(session)]

        return work


def chosen():
    with open_sessions(None) as (session,), trusted(session, MadeUp(np.dtype(np.float32))) as own:
        assert form_of(session) == "matrix"  # other stages are not affected
        assert own.buffer("shared", 4) is session.buffer("shared", 4)
        return form_of(own)


@pytest.mark.parametrize(("seconds", "form"), [(1, "matrix"), (1.99, "portable"), (3, "portable")])
def test_matrix_units_are_used_if_they_are_faster_and_the_verdict_stands(device, new_process, seconds, form):
    device.seconds["matrix"] = seconds
    assert chosen() == form
    assert (device.checked, device.timed) == (["matrix", "portable"], {"matrix", "portable"})
    device.seconds["matrix"], then = 4 - seconds - 1, device.now
    new_process()
    assert chosen() == form
    assert (device.checked, device.now) == (["matrix", "portable"], then)


@pytest.mark.parametrize("fault", [1.001, np.nan, BuildError("unknown builtin"), DeviceError("refused at its launch")])
def test_matrix_units_that_fail_are_neither_timed_nor_used(device, new_process, fault):
    device.results["matrix"] = fault
    with pytest.warns(UserWarning, match=r"(?s)made-up stage failed its check.*matrix units \(matrix_kernel\)"):
        assert chosen() == "portable"
    new_process()
    assert chosen() == "portable"
    assert (device.checked, device.timed) == (["matrix", "portable"], set())


def test_the_twin_is_the_last_resort_and_then_the_error_says_what_to_report(device, new_process, monkeypatch, tmp_path):
    device.results |= {"matrix": 2, "portable": 3}
    with pytest.warns(UserWarning, match="1 of 2 values are off, by up to 2"):
        assert chosen() == "twin"

    device.results["twin"] = 5
    monkeypatch.setenv("CLCLUSTER_CACHE_DIR", str(tmp_path / "another"))
    for _ in "the first process", "the next":
        new_process()
        with pytest.raises(DeviceError, match="made-up stage gives wrong results") as raised:
            chosen()
        for fact in "Please report", targets(None)[0].device.driver, "MadeUp(", "twin (twin_kernel): 1 of 2 values":
            assert fact in str(raised.value)
    assert device.checked == ["matrix", "portable", "twin"] * 2


def test_right_matrix_units_are_used_beside_wrong_portable_kernels(device):
    device.results["portable"], device.seconds["matrix"] = 2, 9
    assert chosen() == "matrix"


@pytest.mark.parametrize(
    ("form", "error"),
    [("matrix", DeviceMemoryError("full")), ("matrix", KeyboardInterrupt()), ("portable", BuildError("no linker"))],
)
def test_an_error_that_may_pass_leaves_no_verdict(device, form, error):
    device.results[form] = error
    with pytest.raises(type(error)):
        chosen()
    device.results[form] = 1
    assert chosen() == "matrix"


def test_without_a_cache_nothing_rests_on_a_timing(device, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CLCLUSTER_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.warns(UserWarning, match="matrix units .* are not used.*CLCLUSTER_CACHE_DIR"):
        assert chosen() == "portable"
    assert chosen() == "portable"
    assert (device.checked, device.timed) == (["portable"], set())


def test_the_first_of_two_racing_processes_decides(device, monkeypatch):
    judge = selfcheck._judge

    def overtaken(session, case):
        monkeypatch.setattr(selfcheck, "_judge", judge)
        assert selfcheck._load_or_judge(session, case).rung == "matrix units"
        device.seconds["matrix"] = 9
        return judge(session, case)

    monkeypatch.setattr(selfcheck, "_judge", overtaken)
    assert chosen() == "matrix"


def test_a_timing_under_a_memory_limit_holds_only_under_that_limit(device, new_process):
    device.seconds["matrix"] = 3
    with context(memory_limit="8MB"):
        assert chosen() == "portable"
    new_process()
    device.seconds["matrix"] = 1
    assert chosen() == "matrix"


def test_a_stage_without_matrix_kernels_is_not_timed(device):
    device.has_matrix_kernels = False
    assert (chosen(), device.timed) == ("portable", set())


def test_a_benchmarked_device_is_checked_but_not_timed(device, force):
    force(RuntimeHeuristics, benchmarked_devices=(targets(None)[0].device.name,))
    assert (chosen(), device.checked, device.timed) == ("matrix", ["matrix"], set())


def test_forced_matrix_units_are_checked_but_not_timed(device, monkeypatch):
    cache = cache_of(targets(None)[0])
    monkeypatch.setattr(cache, "profile", replace(cache.profile, tensor_cores=""))
    with force_profile(tensor_cores="simulated sm_90"):
        assert (chosen(), device.checked, device.timed) == ("matrix", ["matrix"], set())


def test_other_templates_another_driver_or_a_damaged_file_void_a_verdict(device, new_process, monkeypatch, tmp_path):
    for change in (
        lambda: None,
        lambda: monkeypatch.setattr(selfcheck, "templates_digest", lambda folder: "edited"),
        lambda: monkeypatch.setattr("platform.release", lambda: "another system, and so another driver"),
        lambda: [path.write_bytes(path.read_bytes()[:-1]) for path in tmp_path.glob("*.bin")],
    ):
        change()
        new_process()
        device.checked.clear()
        assert (chosen(), device.checked) == ("matrix", ["matrix", "portable"])


def test_the_checks_can_be_turned_off(device, monkeypatch):
    monkeypatch.setenv("CLCLUSTER_SELF_CHECK", "0")
    assert (chosen(), device.checked) == ("matrix", [])
