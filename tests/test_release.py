"""What users have from the release keeps working: the programs in its manual, and the models that it stored.

The release itself is taken from the repository's history, and run in another process.
"""

import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import clcluster
from tests.io.test_models import output
from tests.processes import ROOT

pytestmark = pytest.mark.release

RELEASE = "c198ec7"
STORE_MODELS = """
import pickle
import clcluster
from tests.io.test_models import ROWS, output, unfitted

for name, model in unfitted().items():
    model.fit(ROWS)
    clcluster.save(model, f"{name}.clcluster")
    with open(f"{name}.pickle", "wb") as file:
        pickle.dump(model, file)
    with open(f"{name}.expected", "wb") as file:
        pickle.dump((clcluster.__file__, ROWS, output(model)), file)
"""


@pytest.fixture
def release(tmp_path):
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=ROOT).returncode:
        pytest.skip("this checkout has no history")
    archive, folder = tmp_path / "release.zip", tmp_path / "release"
    subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, folder)
    return folder


def run_in(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(folder)}
    result = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_examples_in_its_manual_run(release):
    for name in ("clcluster", "benchmarks", "tests/io"):  # the last writes the files that the examples read
        shutil.rmtree(release / name)
        (release / name).symlink_to(ROOT / name)
    run_in(release, "-m", "pytest", "-q", "--noconftest", "tests/test_docs.py::test_examples_run")


def test_its_saved_and_pickled_models_give_its_answers(release):
    run_in(release, "-c", STORE_MODELS)
    stored = sorted(release.glob("*.pickle"))
    assert len(stored) == 6
    for path in stored:
        package, rows, expected = pickle.loads(path.with_suffix(".expected").read_bytes())
        assert package.startswith(str(release))
        for model in (pickle.loads(path.read_bytes()), clcluster.load(path.with_suffix(".clcluster"))):
            np.testing.assert_allclose(output(model, rows), expected, atol=1e-5)
