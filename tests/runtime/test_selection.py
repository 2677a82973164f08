import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest

import clcluster
from clcluster import DeviceError, context
from clcluster.runtime import select
from clcluster.runtime.selection import candidates, memory_limit, settings
from tests.runtime.fakes import FakeDevice, FakePlatform

CPU, SMALL, LARGE, INTEGRATED, RADEON, SOFTWARE = "0:0", "1:0", "1:1", "2:0", "3:0", "4:0"


def processor(**changes):
    return FakeDevice("pthread-Xeon", "GenuineIntel", cl.device_type.CPU, host_unified_memory=True, **changes)


def rasteriser():
    return FakeDevice("llvmpipe (LLVM 15)", "Mesa", max_compute_units=999)


@pytest.fixture(autouse=True)
def workstation(machine):
    cards = [
        FakeDevice("GeForce GTX 1050", "NVIDIA Corporation", max_compute_units=5),
        FakeDevice("GeForce RTX 4090", "NVIDIA Corporation", max_compute_units=128),
    ]
    integrated = FakeDevice("Iris Xe", "Intel(R)", max_compute_units=200, host_unified_memory=True)
    machine(
        FakePlatform("Portable Computing Language", [processor(max_compute_units=256)]),
        FakePlatform("NVIDIA CUDA", cards),
        FakePlatform("Intel(R) OpenCL Graphics", [integrated]),
        FakePlatform("ROCm", [FakeDevice("gfx1030", "Advanced Micro Devices, Inc.", max_compute_units=40)]),
        FakePlatform("rusticl", [rasteriser()]),
    )


def chosen(device=None):
    return [found.id for found in select(device)]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (None, [LARGE]),
        ("gpu", [LARGE]),
        (" CPU ", [CPU]),
        ("nvidia", [LARGE]),
        ("amd", [RADEON]),
        ("intel", [INTEGRATED]),
        ("gtx", [SMALL]),
        ("GeForce", [LARGE]),
        ("portable", [CPU]),
        ("llvmpipe", [SOFTWARE]),
        (SMALL, [SMALL]),
        (SOFTWARE, [SOFTWARE]),
        ("all", [SMALL, LARGE, INTEGRATED, RADEON]),
        (["amd", "cpu"], [RADEON, CPU]),
        (("gpu", "4090", SMALL), [LARGE, SMALL]),
    ],
    ids=str,
)
def test_selectors(selector, expected):
    assert chosen(selector) == expected
    with context(selector) as devices:
        assert [device.id for device in devices] == chosen() == expected


def test_a_text_can_list_several_devices():
    assert chosen("amd, 0:0") == [RADEON, CPU]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (None, [LARGE, RADEON, SMALL, INTEGRATED]),
        ("gpu", [LARGE, RADEON, SMALL, INTEGRATED]),
        ("nvidia", [LARGE, SMALL]),
        ("cpu", [CPU]),
        (SMALL, [SMALL]),
        (["amd", SMALL], [RADEON, SMALL]),
    ],
    ids=str,
)
def test_workers_share_out_every_device_that_matches(selector, expected):
    assert [found.id for found in candidates(selector)] == expected


def test_device_objects_select_themselves():
    listed = clcluster.devices()
    assert select(listed[1]) == (listed[1],)
    assert select([listed[0], "amd"]) == (listed[0], listed[4])


def test_a_device_of_another_machine_is_refused_though_its_id_exists():
    with pytest.raises(DeviceError, match=r"Tesla.* matches no OpenCL device"):
        select(replace(clcluster.devices()[1], name="Tesla"))


@pytest.mark.parametrize("selector", ["apple", "accelerator", "9:9", "voodoo", "", ["cpu", "voodoo"]], ids=str)
def test_no_match_lists_what_is_present(selector):
    with pytest.raises(DeviceError, match=r"matches no OpenCL device.*GeForce RTX 4090 \(1:1, gpu\)"):
        select(selector)


@pytest.mark.parametrize("selector", [0, [], [None], {"gpu"}], ids=str)
def test_other_types_are_refused(selector):
    with pytest.raises(TypeError, match="takes a string"):
        select(selector)


def test_each_source_of_a_choice_overrides_the_next(monkeypatch):
    assert chosen() == [LARGE]
    monkeypatch.setenv("PYOPENCL_CTX", "2")
    assert chosen() == [INTEGRATED]
    monkeypatch.setenv("CLCLUSTER_DEVICE", "amd")
    assert chosen() == [RADEON]
    with context("cpu"):
        assert chosen() == [CPU]
        assert chosen("gtx") == [SMALL]


