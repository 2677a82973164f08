import json
import warnings
from dataclasses import asdict, replace
from itertools import product

import numpy as np
import pytest

from clcluster.check import system_info
from clcluster.check.cases import CASES
from clcluster.runtime import force_profile, select
from clcluster.runtime.tuning import TuningFile, alternatives, folder
from clcluster.tune.workloads import WORKLOADS
from tests.tune.profiles import CPU, GPU, profile_in_use


def every_tuning(untuned):
    choices = {name: [getattr(untuned, name), *values] for name, values in alternatives(untuned).items()}
    return [replace(untuned, **dict(zip(choices, values, strict=True))) for values in product(*choices.values())]


@pytest.mark.parametrize("untuned", [GPU, CPU, *(replace(CPU, compute_units=n, device_units=n) for n in (32, 64))])
def test_no_tuning_lengthens_a_launch_or_takes_more_than_the_promised_scratch(untuned):
    profiles = every_tuning(untuned)
    assert len(profiles) > 10
    single = np.dtype(np.float32)
    assert max(profile.work_per_launch(single) for profile in profiles) == untuned.work_per_launch(single)
    assert max(profile.scratch_bytes for profile in profiles) <= 256 << 20
    if untuned.gpu:  # SSSim bounds its launches by these
        assert max(profile.compute_units for profile in profiles) == untuned.compute_units


def test_values_that_would_change_nothing_are_not_offered():
    weak = replace(GPU, compute_units=1, max_group_size=64, memory=512 << 20)
    expected = {"many_registers": [False], "gpu_group_size": [], "compute_units": [], "scratch_scale": [1 / 16]}
    assert alternatives(weak) == expected
    assert (alternatives(GPU)["gpu_group_size"], alternatives(CPU)["gpu_group_size"]) == ([64], [])


def test_calls_and_the_check_follow_the_stored_tuning(tuning_file, untuned):
    assert profile_in_use() == untuned
    assert not folder().exists()
    tuning = {name: values[0] for name, values in alternatives(untuned).items() if values}
    tuning_file.store(tuning)
    assert profile_in_use() == replace(untuned, **tuning) != untuned
    assert system_info.hardware(select()[0])["limits"] == asdict(untuned) | tuning
    assert list(folder().iterdir()) == [tuning_file.path]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "damaged"),
        (b'{"driver": "\xff', "damaged"),
        (b"[" * 100_000, "damaged"),
        (b"[]", "damaged"),
        ({"tuning": None}, "damaged"),
        ({"clcluster": "0.0.1"}, "made with clcluster 0.0.1"),
        ({"tuning": {"gpu_group_size": 256}}, "gpu_group_size=256 is not among"),
        ({"tuning": {"scratch_scale": "0.25"}}, "scratch_scale='0.25' is not among"),
        ({"tuning": {"many_registers": 0}}, "many_registers=0 is not among"),
        ({"tuning": {"many_registers": 1}}, "many_registers=1 is not among"),
        ({"tuning": {"scratch_scale": 0.25, "local_memory": 1 << 30}}, "local_memory=1073741824 is not among"),
    ],
)
def test_a_bad_file_is_ignored_with_one_warning(tuning_file, untuned, content, said):
    tuning_file.store({"scratch_scale": 0.25})
    if isinstance(content, dict):
        content = json.dumps(json.loads(tuning_file.path.read_text()) | content).encode()
    tuning_file.path.write_bytes(content)
    with pytest.warns(UserWarning, match=f"is ignored: .*{said}.*clcluster tune --forget") as warned:
        assert [profile_in_use(), profile_in_use()] == [untuned, untuned]
    assert len(warned) == 1
    assert str(tuning_file.path) in str(warned[0].message)


def test_a_file_that_cannot_be_read_is_ignored(tuning_file):
    tuning_file.path.mkdir(parents=True)
    with pytest.warns(UserWarning, match="cannot be read"):
        assert tuning_file.load() is None


def test_each_driver_has_its_own_tuning(tuning_file, untuned):
    older = TuningFile(replace(select()[0], driver="0.9"), untuned)
    older.store({"scratch_scale": 0.25})
    with pytest.warns(UserWarning, match=r"made with driver 0\.9, and this is"):
        assert tuning_file.load() is None
    tuning_file.store({"many_registers": not untuned.many_registers})
    assert (list(older.load()), list(tuning_file.load())) == (["scratch_scale"], ["many_registers"])
    assert set(tuning_file.forget()) == {older.path, tuning_file.path}


def test_nothing_is_said_of_other_devices_or_of_stale_defaults(tuning_file, untuned):
    device = select()[0]
    others = [
        TuningFile(replace(device, name="another"), untuned),
        TuningFile(device, replace(untuned, compute_units=999)),
    ]
    for other in others:
        other.store({"scratch_scale": 0.25})
    TuningFile(replace(device, driver="0.9"), untuned).store({})
    with warnings.catch_warnings(action="error"):
        assert tuning_file.load() is None
    tuning_file.forget()
    assert set(folder().iterdir()) == {other.path for other in others}


@pytest.mark.thorough
@pytest.mark.parametrize("algorithm", WORKLOADS)
@pytest.mark.parametrize("changed", ["registers", "shapes", "both"])
def test_a_gpu_passes_the_check_under_the_farthest_tunings(untuned, changed, algorithm):
    if not untuned.gpu:
        pytest.skip("needs a GPU: PoCL takes minutes to build its kernels")
    tuning = {
        name: values[-1]
        for name, values in alternatives(untuned).items()
        if values and changed in ("both", "registers" if name == "many_registers" else "shapes")
    }
    cases = [case for case in CASES if case.algorithm == algorithm]
    with force_profile(**tuning):
        for case, precision in product(cases, ["single", "double"][: 1 + untuned.fp64]):
            assert [one for one in case.compare(precision) if not one.passed] == [], (case.name, precision)
