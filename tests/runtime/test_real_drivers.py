"""Faked devices that report what real drivers do."""

import warnings
from dataclasses import replace
from itertools import permutations

import numpy as np
import psutil
import pytest

from clcluster import DeviceError
from clcluster.runtime import Profile, select
from clcluster.runtime.capacity import has_slow_doubles
from clcluster.runtime.device_cache import DeviceCache
from clcluster.runtime.discovery import Device, handles
from clcluster.runtime.quirks import rusticl
from clcluster.runtime.selection import candidates, targets
from clcluster.shards.shard import row_capacity
from tests.runtime import drivers
from tests.runtime.fakes import FakePlatform
from tests.tune.profiles import GPU

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


@pytest.fixture
def profile_of(machine):
    def profile(platform):
        machine(platform)
        ((device, handle),) = handles().items()
        return Profile.of(device, handle)

    return profile


class TestSlowDoubles:
    @pytest.mark.parametrize(
        ("name", "slow"),
        [
            ("NVIDIA GeForce RTX 4080", True),
            ("NVIDIA RTX A1000", True),
            ("NVIDIA RTX A3000 Laptop GPU", True),
            ("Quadro P1000", True),
            ("Tesla T4", True),
            ("NVIDIA A10G", True),
            ("NVIDIA L40S", True),
            ("NVIDIA H20", True),
            ("gfx1100", True),
            ("gfx90c:xnack-", True),
            ("Intel(R) Arc(TM) B580 Graphics", True),
            ("Tesla V100S-PCIE-32GB", False),
            ("NVIDIA A100-SXM4-80GB", False),
            ("NVIDIA H100 80GB HBM3", False),
            ("NVIDIA H200", False),
            ("NVIDIA GH200 480GB", False),
            ("gfx90a:sramecc+:xnack-", False),
            ("gfx942:sramecc+:xnack-", False),
            ("AMD Instinct MI210 (radeonsi, aldebaran, LLVM 17.0.6, DRM 3.57)", False),
            ("Intel(R) Data Center GPU Max 1550", False),
        ],
    )
    def test_gpus_are_told_by_their_names(self, name, slow):
        assert has_slow_doubles(Device("0:0", name, "", "gpu", True, 1, "", "")) is slow

    @pytest.mark.parametrize("fp64", [True, False])
    def test_a_cpu_has_fast_doubles_or_none(self, fp64):
        assert has_slow_doubles(Device("0:0", "Xeon", "", "cpu", fp64, 1, "", "")) is not fp64

    def test_absent_doubles_are_slow(self):
        assert not GPU.slow_doubles
        assert replace(GPU, fp64=False).slow_doubles


# Each card's lanes, and how many times slower its doubles are.
CARDS = {
    "GTX_1650": (896, 32),
    "RTX_4080": (9728, 64),
    "RX_580": (2304, 16),
    "RX_6800": (3840, 16),
    "RX_6800_RUSTICL": (3840, 16),
    "RADEON_780M": (768, 32),
    "ARC_A310": (768, None),
    "ARC_A770": (4096, None),
    "UHD_620": (192, 4),
    "IRIS_XE": (768, None),
    "APPLE_M1": (1024, None),
}


class TestLaunchLengths:
    @pytest.mark.parametrize("card", CARDS)
    def test_every_lane_gets_the_same_work(self, card, profile_of):
        work = profile_of(getattr(drivers, card)).work_per_launch(SINGLE)
        assert work / CARDS[card][0] == pytest.approx(10**9 / 128)

    @pytest.mark.parametrize("card", CARDS)
    def test_a_launch_at_a_fiftieth_of_the_peak_ends_before_the_watchdog(self, card, profile_of):
        platform, (lanes, slowness) = getattr(drivers, card), CARDS[card]
        profile, peak = profile_of(platform), lanes * platform.devices[0].max_clock_frequency * 1e6
        assert profile.work_per_launch(SINGLE) / (peak / 50) < 0.5
        if slowness:
            assert profile.work_per_launch(DOUBLE) / (peak / slowness / 50) < 1.5

    def test_matrix_units_do_not_lengthen_a_gaming_cards_launches(self, profile_of):
        profile = profile_of(drivers.RTX_4080)
        assert profile.tensor_cores
        assert profile.work_per_launch(SINGLE) == 76 * 10**9

    @pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
    def test_data_centre_gpus_and_cpus_have_long_launches_in_both_precisions(self, dtype, profile_of):
        assert profile_of(drivers.H100).work_per_launch(dtype) == 8 * 132 * 10**9
        assert profile_of(drivers.POCL).work_per_launch(dtype) == 16 * 10**9

    def test_launches_are_shaped_for_intels_cores_and_not_for_their_eus(self, profile_of):
        assert profile_of(drivers.ARC_A770).compute_units == 32

    @pytest.mark.parametrize("platform", [drivers.ZINK, drivers.on_direct3d("Intel(R) UHD Graphics 620")])
    def test_a_layered_driver_that_reports_one_unit_gets_a_laptops_gpu(self, platform, profile_of):
        profile = profile_of(platform)
        assert (profile.kind, profile.compute_units) == ("gpu", 16)
        assert profile.work_per_launch(SINGLE) <= profile_of(drivers.APPLE_M1).work_per_launch(SINGLE)

    def test_mesas_rasteriser_stays_a_cpu(self, profile_of):
        assert profile_of(drivers.LLVMPIPE).kind == "cpu"