@pytest.mark.parametrize(
    ("variable", "text", "expected"),
    [
        ("CLCLUSTER_DEVICE", "1:0, cpu", [SMALL, CPU]),
        ("CLCLUSTER_DEVICE", " ", [LARGE]),
        ("PYOPENCL_CTX", "1", [SMALL]),
        ("PYOPENCL_CTX", "1:1", [LARGE]),
        ("PYOPENCL_CTX", "1:1,0", [LARGE, SMALL]),
        ("PYOPENCL_CTX", "cuda:RTX", [LARGE]),
        ("PYOPENCL_CTX", "portable", [CPU]),
        ("PYOPENCL_CTX", ":0", [CPU]),
    ],
)
def test_variables(monkeypatch, variable, text, expected):
    monkeypatch.setenv(variable, text)
    assert chosen() == expected


@pytest.mark.parametrize("variable", ["CLCLUSTER_DEVICE", "PYOPENCL_CTX"])
def test_a_variable_that_matches_nothing_is_named(monkeypatch, variable):
    monkeypatch.setenv(variable, "voodoo")
    with pytest.raises(DeviceError, match=f"{variable}='voodoo' matches no"):
        select()


def test_a_cpu_is_preferred_to_software(machine):
    machine(FakePlatform("rusticl", [rasteriser()]), FakePlatform("PoCL", [processor()]))
    assert chosen() == chosen("all") == ["1:0"]
    with pytest.raises(DeviceError, match="matches no"):
        select("gpu")


def test_software_alone_is_not_a_default(machine):
    machine(FakePlatform("rusticl", [rasteriser()]))
    with pytest.raises(DeviceError, match="only when asked for by name"):
        select()


def test_a_released_driver_is_preferred_to_a_candidate(machine):
    versions = ("3.0-rc2", "3.1+debian")
    machine(*(FakePlatform("PoCL", [processor(driver_version=version)]) for version in versions))
    assert chosen() == ["1:0"]


def test_contexts_nest_and_unwind_after_an_error():
    with context("cpu", memory_limit=1000):
        with pytest.raises(KeyError), context("amd", memory_limit=1):
            raise KeyError
        with context(memory_limit=np.int64(500)):
            assert (chosen(), settings().memory_limit) == ([CPU], 500)
        with context("amd"):
            assert (chosen(), settings().memory_limit) == ([RADEON], 1000)
        assert (chosen(), settings().memory_limit) == ([CPU], 1000)
    assert (chosen(), settings().memory_limit) == ([LARGE], None)


@pytest.mark.parametrize(
    ("text", "n_bytes"),
    [
        ("4096", 4096),
        ("2e9", 2 * 10**9),
        ("2GB", 2 * 10**9),
        ("2g", 2 * 10**9),
        (" 1.5 GiB", 3 << 29),
        ("64kib", 65536),
    ],
)
def test_a_memory_limit_is_read_as_people_write_it(monkeypatch, text, n_bytes):
    with context(memory_limit=text):
        assert memory_limit() == n_bytes
    monkeypatch.setenv("CLCLUSTER_MEMORY_LIMIT", text)
    assert memory_limit() == n_bytes
    with context(memory_limit=7):
        assert memory_limit() == 7


def test_a_bad_limit_in_the_environment_is_named(monkeypatch):
    monkeypatch.setenv("CLCLUSTER_MEMORY_LIMIT", "half")
    with pytest.raises(ValueError, match=r"CLCLUSTER_MEMORY_LIMIT must be .* not 'half'"):
        memory_limit()


@pytest.mark.parametrize("limit", [0, -1, "lots", "0GB", "1,5GB", "2iB", "", float("nan"), float("inf"), True])
def test_bad_memory_limits(limit):
    with pytest.raises(ValueError, match="memory_limit must be"), context(memory_limit=limit):
        pass


def test_each_thread_has_its_own_context():
    all_inside = threading.Barrier(3)

    def choose(selector):
        with context(selector):
            all_inside.wait(60)
            seen = chosen()
            all_inside.wait(60)
        return seen

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(choose, ["cpu", "amd", None])) == [[CPU], [RADEON], [LARGE]]


def test_each_task_has_its_own_context():
    async def choose(selector, all_inside):
        with context(selector):
            await all_inside.wait()
            seen = chosen()
            await all_inside.wait()
        return seen

    async def main():
        all_inside = asyncio.Barrier(3)
        with context("gtx"):
            return await asyncio.gather(*(choose(selector, all_inside) for selector in ["cpu", "amd", None]))

    assert asyncio.run(main()) == [[CPU], [RADEON], [SMALL]]
