"""PoCL's cache, as a crash, a full disk or a tidy user leaves it. Each run is a process, since PoCL would abort it."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from clcluster.runtime.quirks import pocl_cache
from tests.embedding.test_caches import FULL, PROBE
from tests.processes import run_python

DAMAGE = {
    "empty": lambda content: b"",
    "a few bytes": lambda content: content[:4],
    "cut in half": lambda content: content[: len(content) // 2],
    "a byte short": lambda content: content[:-1],
    "zeros": lambda content: bytes(len(content)),
    "zeros from the middle": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
    "text": lambda content: b"not a library " * 100,
}


def run(pocl, caches, code=PROBE, **options):
    folders = {"POCL_CACHE_DIR": caches / "pocl", "CLCLUSTER_CACHE_DIR": caches / "ours"}
    return run_python(code, CLCLUSTER_DEVICE=pocl, PYOPENCL_NO_CACHE=1, **folders, **options)


def damage(caches, pattern="*", how="empty"):
    files = [path for path in (caches / "pocl").rglob(pattern) if path.is_file()]
    assert files
    for path in files:
        path.write_bytes(DAMAGE[how](path.read_bytes()))
    return files


def entries(caches):
    return set((caches / "pocl").glob("*/*"))


@pytest.fixture(scope="module")
def filled(pocl, tmp_path_factory):
    caches = tmp_path_factory.mktemp("filled")
    run(pocl, caches)
    return caches


@pytest.fixture
def caches(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "caches")


@pytest.mark.parametrize("pattern", ["*.so", "*.bc"])
@pytest.mark.parametrize("how", DAMAGE)
def test_damage_is_seen(caches, monkeypatch, pattern, how):
    monkeypatch.setenv("POCL_CACHE_DIR", str(caches / "pocl"))
    binary = next(content for path in (caches / "ours").glob("*.bin") if b"poclbin" in (content := path.read_bytes()))
    assert (pocl_cache.can_load(binary, "probe"), pocl_cache.options_for_build("probe")) == (True, "")
    damage(caches, pattern, how)
    assert not pocl_cache.can_load(binary, "probe")
    assert pocl_cache.options_for_build("probe")
    assert not pocl_cache.options_for_build("another")


def test_emptied_files_cost_one_build_and_are_left_alone(pocl, caches):
    files = damage(caches)
    assert run(pocl, caches).stderr == ""
    rebuilt = entries(caches)
    run(pocl, caches, f"from clcluster.runtime.programs import Programs; del Programs._build; {PROBE}")
    assert entries(caches) == rebuilt
    assert [path.stat().st_size for path in files] == [0] * len(files)


def test_emptied_libraries_while_our_own_cache_is_cold_again_and_again(pocl, caches):
    for _ in range(2):
        damage(caches, "*.so")
        shutil.rmtree(caches / "ours")
        assert run(pocl, caches).stderr == ""


@pytest.mark.parametrize("state", ["emptied", "removed"])
def test_a_disk_that_is_still_full_is_named(pocl, caches, state):
    if state == "emptied":
        damage(caches)
    else:
        shutil.rmtree(caches / "pocl")
    result = run(pocl, caches, FULL + PROBE, check=False)
    assert result.returncode == 1
    assert f"DeviceError: {caches / 'pocl'}: " in result.stderr.splitlines()[-1]


def test_the_folder_is_removed_before_and_during_a_run(pocl, caches):
    shutil.rmtree(caches / "pocl")
    code = f"""
        import os, shutil, clcluster
        {PROBE}
        shutil.rmtree(os.environ["POCL_CACHE_DIR"])
        probe(None)
        clcluster.release_resources()
        for name in "POCL_CACHE_DIR", "CLCLUSTER_CACHE_DIR":
            shutil.rmtree(os.environ[name], ignore_errors=True)
        probe(None)
    """
    assert run(pocl, caches, code).stderr == ""


@pytest.mark.thorough
def test_processes_that_race_through_a_damaged_cache_all_compute(pocl, caches):
    damage(caches)
    before = entries(caches)
    with ThreadPoolExecutor(4) as threads:
        assert [done.stderr for done in threads.map(lambda _: run(pocl, caches), range(4))] == [""] * 4
    assert len(entries(caches) - before) == 1
