"""The kernels that prepare a study's events and sum up its rows."""

import numpy as np
import pytest

from clcluster.runtime import force_profile
from clcluster.summaries.heuristics import SummaryHeuristics
from clcluster.workflow.heuristics import WorkflowHeuristics
from tests.kernels.profiles import names
from tests.study.test_decoding import check_compensation, check_formats, check_gates, floats, read, save
from tests.summaries.test_summaries import awkward, check_histograms, check_summary, groups

pytestmark = [pytest.mark.kernels, pytest.mark.usefixtures("profile")]
WITH_AND_WITHOUT_DOUBLES = pytest.mark.parametrize(
    ("profile", "lacking"), [("small gpu", {"fp64": False}), ("small cpu", {})], indirect=["profile"]
)


@pytest.fixture(autouse=True)
def _on_device(force, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    force(WorkflowHeuristics, device_min_bytes=0)
    force(SummaryHeuristics, device_min_bytes=0)


@WITH_AND_WITHOUT_DOUBLES
def test_decoding(lacking, used, has_doubles):
    with force_profile(**lacking):
        check_formats(70)
        check_compensation(70, has_doubles and not lacking)
    assert names(used) >= {"decoding/decode", "decoding/unmix"}


@WITH_AND_WITHOUT_DOUBLES
def test_gates(lacking, used):
    with force_profile(**lacking):
        check_gates(70)
        values = floats(70)
        assert read(save(values), gate="FL1-A > 400").dropped.tolist() == (values[:, 0] <= 400).tolist()
    shapes = {values["shape"] for name, values in used if name == "decoding/gate"}
    assert shapes == {"box", "polygon", "ellipsoid", "margins"}


@pytest.mark.parametrize(
    ("profile", "dtype"),
    [("small gpu", np.float32), pytest.param("small cpu", np.float64, marks=pytest.mark.doubles)],
    indirect=["profile"],
)
def test_summaries(dtype, used):
    labels, samples, _ = groups(40)
    check_summary(awkward(40, dtype)[:, :6], labels.clip(0, 1), samples.clip(0, 1), 2)
    check_histograms(300, dtype)
    assert names(used) >= {"summaries/select_middles", "summaries/count_from", "summaries/count_bins"}
