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


@dataclass
class FakePlatform:
    name: str
    devices: list = field(default_factory=list)

    def get_devices(self):
        for device in self.devices:
            device.platform = self
        return self.devices
