"""Each stage's check passes on the very binaries of a fit, and fails on a wrong kernel."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from clcluster import (
    RBM,
    SOM,
    UMAP,
    DeviceError,
    GaussianMixture,
    KMeans,
    MeanShift,
    NearestNeighbors,
    correlate,
    correlation_neighbors,
    sssim,
)
from clcluster.io import Table
from clcluster.meanshift.heuristics import MeanShiftHeuristics
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.neighbors.heuristics import NeighborHeuristics
from clcluster.rbm.heuristics import RBMHeuristics
from clcluster.runtime import Session, force_profile, open_sessions
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.summaries import Level, summarise
from clcluster.summaries.heuristics import SummaryHeuristics
from clcluster.workflow import read_study
from clcluster.workflow.heuristics import WorkflowHeuristics
from tests.fits import FIXED_ITERATIONS

pytestmark = [pytest.mark.filterwarnings("error"), FIXED_ITERATIONS]

X = np.random.default_rng(0).normal(size=(600, 16)).astype(np.float32)
NARROW, HOLED = X[:, :3], np.where(X[:40] > 2, np.nan, X[:40])
EVENTS = Table(100 * NARROW, ["FL1-A", "FL2-A", "FL3-A"], markers=[""] * 3)
LARGE_SEARCH = {"fused_max_sums": 0, "approximate_min_work": 0, "approximate_min_rows_per_compute_unit": 0}
HOT = (
    *("nearest/", "mixture/e_step", "mixture/scatter", "mixture/logsumexp", "mixture/mask_rows", "mixture/pack"),
    *("mixture/m_step", "mixture/factorise", "mixture/tied_covariance"),
    *("meanshift/kd_shift", "meanshift/ball_shift", "meanshift/fp16", "meanshift/hash_insert"),
    *("rbm/activate", "rbm/update_weights", "rbm/fused_steps", "similarity/sssim", "similarity/terms"),
    *("similarity/centre", "similarity/correlate", "similarity/filter", "similarity/pack", "similarity/recheck"),
    *("neighbors/scan", "neighbors/filter", "neighbors/want", "neighbors/pack", "manifold/move_points"),
    *("decoding/decode", "decoding/unmix", "summaries/s", "summaries/count_from"),
)
UNCHECKED = ("nearest/sum_distances", "nearest/hash_labels", "nearest/move_centres", "nearest/residuals")


def som(rows=NARROW, **settings):
    return SOM((3, 3), n_epochs=2, init="random", random_state=0, **settings).fit(rows).codebook_


def large_som(rows=NARROW, **settings):
    with NearestHeuristics.force(**LARGE_SEARCH):
        return som(rows, **settings)


def mixture(rows=NARROW, **settings):
    return GaussianMixture(3, init_params="random", max_iter=2, random_state=0, **settings).fit(rows).covariances_


def mean_shift(rows=NARROW, **settings):
    return MeanShift(bandwidth=rows.shape[1] ** 0.5, max_iter=2, **settings).fit(rows).points_


def rbm(**settings):
    return RBM(8, n_iter=1, batch_size=100, random_state=0, **settings).fit(X > 0).components_


def kmeans():
    with NearestHeuristics.force(**LARGE_SEARCH, row_major_min_centres=0, filter_min_centres=0):
        return KMeans(9, init=X[:9], max_iter=2).fit(X).cluster_centers_


def neighbors():
    return NearestNeighbors().fit(X).kneighbors()[1]


def forcing(table, job, **changes):
    def forced_job():
        with table.force(**changes):
            return job()

    return forced_job


JOBS = {
    "small som": som,
    "large som": large_som,
    "mixture": mixture,
    "mean shift": mean_shift,
    "rbm": rbm,
    "unfused rbm": forcing(RBMHeuristics, rbm, fused_max_work_per_core=0),
    "sssim": lambda: sssim(X[:40]),
    "correlation": lambda: correlate(HOLED),
    "neighbors": neighbors,
    "medians": forcing(
        SummaryHeuristics,
        lambda: summarise(X, np.zeros(len(X), int), levels=[Level(0, 1, True)]).medians,
        device_min_bytes=0,
    ),
    "decoding": forcing(WorkflowHeuristics, lambda: read_study(EVENTS, arcsinh=5).values, device_min_bytes=0),
    "umap": lambda: UMAP(n_epochs=1, random_state=0).fit_transform(X),
}
VARIANTS = {
    "missing": lambda: large_som(np.where(NARROW > 2, np.nan, NARROW)),
    "cosine": lambda: large_som(metric="cosine"),
    "manhattan": lambda: som(metric="manhattan"),
    "diagonal": forcing(MixtureHeuristics, lambda: mixture(covariance_type="diag"), wide_min_size=2),
    "tied": lambda: mixture(covariance_type="tied"),
    "spherical": lambda: mixture(covariance_type="spherical"),
    "tiled m-step": forcing(MixtureHeuristics, mixture, local_m_step_max_features=0),
    "ball tree": lambda: mean_shift(X, kernel="gaussian"),
    "real units": lambda: rbm(visible="gaussian", hidden="softplus"),
    "rms": lambda: sssim(X[:40], reference="rms"),
    "spearman": lambda: correlate(HOLED, measure="spearman"),
    "bicor": lambda: correlate(HOLED.astype(float), measure="bicor", precision="single"),
}
ON_MATRIX_UNITS = {
    "search": lambda: large_som(X),
    "k-means": kmeans,
    "neighbors": forcing(NeighborHeuristics, neighbors, filter_min_work=0),
    "mixture": forcing(MixtureHeuristics, lambda: mixture(X), tensor_scatter_min_features=(2, 2)),
    "mean shift": forcing(MeanShiftHeuristics, lambda: mean_shift(X), prefilter_min_work=0),
    "rbm": rbm,
    "correlations": forcing(
        SimilarityHeuristics,
        lambda: correlation_neighbors(np.r_[X[:130], HOLED], 3),
        filter_min_work=0,
        steps_per_launch=10_000,
    ),
}
GPU = {"kind": "gpu", "compute_units": 1, "max_group_size": 32, "many_registers": False, "tensor_cores": ""}


@pytest.fixture
def sources(monkeypatch):
    """The kernels that checks have asked for, and those that the rest of a call has."""
    found, build = (set(), set()), Session._build

    def noting(session, *arguments):
        kernel = build(session, *arguments)
        found[not session.is_scratch].update(session.sources)
        return kernel

    monkeypatch.setattr(Session, "_build", noting)
    return found


def assert_checked_alike(sources, judged):
    checked, used = sources
    assert judged
    assert [verdict for _, verdict in judged if verdict.faults] == []
    assert checked - used == set()
    assert [name for name, _ in used - checked if name.startswith(HOT) and name not in UNCHECKED] == []


@pytest.mark.parametrize("job", JOBS)
def test_a_fit_is_checked_once_on_its_own_binaries_and_is_not_changed(job, sources, judged, new_process, monkeypatch):
    first = JOBS[job]()
    assert_checked_alike(sources, judged)
    judged.clear()
    new_process()
    np.testing.assert_array_equal(JOBS[job](), first)
    assert judged == []
    monkeypatch.setenv("CLCLUSTER_SELF_CHECK", "0")
    np.testing.assert_array_equal(JOBS[job](), first)


@pytest.mark.thorough
@pytest.mark.parametrize("job", VARIANTS)
def test_so_are_other_variants(job, sources, judged):
    VARIANTS[job]()
    assert_checked_alike(sources, judged)


@pytest.mark.thorough
@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_so_is_an_m_step_without_doubles(covariance_type, sources, judged):
    with force_profile(fp64=False):
        mixture(covariance_type=covariance_type)
    assert_checked_alike(sources, judged)


@pytest.mark.thorough
@pytest.mark.parametrize("job", ["large som", "mixture", "diagonal", "rbm"])
def test_so_are_a_gpus_kernels(job, sources, judged):
    with force_profile(**GPU):
        (JOBS | VARIANTS)[job]()
    assert_checked_alike(sources, judged)


@pytest.mark.thorough
@pytest.mark.parametrize("job", ON_MATRIX_UNITS)
def test_so_are_those_of_matrix_units_and_each_has_a_workload(job, sources, judged):
    with force_profile(**GPU | {"tensor_cores": "simulated sm_90", "max_group_size": 256}), ExitStack() as stack:
        ON_MATRIX_UNITS[job]()
        assert_checked_alike(sources, judged)
        (session,) = stack.enter_context(open_sessions(None))
        for case, _ in judged:
            if "workload" in vars(type(case)):
                with session.scratch(replace(session.profile, scratch_scale=1e-3)) as scratch, case.pinned():
                    scratch.in_check = True
                    case.workload(scratch)()
                    assert scratch.sources


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("family", "n_features", "apart", "kernel"),
    [("sm_86", 64, 1, "fp16"), ("", 32, 1, "centred"), ("gfx11", 12, 80, "centred")],
)
def test_a_kernel_that_works_about_one_origin_is_checked_up_to_its_limits(family, n_features, apart, kernel, sources):
    model = GaussianMixture(2)
    model.weights_, model.means_ = np.full(2, 0.5), np.outer([0, apart], np.eye(n_features)[0])
    model.precisions_cholesky_ = np.tile(np.eye(n_features), (2, 1, 1))
    with force_profile(**GPU | {"tensor_cores": family and f"simulated {family}", "many_registers": True}):
        model.predict(np.zeros((5, n_features), np.float32))
    checked, used = ({name for name, _ in found} for found in sources)
    assert f"mixture/e_step_{kernel}" in checked & used


@pytest.mark.thorough
def test_the_merging_of_modes_avoids_a_kernel_that_failed(disable, force):
    force(MeanShiftHeuristics, prefilter_min_work=0)
    with force_profile(**GPU):
        right = MeanShift(bandwidth=2, max_iter=0).fit(X).cluster_centers_
    disable("fp16_prefilter")
    with force_profile(**GPU | {"tensor_cores": "simulated gfx11"}), pytest.warns(UserWarning, match="its check"):
        np.testing.assert_array_equal(MeanShift(bandwidth=2, max_iter=0).fit(X).cluster_centers_, right)
    assert len(right) > 256  # fewer are merged without an index


def test_a_planted_wrong_kernel_gives_way_to_its_twin(plant, new_process, monkeypatch):
    right = large_som()
    plant("nearest/approx_argmin", "if (get_group_id(0) == 1) return;")
    monkeypatch.setattr("clcluster.runtime.selfcheck.templates_digest", lambda folder: "planted")
    new_process()
    with pytest.warns(UserWarning, match=r"(?s)nearest-centre search failed its check.*nearest/approx_argmin"):
        np.testing.assert_array_equal(large_som(), right)
    new_process()
    np.testing.assert_array_equal(large_som(), right)


def test_a_planted_wrong_kernel_without_a_right_twin_is_an_error(plant):
    plant("similarity/sssim", "n_steps -= 1;")
    with pytest.raises(DeviceError, match=r"(?s)SSSim score gives wrong results.*Please report.*similarity/sssim"):
        sssim(X[:40])


@pytest.mark.parametrize(
    ("job", "kernel", "stage"),
    [
        ("large som", ("exact_argmin", "approx_argmin"), "nearest-centre search"),
        ("large som", ("sum_by_label", "sum_sorted"), "sum of rows by label"),
        ("mixture", "e_step", "E-step"),
        ("mixture", "scatter", "covariance scatter"),
        ("mean shift", ("kd_shift", "ball_shift"), "mean shift step"),
        ("unfused rbm", "update_weights", "RBM's training step"),
        ("neighbors", "scan_leaves", "search for neighbours"),
        ("umap", "move_points", "UMAP step"),
        ("medians", "scatter_keys", "selection of medians"),
        ("decoding", "decode", "decoding of FCS events"),
    ],
)
def test_no_stage_passes_with_a_kernel_that_does_nothing(job, kernel, stage, disable):
    disable(kernel)
    with pytest.raises(DeviceError, match=f"The {stage} gives wrong results"):
        JOBS[job]()


def test_nor_does_an_rbms_inference(disable):
    disable("activate")
    with pytest.raises(DeviceError, match="The RBM's GEMM gives wrong results"):
        RBM.from_weights(np.ones((8, 16)), np.zeros(16), np.zeros(8)).transform(X > 0)


@pytest.mark.parametrize(
    ("job", "kernel"),
    [("small som", "assign_accumulate"), ("mixture", "m_step"), ("mean shift", "kd_shift"), ("rbm", "fused_steps")],
)
def test_a_twin_gives_the_same_fit(job, kernel, disable, monkeypatch):
    with monkeypatch.context() as unchecked, force_profile(kind="cpu"):
        unchecked.setenv("CLCLUSTER_SELF_CHECK", "0")
        right = JOBS[job]()
    disable(kernel)
    with pytest.warns(UserWarning, match=f"(?s)failed its check.*{kernel}"), force_profile(kind="cpu"):
        np.testing.assert_allclose(JOBS[job](), right, atol=1e-4)
