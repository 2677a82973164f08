"""Note the kernels that a case launches, and hold each to the limits of the device that it was built for."""

from dataclasses import dataclass

import numpy as np
import pyopencl as cl

from clcluster.runtime import Profile, Session
from clcluster.runtime.kernel import Kernel
from clcluster.runtime.quirks.rusticl import local_memory_cost

# The only kernels that hold a double in single precision. Each is left out where a device has none.
MIXED_PRECISION = {"mixture/factorise", "mixture/tied_covariance", "mixture/m_step", "rows/arrange", "rows/gather"}
MIXED_PRECISION |= {"decoding/decode", "decoding/unmix"}


@dataclass(frozen=True)
class Launch:
    name: str
    profile: Profile
    dtype: np.dtype
    values: dict
    group_size: int
    local_memory: int
    """By the driver's account of the built kernel."""
    allowed_group_size: int = 1 << 30

    @property
    def may_use_doubles(self):
        rounds_doubles = bool(self.values.get("fp32_capacity")) or self.values.get("form") == "rounded"
        rounds_doubles |= self.values.get("given") == "double"
        return self.profile.fp64 and (self.dtype == np.float64 or self.name in MIXED_PRECISION or rounds_doubles)

    def check(self, source):
        assert self.group_size <= self.profile.max_group_size, self
        assert self.local_memory <= self.profile.local_memory, self
        assert self.may_use_doubles or "cl_khr_fp64" not in source, self
        assert self.profile.ptx or "native_" not in source, self
        # A driver may read a path's backslashes as escapes.
        assert not any(directive in source for directive in ("#line", "#include")), self


def watch_launches(monkeypatch):
    """Returns a dictionary that gains a Launch for each Kernel, when it is first launched."""
    asked_for, launched, get_kernel = {}, {}, Session.kernel

    def kernel(session, name, dtype, **values):
        built = get_kernel(session, name, dtype, **values)
        ask, handle, about = built._kernel.get_work_group_info, session.queue.device, cl.kernel_work_group_info
        local, allowed = (
            ask(about.LOCAL_MEM_SIZE, handle) // local_memory_cost(handle),
            ask(about.WORK_GROUP_SIZE, handle),
        )
        asked_for[built] = Launch(name, session.profile, dtype, values, built.group_size, local, allowed)
        return built

    def noting(launch):
        def noted(built, *arguments):
            launched[built] = asked_for[built]
            return launch(built, *arguments)

        return noted

    monkeypatch.setattr(Session, "kernel", kernel)
    for method in ("__call__", "repeat"):
        monkeypatch.setattr(Kernel, method, noting(getattr(Kernel, method)))
    return launched
