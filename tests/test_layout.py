"""Rules of the package's layout that neither ruff nor import-linter holds."""

import ast
from collections import Counter

import pytest

from tests.processes import ROOT


@pytest.fixture(scope="module")
def nodes():
    return [node for path in (ROOT / "clcluster").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]


def test_no_two_classes_share_a_name(nodes):
    uses = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert uses["Table"] == 1
    assert [name for name, count in uses.items() if count > 1] == []


def test_no_module_imports_a_private_name_of_another(nodes):
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("clcluster")]
    names = {alias.name for node in imports for alias in node.names}
    assert {name for name in names if name.startswith("_")} == {"__version__"}
