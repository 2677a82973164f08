import platform
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

from clcluster.core.errors import BuildError
from clcluster.runtime import binaries
from clcluster.runtime.programs import OPTIONS, Programs
from clcluster.runtime.source import quote_lines

SOURCE = "kernel void answer(global int *out) { out[0] = 42; }"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CLCLUSTER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def origins(monkeypatch):
    """Whether each program was made from "source" or from a "binary"."""
    found, original = [], Programs._program

    def program(self, *content):
        found.append("source" if isinstance(content[0], str) else "binary")
        return original(self, *content)

    monkeypatch.setattr(Programs, "_program", program)
    return found


def answer(queue, source=SOURCE, options=OPTIONS, programs=None):
    """Without `programs`, this is like a new process: nothing is in memory."""
    kernel = (programs or Programs(queue.context, queue.device)).kernel(source, "answer", options)
    buffer, out = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4), np.zeros(1, np.int32)
    kernel(queue, (1,), None, buffer)
    cl.enqueue_copy(queue, out, buffer).wait()
    return out[0]


def test_a_program_is_built_once_but_each_caller_has_its_own_kernel(queue, origins):
    programs = Programs(queue.context, queue.device)
    first, second = (programs.kernel(SOURCE, "answer") for _ in range(2))
    assert first.int_ptr != second.int_ptr
    assert answer(queue, programs=programs) == 42
    assert origins == ["source"]


def test_the_next_process_loads_the_binary(queue, origins, folder):
    assert answer(queue) == answer(queue) == 42
    assert origins == ["source", "binary"]
    assert [path.suffix for path in folder.iterdir()] == [".bin"]


def test_other_source_or_options_give_another_program(queue):
    source = SOURCE.replace("42", "VALUE")
    assert answer(queue) == 42
    assert answer(queue, SOURCE.replace("42", "43")) == 43
    assert [answer(queue, source, f"-DVALUE={value}") for value in (1, 2)] == [1, 2]


def test_the_key_follows_the_device_the_driver_and_the_system(monkeypatch):
    def key(name="card", version="3.0", driver="1", maker="CUDA", release="12"):
        maker = SimpleNamespace(name=maker, version=release)
        handle = SimpleNamespace(name=name, version=version, driver_version=driver, platform=maker)
        return Programs(None, handle).key(SOURCE, OPTIONS)

    assert key() == key()
    keys = [key(), *(key(**{part: "other"}) for part in ("name", "version", "driver", "maker", "release"))]
    monkeypatch.setattr(platform, "release", lambda: "after an update")
    assert len({*keys, key()}) == 7


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda content: content[:-100], lambda content: content[:-1] + bytes([content[-1] ^ 1])],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_binary_never_reaches_the_driver_and_is_replaced(queue, origins, folder, damage):
    answer(queue)
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert answer(queue) == answer(queue) == 42
    assert origins == ["source", "source", "binary"]


def test_a_binary_that_the_driver_refuses_is_replaced(queue, origins):
    binaries.store(Programs(queue.context, queue.device).key(SOURCE, OPTIONS), b"not a program " * 20)
    assert answer(queue) == answer(queue) == 42
    assert origins == ["binary", "source", "binary"]


def test_an_unusable_folder_only_costs_a_build(queue, origins, folder):
    folder.write_text("a file in the folder's place")
    assert answer(queue) == answer(queue) == 42
    assert origins == ["source", "source"]


def test_a_user_without_a_home_needs_no_cache(queue, origins, monkeypatch):
    def no_home():
        raise RuntimeError("could not determine the home directory")

    monkeypatch.setattr(binaries, "folder", no_home)
    assert answer(queue) == answer(queue) == 42
    assert origins == ["source", "source"]


def test_a_failed_build_shows_the_log_and_the_lines(queue, folder):
    lines = ["// far above", "", "kernel void answer(global int *out) {", "    out[0] = undeclared;", "}"]
    with pytest.raises(BuildError, match="'answer' did not build") as caught:
        answer(queue, "\n".join(lines))
    log, quoted = str(caught.value).split("In the rendered source:\n")
    assert "undeclared" in log
    assert quoted.splitlines() == [f"     3 | {lines[2]}", f">    4 | {lines[3]}", "     5 | }"]
    assert not folder.exists()


def test_a_missing_function_is_a_failed_build(queue):
    with pytest.raises(BuildError, match="INVALID_KERNEL_NAME"):
        answer(queue, SOURCE.replace("answer", "question"))


def test_a_compilers_warning_is_not_shown(queue, capfd, recwarn, tmp_path):
    # The comment keeps the driver's own cache from answering.
    assert answer(queue, f"#warning unwanted\n// {tmp_path.parent.name}\n{SOURCE}") == 42
    assert capfd.readouterr() == ("", "")
    assert not recwarn


@pytest.mark.parametrize("log", ["<kernel>:1:7: error", "input.cl(1): error", '"OCL.cl", line 1: error'])
def test_each_vendors_line_numbers_are_read(log):
    assert quote_lines("one\ntwo\nthree", log) == ">    1 | one\n     2 | two"


def test_lines_beyond_the_source_are_left_out():
    assert quote_lines("one\ntwo", "opencl-c.h:9000:3: note") == ""