@pytest.mark.parametrize(
    ("platform", "family"),
    [
        (drivers.nvidia("NVIDIA GeForce GTX 1080", 20, 1733, 6, 1), ""),
        (drivers.GTX_1650, "sm_75"),  # it has no tensor cores but takes their instruction, so the timing decides
        (drivers.nvidia("NVIDIA A100-SXM4-40GB", 108, 1410, 8, 0), "sm_80"),
        (drivers.RTX_4080, "sm_86"),
        (drivers.nvidia("NVIDIA GeForce RTX 5090", 170, 2407, 12, 0), "sm_86"),
        (drivers.H100, "sm_90"),
        (drivers.RX_6800, ""),
        (drivers.RADEON_780M, "gfx11"),
        (drivers.rocm("gfx1201", 32, 2970), "gfx12"),
        (drivers.rocm("gfx90a:sramecc+:xnack-", 104, 1700), "gfx90a"),
        (drivers.rocm("gfx942:sramecc+:xnack-", 304, 2100), "gfx942"),
        (drivers.ARC_A770, "xmx8"),
        (drivers.intel("Intel(R) Arc(TM) B580 Graphics", 160, 2850, extensions=drivers.XMX), "xmx16"),
        (drivers.IRIS_XE, ""),
        (drivers.ZINK, ""),
        (drivers.APPLE_M1, ""),
    ],
    ids=lambda value: value.devices[0].name if isinstance(value, FakePlatform) else None,
)
def test_each_card_gets_its_own_matrix_units(platform, family, profile_of):
    assert profile_of(platform).tensor_cores == family


def test_matrix_units_can_be_turned_off(profile_of, monkeypatch):
    monkeypatch.setenv("CLCLUSTER_MATRIX_UNITS", "0")
    assert profile_of(drivers.H100).tensor_cores == ""


@pytest.mark.parametrize(("version", "kilobytes"), [("22.3.6", 24), ("25.0.7", 48)])
def test_an_old_mesa_has_half_the_local_memory_that_it_reports(version, kilobytes, profile_of):
    platform = drivers.with_changes(drivers.RX_6800_RUSTICL, driver_version=version)
    assert profile_of(platform).local_memory == kilobytes << 10


