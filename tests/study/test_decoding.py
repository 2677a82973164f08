"""FCS events that a device decodes, compensates, gates and transforms, beside plain NumPy in double precision."""

import gc
import gzip
import os
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest

import clcluster
from clcluster import SOM, GaussianMixture, KMeans, MeanShift, io, workflow
from clcluster.io.fcs.stored import FileBytes
from clcluster.io.heuristics import IOHeuristics
from clcluster.runtime import Session, force_profile, open_sessions
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.shards import encoded
from clcluster.workflow.decoding.rows import StudyRows
from clcluster.workflow.gating.events import KNOTS, Axis
from clcluster.workflow.gating.regions import Box, Combination, Ellipsoid, Gate, Polygon
from clcluster.workflow.heuristics import WorkflowHeuristics
from tests.io.fcs_files import fcs_bytes, integer_keywords, pack_integers
from tests.processes import run_on_two_devices
from tests.study import tubes

CHANNELS = ["FL1-A", "FL2-A", "FL3-A"]
ANY_DEVICE = pytest.mark.parametrize("lacking", [{}, {"fp64": False}], ids=["", "no doubles"])


@pytest.fixture(autouse=True)
def _on_device(force, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    force(WorkflowHeuristics, device_min_bytes=0)
    force(IOHeuristics, mapped_window_bytes=5000)
    force(RuntimeHeuristics, max_piece_bytes=20_000)


def on_host():
    return WorkflowHeuristics.force(device_min_bytes=1 << 60)


def save(values, name="a.fcs", keywords=None, **options):
    Path(name).write_bytes(fcs_bytes(values, CHANNELS, keywords, **options))
    return name


def read(*given, **options):
    study = workflow.read_study(*given, **options)
    assert isinstance(study.rows, StudyRows)
    return study


def floats(n_events=1300):
    return np.random.default_rng(0).lognormal(6, 2, (n_events, 3)).astype(np.float32)


def save_every_format(n_events):
    """One file for each way to store a value, and the linear values that it stands for."""
    rng, each = np.random.default_rng(0), {"$P1G": 8, "$P3G": 0.1}
    real, whole = rng.normal(0, 1e4, (n_events, 3)), rng.integers(1 << 16, size=(n_events, 3))
    doubles = {"$DATATYPE": "D", "$BYTEORD": "4,3,2,1"} | {f"$P{n}B": 64 for n in (1, 2, 3)}
    yield save(real, "d.fcs", doubles, body=real.astype(">f8").tobytes()), real
    shuffled = real.astype("<f4").view(np.uint8).reshape(-1, 4)[:, [2, 3, 0, 1]].tobytes()
    yield save(real, "f.fcs", {"$BYTEORD": "3,4,1,2", **each}, body=shuffled), real.astype("f4") / [8, 1, 0.1]
    # Flags above a logarithmic channel's ten bits, a width of three bytes, and eight; no event is aligned.
    keywords = integer_keywords([2, 3, 8]) | {"$P1R": 1024, "$P1E": "4,1", "$P3G": 4}
    linear = np.c_[10 ** (whole[:, 0] % 1024 / 256), whole[:, 1], whole[:, 2] / 4]
    yield save(whole, "i.fcs", keywords, body=pack_integers(whole, [2, 3, 8])), linear


def check_formats(n_events):
    for name, linear in save_every_format(n_events):
        np.testing.assert_allclose(read(name, columns=CHANNELS, arcsinh=5).values, np.arcsinh(linear / 5), rtol=6e-7)


@ANY_DEVICE
def test_every_format(lacking):
    with force_profile(**lacking):
        check_formats(1300)


def test_arcsinh_keeps_its_digits_at_any_size():
    sizes = 10 ** np.random.default_rng(0).uniform(-30, 37, (3000, 3))
    values = (sizes * [1, -1, 1]).astype(np.float32)
    values[:2, 2] = 0, np.nan
    found = read(save(values), columns=CHANNELS, arcsinh=0.5, allow_missing=True).values
    np.testing.assert_allclose(found, np.arcsinh(2 * values.astype(float)), rtol=6e-7)


def check_compensation(n_events, has_doubles):
    """Dim dyes lie under the spill of one that is ten thousand times as bright."""
    rng, matrix = np.random.default_rng(0), np.array([[1, 0.6, 0.1], [0.02, 1, 0.3], [0, 0.05, 1]])
    stored = (np.c_[rng.uniform(1e5, 2.6e5, n_events), rng.normal(0, 20, (n_events, 2))] @ matrix).astype(np.float32)
    linear, spillover = stored @ np.linalg.inv(matrix), io.Spillover(CHANNELS, matrix)
    rounding = 0 if has_doubles else 2.6e5 * 2**-23  # that of the stored values themselves
    found = read(save(stored), columns=CHANNELS[::-1], spillover=spillover, arcsinh={"*": 150, "FL2-A": None}).values
    np.testing.assert_allclose(found[:, 1], linear[:, 1], rtol=1e-7, atol=rounding + 1e-9)
    np.testing.assert_allclose(found[:, [2, 0]], np.arcsinh(linear[:, [0, 2]] / 150), rtol=6e-7, atol=rounding / 150)
    scale = io.Logicle(width=1)
    found = read("a.fcs", columns=CHANNELS, spillover=spillover, logicle=scale).values
    np.testing.assert_allclose(found, scale.forward(linear), atol=2e-6 + rounding / 100)


@ANY_DEVICE
def test_compensation_and_logicle(lacking, has_doubles):
    with force_profile(**lacking):
        check_compensation(1300, has_doubles and not lacking)


def check_gates(n_events):
    """On whole numbers, many events lie exactly on a limit or an edge."""
    whole = np.random.default_rng(0).integers(32, size=(n_events, 3))
    whole[0, 0] = 16
    keywords = integer_keywords([2, 2, 2]) | {"$P1R": 32, "$P1E": "4,1", "$P2R": 32, "$P3G": 10}
    name = save(whole, keywords=keywords, body=pack_integers(whole, [2, 2, 2]))
    x, y, z = (Axis(channel) for channel in CHANNELS)
    with np.errstate(all="ignore"):
        logarithm = Axis("FL2-A", scale=np.log10(KNOTS))
    spilt, ratio = Axis("FL2-A", (CHANNELS[:2], np.array([-0.011, 1]))), Axis("FL1-A", over=(y, 2, 1, 3))
    regions = [
        Polygon([y, y], np.array([[3.0, 3], [20, 3], [20, 20]])),
        Ellipsoid([y, z], np.array([9.0, 1]), np.array([[90, 2], [2, 1.1]])),
        Combination("none", [Box([logarithm], [0.5], [1.2]), Box([spilt, ratio], [5.01, 0.11], [np.inf, 7.7])]),
        Box([x, z], [100, 1], [np.inf, 2]),
    ]
    steps = [{"gate": gate} for gate in ("FL1-A > 100", *(Gate("gate", region) for region in regions))]
    for options in (*steps, {"drop_margins": True}):
        with on_host():
            wanted = workflow.read_study(name, columns=CHANNELS, arcsinh=5, **options)
        found = read(name, columns=CHANNELS, arcsinh=5, **options)
        assert 0 < wanted.dropped.sum() < n_events
        np.testing.assert_array_equal(found.dropped, wanted.dropped)
        np.testing.assert_allclose(found.values, wanted.values, rtol=6e-7)


@pytest.mark.doubles
@pytest.mark.parametrize("gate", ["FL1-A > 10", "FL1-A >= 10"])
def test_a_quotient_of_floats_meets_a_gate_as_on_the_host(gate):
    """In single precision 1 / 0.1 is 10, and in double a little less."""
    name = save(np.random.default_rng(0).integers(4, size=(70, 3)), keywords={"$P1G": 0.1})
    with on_host():
        wanted = workflow.read_study(name, columns=CHANNELS, gate=gate)
    np.testing.assert_array_equal(read(name, columns=CHANNELS, gate=gate).dropped, wanted.dropped)


@ANY_DEVICE
def test_every_kind_of_gate_keeps_the_hosts_events(lacking):
    with force_profile(**lacking):
        check_gates(1300)


def whole_job(**options):
    found = tubes.clustered(above="CD69 > 1500", **options).with_comparison("group", "mouse")
    return found, found.tables()


def assert_same_tables(found, wanted):
    assert found.keys() == wanted.keys()
    for name in found.keys() - {"comparison"}:  # whose ties may be in another order
        for ours, theirs in zip(found[name].columns, wanted[name].columns, strict=True):
            if isinstance(theirs[0].as_py(), float):
                np.testing.assert_allclose(ours.to_numpy(), theirs.to_numpy(), rtol=1e-4, atol=1e-5)
            else:
                assert ours.equals(theirs)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("limit", [None, "300KB"], ids=["held", "streamed"])
def test_a_whole_study_gives_the_hosts_tables(kinds, limit):
    with on_host():
        _, wanted = whole_job()
    with clcluster.context(memory_limit=limit):
        found, tables = whole_job()
    assert isinstance(found.study.other_rows, StudyRows)
    assert_same_tables(tables, wanted)


def check_two_devices(platform):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        tubes.save_tubes()
        _, wanted = whole_job()
        with WorkflowHeuristics.force(device_min_bytes=0), clcluster.context([f"{platform}:0", f"{platform}:1"]):
            found, tables = whole_job()
            with open_sessions(None) as sessions:
                assert all(found.study.rows in session.cache.kept_rows for session in sessions)
        assert_same_tables(tables, wanted)


@pytest.mark.thorough
def test_the_rows_spread_over_two_devices(pocl):
    run_on_two_devices(check_two_devices, pocl)


def test_the_rows_cross_once_and_leave_with_their_study(monkeypatch, session):
    names, sent, fetch = [save(floats(3000), f"{name}.fcs") for name in "ab"], [], encoded.EncodedPiece.__array__
    monkeypatch.setattr(encoded.EncodedPiece, "__array__", lambda one, *more, **_: sent.append(len(one)) or fetch(one))
    study = read(names, arcsinh=150)
    for model in SOM((2, 2)), GaussianMixture(2), KMeans(2):
        study.cluster(model).write("out", force=True, plot=isinstance(model, KMeans))
    assert sum(sent) == 6000
    assert "values" not in vars(study)
    assert len(session.cache.kept_rows) == 1
    del study
    gc.collect()
    assert len(session.cache.kept_rows) == 0


@pytest.mark.parametrize(
    "model",
    [SOM((2, 2), metric="cosine"), MeanShift(bandwidth=2), GaussianMixture(2, random_state=0, precision="double")],
    ids=["cosine", "mean shift", "double"],
)
def test_models_that_load_the_rows_in_their_own_way(model):
    study = read(save(floats(300)), arcsinh=150)
    np.testing.assert_array_equal(study.cluster(model).labels, model.fit_predict(study.values))


def test_a_table_a_gzipped_file_and_the_command_get_the_same_digits(run):
    name, model = save(floats()), GaussianMixture(3, random_state=0)
    Path("b.fcs.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    assert run("gmm", name, "-k", 3, "-o", "out").status == 0
    wanted, table = clcluster.load("out/model.clcluster"), clcluster.read_table(name)
    np.testing.assert_array_equal(read("b.fcs.gz").values, read(name).values)
    np.testing.assert_array_equal(workflow.read_study(table).values, read(name).values)
    np.testing.assert_array_equal(wanted.predict(table), read(name).cluster(model).labels)


@pytest.mark.parametrize("sign", [">", ">="])
def test_an_event_on_a_threshold_is_counted_by_its_sign(sign):
    values = np.random.default_rng(0).integers(1000, 1040, (600, 3))
    study = read(save(values), arcsinh=150, above=[f"FL1-A {sign} {level}" for level in range(1000, 1040)])
    wanted = [np.sum(values[:, 0] > level - (sign == ">=")) for level in range(1000, 1040)]
    assert study.cluster(KMeans(1)).measures.n_above.ravel().tolist() == wanted


def test_a_marker_that_a_file_lacks_has_no_median():
    Path("b.fcs").write_bytes(fcs_bytes(floats()[:, :2], CHANNELS[:2]))
    study = read([save(floats()), "b.fcs"], columns=CHANNELS[:2], arcsinh=150)
    medians = study.cluster(KMeans(1)).medians()["median_FL3-A"].to_pylist()
    assert medians == [pytest.approx(np.arcsinh(np.median(floats()[:, 2]) / 150)), None]


@pytest.mark.parametrize("limit", [None, "300KB"], ids=["held", "streamed"])
@pytest.mark.parametrize(
    ("value", "options", "fault"),
    [
        (np.nan, {"gate": "FL1-A > 5"}, "missing"),
        (np.inf, {"allow_missing": True}, "infinite"),
        (np.nan, {"allow_missing": True, "spillover": io.Spillover(CHANNELS, np.eye(3) + 1e-9)}, "missing"),
    ],
)
def test_a_bad_value_is_named_by_its_file_and_event(value, options, fault, limit, monkeypatch):
    monkeypatch.setattr("clcluster.io.table._SAMPLED_CELLS", 1)  # so that only the device meets it
    values = floats(20_000)
    values[19_003] = 9, value, 9
    names = save(floats()), save(values, "b.fcs")
    with (
        clcluster.context(memory_limit=limit),
        pytest.raises(ValueError, match=f"^b.fcs: event 19004, .*FL2-A.*{fault}"),
    ):
        workflow.read_study(names, arcsinh=150, **options)


def test_a_file_that_changes_is_not_mixed_with_what_it_was():
    study = read(save(floats()), arcsinh=150)
    save(floats(1000))
    with pytest.raises(ValueError, match=r"a\.fcs has changed since it was read"):
        study.cluster(KMeans(2))


def test_digits_that_single_precision_lacks_are_kept():
    whole = (1 << 31) + np.random.default_rng(0).integers(100, size=(200, 3))
    name = save(whole, keywords=integer_keywords([4, 4, 4]), body=pack_integers(whole, [4, 4, 4]))
    np.testing.assert_array_equal(workflow.read_study(name, columns=CHANNELS, arcsinh=None).values, whole)


def test_what_kernels_cannot_hold_sends_the_whole_study_to_numpy():
    whole = np.random.default_rng(0).integers(1 << 18, size=(200, 3))
    wide, body = integer_keywords([4, 4, 4]), pack_integers(whole, [4, 4, 4])
    names = save(floats()), save(whole, "log.fcs", wide | {"$P1R": 1 << 18, "$P1E": "4,1"}, body=body)
    with on_host():
        wanted = workflow.read_study(names, columns=CHANNELS, arcsinh=5, gate="FL2-A > 9")
    found = workflow.read_study(names, columns=CHANNELS, arcsinh=5, gate="FL2-A > 9")
    np.testing.assert_array_equal(found.values, wanted.values)

    whole[:, 2] = (1 << 31) + whole[:, 2] % 100
    name = save(whole, keywords=wide, body=pack_integers(whole, [4, 4, 4]))
    found = workflow.read_study(name, columns=CHANNELS[:2], arcsinh={"*": 5, "FL3-A": None}, above="FL3-A > 2147483700")
    assert found.cluster(KMeans(1)).measures.n_above.sum() == np.sum(whole[:, 2] > 2147483700)


def test_a_study_outlives_changes_to_what_it_was_read_from():
    table = clcluster.read_table(name := save(floats()))
    of_table, of_file = workflow.read_study(table, arcsinh=150), read(name, arcsinh=150)
    wanted, stored = of_file.values, pickle.dumps(of_file)
    table.values[:] = 0
    Path(name).unlink()
    np.testing.assert_array_equal(of_table.rows, wanted)
    np.testing.assert_array_equal(pickle.loads(stored).rows, wanted)
    with pytest.raises(ValueError, match="read-only"):
        wanted[0] = 0


@pytest.mark.parametrize("key", [7, -1, [-2, 3], np.arange(1300) % 3 == 0, (5, 1), (slice(9), [2, 0])])
def test_a_studys_rows_are_indexed_as_an_array_is(key):
    study = read(save(floats()), arcsinh=150)
    np.testing.assert_allclose(study.rows[key], study.values[key], rtol=6e-7, strict=True)


def test_a_table_is_prepared_by_the_estimators_own_device(session, monkeypatch):
    table, device = clcluster.read_table(save(floats())), session.device
    monkeypatch.setenv("CLCLUSTER_DEVICE", "no such device")
    assert KMeans(2, device=device).fit(table).predict(table).shape == (1300,)


def test_a_missing_value_of_a_marker_that_is_not_clustered_stays_missing(monkeypatch):
    monkeypatch.setattr("clcluster.io.table._SAMPLED_CELLS", 3000)
    matrix = np.array([[1, 0, 0], [0, 1, 0.1], [0, 0.2, 1]])
    values = floats(20_000) @ matrix
    values[19_003, 2] = np.nan
    options = {"columns": CHANNELS[:1], "arcsinh": 150, "spillover": io.Spillover(CHANNELS, matrix)}
    found = read(save(values), above="FL1-A > 5", **options).other_values
    assert np.argwhere(np.isnan(found)).tolist() == [[19_003, 0], [19_003, 1]]


def test_a_small_study_builds_no_kernel(monkeypatch):
    monkeypatch.setattr(Session, "kernel", pytest.fail)
    with WorkflowHeuristics.force(device_min_bytes=WorkflowHeuristics().device_min_bytes):
        assert type(workflow.read_study(save(floats()), gate="FL1-A > 9").rows) is np.ndarray


@pytest.mark.parametrize("rows", [slice(3, 900), slice(None, None, 7), slice(0), np.array([999, 0, 500, 0])])
def test_events_are_picked_from_a_file_as_from_an_array(rows):
    stored = np.random.default_rng(0).integers(256, size=(1000, 13), dtype=np.uint8)
    Path("bytes").write_bytes(b"start" + stored.tobytes())
    np.testing.assert_array_equal(FileBytes.of(Path("bytes"), 5, stored.shape)[rows], stored[rows])
