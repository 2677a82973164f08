import pickle
import re

import pyopencl as cl
import pytest

import clcluster
from clcluster import DeviceError
from clcluster.runtime import select
from tests.runtime.fakes import FakeDevice, FakePlatform


def test_real_devices_are_described_as_pyopencl_does():
    for device in clcluster.devices():
        assert re.fullmatch(r"\d+:\d+", device.id)
        platform, index = map(int, device.id.split(":"))
        handle = cl.get_platforms()[platform].get_devices()[index]
        assert (device.name, device.vendor) == (handle.name.strip(), handle.vendor.strip())
        assert device.fp64 == bool(handle.double_fp_config)
        assert device.memory > 0


def test_a_device_pickles_and_still_selects_itself():
    device = clcluster.devices()[-1]
    assert select(pickle.loads(pickle.dumps(device))) == (device,)


def test_a_platform_listed_twice_shows_once_but_twin_cards_both_show(machine):
    platform = FakePlatform("CUDA", [FakeDevice("RTX", "NVIDIA"), FakeDevice("RTX", "NVIDIA")])
    machine(platform, platform)
    assert [device.id for device in clcluster.devices()] == ["0:0", "0:1"]


def test_ids_stay_those_of_the_loader_past_empty_platforms_and_unavailable_devices(machine):
    cards = [FakeDevice("busy", "AMD", available=False), FakeDevice(" Radeon ", "AMD", double_fp_config=0)]
    machine(FakePlatform("Clover"), FakePlatform("ROCm", cards))
    (device,) = clcluster.devices()
    assert (device.id, device.name, device.kind, device.fp64) == ("1:1", "Radeon", "gpu", False)


@pytest.mark.parametrize(
    ("bits", "kind"),
    [(cl.device_type.CPU, "cpu"), (cl.device_type.ACCELERATOR, "accelerator"), (15, "gpu"), (16, "other")],
)
def test_kinds(machine, bits, kind):
    machine(FakePlatform("any", [FakeDevice("chip", "maker", bits)]))
    assert clcluster.devices()[0].kind == kind


def test_drivers_without_a_device_are_named(machine):
    machine(FakePlatform("Clover"), FakePlatform("rusticl"))
    with pytest.raises(DeviceError, match=r"(?s)pocl-opencl-icd.*offering no device: Clover, rusticl"):
        clcluster.devices()


def test_pocl_without_a_device_points_at_its_cache(machine):
    machine(FakePlatform("Portable Computing Language"))
    with pytest.raises(DeviceError, match="set POCL_CACHE_DIR"):
        clcluster.devices()
