"""Every example in the README and the manual runs as it stands.

A page's blocks run in order, in a folder of their own that holds the files that examples may name. A block or a
command of no known kind fails.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from sklearn.datasets import load_digits

import clcluster
from clcluster.cli import main
from tests.cli.samples import SPILLOVER, cells, save_csv, save_fcs
from tests.processes import ROOT, anywhere

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
NOT_CODE = ("text", "csv", "json")  # what a file or the terminal shows
CANNOT_RUN = {
    r"(pip|sudo apt-get) install ": "installs packages or drivers; tests/install installs this one",
    r"scripts/(test|demo)\b": "sets up an environment; .ci/run runs it",
    r"python -m benchmarks\b(?!.*--help)": "measures for minutes, mostly on a GPU",
}
IN_A_SHELL = r"(.*\| )?clcluster |python -m (clcluster|benchmarks)\b"


def blocks(text):
    """The line, language and text of each block, be it fenced or indented."""
    tokens = MarkdownIt().parse(text)
    return [(t.map[0] + 1, t.info.strip(), t.content) for t in tokens if t.type in ("fence", "code_block")]


def run_examples(text, name):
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


def run_command(command, place):
    words = shlex.split(command, comments=True)
    if not words or any(re.match(pattern, command) for pattern in CANNOT_RUN):
        return
    if words[0] == "clcluster" and not re.search(r"[|<>*$;&]", command):
        assert main(words[1:]) == 0, f"{place}: {command}"
        return
    assert re.match(IN_A_SHELL, command), f"{place}: {command!r} is neither run nor listed in CANNOT_RUN"
    functions = f'python() {{ {shlex.quote(sys.executable)} "$@"; }}; clcluster() {{ python -m clcluster "$@"; }}'
    script = ["bash", "-e", "-o", "pipefail", "-c", f"{functions}\n{command}"]
    assert subprocess.run(script, env=anywhere()).returncode == 0, f"{place}: {command}"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    groups, X = cells((600, 300, 100))
    save_fcs("cells.fcs", X)
    save_fcs("day2.fcs", cells(seed=1)[1], saturated=[0])
    save_csv("spillover.csv", SPILLOVER, "FL1,FL2,FL3")
    Path("gates.csv").write_text("".join(f"population {group}\n" for group in groups))
    save_csv("points.csv", X)
    X[:, :2].tofile("x.bin")
    save_csv("digits.csv", load_digits().data[:200] / 16, ",".join(f"pixel{n}" for n in range(64)))
    counts = np.random.default_rng(0).poisson(np.random.default_rng(1).uniform(20, 500, (3, 12))[groups[:90]])
    save_csv("counts.txt", counts, ",".join(f"s{n}" for n in range(12)), gene=[f"g{n}" for n in range(90)])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run(page):
    run_examples(page.read_text("utf-8"), str(page))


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


def test_the_api_page_names_all_that_is_exported():
    text = (ROOT / "docs" / "reference" / "api.md").read_text("utf-8")
    assert [name for name in clcluster.__all__ if f"[`{name}`]" not in text] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"
