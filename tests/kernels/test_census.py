"""`--every-branch` names what no case launches."""

import numpy as np
import pytest

from clcluster.runtime import Profile
from tests.kernels.branches import Templates
from tests.processes import run_python

pytestmark = pytest.mark.kernels

KERNEL = """\
<%def name="unused()">never</%def>
% if gpu:
${"a" if real == "float" else "b"}
% elif ptx:
${"c" if gpu else "d"}
% endif
% for i in range(n):
${i}
% endfor
${{0: "none", 1: "one"}[n]}
"""


def test_each_kind_of_branch_is_found_at_its_line(tmp_path):
    (tmp_path / "kernels_cl").mkdir()
    (tmp_path / "kernels_cl" / "k.cl").write_text(KERNEL)
    templates, gpu = Templates(tmp_path), Profile("gpu", 1, 1, 1, 1, 1, fp64=True, many_registers=True)
    text, taken = templates.render("k", gpu, np.dtype(np.float32), 1, n=0)
    assert text.split() == ["a", "none"]
    assert [str(branch) for branch in sorted(templates.required - taken)] == [
        "kernels_cl/k.cl:1: `unused` is used",
        "kernels_cl/k.cl:2: `gpu` is false",
        "kernels_cl/k.cl:3: `real == 'float'` is false",
        "kernels_cl/k.cl:4: `ptx` is false",
        "kernels_cl/k.cl:7: the loop over `range(n)` is entered",
        "kernels_cl/k.cl:10: `n` is 1",
    ]


def test_a_run_that_launches_one_kernel_fails_for_all_the_others(pocl):
    code = """
        import sys, pytest
        case = "tests/kernels/test_branches.py::test_the_probe_passes"
        sys.exit(pytest.main([case, "--kernels", "--every-branch", "-n", "1", "-p", "no:cacheprovider"]))
    """
    result = run_python(code, check=False, CLCLUSTER_DEVICE=pocl)
    assert result.returncode == 1
    assert "2 passed" in result.stdout
    assert "FAILED kernels_cl/runtime/fma_benchmark.cl" in result.stdout
    assert "FAILED kernels_cl/runtime/probe.cl" not in result.stdout
