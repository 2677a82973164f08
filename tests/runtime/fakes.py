"""Stand-ins for pyopencl's platforms and devices, which can be listed but not opened."""

from dataclasses import dataclass, field

import pyopencl as cl


@dataclass(eq=False)
class FakeDevice:
    name: str
    vendor: str
    type: int = cl.device_type.GPU
    max_compute_units: int = 8
    max_clock_frequency: int = 1000
    host_unified_memory: bool = False
    double_fp_config: int = 63
    global_mem_size: int = 1 << 30
    driver_version: str = "1.0"
    available: bool = True
    platform: object = None
    opencl_c_version: str = "OpenCL C 1.2 "
    extensions: str = "cl_khr_byte_addressable_store"
    compute_capability_major_nv: int = 8
    compute_capability_minor_nv: int = 9
    max_work_group_size: int = 256
    max_work_item_sizes: tuple = (1024, 1024, 64)
    local_mem_size: int = 48 << 10
    max_mem_alloc_size: int = 1 << 28
    native_vector_width_float: int = 1


@dataclass
class FakePlatform:
    name: str
    devices: list = field(default_factory=list)

    def get_devices(self):
        for device in self.devices:
            device.platform = self
        return self.devices
