"""Every example in the README and the manual runs as it stands.

A page's blocks run in order, in a folder of their own that holds the files that examples may name. A tutorial's
folder is empty, as its reader's is. A block or a command of no known kind fails.
"""

import inspect
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import pytest
from markdown_it import MarkdownIt
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

from clcluster.cli import main
from tests.cli.samples import SPILLOVER, cells, save_csv, save_fcs
from tests.processes import ROOT, anywhere
from tests.study.tubes import save_tubes, save_workspace

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.md"))
PUBLIC_MODULES = ["clcluster", *(f"clcluster.{name}" for name in ("cluster", "io", "plot", "rbm", "units", "workflow"))]
NOT_CODE = ("text", "csv", "json")  # what a file or the terminal shows
CANNOT_RUN = {
    r"(pip|sudo apt-get) install ": "installs packages or drivers; tests/install installs this one",
    r"scripts/(test|demo)\b": "sets up an environment; .ci/run runs it",
    r"mkdocs (build|serve)\b": "needs the docs extra; .ci/run builds the site",
    r"python -m benchmarks\b(?!.*--help)": "measures for minutes, mostly on a GPU",
}
IN_A_SHELL = r"(.*\| )?clcluster |python -m (clcluster|benchmarks)\b"


def blocks(text):
    """The line, language and text of each block, be it fenced or indented."""
    tokens = MarkdownIt().parse(text)
    return [(t.map[0] + 1, t.info.strip(), t.content) for t in tokens if t.type in ("fence", "code_block")]


def pictures_of(page):
    return re.findall(r"!\[.*\]\(.*/(.*)\)", page.read_text("utf-8"))


def run_examples(text, name):
    """Returns the variables that the Python blocks leave."""
    names = {"__name__": "__main__"}
    for line, language, code in blocks(text):
        if language == "python":
            exec(compile("\n" * line + code, name, "exec"), names)
        elif language == "sh":
            for command in code.replace("\\\n", " ").splitlines():
                run_command(command, f"{name}:{line}")
        else:
            assert language in NOT_CODE, f"{name}:{line}: a block must be python, sh or one of {NOT_CODE}"
            assert not re.search(r"^(\$ |>>> |clcluster \w+ )", code, re.M), f"{name}:{line}: this is code"
    return names


def run_command(command, place):
    words = shlex.split(command, comments=True)
    if not words or any(re.match(pattern, command) for pattern in CANNOT_RUN):
        return
    if words[0] == "clcluster" and not re.search(r"[|<>*$;&]", command):
        assert main(words[1:]) == 0, f"{place}: {command}"
        return
    if re.fullmatch(r"python examples/\w+\.py", command):
        with patch.object(sys, "path", [str(ROOT / "examples"), *sys.path]):  # as Python itself has it
            runpy.run_path(str(ROOT / words[1]), run_name="__main__")
        return
    assert re.match(IN_A_SHELL, command), f"{place}: {command!r} is neither run nor listed in CANNOT_RUN"
    functions = f'python() {{ {shlex.quote(sys.executable)} "$@"; }}; clcluster() {{ python -m clcluster "$@"; }}'
    script = ["bash", "-e", "-o", "pipefail", "-c", f"{functions}\n{command}"]
    assert subprocess.run(script, env=anywhere()).returncode == 0, f"{place}: {command}"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _files(_own_folder):
    groups, X = cells((600, 300, 100))
    save_fcs("cells.fcs", X)
    save_fcs("day2.fcs", cells(seed=1)[1], saturated=[0])
    save_csv("spillover.csv", SPILLOVER, "FL1,FL2,FL3")
    Path("gates.csv").write_text("".join(f"population {group}\n" for group in groups))
    save_tubes()
    save_workspace("study.wsp")
    Path("names.csv").write_text("label,name\n0,T cells\n1,B cells\n2,T cells\n")
    save_csv("points.csv", X)
    X[:, :2].tofile("x.bin")
    save_csv("digits.csv", load_digits().data[:200] / 16, ",".join(f"pixel{n}" for n in range(64)))
    counts = np.random.default_rng(0).poisson(np.random.default_rng(1).uniform(20, 500, (3, 12))[groups[:90]])
    save_csv("counts.txt", counts, ",".join(f"s{n}" for n in range(12)), gene=[f"g{n}" for n in range(90)])
    Path("traits.csv").write_text("sample,age\n" + "".join(f"s{n},{30 + n}\n" for n in range(12)))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page not in TUTORIALS and blocks(page.read_text("utf-8"))],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_examples_run(page):
    run_examples(page.read_text("utf-8"), str(page))


