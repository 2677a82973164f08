"""What happens once in a process: imports, the search for drivers, first builds and forks."""

import pytest

from tests.processes import run_python

PROBE = "import runpy; runpy.run_module('clcluster.runtime', run_name='__main__')"
# pyopencl's loader also looks for drivers beside pyopencl, where the cpu extra puts one.
HIDE_DRIVERS = "import os, pyopencl; os.environ['PYOPENCL_HOME'] = os.environ['OCL_ICD_VENDORS']; "


def test_import_loads_nothing_heavy_and_devices_need_no_scikit_learn():
    code = """
        import sys, clcluster
        heavy = {"pyopencl", "sklearn", "scipy", "pyarrow"}
        print(sorted(heavy & set(sys.modules)))
        clcluster.devices()
        print(sorted(heavy & set(sys.modules)))
    """
    assert run_python(code).stdout.splitlines() == ["[]", "['pyopencl']"]


def test_making_an_estimator_opens_no_device():
    code = """
        import pyopencl
        pyopencl.get_platforms = None
        import clcluster
        print(clcluster.GaussianMixture(2, device="gpu"))
    """
    assert run_python(code).stdout.strip() == "GaussianMixture(device='gpu', n_components=2)"


@pytest.mark.parametrize("code", ["import clcluster; clcluster.devices()", PROBE], ids=["devices", "probe"])
def test_no_driver_says_what_to_install(tmp_path, code):
    result = run_python(HIDE_DRIVERS + code, check=False, OCL_ICD_VENDORS=tmp_path, OCL_ICD_FILENAMES=None)
    assert result.returncode == 1
    for word in ("No OpenCL device", "AMD", "Intel", "NVIDIA", "macOS", "pocl-opencl-icd"):
        assert word in result.stderr


def test_the_probe_fails_on_a_wrong_result():
    code = "from clcluster.runtime import session; session.Kernel.__call__ = lambda *_: None; " + PROBE
    result = run_python(code, check=False)
    assert result.returncode == 1
    assert "gave a wrong result" in result.stderr


@pytest.mark.thorough
def test_a_cold_fit_prints_nothing(tmp_path):
    code = """
        import warnings, clcluster, tests.fits
        warnings.simplefilter("error")
        X = tests.fits.blobs()
        clcluster.GaussianMixture(3, random_state=0).fit(X).predict_proba(X)
    """
    ours = tmp_path / "clcluster"
    caches = {"CLCLUSTER_CACHE_DIR": ours, "POCL_CACHE_DIR": tmp_path, "CUDA_CACHE_DISABLE": 1}
    result = run_python(code, **caches)
    assert (result.stdout, result.stderr) == ("", "")
    assert len(list(ours.glob("*.bin"))) > 5


def test_a_damaged_cache_of_pyopencls_is_explained_and_the_remedy_works(tmp_path):
    run_python(PROBE, XDG_CACHE_HOME=tmp_path, PYOPENCL_NO_CACHE=None)
    (database,) = (tmp_path / "pytools").glob("*.sqlite")
    database.write_bytes(b"not a database " * 100)
    result = run_python(PROBE, check=False, XDG_CACHE_HOME=tmp_path, PYOPENCL_NO_CACHE=None)
    assert result.returncode == 1
    assert result.stderr.startswith("pyopencl cannot use its cache folder")
    assert "PYOPENCL_NO_CACHE=1" in result.stderr
    run_python(PROBE, XDG_CACHE_HOME=tmp_path, PYOPENCL_NO_CACHE=1)


FORK = """
    import os, signal, clcluster
    from clcluster.runtime.__main__ import probe
    {before}
    if os.fork() == 0:
        signal.alarm(600)
        try:
            probe(None)
            print("computed", flush=True)
        except clcluster.DeviceError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
    probe(None)
"""


@pytest.mark.parametrize("before", ["clcluster.devices()", "probe(None)"])
def test_a_fork_after_opencl_was_used_is_refused(before):
    assert "get_context('spawn')" in run_python(FORK.format(before=before)).stdout


def test_a_fork_before_opencl_was_used_computes():
    assert run_python(FORK.format(before="")).stdout == "computed\n"


@pytest.mark.thorough
def test_pocl_without_a_linker_is_an_error_and_not_an_abort(pocl, tmp_path):
    variables = {
        "CLCLUSTER_DEVICE": pocl,
        "PATH": tmp_path,
        "POCL_CACHE_DIR": tmp_path,
        "CLCLUSTER_CACHE_DIR": tmp_path,
    }
    unguarded = f"from clcluster.runtime import device_cache; device_cache.check_pocl = lambda _: None; {PROBE}"
    if run_python(unguarded, check=False, **variables).returncode == 0:
        pytest.skip("this PoCL links kernels without the tools on PATH")
    result = run_python(PROBE, check=False, **variables)
    assert result.returncode == 1
    assert "Install gcc and libc6-dev" in result.stderr
