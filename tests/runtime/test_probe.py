from subprocess import CompletedProcess

import pytest

from clcluster import Device, DeviceError
from clcluster.runtime.discovery import POCL
from clcluster.runtime.quirks import probe


def test_a_pass_of_the_probe_is_kept_for_the_same_tools_and_a_failure_is_not(tmp_path, monkeypatch):
    device, statuses = Device("0:0", "cpu", "", "cpu", True, 1 << 30, POCL, "3.1"), [1, 0, 1]
    monkeypatch.setattr(probe.subprocess, "run", lambda *_, **__: CompletedProcess([], statuses.pop(0), "", ""))
    monkeypatch.setenv("CLCLUSTER_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(probe.shutil, "which", {"ld": "/usr/bin/ld"}.get)
    with pytest.raises(DeviceError, match="needs a linker"):
        probe.check_pocl(device)
    probe.check_pocl(device)
    probe.check_pocl(device)
    assert statuses == [1]
    monkeypatch.setattr(probe.shutil, "which", {}.get)
    with pytest.raises(DeviceError, match="needs a linker"):
        probe.check_pocl(device)
