"""Build kernels in a form that Oclgrind runs in half the time.

It cannot run all that an optimiser makes. But unoptimised code keeps each variable in memory and works out each index
again and again. So only those two things are undone: every branch, barrier, store and array stays.
"""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_void_p

import pyopencl as cl

from clcluster.runtime.programs import Programs

_PASSES = b"mem2reg,early-cse"
_build_as_written = Programs._build_as_written


def build_simplified(programs, source, entry, options):
    """In place of Programs._build_as_written."""
    program = _build_as_written(programs, source, entry, f"{options} -disable-O0-optnone")
    program = programs._program([programs._handle], [_simplified(*program.get_info(cl.program_info.BINARIES))])
    programs._compile(program, entry, options)
    return program


def _llvm(function, *arguments):
    """Call the C interface of the LLVM that Oclgrind has loaded, since it cannot read a later one's bitcode."""
    call = getattr(ctypes.CDLL(None), f"LLVM{function}")
    call.restype = c_void_p
    return c_void_p(call(*arguments))


def _simplified(bitcode):
    context, module = _llvm("ContextCreate"), c_void_p()
    given = _llvm("CreateMemoryBufferWithMemoryRangeCopy", c_char_p(bitcode), c_size_t(len(bitcode)), b"")
    _llvm("ParseBitcodeInContext2", context, given, byref(module))
    assert module
    assert not _llvm("RunPasses", module, _PASSES, None, _llvm("CreatePassBuilderOptions"))
    written = _llvm("WriteBitcodeToMemoryBuffer", module)
    simplified = ctypes.string_at(_llvm("GetBufferStart", written), _llvm("GetBufferSize", written).value)
    _llvm("ContextDispose", context)
    return simplified
