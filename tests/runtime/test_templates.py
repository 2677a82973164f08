import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import mako
import pytest
from mako.exceptions import SyntaxException
from mako.lexer import Lexer

from clcluster.runtime import binaries
from clcluster.runtime.source import CachedTemplates
from tests.processes import run_python

BOTH = ["outer", "inner"]


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CLCLUSTER_CACHE_DIR", str(tmp_path / "cache"))
    (root := tmp_path / "installed").mkdir()
    (root / "outer").write_text('<%namespace file="/inner" import="twice"/>é ${twice(n)}', encoding="utf-8")
    (root / "inner").write_text('<%def name="twice(n)">${2 * n}</%def>')
    return root


@pytest.fixture
def compiled(monkeypatch):
    """The name of each template that Mako compiles."""
    found, parse = [], Lexer.parse
    monkeypatch.setattr(Lexer, "parse", lambda lexer: found.append(os.path.basename(lexer.filename)) or parse(lexer))
    return found


def render(root, **values):
    """As in a new process: nothing is in memory."""
    return CachedTemplates(root).get_template("/outer").render(**values)


def test_the_next_process_compiles_no_template_and_is_as_strict(root, compiled):
    assert [render(root, n=1), render(root, n=2)] == ["é 2", "é 4"]
    with pytest.raises(NameError, match="'n' is not defined"):
        render(root)
    assert compiled == BOTH


def test_two_versions_share_the_cache_whatever_their_files_times(root, tmp_path, compiled):
    other = shutil.copytree(root, tmp_path / "other")
    (other / "inner").write_text('<%def name="twice(n)">${3 * n}</%def>')
    os.utime(other / "inner", (0, 0))
    assert [render(folder, n=1) for folder in (root, other, root, other)] == ["é 2", "é 3"] * 2
    assert compiled == [*BOTH, "inner"]


def test_another_mako_compiles_its_own(root, compiled, monkeypatch):
    render(root, n=1)
    monkeypatch.setattr(mako, "__version__", "other")
    render(root, n=1)
    assert compiled == BOTH * 2


@pytest.mark.parametrize("cut_at", ["", "def render_", "__M_END"])
def test_a_module_that_is_cut_short_is_replaced(root, compiled, cut_at):
    render(root, n=1)
    for path in binaries.folder().rglob("*.py"):
        text = path.read_text("utf-8")
        path.write_text(text[: text.rindex(cut_at)] if cut_at else "", "utf-8")
    assert render(root, n=1) == render(root, n=1) == "é 2"
    assert compiled == BOTH * 2


def test_an_unusable_folder_only_costs_a_compilation(root):
    binaries.folder().write_text("a file in the folder's place")
    assert render(root, n=1) == render(root, n=1) == "é 2"


@pytest.mark.parametrize("n_bytes", [0, 500])
def test_a_full_disk_only_costs_a_compilation(root, n_bytes):
    code = f"""
        import resource
        from clcluster.runtime.source import CachedTemplates
        resource.setrlimit(resource.RLIMIT_FSIZE, ({n_bytes}, resource.RLIM_INFINITY))
        assert CachedTemplates({str(root)!r}).get_template("/outer").render(n=1).endswith(" 2")
    """
    run_python(code)
    assert not [path for path in binaries.folder().rglob("*") if path.is_file()]


def test_a_folder_that_is_deleted_is_made_again(root):
    templates = CachedTemplates(root)
    outer = templates.get_template("/outer")
    shutil.rmtree(binaries.folder())
    assert outer.render(n=1) == "é 2"
    assert len(list(binaries.folder().rglob("*.py"))) == 1


def test_threads_compile_each_template_once(root, compiled):
    templates = CachedTemplates(root)
    with ThreadPoolExecutor(8) as threads:
        texts = list(threads.map(lambda n: templates.get_template("/outer").render(n=n), range(32)))
    assert texts == [f"é {2 * n}" for n in range(32)]
    assert compiled == BOTH


def test_a_templates_own_fault_is_reported(root):
    (root / "inner").write_text("% if n:\n")
    with pytest.raises(SyntaxException, match="Unterminated control keyword"):
        render(root, n=1)
