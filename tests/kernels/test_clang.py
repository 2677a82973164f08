"""Faults planted in a rendered kernel show that each of clang's checks is on."""

import numpy as np
import pytest

from clcluster.runtime import Profile
from clcluster.runtime.source import render
from tests.kernels.census import Rendered, compile_everywhere

pytestmark = [pytest.mark.kernels, pytest.mark.clang]

GPU = Profile("gpu", 1, 64, 16 << 10, 1 << 30, 1 << 27, fp64=False, many_registers=False)
SOUND = "    local real sums[GROUP];\n"


def compiled(planted=""):
    source = render("rows/moments", GPU, np.dtype(np.float32), 64, missing=False)
    assert SOUND in source
    return compile_everywhere(Rendered(source.replace(SOUND, SOUND + planted), "moments", True, False, 16 << 10))


def test_a_sound_kernel_passes_with_its_figures():
    faults, figures = compiled()
    assert faults == []
    assert [(found.wave, found.local_memory) for found in figures.values()] == [(64, 256), (32, 256)]


@pytest.mark.parametrize(
    ("planted", "fault"),
    [
        ("double wide = partials[0]; partials[0] = wide;", "cl_khr_fp64"),
        ("partials[0] *= 0.5;", "double precision constant"),
        ("partials[0] = get_sub_group_size();", "get_sub_group_size"),
        ("{ local real inner[4]; inner[0] = 0; }", "outermost scope"),
        ("real unset; partials[0] = unset;", "uninitialized"),
        ("volatile local real more[4096]; more[get_local_id(0)] = 0;", "16640 bytes of local memory"),
    ],
    ids=["double", "unsuffixed literal", "beyond 1.2", "inner local", "warning", "local memory"],
)
def test_a_planted_fault_is_found(planted, fault):
    faults, _ = compiled(planted)
    assert fault in faults[0]
