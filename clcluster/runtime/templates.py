"""Mako templates whose compiled form is kept on disk, since compiling them can take longer than a small fit."""

import marshal
import threading
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from types import ModuleType

import mako
from mako.lookup import TemplateCollection
from mako.template import ModuleTemplate, Template

from clcluster.runtime import binaries


class StoredTemplates(TemplateCollection):  # type: ignore[misc]
    """The templates under `root`, each named from there as in "/templates/real.mako"."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._loaded: dict[str, Template] = {}
        self._lock = threading.Lock()  # Mako replaces warnings.showwarning while it compiles

    def get_template(self, uri: str, relativeto: str | None = None) -> Template:
        with self._lock:
            if uri not in self._loaded:
                self._loaded[uri] = self._load(uri)
            return self._loaded[uri]

    def _load(self, uri: str) -> Template:
        text = (self._root / uri.lstrip("/")).read_text(encoding="utf-8")
        key = binaries.key(uri, text, mako.__version__, MAGIC_NUMBER)
        if stored := binaries.load(key):
            module = ModuleType(uri)
            exec(marshal.loads(stored), vars(module))
            return ModuleTemplate(module, template_source=text, lookup=self)
        template = Template(text, uri=uri, lookup=self, strict_undefined=True)
        binaries.store(key, marshal.dumps(compile(template.code, uri, "exec")))
        return template