def six_populations(found, **_):
    assert sorted(found.populations.sizes) == pytest.approx([400, 2800, 4000, 8000, 8800, 16_000], abs=10)


def b_cells_raise_ps6(findings, b_cells, **_):
    first = findings[0]
    assert (first["population"], first["quantity"], first["effect"]) == ("B cells", "pS6", pytest.approx(2.9, abs=0.3))
    assert Path("results/comparison.csv").read_text().splitlines()[1].startswith(f"{b_cells},pS6,")


def three_modules(network, best, **_):
    assert np.mean(network.labels == np.repeat([0, 1, 2, -1], [150, 100, 50, 1700])) > 0.995
    assert (best["module"], best["trait"], best["p_adjusted"] < 1e-10) == ("M0", "tissue=tumour", True)


def four_clouds(labels, **_):
    assert adjusted_rand_score(np.repeat(range(4), 10_000), labels) > 0.99


def three_cultivars(cultivars, labels, search, **_):
    assert adjusted_rand_score(cultivars, labels) > 0.85
    assert search.n_components_ == 3


# What each tutorial tells its reader to expect, as a check of the variables that it leaves.
PROMISES = {
    "cytometry": b_cells_raise_ps6,
    "fcs-file": six_populations,
    "genes": three_modules,
    "pyopencl": four_clouds,
    "scikit-learn": three_cultivars,
}


@pytest.mark.filterwarnings("error::UserWarning", "ignore::pyopencl.CompilerWarning")  # NVIDIA logs every build
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_gives_what_it_promises(page):
    plt.switch_backend("agg")
    PROMISES[page.stem](**run_examples(page.read_text("utf-8"), str(page)))
    plt.close("all")
    assert [path.name for path in Path().glob("*.png")] == pictures_of(page) != []


@pytest.mark.shared
def test_the_cytometry_tutorial_gives_the_same_on_the_real_study(shared):
    plt.switch_backend("agg")
    shutil.copytree(shared / "data/studies/pbmc", "pbmc")
    text = (ROOT / "docs/tutorials/cytometry.md").read_text("utf-8")
    b_cells_raise_ps6(**run_examples(text.replace("python examples/simulate_study.py", ""), "cytometry.md"))
    plt.close("all")


@pytest.mark.parametrize(
    "text",
    [
        "```python\nif __name__ == '__main__':\n    assert False\n```",
        "- item\n\n  ~~~sh\n  clcluster gmm absent.csv \\\n    -k 2 -o out\n  ~~~",
        "```sh\nfalse | clcluster --version\n```",
        "```sh\nmake\n```",
        "```bash\nclcluster devices\n```",
        "```text\n$ clcluster devices\n```",
        "    clcluster devices",
    ],
)
def test_no_example_is_passed_over(text):
    with pytest.raises(AssertionError):
        run_examples(text, "page")


def test_the_api_reference_has_all_that_is_exported_once():
    exported = {getattr(module, name) for module in map(import_module, PUBLIC_MODULES) for name in module.__all__}
    exported -= set(map(import_module, PUBLIC_MODULES))
    text = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/api/*.md"))
    listed = [resolve_name(path) for path in re.findall(r"^::: (\S+)", text, re.M)]
    assert set(listed) == exported
    assert len(listed) == len(exported)

    index = (ROOT / "docs/reference/api/index.md").read_text("utf-8")
    assert [item.__name__ for item in listed if f"`{item.__name__}`" not in index] == []


@pytest.mark.parametrize("module", PUBLIC_MODULES)
def test_the_api_reference_has_text_for_every_name_and_estimator_method(module):
    """The site leaves out whatever has no docstring of its own."""
    module = import_module(module)
    items = [getattr(module, name) for name in module.__all__]
    for estimator in [item for item in items if hasattr(item, "fit")]:
        items += [method for name, method in inspect.getmembers(estimator, inspect.isroutine) if name[0] != "_"]
    assert [item for item in items if not item.__doc__] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"
