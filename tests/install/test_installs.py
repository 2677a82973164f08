"""The command, installed as a user would install it, far from the checkout."""

import csv
import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

from tests.processes import ROOT

pytestmark = pytest.mark.install

EVENTS = {
    "accuri_c6.fcs": 1589,
    "calibur_B08.fcs": 10000,
    "calibur_E07.fcs": 10000,
    "cytek_24bit.fcs": 23126,
    "cytof_stim.fcs": 15942,
    "diva_mouse_logicle.fcs": 19225,
    "diva_mouse_raw.fcs": 19225,
    "macsquant_offset.fcs": 8129,
}


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def from_wheel(folder):
    """With no option, `build` makes the wheel from the sdist."""
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT, cwd=folder)
    (wheel,) = (folder / "dist").glob("*.whl")
    return wheel


def from_git(folder):
    """A new repository of the working tree, so that this tests what is there now, committed or not."""
    repository = folder / "repository"
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    git = ("git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run(*git, *arguments, cwd=repository)
    return f"git+{repository.as_uri()}"


def driver():
    """Where this environment's driver came with the cpu extra, the new one needs it too."""
    return ["pyopencl[pocl]"] if any(metadata.distributions(name="pocl-binary-distribution")) else []


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(source, id=source.__name__, marks=pytest.mark.xdist_group(source.__name__))
        for source in (from_wheel, from_git)
    ],
)
def installed(request, tmp_path_factory):
    """The bin folder of a new environment with the package, its required dependencies, and nothing else."""
    folder = tmp_path_factory.mktemp("install")
    python = folder / "venv/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv", cwd=folder)
    wanted = [request.param(folder), *driver()]
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *wanted, cwd=folder)
    yield python.parent
    shutil.rmtree(folder)


def labels(folder):
    with (folder / "labels.csv").open(newline="") as file:
        return [row["label"] for row in csv.DictReader(file)]


def test_every_kernel_and_template_is_inside_the_package(installed, tmp_path):
    code = "from clcluster.runtime.source import source_root; print(source_root())"
    package = Path(run(installed / "python", "-c", code, cwd=tmp_path).strip())
    assert package.is_relative_to(installed.parent.resolve())
    assert (package / "py.typed").is_file()
    for pattern in ("kernels_cl/*/*.cl", "templates/*.mako"):
        found, expected = ({path.relative_to(top) for path in top.glob(pattern)} for top in (package, ROOT))
        assert found == expected != set()


def test_gmm_separates_two_blobs(installed, tmp_path):
    rows = np.random.default_rng(0).normal(size=(400, 3)) + np.repeat([0, 20], 200)[:, None]
    np.savetxt(tmp_path / "blobs.csv", rows, delimiter=",", header="a,b,c", comments="")
    run(installed / "clcluster", "gmm", "blobs.csv", "-k", 2, "-o", "out", cwd=tmp_path)
    assert labels(tmp_path / "out") in (["0"] * 200 + ["1"] * 200, ["1"] * 200 + ["0"] * 200)
    run(installed / "clcluster", "predict", "out", "blobs.csv", "-o", "again", cwd=tmp_path)
    assert labels(tmp_path / "again") == labels(tmp_path / "out")


def test_pictures_ask_for_their_extra(installed, tmp_path):
    command = [installed / "clcluster", "gmm", "blobs.csv", "-k", "2", "--plot", "-o", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "plot extra" in done.stderr


def test_the_check_has_its_recordings(installed, tmp_path):
    assert "PASSED" in run(installed / "clcluster", "check", "sssim", cwd=tmp_path)


def test_the_demo_needs_no_other_package(installed, tmp_path):
    assert "The two give the same label to" in run(installed / "clcluster", "demo", cwd=tmp_path)


@pytest.mark.shared
def test_gmm_clusters_every_fcs_file(installed, shared, tmp_path):
    counts = {}
    for path in sorted((shared / "data/cytometry").glob("*.fcs")):
        run(installed / "clcluster", "gmm", path, "-k", 10, "-o", path.stem, cwd=tmp_path)
        found = labels(tmp_path / path.stem)
        assert len(set(found)) > 5, path.name
        counts[path.name] = len(found)
    assert counts == EVENTS
