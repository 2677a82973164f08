import mako
import pytest

from clcluster.runtime import templates
from clcluster.runtime.templates import StoredTemplates


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CLCLUSTER_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "outer").write_text('<%namespace file="/inner" import="twice"/>é ${twice(n)}', encoding="utf-8")
    (tmp_path / "inner").write_text('<%def name="twice(n)">${2 * n}</%def>')
    return tmp_path


@pytest.fixture
def compiled(monkeypatch):
    """The name of each template that Mako compiles."""
    found, original = [], templates.Template

    def template(text, uri, **options):
        found.append(uri)
        return original(text, uri=uri, **options)

    monkeypatch.setattr(templates, "Template", template)
    return found


def render(root, **values):
    """As in a new process: nothing is in memory."""
    return StoredTemplates(root).get_template("/outer").render(**values)


def test_the_next_process_compiles_no_template_and_is_as_strict(root, compiled):
    assert [render(root, n=1), render(root, n=2)] == ["é 2", "é 4"]
    with pytest.raises(NameError, match="'n' is not defined"):
        render(root)
    assert compiled == ["/outer", "/inner"]


def test_an_edited_template_is_compiled_again(root, compiled):
    render(root, n=1)
    (root / "inner").write_text('<%def name="twice(n)">${3 * n}</%def>')
    assert render(root, n=1) == "é 3"
    assert compiled == ["/outer", "/inner", "/inner"]


@pytest.mark.parametrize(("module", "name"), [(mako, "__version__"), (templates, "MAGIC_NUMBER")])
def test_another_mako_or_python_compiles_its_own(root, compiled, monkeypatch, module, name):
    render(root, n=1)
    monkeypatch.setattr(module, name, "other")
    render(root, n=1)
    assert compiled == ["/outer", "/inner"] * 2


def test_a_damaged_template_is_replaced(root, compiled):
    render(root, n=1)
    for path in (root / "cache").iterdir():
        path.write_bytes(path.read_bytes()[:-10])
    assert render(root, n=1) == render(root, n=1) == "é 2"
    assert compiled == ["/outer", "/inner"] * 2


def test_an_unusable_folder_only_costs_a_compilation(root):
    (root / "cache").write_text("a file in the folder's place")
    assert render(root, n=1) == render(root, n=1) == "é 2"
