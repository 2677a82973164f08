"""The comparisons of `clcluster check`, among them all those with the original kernels' recordings."""

import numpy as np
import pytest

from clcluster.check import recorded
from clcluster.check.cases import CASES
from clcluster.check.comparison import Comparison, absolute, relative
from clcluster.cli.commands.check import Algorithm
from clcluster.runtime import Session
from clcluster.runtime.source import source_root

with np.load(recorded.RECORDINGS) as file:
    RECORDINGS = {key.partition("/")[0] for key in file}
# The other cases, and these in their other precision, take kernels that no quick test builds.
NOT_QUICK = {("gmm", "double"), ("rbm", "double"), ("meanshift", "single")}
FILTERING = ["/pack_leaves", "/want_leaves", "/filter_leaves", "/pack_profiles", "/filter_pairs", "/recheck_pairs"]


def marked(case, precision):
    quick = case.name in RECORDINGS and (case.algorithm, precision) not in NOT_QUICK
    return pytest.param(case, precision, id=f"{case.name}-{precision}", marks=() if quick else pytest.mark.thorough)


def assert_passes(case, precision):
    comparisons = list(case.compare(precision))
    assert comparisons
    assert [comparison for comparison in comparisons if not comparison.passed] == []


@pytest.mark.parametrize(("case", "precision"), [marked(c, p) for c in CASES for p in ("single", "double")])
def test_case(case, precision, session):
    if precision == "double" and not session.profile.fp64:
        pytest.skip("needs double precision")
    assert_passes(case, precision)


def test_every_recording_and_algorithm_has_a_case():
    names = [case.name for case in CASES]
    assert len(names) == len(set(names))
    assert set(names) > RECORDINGS
    assert {case.algorithm for case in CASES} == set(Algorithm)


def test_nan_and_a_wrong_shape_fail():
    assert not Comparison("", absolute([1, np.nan], [1, 2]), 10).passed
    assert not Comparison("", relative([[1, 1]], [1, 1]), 10).passed
    assert Comparison("", relative([1, -7], [1, -8]), 0.125).passed


@pytest.mark.thorough
def test_the_cases_reach_the_kernels_of_large_jobs_and_on_a_gpu_all(session, monkeypatch):
    reached, kernel = set(), Session.kernel

    def spy(session, name, *arguments, **values):
        reached.add(name)
        return kernel(session, name, *arguments, **values)

    monkeypatch.setattr(Session, "kernel", spy)
    for case in CASES:
        assert_passes(case, "single")
    if not session.profile.gpu:
        assert {"nearest/approx_argmin_cpu", "mixture/m_step", "meanshift/ball_query", "similarity/top_k"} <= reached
        return
    kernels = {f"{path.parent.name}/{path.stem}" for path in source_root().glob("kernels_cl/*/*.cl")}
    # For CPUs, or of no algorithm.
    excused = ["_cpu", "/sum_by_label", "/fused_steps", "/probe", "/fma_benchmark", "rows/gather"]
    profile = session.profile
    excused += [] if profile.instruction("fp16") else ["fp16", "prefilter_pack", "padded_distances", *FILTERING]
    excused += ["_wide"] if profile.instruction("single") else ["_tensor", "_mma", "_expanded"]
    assert [name for name in kernels - reached if not any(part in name for part in excused)] == []
