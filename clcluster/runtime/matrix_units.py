"""Every vendor's matrix units. To add a family of GPUs, add its entry to FAMILIES: no kernel changes.

fragments.py explains the notation. The tests run each entry in simulated form, and compile it for its `chips`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import pyopencl as cl

from clcluster.runtime.fragments import Element, Fragment, Instruction, Subgroup

Operands = Literal["fp16", "single", "double"]


@dataclass(frozen=True)
class Family:
    make: Literal["nvidia", "amd", "intel"]
    architectures: str
    """A regular expression for what `architecture` gives on its devices."""
    chips: tuple[str, ...]
    """Targets of the vendor's compiler."""
    subgroup: Subgroup
    instructions: Mapping[Operands, Instruction]


# NVIDIA: the PTX ISA, "Matrix Fragments for mma". Data rows are A, and terms are B.


def _mma(element: Element, shape: str, rows: Fragment, terms: Fragment, sums: Fragment) -> Instruction:
    kind, real = ("f64", "double") if element == "fp64" else ("f32", "float")
    given, per_word = element.replace("fp", "f"), 2 if element == "fp16" else 1
    counts = {"rows": rows.size // per_word, "terms": terms.size // per_word, "sums": sums.size}
    results = [f"d{i}" for i in range(sums.size)]
    inputs, groups = [], [range(sums.size)]
    for name, count in counts.items():
        groups.append(range(groups[-1].stop, groups[-1].stop + count))
        form = '"d"({})' if element == "fp64" else '"f"({})' if name == "sums" else '"r"(as_uint({}))'
        inputs += [form.format(f"{name}.s{i}" if count > 1 else name) for i in range(count)]
    operands = ", ".join("{" + ",".join(f"%{i}" for i in group) + "}" for group in groups)
    outputs = ", ".join(f'"={real[0]}"({result})' for result in results)
    code = f"""{real} {", ".join(results)};
    __asm__ __volatile__("mma.sync.aligned.{shape}.row.col.{kind}.{given}.{given}.{kind} {operands};"
        : {outputs} : {", ".join(inputs)});
    return (SumFragment)({", ".join(results)});"""
    return Instruction(element, rows, terms, sums, code)


_WARP = Subgroup(
    shuffle_xor="""uint other;
    __asm__ __volatile__("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=r"(other) : "r"(word), "r"(mask));
    return other;""",
    any="""uint found;
    __asm__ __volatile__("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; }"
        : "=r"(found) : "r"(condition));
    return found;""",
    sync='__asm__ __volatile__("bar.warp.sync 0xffffffff;" ::: "memory");',
    fp16_pair="""uint pair;
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;""",
)
_TURING_WARP = replace(
    _WARP,
    fp16_pair="""uint pair;
    __asm__("{ .reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b}; }"
        : "=r"(pair) : "f"(first), "f"(second));
    return pair;""",
)
_A_PAIRS, _B_PAIRS, _A, _B = "k1 k2 r0 r1 r2", "k1 k2 c0 c1 c2", "k0 k1 r0 r1 r2", "k0 k1 c0 c1 c2"
_C_16X8, _C_8X8 = Fragment("c1 c2 r0 r1 r2", "c0 r3"), Fragment("c1 c2 r0 r1 r2", "c0")
_FP16_K8 = _mma("fp16", "m16n8k8", Fragment(_A_PAIRS, "k0 r3"), Fragment(_B_PAIRS, "k0"), _C_16X8)
_FP16_K16 = _mma("fp16", "m16n8k16", Fragment(_A_PAIRS, "k0 r3 k3"), Fragment(_B_PAIRS, "k0 k3"), _C_16X8)
_TF32 = _mma("tf32", "m16n8k8", Fragment(_A, "r3 k2"), Fragment(_B, "k2"), _C_16X8)
_FP64_K4 = _mma("fp64", "m8n8k4", Fragment(_A, ""), Fragment(_B, ""), _C_8X8)
_FP64_K8 = _mma("fp64", "m16n8k8", Fragment(_A, "r3 k2"), Fragment(_B, "k2"), _C_16X8)


# AMD: the instruction set guides of RDNA 3, RDNA 4 (WMMA), CDNA 2 and CDNA 3 (MFMA). Terms are A, and data rows are B.

_HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"
_PACK_HALF = "return as_uint((half2)((half)first, (half)second));"


def _wave(n_lanes: int) -> Subgroup:
    return Subgroup(
        shuffle_xor=f"return __builtin_amdgcn_ds_bpermute(4 * ((uint)get_local_id(0) % {n_lanes} ^ mask), word);",
        any=f"return __builtin_amdgcn_ballot_w{n_lanes}(condition != 0) != 0;",
        sync='__builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront"); __builtin_amdgcn_wave_barrier();',
        fp16_pair=_PACK_HALF,
        preamble=_HALF,
    )


def _amd(element: Element, call: str, k_lanes: str, k_elements: str, c_lanes: str, c_elements: str) -> Instruction:
    """The low four bits of a lane's number are always its row of A, and its column of B and of C."""
    rows, terms = Fragment(f"r0 r1 r2 r3 {k_lanes}", k_elements), Fragment(f"c0 c1 c2 c3 {k_lanes}", k_elements)
    sums = Fragment(f"r0 r1 r2 r3 {c_lanes}", c_elements)
    return Instruction(element, rows, terms, sums, f"return __builtin_amdgcn_{call};")


_WMMA = "wmma_f32_16x16x16_f16_w32"
_WMMA_11 = _amd("fp16", f"{_WMMA}(as_half16(terms), as_half16(rows), sums)", "-", "k0 k1 k2 k3", "c0", "c1 c2 c3")
_WMMA_12 = _amd("fp16", f"{_WMMA}_gfx12(as_half8(terms), as_half8(rows), sums)", "k2", "k0 k1 k3", "c3", "c0 c1 c2")
_MFMA_FP16 = _amd(
    "fp16", "mfma_f32_16x16x16f16(as_half4(terms), as_half4(rows), sums, 0, 0, 0)", "k2 k3", "k0 k1", "c2 c3", "c0 c1"
)
_MFMA_FP32 = _amd("fp32", "mfma_f32_16x16x4f32(terms, rows, sums, 0, 0, 0)", "k0 k1", "", "c2 c3", "c0 c1")
_MFMA_FP64 = _amd("fp64", "mfma_f64_16x16x4f64(terms, rows, sums, 0, 0, 0)", "k0 k1", "", "c0 c1", "c2 c3")


# Intel: the extension cl_intel_subgroup_matrix_multiply_accumulate. Terms are A, and data rows are B.

_XMX_EXTENSION, _XMX = "cl_intel_subgroup_matrix_multiply_accumulate", "intel_sub_group_f16_f16_matrix_mad_k16"


def _xmx(chip: str, r_lanes: str, terms: Fragment, terms_type: str) -> Family:
    n_lanes = 1 << len(r_lanes.split())
    subgroup = Subgroup(
        shuffle_xor="return intel_sub_group_shuffle_xor(word, mask);",
        any="return sub_group_any(condition);",
        sync="sub_group_barrier(CLK_LOCAL_MEM_FENCE);",
        fp16_pair=_PACK_HALF,
        preamble=f"{_HALF}\nfloat8 __attribute__((overloadable)) {_XMX}({terms_type} a, int8 b, float8 sums);",
        kernel_attribute=f"__attribute__((intel_reqd_sub_group_size({n_lanes})))",
    )
    code = f"return {_XMX}(as_{terms_type}(terms), as_int8(rows), sums);"
    fp16 = Instruction("fp16", Fragment(r_lanes, "k0 k1 k2 k3"), terms, Fragment(r_lanes, "c0 c1 c2"), code)
    return Family("intel", f"xmx{n_lanes}", (chip,), subgroup, {"fp16": fp16})


FAMILIES: dict[str, Family] = {
    "sm_75": Family("nvidia", "sm_75", ("sm_75",), _TURING_WARP, {"fp16": _FP16_K8}),
    "sm_80": Family("nvidia", "sm_80", ("sm_80",), _WARP, {"fp16": _FP16_K16, "single": _TF32, "double": _FP64_K4}),
    # GeForce and workstation cards run TF32 and fp64 on tensor cores no faster than without them.
    "sm_86": Family("nvidia", r"sm_(8[6-9]|1[1-9]\d)", ("sm_86", "sm_120"), _WARP, {"fp16": _FP16_K16}),
    "sm_90": Family(
        "nvidia",
        r"sm_(9|10)\d",
        ("sm_90", "sm_100"),
        _WARP,
        {"fp16": replace(_FP16_K16, roughness=1), "single": _TF32, "double": _FP64_K8},
    ),
    "gfx11": Family("amd", r"gfx11\w\w", ("gfx1100",), _wave(32), {"fp16": _WMMA_11}),
    "gfx12": Family("amd", r"gfx120\w", ("gfx1200",), _wave(32), {"fp16": _WMMA_12}),
    # Its fp16 instruction flushes subnormals to zero, and split fp16 needs them.
    "gfx90a": Family("amd", "gfx90a", ("gfx90a",), _wave(64), {"single": _MFMA_FP32, "double": _MFMA_FP64}),
    "gfx942": Family(
        "amd", r"gfx9[45]\w", ("gfx942",), _wave(64), {"fp16": _MFMA_FP16, "single": _MFMA_FP32, "double": _MFMA_FP64}
    ),
    "xmx8": _xmx("dg2", "r0 r1 r2", Fragment("k1 k2 k3", "k0 c0 c1 c2"), "int8"),
    "xmx16": _xmx("pvc", "r0 r1 r2 r3", Fragment("k0 k1 k2 k3", "c0 c1 c2"), "short8"),
}


def architecture(handle: cl.Device) -> str:
    """A device's instruction set, as far as it matters here. ROCm and Adrenalin name a device by its chip."""
    extensions = handle.extensions.split()
    if "cl_nv_device_attribute_query" in extensions:
        return f"sm_{handle.compute_capability_major_nv}{handle.compute_capability_minor_nv}"
    if _XMX_EXTENSION in extensions:
        # The instruction takes the least subgroup size. Only chips with subgroups of 8 have its split form.
        return "xmx8" if "cl_intel_subgroup_split_matrix_multiply_accumulate" in extensions else "xmx16"
    return str(handle.name).partition(":")[0]


def family_of(handle: cl.Device) -> str:
    """The name of the device's entry in FAMILIES, or "" if it has none."""
    found = architecture(handle)
    return next((name for name, family in FAMILIES.items() if re.fullmatch(family.architectures, found)), "")


@cache
def instruction(tensor_cores: str, operands: Operands) -> Instruction | None:
    """What a family, such as "gfx11" or "simulated gfx11", has for these operands."""
    name = tensor_cores.removeprefix("simulated ")
    if not name or (found := FAMILIES[name].instructions.get(operands)) is None:
        return None
    return replace(found, subgroup=FAMILIES[name].subgroup) if name == tensor_cores else found


@cache
def portable(itemsize: int) -> Instruction:
    """Plain arithmetic in the same form: one work-item multiplies a vector of rows by a vector of terms."""
    element: Element = "fp32" if itemsize == 4 else "fp64"
    rows, terms, product = (
        ("r0 r1", "c0 c1", "rows.s0123012301230123 * terms.s0000111122223333")
        if itemsize == 4
        else ("r0", "c0", "rows.s0101 * terms.s0011")
    )
    fragments = Fragment("", rows), Fragment("", terms), Fragment("", f"{rows} {terms}")
    return Instruction(element, *fragments, f"return sums + {product};")
