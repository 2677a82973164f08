"""Compile a rendered kernel as strict OpenCL C 1.2, for SPIR and for two of AMD's chips."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

CHIPS = {"gfx906": 64, "gfx1030": 32}  # with the work-items of a wave
LIBCLC = Path("/usr/lib/clc/amdgcn--amdhsa.bc")
# No kernel calls every function of the templates that it includes, and `#pragma unroll` is only a hint.
_NO_FAULTS = ("-Wno-unused-function", "-Wno-pass-failed")
_FIGURES = (
    "wavefront_size",
    "vgpr_count",
    "vgpr_spill_count",
    "private_segment_fixed_size",
    "group_segment_fixed_size",
)


class Rejected(Exception):
    pass


class Figures(NamedTuple):
    """Of a work-item, but for the work-group's local memory. Memory is in bytes."""

    wave: int
    registers: int
    spills: int
    private_memory: int
    local_memory: int


def _clang(source, doubles, *options):
    # Debian's libclc needs the clang of its own version.
    program = shutil.which("clang-15") or "clang"
    extensions = "-cl-ext=-all" + ",+cl_khr_fp64" * doubles
    strict = ["-x", "cl", "-cl-std=CL1.2", "-Wall", "-Werror", *_NO_FAULTS, "-Xclang", extensions]
    done = subprocess.run([program, *strict, *options, "-o", "-", "-"], input=source.encode(), capture_output=True)
    if done.returncode:
        raise Rejected(done.stderr.decode())
    return done.stdout


def for_spir(source, doubles):
    _clang(source, doubles, "-target", "spir64", "-O0", "-emit-llvm", "-c")


def _for_amd(source, doubles, chip, *options):
    target = ["-target", "amdgcn--amdhsa", f"-mcpu={chip}", "-nogpulib"]
    library = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(LIBCLC)]
    return _clang(source, doubles, *target, *library, *options)


def bitcode_for_amd(source, doubles, chip):
    """For a CPU's kernels, whose private arrays may be larger than a GPU's stack."""
    _for_amd(source, doubles, chip, "-O0", "-emit-llvm", "-c")


def for_amd(source, doubles, chip):
    assembly = _for_amd(source, doubles, chip, "-O2", "-S").decode()
    return Figures(*(int(re.search(rf"\.{name}: +(\d+)", assembly)[1]) for name in _FIGURES))
