"""--scheduler gives the files that a run without it gives."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from clcluster.cli import scheduler
from clcluster.io.heuristics import IOHeuristics
from clcluster.summaries.heuristics import SummaryHeuristics
from tests.cli.samples import SPILLOVER, cells, save_csv

pytestmark = pytest.mark.thorough

GROUPS, VALUES = cells((900, 500, 100))
FRAME = pd.DataFrame(150 * np.sinh(VALUES) @ SPILLOVER, columns=["FL1", "FL2", "FL3"])
PREPARED = ["--spillover", "spill.csv", "--arcsinh", "150", "--precision", "double"]


@pytest.fixture
def there(cluster, run, force):
    """Runs the command on the cluster, with files in several parts."""
    force(IOHeuristics, parquet_part_cells=2000)
    force(SummaryHeuristics, host_cells=3000)
    save_csv("spill.csv", SPILLOVER, "FL1,FL2,FL3")
    named = FRAME.assign(kind=GROUPS, cell=[f"c{n}" for n in range(len(FRAME))])
    named.to_parquet("cells.parquet", row_group_size=200)
    return lambda *arguments: run(*arguments, "--scheduler", cluster.scheduler_address)


def assert_same_tables(one, other):
    names = sorted(path.name for path in Path(other).iterdir())
    assert sorted(path.name for path in Path(one).iterdir()) == names
    for name in (name for name in names if name.endswith(".csv")):
        pd.testing.assert_frame_equal(pd.read_csv(f"{one}/{name}"), pd.read_csv(f"{other}/{name}"), atol=2e-6)


@pytest.mark.parametrize(
    "command", [["gmm", "-k", 4], ["som", "--shape", "3x4", "--epochs", 3], ["kmeans", "-k", 4]], ids=lambda one: one[0]
)
def test_a_fit_and_its_model(there, run, command):
    arguments = [*command, "cells.parquet", *PREPARED, "--metaclusters", 3, "--truth", "kind"]
    assert run(*arguments, "-o", "here").status == 0
    outcome = there(*arguments, "-o", "there")
    assert (outcome.status, outcome.err) == (0, "")
    assert "2 workers on" in outcome.out
    assert_same_tables("there", "here")
    assert json.loads(Path("there/run.json").read_text())["truth"]["adjusted_rand_index"] == 1

    assert there("predict", "there", "cells.parquet", "-o", "again").status == 0
    pd.testing.assert_frame_equal(pd.read_csv("again/labels.csv"), pd.read_csv("there/labels.csv"))


@pytest.mark.parametrize("command", [["meanshift", "--bandwidth", 2], ["rbm", "--hidden", 5]], ids=["meanshift", "rbm"])
def test_the_other_models_predict(there, run, command):
    assert run(*command, "cells.parquet", *PREPARED, "--columns", "FL1,FL2,FL3", "-o", "model").status == 0
    assert run("predict", "model", "cells.parquet", "-o", "here").status == 0
    assert there("predict", "model", "cells.parquet", "-o", "there").status == 0
    assert_same_tables("there", "here")


def test_a_study_is_compared(there, run):
    """The last file lacks the marker that is not clustered on."""
    names = [f"{n}.parquet" for n in range(5)]
    for n, name in enumerate(names):
        FRAME[n::5].drop(columns=["FL3"] * (n == 4)).to_parquet(name, row_group_size=100)
    pd.DataFrame({"file": names, "group": list("ababa")}).to_csv("samples.csv", index=False)
    arguments = ["kmeans", "-k", 3, *names, "--arcsinh", 150, "--columns", "FL1,FL2", "--samples", "samples.csv"]
    arguments += ["--compare", "group", "--above", "FL3>2000", "--write-h5ad", "--plot", "--axes", "FL1,FL3"]
    assert (there(*arguments, "-o", "there")[::2], run(*arguments, "-o", "here").status) == ((0, ""), 0)
    assert_same_tables("there", "here")
    assert pd.read_csv("there/medians.csv").median_FL3.isna().tolist() == [False] * 12 + [True] * 3
    assert "cannot gate" in there(*arguments, "--gate", "FL1>0", "-o", "gated").err


def test_a_umap_is_fitted_on_a_worker(there, run):
    arguments = ["kmeans", "-k", 3, "cells.parquet", *PREPARED, "--truth", "kind", "--umap"]
    assert (there(*arguments, "-o", "there").status, run(*arguments, "-o", "here").status) == (0, 0)
    assert_same_tables("there", "here")
    assert list(pd.read_csv("there/labels.csv"))[-2:] == ["umap1", "umap2"]


def test_row_numbers_that_pandas_stored_are_kept(there):
    FRAME.iloc[100::2].to_parquet("some.parquet", row_group_size=200)
    assert there("gmm", "some.parquet", "-k", 3, "-o", "out").status == 0
    assert list(pd.read_csv("out/labels.csv").name) == list(range(100, len(FRAME), 2))


def test_a_folder_is_one_input_in_the_order_of_its_numbers(there):
    dd.from_pandas(FRAME, npartitions=12).to_parquet("parts", compute_kwargs={"scheduler": "sync"})
    Path("parts/_SUCCESS").touch()
    options = ["-k", 3, "--arcsinh", "150", "--columns", "FL3,FL1,FL2", "--plot", "-o", "out"]
    assert there("gmm", "parts", "cells.parquet", *options).status == 0
    labels = pd.read_csv("out/labels.csv").groupby("file")
    assert_allclose(
        *(labels.get_group(name)[["label", "confidence"]] for name in ("parts", "cells.parquet")), atol=2e-6
    )
    assert Path("out/scatter.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["spill.csv"], "spill.csv: --scheduler needs Parquet files"),
        (["absent.parquet"], "No such file"),
        (["-"], "not a pipe"),
        (["cells.parquet", "--transpose"], "cannot transpose"),
        (["cells.parquet", "--drop-margins"], "FCS"),
        (["holed.parquet"], "holed.parquet: row 1401, column 'FL2': the value is missing"),
        (["mixed"], "mixed: 1.parquet: its columns or their types are not those of 0.parquet"),
        (["cells.parquet", "--columns", "FL1,FL2,FL3", "--device", "abacus"], "On the worker"),
    ],
)
def test_a_mistake_is_one_line(there, arguments, message):
    FRAME.assign(FL2=FRAME.FL2.mask(FRAME.index == 1400)).to_parquet("holed.parquet", row_group_size=200)
    Path("mixed").mkdir()
    FRAME.to_parquet("mixed/0.parquet")
    FRAME[["FL2", "FL1", "FL3"]].to_parquet("mixed/1.parquet")
    outcome = there("gmm", *arguments, "-k", 3, "-o", "out")
    assert outcome.status != 0
    assert message in outcome.err.splitlines()[-1]
    assert not Path("out").exists()


def test_a_scheduler_that_has_stopped(run, monkeypatch):
    monkeypatch.setattr(scheduler, "connected", partial(scheduler.connected, timeout=0.2))
    with distributed.LocalCluster(
        n_workers=0, processes=False, protocol="tcp", dashboard_address="127.0.0.1:0"
    ) as stopped:
        address = stopped.scheduler_address
    outcome = run("gmm", "cells.parquet", "-k", 3, "-o", "out", "--scheduler", address)
    assert (outcome.status, len(outcome.err.splitlines())) == (1, 1)
    assert f"no Dask scheduler answers at '{address}'" in outcome.err


@pytest.mark.parametrize("folder", ["parts", "parts/new/results", "link/results"])
def test_results_stay_out_of_an_input_folder(there, folder):
    Path("parts").mkdir()
    Path("link").symlink_to("parts")
    FRAME.to_parquet("parts/0.parquet")
    status, _, err = there("gmm", "parts", "-k", 3, "-o", folder, "--force")
    assert (status, "would become part of the input parts" in err) == (1, True)
    assert [path.name for path in Path("parts").iterdir()] == ["0.parquet"]


def test_a_scheduler_that_stops_during_the_run(tmp_path):
    """In a process of its own, where Dask's log would reach standard error."""
    FRAME.to_parquet(tmp_path / "cells.parquet")
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0") as own:
        address, out = own.scheduler_address, tmp_path / "out"
        arguments = ["som", tmp_path / "cells.parquet", "--epochs", "1000000", "-o", out, "--scheduler", address]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen([sys.executable, "-m", "clcluster", *arguments], **pipes)
        next(line for line in process.stdout if line.startswith("Device"))
    try:
        err = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert err == f"clcluster: error: lost the Dask scheduler at '{address}'; no results were written\n"
    assert (process.returncode, out.exists()) == (1, False)