class TestSharedMemory:
    HOST = psutil.virtual_memory().total

    @pytest.mark.parametrize("card", ["IRIS_XE", "RADEON_780M", "APPLE_M1"])
    def test_an_integrated_gpu_holds_rows_in_a_quarter_of_the_hosts_memory_at_most(self, card, profile_of):
        profile = profile_of(drivers.with_changes(getattr(drivers, card), global_mem_size=self.HOST * 94 // 100))
        assert profile.integrated
        assert row_capacity(profile, self.HOST // 5) >= self.HOST // 5
        assert row_capacity(profile, self.HOST * 2 // 5) <= self.HOST // 4

    def test_a_small_share_is_not_raised(self, profile_of):
        assert profile_of(drivers.with_changes(drivers.RADEON_780M, global_mem_size=1 << 28)).memory == 1 << 28

    @pytest.mark.parametrize("card", ["RTX_4080", "POCL"])
    def test_other_devices_keep_what_they_report(self, card, profile_of):
        profile = profile_of(drivers.with_changes(getattr(drivers, card), global_mem_size=self.HOST))
        assert (profile.integrated, profile.memory) == (False, self.HOST)


def platforms_of(devices):
    return sorted(device.platform for device in devices)


class TestChoice:
    @pytest.mark.parametrize(
        ("better", "worse"),
        [
            ("RTX_4080", "ARC_A310"),
            ("RTX_4080", "ARC_A770"),
            ("ARC_A770", "GTX_1650"),
            ("RX_6800", "RTX_3060"),
            ("RX_6800", "RX_580"),
            ("RX_6800", "RX_6800_RUSTICL"),
            ("RX_6800", "RX_6800_CLOVER"),
            ("RX_6800_RUSTICL", "RX_6800_CLOVER"),
            ("RX_6800_RUSTICL", "IRIS_XE"),
            ("POCL", "RX_6800_CLOVER"),
            ("GTX_1650", "RADEON_780M"),
            ("H100", "ZINK"),
            ("ZINK", "POCL"),
        ],
    )
    def test_the_default_in_either_order(self, better, worse, machine):
        better, worse = getattr(drivers, better), getattr(drivers, worse)
        for platforms in permutations([better, worse]):
            machine(*platforms)
            assert [(device.platform, device.name) for device in select()] == [(better.name, better.devices[0].name)]

    def test_all_takes_a_radeon_once_from_three_drivers(self, machine):
        machine(drivers.RX_6800_CLOVER, drivers.RX_6800_RUSTICL, drivers.RX_6800)
        assert platforms_of(select("all")) == platforms_of(candidates(None)) == [drivers.RX_6800.name]

    def test_clover_is_used_only_by_name(self, machine):
        machine(drivers.RX_6800_CLOVER)
        for selector in (None, "gpu", "amd", "all"):
            with pytest.raises(DeviceError, match=r"older than OpenCL C 1\.2, such as Clover"):
                select(selector)
        assert platforms_of(select("clover")) == ["Clover"]

    def test_a_cards_name_chooses_a_driver_that_works(self, machine):
        machine(drivers.RX_6800_CLOVER, drivers.RX_6800_RUSTICL)
        assert platforms_of(select("RX 6800")) == ["rusticl"]

    @pytest.mark.parametrize(
        ("native", "name"),
        [
            (drivers.RTX_4080, "NVIDIA GeForce RTX 4080"),
            (drivers.RX_6800, "AMD Radeon RX 6800"),
            (drivers.UHD_620, "Intel(R) UHD Graphics 620"),
            (
                drivers.offer("QUALCOMM Snapdragon(TM)", "Adreno X1-85", "QUALCOMM", 6, 1),
                "Qualcomm(R) Adreno(TM) X1-85",
            ),
        ],
    )
    def test_all_does_not_take_a_card_again_through_direct3d(self, native, name, machine):
        machine(drivers.on_direct3d(name), drivers.on_direct3d("Microsoft Basic Render Driver"), native)
        assert platforms_of(select("all")) == platforms_of(candidates("gpu")) == [native.name]

    def test_a_card_that_only_direct3d_offers_is_used(self, machine):
        layer = FakePlatform("OpenCLOn12")
        for name in ("NVIDIA GeForce RTX 4080", "AMD Radeon RX 6800"):
            layer.devices += drivers.on_direct3d(name).devices
        machine(layer, drivers.RTX_4080)
        assert [device.id for device in select("all")] == ["0:1", "1:0"]
        assert [device.id for device in select("amd")] == ["0:1"]


class TestRusticl:
    IDLE = FakePlatform("rusticl")

    @pytest.fixture(autouse=True)
    def plug_in(self, monkeypatch, tmp_path):
        """Shows a GPU under this driver of Linux's."""
        monkeypatch.setattr(rusticl, "GPU_FOLDER", tmp_path)

        def plug_in(driver):
            (tmp_path / driver).mkdir()
            (tmp_path / "renderD128/device").mkdir(parents=True)
            (tmp_path / "renderD128/device/driver").symlink_to(tmp_path / driver)

        return plug_in

    @pytest.mark.parametrize(
        ("others", "selector"), [((), None), ((drivers.RX_6800_CLOVER,), None), ((drivers.POCL,), "gpu")]
    )
    def test_an_error_names_the_variable(self, others, selector, machine):
        machine(self.IDLE, *others)
        with pytest.raises(DeviceError, match="RUSTICL_ENABLE=radeonsi for AMD, iris for Intel"):
            select(selector)

    @pytest.mark.parametrize(("linux", "mesa"), [("amdgpu", "radeonsi"), ("i915", "iris")])
    def test_taking_the_cpu_beside_a_hidden_gpu_warns(self, linux, mesa, machine, plug_in):
        plug_in(linux)
        machine(self.IDLE, drivers.POCL)
        with pytest.warns(UserWarning, match=rf"The CPU is used.*RUSTICL_ENABLE={mesa}\."):
            assert platforms_of(select()) == [drivers.POCL.name]

    @pytest.mark.parametrize(
        ("linux", "platforms", "selector"),
        [
            ("virtio_gpu", (IDLE, drivers.POCL), None),
            ("amdgpu", (drivers.POCL,), None),
            ("amdgpu", (IDLE, drivers.POCL), "cpu"),
            ("amdgpu", (IDLE, drivers.RX_6800), None),
        ],
        ids=["no gpu for mesa", "no rusticl", "the cpu is asked for", "another driver"],
    )
    def test_otherwise_nothing_is_said(self, linux, platforms, selector, machine, plug_in):
        plug_in(linux)
        machine(*platforms)
        with warnings.catch_warnings(action="error"):
            assert platforms_of(select(selector)) == [platforms[-1].name]


def test_a_gpu_is_not_opened_under_a_cap_that_would_crash_its_driver(machine, monkeypatch):
    machine(drivers.ZINK)
    (target,) = targets("zink")
    monkeypatch.setattr("clcluster.core.address_space.free_address_space", lambda: 900e6)
    with pytest.raises(MemoryError, match=r"ulimit -v.* 0\.90 GB.* to use a GPU"):
        DeviceCache(target)
