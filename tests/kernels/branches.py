"""Templates that note which of their branches a rendering takes.

Mako turns a template into Python, and each choice in that Python is a branch here: either outcome of a `% if` or of
`a if b else c`, each key of `{...}[key]`, and the body of each loop, def and file.
"""

import ast
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

from mako.lookup import TemplateLookup
from mako.template import ModuleInfo

from clcluster.rbm import machine
from clcluster.runtime import source

# These outcomes go with a vendor's own instructions, which only its driver builds. The other runs anywhere.
VENDORS_OWN = {
    ("ptx", True),
    ("vendor", True),
    ("not unit.simulated", True),
}


class Branch(NamedTuple):
    file: str
    line: int
    what: str
    number: int
    """Tells apart those of one line."""

    def __str__(self):
        return f"{self.file}:{self.line}: {self.what}"


class _Marker(ast.NodeTransformer):
    """Puts a call of `_take(number)` into each branch."""

    def __init__(self, file, template):
        self.file, self.branches, self.vendors_own = file, [], set()
        self._lines = ModuleInfo.get_module_source_metadata(template.code, full_line_map=True)["full_line_map"]

    def _take(self, node, what):
        line = max(1, self._lines[node.lineno - 1])
        self.branches.append(Branch(self.file, line, what, len(self.branches)))
        return ast.parse(f"_take({len(self.branches) - 1})", mode="eval").body

    def _enter(self, node, body, what):
        """`body` is a list of statements, or an expression."""
        call = self._take(node, what)
        if isinstance(body, list):
            return [ast.Expr(call), *map(self.visit, body)]
        return ast.BoolOp(ast.Or(), [call, self.visit(body)])

    def visit_If(self, node):
        test = ast.unparse(node.test)
        if test.endswith(" is UNDEFINED"):  # Mako's own
            return node
        for field, outcome, parts in (("body", True, test.split(" and ")), ("orelse", False, [test])):
            first = len(self.branches)
            setattr(node, field, self._enter(node, getattr(node, field), f"`{test}` is {str(outcome).lower()}"))
            if " or " not in test and any((part, outcome) in VENDORS_OWN for part in parts):
                self.vendors_own.update(self.branches[first:])
        node.test = self.visit(node.test)
        return node

    visit_IfExp = visit_If

    def visit_For(self, node):
        node.body = self._enter(node, node.body, f"the loop over `{ast.unparse(node.iter)}` is entered")
        node.iter = self.visit(node.iter)
        return node

    def visit_While(self, node):
        node.body = self._enter(node, node.body, f"the loop `while {ast.unparse(node.test)}` is entered")
        return node

    def visit_FunctionDef(self, node):
        if not node.name.startswith("render_"):
            return self.generic_visit(node)
        name = node.name.removeprefix("render_")
        node.body = self._enter(node.body[-1], node.body, "the file is used" if name == "body" else f"`{name}` is used")
        return node

    def visit_Subscript(self, node):
        self.generic_visit(node)
        if isinstance(node.value, ast.Dict):
            keys = [self._take(key, f"`{ast.unparse(node.slice)}` is {ast.unparse(key)}") for key in node.value.keys]
            calls = [ast.unparse(call) for call in keys]
            table = ", ".join(
                f"{ast.unparse(key)}: lambda: {call}" for key, call in zip(node.value.keys, calls, strict=True)
            )
            note = ast.parse(f"{{{table}}}[{ast.unparse(node.slice)}]()", mode="eval").body
            return ast.BoolOp(ast.Or(), [note, node])
        return node


class Templates:
    """Every template under `root`. `taken` gathers the branches that are rendered while `watching`."""

    def __init__(self, root):
        self.required, self.vendors_own, self.taken = set(), set(), set()
        self._lookup, self._by_text = TemplateLookup([str(root)], strict_undefined=True, input_encoding="utf-8"), {}
        for path in [*root.glob("kernels_cl/**/*.*"), *root.glob("templates/**/*.mako")]:
            file = path.relative_to(root).as_posix()
            self._by_text[path.read_text("utf-8")] = self._mark(file, self._lookup.get_template(f"/{file}"))

    def _mark(self, file, template):
        marker = _Marker(file, template)
        tree = ast.fix_missing_locations(marker.visit(ast.parse(template.code)))
        names = vars(template.module)
        names["_take"] = lambda number: self.taken.add(marker.branches[number])
        exec(compile(tree, file, "exec"), names)
        template.callable_ = template.module.render_body
        # A file of defs is used through those alone.
        wanted = {b for b in marker.branches if not (b.what == "the file is used" and template.module._exports)}
        self.required |= wanted - marker.vendors_own
        self.vendors_own |= marker.vendors_own
        return template

    def render(self, *arguments, **values):
        """The text that `source.render` gives, and the branches that it takes."""
        earlier, self.taken = self.taken, set()
        with patch.object(source, "_lookup", lambda: self._lookup):
            text = source.render(*arguments, **values)
        taken, self.taken = self.taken, earlier
        return text, taken

    @contextmanager
    def watching_units(self):
        """Yields a set that gathers the branches of RBM units, whose code is rendered ahead of their kernels."""
        self.taken, compiled = set(), machine._compiled
        with patch.object(machine, "_compiled", lambda text: self._by_text.get(text) or compiled(text)):
            yield self.taken


@cache
def project_templates():
    return Templates(source.source_root())
