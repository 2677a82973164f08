"""Platforms of one device each, with the names, counts and clocks that these drivers report for these cards."""

from dataclasses import replace

import pyopencl as cl

from tests.runtime.fakes import FakeDevice, FakePlatform

GPU, CPU = cl.device_type.GPU, cl.device_type.CPU
AMD, INTEL = "Advanced Micro Devices, Inc.", "Intel(R) Corporation"
NV_QUERY, XMX = "cl_nv_device_attribute_query", "cl_intel_subgroup_matrix_multiply_accumulate"
ALCHEMIST = {"double_fp_config": 0, "extensions": f"{XMX} cl_intel_subgroup_split_matrix_multiply_accumulate"}


def offer(platform, name, vendor, units, clock, kind=GPU, **more):
    return FakePlatform(platform, [FakeDevice(name, vendor, kind, units, clock, **more)])


def nvidia(name, units, clock, major, minor):
    capability = {"compute_capability_major_nv": major, "compute_capability_minor_nv": minor}
    return offer("NVIDIA CUDA", name, "NVIDIA Corporation", units, clock, extensions=NV_QUERY, **capability)


def rocm(chip, units, clock, **more):
    """Adrenalin reports the same."""
    return offer("AMD Accelerated Parallel Processing", chip, AMD, units, clock, **more)


def intel(name, units, clock, **more):
    return offer("Intel(R) OpenCL Graphics", name, INTEL, units, clock, **more)


def on_direct3d(name, **more):
    return offer("OpenCLOn12", name, "Microsoft", 1, 12, double_fp_config=0, **more)


def with_changes(platform, **changes):
    return FakePlatform(platform.name, [replace(device, **changes) for device in platform.devices])


POCL = offer("Portable Computing Language", "cpu-haswell", "GenuineIntel", 16, 4000, CPU, host_unified_memory=True)
GTX_1650 = nvidia("NVIDIA GeForce GTX 1650", 14, 1665, 7, 5)
RTX_3060 = nvidia("NVIDIA GeForce RTX 3060", 28, 1777, 8, 6)
RTX_4080 = nvidia("NVIDIA GeForce RTX 4080", 76, 2505, 8, 9)
H100 = nvidia("NVIDIA H100 80GB HBM3", 132, 1980, 9, 0)
RX_580 = rocm("Ellesmere", 36, 1340)
RX_6800 = rocm("gfx1030", 30, 2105)  # it has 60 compute units
RX_6800_RUSTICL = offer("rusticl", "AMD Radeon RX 6800 (radeonsi, navi21, LLVM 17.0.6, DRM 3.57)", "AMD", 60, 2475)
RX_6800_CLOVER = with_changes(FakePlatform("Clover", RX_6800_RUSTICL.devices), opencl_c_version="OpenCL C 1.1 ")
RADEON_780M = rocm("gfx1103", 6, 2700, host_unified_memory=True)
ARC_A310 = intel("Intel(R) Arc(TM) A310 Graphics", 96, 2450, **ALCHEMIST)
ARC_A770 = intel("Intel(R) Arc(TM) A770 Graphics", 512, 2400, **ALCHEMIST)
UHD_620 = intel("Intel(R) UHD Graphics 620", 24, 1100, host_unified_memory=True)
IRIS_XE = intel("Intel(R) Iris(R) Xe Graphics", 96, 1300, host_unified_memory=True, double_fp_config=0)
APPLE_M1 = offer("Apple", "Apple M1", "Apple", 8, 1000, host_unified_memory=True, double_fp_config=0)
ZINK = offer("rusticl", "zink Vulkan 1.4(NVIDIA H100 80GB HBM3 (NVIDIA_PROPRIETARY))", "NVIDIA", 1, 0, CPU)
LLVMPIPE = offer("rusticl", "llvmpipe (LLVM 19.1.7, 256 bits)", "Mesa", 16, 300, CPU, host_unified_memory=True)
