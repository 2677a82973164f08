"""Faults planted in a rendered kernel show that each of the compilers' checks is on."""

from dataclasses import replace

import numpy as np
import pytest

from clcluster.runtime import Profile
from clcluster.runtime.matrix_units import FAMILIES, instruction
from clcluster.runtime.source import render
from tests.kernels.compilers import COMPILERS
from tests.kernels.compiling import Rendered, compile_one, forms_of, plan, unused_instructions
from tests.kernels.launches import Launch

pytestmark = [pytest.mark.kernels, pytest.mark.compile]

GPU, SINGLE = Profile("gpu", 1, 64, 16 << 10, 1 << 30, 1 << 27, fp64=False, many_registers=False), np.dtype(np.float32)
SOUND = "    local real sums[GROUP];\n"


def moments(planted=""):
    source = render("rows/moments", GPU, SINGLE, 64, missing=False)
    assert SOUND in source
    return Rendered(source.replace(SOUND, SOUND + planted), "moments", "gpu", False, 16 << 10, ("float32",))


def test_a_sound_kernel_passes_with_its_figures():
    results = {chip: compile_one(rendered, make, chip) for rendered, make, chip in plan([moments()])}
    assert set(results) == {"", "gfx906", "gfx1030"} | ({"tgllp"} if "intel" in COMPILERS else set())
    assert [fault for fault, _ in results.values() if fault] == []
    assert results["gfx906"][1].local_memory == 256


@pytest.mark.parametrize(
    ("planted", "fault"),
    [
        ("double wide = partials[0]; partials[0] = wide;", "cl_khr_fp64"),
        ("partials[0] *= 0.5;", "double precision constant"),
        ("partials[0] = get_sub_group_size();", "get_sub_group_size"),
        ("{ local real inner[4]; inner[0] = 0; }", "outermost scope"),
        ("real unset; partials[0] = unset;", "uninitialized"),
        ("real unset; if (get_group_id(0)) unset = 1; partials[0] = unset;", "uninitialized"),
        ("partials[0] = get_group_id(0) % 20;", "divided by 20"),
        ("atomic_cmpxchg((global uint *)partials, 0, get_group_id(0));", "literal 0"),
        ("atomic_max((global uint *)partials, as_uint((float)partials[1] + 1));", "float's bits"),
    ],
    ids=[
        "double",
        "unsuffixed literal",
        "beyond 1.2",
        "inner local",
        "unset",
        "maybe unset",
        "division",
        "zero",
        "bits",
    ],
)
def test_a_planted_fault_is_found(planted, fault):
    assert fault in compile_one(moments(planted))[0]


def test_too_much_local_memory_is_found():
    planted = moments("volatile local real more[4096]; more[get_local_id(0)] = 0;")
    assert "16640 bytes of local memory" in compile_one(planted, "amd", "gfx906")[0]


@pytest.mark.parametrize(
    ("make", "chip", "planted", "fault"),
    [
        ("amd", "gfx906", "__builtin_amdgcn_mfma_f32_16x16x4f32(1, 1, (float4)0, 0, 0, 0);", "mai-insts"),
        ("nvidia", "sm_75", '__asm__ __volatile__("cp.async.commit_group;");', "sm_80"),
        ("intel", "tgllp", "partials[0] = intel_sub_group_f16_f16_matrix_mad_k16(0, 0, 0);", "mad_k16"),
    ],
)
def test_each_compiler_refuses_what_its_chip_lacks(make, chip, planted, fault):
    if make not in COMPILERS:
        pytest.skip("needs x86-64")
    assert fault in compile_one(moments(planted), make, chip)[0]


def test_a_simulated_instruction_is_compiled_for_every_chip_that_has_it():
    values = {"unit": instruction("simulated sm_90", "single"), "panel": 64, "block": 4}
    launch = Launch("nearest/approx_argmin_mma", replace(GPU, tensor_cores="simulated sm_90"), SINGLE, values, 64, 0)
    forms = list(forms_of(launch, "the simulated source", ()))
    assert [(form.form, "mma.sync" in form.source) for form in forms] == [
        ("sm_80", True),
        ("sm_90", True),
        ("simulated", False),
    ]
    assert {chip for _, _, chip in plan(forms)} == {"", *FAMILIES["sm_80"].chips, *FAMILIES["sm_90"].chips}
    assert ("sm_80", "single") not in unused_instructions(forms)
    assert ("sm_80", "double") in unused_instructions(forms)
