"""Compile a rendered kernel as strict OpenCL C 1.2, and with each vendor's compiler. None of them needs a GPU."""

import platform
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

LIBCLC = Path("/usr/lib/clc")
HAS_INTEL = platform.machine() == "x86_64"  # Intel's compiler is packaged for nothing else
# No kernel calls every function of the templates that it includes, and `#pragma unroll` is only a hint.
_STRICT = ("-cl-std=CL1.2", "-Wall", "-Werror", "-Wno-unused-function", "-Wno-pass-failed")
_AMD_FIGURES = ("vgpr_count", "vgpr_spill_count", "private_segment_fixed_size", "group_segment_fixed_size")
_NEWEST_PTX_TARGET = 90  # that clang knows. ptxas takes such code for later chips too


class Rejected(Exception):
    pass


class Figures(NamedTuple):
    """Of a work-item, but for the work-group's local memory. Memory is in bytes."""

    registers: int
    spills: int
    private_memory: int
    local_memory: int


def _run(*command, given="", cwd=None):
    done = subprocess.run(command, input=given, capture_output=True, text=True, cwd=cwd)
    if done.returncode:
        raise Rejected((done.stderr + done.stdout)[:4000] or f"{command[0]} ended with {done.returncode}")
    return done.stdout


def _clang(source, extensions, *options):
    allowed = ",+".join(["-cl-ext=-all", *extensions])
    program = shutil.which("clang-19") or "clang"
    return _run(program, "-x", "cl", *_STRICT, "-Xclang", allowed, *options, "-S", "-o", "-", "-", given=source)


def _machine_code(source, target, *options):
    library = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(LIBCLC / f"{target}.bc")]
    return _clang(source, ["cl_khr_fp64", "cl_khr_fp16"], "-target", target, "-O2", *library, *options)


def check_portable(source, doubles):
    """Without extensions, and without what a driver is known to get wrong: see docs/contributing/portability.md."""
    code = _clang(source, ["cl_khr_fp64"] * doubles, "-target", "spir64", "-O0", "-emit-llvm")
    for divisor in map(int, re.findall(r"= [us](?:div|rem) i64 %\w+, (\d+)", code)):
        if divisor.bit_count() > 1:
            raise Rejected(f"A 64-bit integer is divided by {divisor}. Cast it first, as in (uint)get_group_id(0).")
    if re.search(r"call .*@_Z\d+atomic_\w+\(ptr addrspace\(1\) .*, i32 noundef 0[,)]", code):
        raise Rejected("An atomic on global memory is given a literal 0. Pass it as an argument of the kernel.")
    just_computed = r"(%\w+) = (?:f|call )\w+ .*\n *(%\w+) = bitcast float \1 to i32\n"
    if re.search(just_computed + r".*call .*@_Z\d+atomic_\w+\(ptr addrspace\(1\) .*, i32 noundef \2[,)]", code):
        raise Rejected("An atomic on global memory is given a computed float's bits. End with an integer operation.")


def for_amd(source, chip):
    assembly = _machine_code(source, "amdgcn--amdhsa", f"-mcpu={chip}", "-nogpulib")
    return Figures(*(int(re.search(rf"\.{name}: +(\d+)", assembly)[1]) for name in _AMD_FIGURES))


def for_nvidia(source, chip):
    known = min(int(chip.removeprefix("sm_")), _NEWEST_PTX_TARGET)
    source = source.replace("native_exp(", "exp(")  # libclc has no form of it for this target
    ptx = _machine_code(
        source, "nvptx64--nvidiacl", f"-march=sm_{known}", "-Xclang", "-target-feature", "-Xclang", "+ptx80"
    )
    with TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        _run("ptxas", f"--gpu-name={chip}", "--compile-only", "kernel.ptx", cwd=folder)


def for_intel(source, chip):
    with TemporaryDirectory() as folder:
        Path(folder, "kernel.cl").write_text(source)
        _run("ocloc", "compile", "-file", "kernel.cl", "-device", chip, "-options", "-cl-std=CL1.2", cwd=folder)


COMPILERS = {"amd": for_amd, "nvidia": for_nvidia} | ({"intel": for_intel} if HAS_INTEL else {})
