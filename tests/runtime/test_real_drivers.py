"""Faked devices that report what real drivers do."""

from dataclasses import replace

import pytest

from clcluster.runtime.capacity import has_slow_doubles
from clcluster.runtime.discovery import Device
from tests.tune.profiles import GPU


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
