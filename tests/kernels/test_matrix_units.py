"""Every vendor's layouts, in simulated form, under each kernel that takes them."""

import numpy as np
import pytest
from scipy.special import expit

from clcluster import MeanShift
from clcluster.meanshift.heuristics import MeanShiftHeuristics
from clcluster.mixture.e_step import EStep
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.mixture.scatter import Responsibilities, Scatter
from clcluster.mixture.selfcheck import EStepCase, ScatterCase
from clcluster.nearest import Centres
from clcluster.nearest.approximate import approximate_argmin
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import SEGMENT, force_profile
from clcluster.runtime.matrix_units import FAMILIES
from clcluster.runtime.session import open_sessions
from clcluster.shards import CheckedTable, open_shards
from clcluster.shards.heuristics import ShardHeuristics
from tests.kernels.profiles import PROFILES, names
from tests.kernels.test_correlation import check_filtered_correlations
from tests.kernels.test_neighbors import check_filtered_kmeans, check_filtered_neighbors
from tests.meanshift.reference import blobs, mean_shift
from tests.rbm.reference import bits, random_machine
from tests.som.reference import distances

pytestmark = pytest.mark.kernels

# Families that share an instruction are tried once.
LAYOUTS = {
    (unit.code, unit.terms): (name, operands)
    for name, family in FAMILIES.items()
    for operands, unit in family.instructions.items()
}


def each_layout(*wanted):
    layouts = [layout for layout in LAYOUTS.values() if layout[1] in wanted]
    return pytest.mark.parametrize("dtype", layouts, indirect=True, ids=" ".join)


FP16, FULL_PRECISION = each_layout("fp16"), each_layout("single", "double")


@pytest.fixture
def dtype(request, simulator, force):
    """Of the rows that suit a layout, which is in force meanwhile."""
    family, operands = request.param
    if simulator:
        pytest.skip("the simulator has time for one family, which the other files here give it")
    force(ShardHeuristics, check_max_work=0)
    lanes = FAMILIES[family].instructions[operands].n_lanes
    device = {"tensor_cores": f"simulated {family}", "max_group_size": 4 * lanes, "local_memory": 64 << 10}
    with force_profile(**PROFILES["large gpu"] | device):
        yield np.dtype(np.float64 if operands == "double" else np.float32)


def check_search(dtype, n_features):
    rng = np.random.default_rng(0)
    X, centres = (rng.normal(5, 1, (n, n_features)).astype(dtype) for n in (300, 70))
    centres[69] = centres[0] + 1e-3  # fp16 cannot tell these apart
    with open_shards(CheckedTable(X), None, "double" if dtype.itemsize == 8 else "single") as shards:
        shard, sets = shards.only_shard, Centres.of(centres)
        argmin, labels = (
            approximate_argmin(shard, sets, sets.buffer(shard)),
            shard.session.buffer("labels", SEGMENT * 4),
        )
        argmin.refresh_centres()
        argmin.run(*shard.blocks(), labels)
        found = shard.session.read(labels, (SEGMENT,), np.int32)[: len(X)]
    assert (found >= 0).mean() > 0.98
    np.testing.assert_array_equal(found[found >= 0], distances(X, centres).argmin(1)[found >= 0])


def check_stage(case):
    """It raises if the kernels do not agree with its plain reference."""
    with open_sessions(None) as (session,):
        case.check(session)


@FP16
def test_a_search_in_split_fp16(dtype, used):
    check_search(dtype, 19)
    assert "nearest/approx_argmin_fp16" in names(used)


@FP16
def test_a_search_with_the_filter(dtype, used, force):
    force(NearestHeuristics, fp16_lane_features=0, filter_min_centres=0)
    check_search(dtype, 35)
    assert "nearest/fp16_filter" in names(used)


@FP16
def test_kmeans_with_held_rows(dtype, used, force):
    check_filtered_kmeans(force, 300, 19, 70)
    assert "nearest/fp16_filter_held" in names(used)


@FP16
def test_the_filter_of_neighbours(dtype, used, force):
    check_filtered_neighbors(force, 400, 19)
    assert "neighbors/filter_leaves" in names(used)


@FP16
def test_the_filter_of_correlations(dtype, used, force):
    check_filtered_correlations(force, 300, 19)
    assert "similarity/filter_pairs" in names(used)


@FULL_PRECISION
def test_a_search_at_full_precision(dtype, used, force):
    force(NearestHeuristics, fp16_lane_features=0, filter_min_centres=1000)
    check_search(dtype, 17)
    assert "nearest/approx_argmin_mma" in names(used)


@FP16
def test_an_e_step_in_split_fp16(dtype, used):
    check_stage(EStepCase(dtype, 13, 19, True, (), EStep))
    assert "mixture/e_step_fp16" in names(used)


@FULL_PRECISION
@pytest.mark.parametrize(("full", "kernel"), [(True, "tensor"), (False, "expanded")])
def test_an_e_step_at_full_precision(dtype, full, kernel, used):
    check_stage(EStepCase(dtype, 25, 3 if full else 25, full, ("e_step_fp16", "e_step_centred"), EStep))
    assert f"mixture/e_step_{kernel}" in names(used)


@FULL_PRECISION
def test_a_scatter(dtype, used, force):
    force(MixtureHeuristics, tensor_scatter_min_features=(0, 0))
    check_stage(ScatterCase(dtype, 15, 5, True, False, Scatter, Responsibilities))
    assert "mixture/scatter_tensor" in names(used)


@FULL_PRECISION
def test_an_rbms_gemm(dtype, used):
    model, X = random_machine(70, 40, precision="double" if dtype.itemsize == 8 else "single"), bits(50, 70)
    with force_profile(max_group_size=256):
        hidden = model.transform(X)
    np.testing.assert_allclose(hidden, expit(X @ model.components_.T + model.intercept_hidden_), atol=1e-5)
    assert {values["tiling"].method for _, values in used if "tiling" in values} == {"mma"}


@FP16
def test_mean_shifts_prefilter(dtype, used, force):
    force(MeanShiftHeuristics, prefilter_min_work=0)
    X = blobs(100, 19, 3).astype(dtype)
    settings = {"bandwidth": 6, "seeds": X[:70], "max_iter": 0}
    np.testing.assert_allclose(MeanShift(**settings).fit(X).points_, mean_shift(X, **settings).points_, atol=1e-4)
    assert "meanshift/fp16_prefilter" in names(used)
