import pyopencl as cl
import pytest

from clcluster.runtime import programs
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.quirks import pocl_header as header
from tests.runtime.test_programs import answer

VERSIONS = RuntimeHeuristics().short_header_pocl_versions
# With only the overloads for floats, the odd number would be rounded.
SOURCE = "kernel void answer(global int *out) { out[0] = max(16777217, (int)get_global_id(0)) + (int)exp(0.0f); }"


@pytest.fixture
def built(queue, monkeypatch, tmp_path):
    """The source of each program that is made."""
    if not (programs.is_pocl(queue.device, VERSIONS) and len(cl.get_platforms()) == 1):
        pytest.skip("needs PoCL, and no other driver")
    found, original = [], programs.Programs._program
    monkeypatch.setenv("CLCLUSTER_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(programs.Programs, "_program", lambda self, text: found.append(text) or original(self, text))
    return found


def test_a_source_is_given_every_overload_of_what_it_names_and_no_more(queue, built):
    assert answer(queue, SOURCE) == 16777218
    (text,) = built
    assert " exp(float16" in text
    assert " exp2(" not in text


def test_a_source_that_pastes_names_gets_the_whole_header(queue, built):
    source = "#define PASTE(a, b) a##b\n" + SOURCE.replace("max", "PASTE(ma, x)")
    assert answer(queue, source) == 16777218
    assert built == [source]


def test_a_header_that_does_not_build_only_costs_a_build(queue, built, monkeypatch):
    monkeypatch.setattr(header, "_header", lambda: [(None, "#error another version's\n")])
    assert answer(queue, SOURCE) == 16777218
    assert built[1:] == [SOURCE]


@pytest.mark.parametrize(
    ("library", "home"),
    [
        ("lib/libpocl.so.2.15.0", ""),
        ("lib/x86_64-linux-gnu/libpocl.so.2.10.0", ""),
        ("pyopencl/.libs/libpocl-21062cec.so", "pocl_binary_distribution/.libs"),
    ],
)
def test_the_header_is_found_from_the_one_pocl_that_is_loaded(tmp_path, library, home):
    def mapped(*files):
        return "".join(f"7f00-7f01 r--p 0 08:01 42    {tmp_path / file}\n" for file in files)

    assert header.find_header(mapped(library)) is None
    path = tmp_path / home / "share/pocl/include/opencl-c.h"
    path.parent.mkdir(parents=True)
    path.touch()
    assert header.find_header(mapped(library, library, "lib/pocl/libpocl-devices-pthread.so")) == path
    assert header.find_header(mapped(library, "other/libpocl.so.2")) is None
