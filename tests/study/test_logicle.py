"""The logicle scale, against FlowUtils, and as a step of a study."""

import flowutils
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clcluster
from clcluster import io
from clcluster.workflow import predict, read_study
from tests.study.tubes import CELLS, DESCRIBED, FILES, FLAGS, clustered, events, labels_of, save_tube


def reference(values, scale):
    parameters = {"t": scale.top, "w": scale.width, "m": scale.decades, "a": scale.negative}
    return scale.decades * flowutils.transforms.logicle(np.float64(values)[:, None], None, **parameters)[:, 0]


@pytest.mark.parametrize("given", [(), (1e4, 0, 4, 0), (262_144, 2.25), (4e6, 1.5, 5.6, 1), (1000, 1, 4, -0.5)])
def test_it_is_gating_mls(given):
    scale, values = io.Logicle(*given), np.r_[-np.logspace(-3, 6, 500), 0, np.logspace(-3, 12, 900)]
    assert_allclose(scale.forward(values), reference(values, scale), atol=1e-7, rtol=0)
    assert_allclose(scale.inverse(reference(values, scale)), values, rtol=1e-7, atol=1e-9)
    assert_array_equal(scale.forward(np.float32([np.nan, np.inf])), np.float32([np.nan, np.inf]), strict=True)


def test_each_width_holds_the_compensated_negative_values(kinds):
    values = events(np.random.default_rng(1))[1]
    values[:, 4:] += np.random.default_rng(2).normal(0, [100, 200, 400, 800, 1], (len(values), 5))
    save_tube("noisy.fcs", values)
    study = read_study("noisy.fcs", logicle=True, panel=DESCRIBED["panel"])
    linear = io.compensate(clcluster.read_table("noisy.fcs")).values[:, 4:8]
    for marker, (scale, column) in enumerate(zip(study.curves, linear.T, strict=True)):
        width = (4.5 - np.log10(262_144 / -np.percentile(column[column < 0], 5))) / 2
        assert scale.width == pytest.approx(width, abs=0.0051)
        assert_allclose(study.marker_values(marker), reference(column, scale), atol=1e-6)
    assert io.Logicle.suited_to(np.array([-1.0]), 262_144) == io.Logicle()


def test_the_model_repeats_it_but_never_twice(kinds, run):
    found = clustered(logicle=True)
    assert len(set(labels_of(found, kinds).values())) == len(CELLS)
    clcluster.save(found.model, "model")
    assert_array_equal(predict("model", "tubes").labels, found.labels)

    assert run("som", *FLAGS, "--logicle-scale", "262144,1,4.5,0", "-o", "out").status == 0
    raw = clcluster.read_table(f"tubes/{FILES[0]}")
    done = io.logicle(io.compensate(raw), [None] * 4 + [io.Logicle(width=1)] * 5)
    assert_array_equal(predict("out", done).study.values, predict("out", raw).study.values)
    with pytest.warns(UserWarning, match="transformed already"):
        assert_array_equal(io.logicle(done.take([4]), io.Logicle()).values, done.values[:, [4]])
