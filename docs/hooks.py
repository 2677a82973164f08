"""MkDocs hooks that add the pages at the top of the checkout to the site.

Links are written for a reader of the repository, where those pages lie one folder above the others.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
TOP_PAGES = [page for page in ROOT.glob("*.md") if page.name != "README.md"]


def on_files(files, config):
    for page in TOP_PAGES:
        files.append(File.generated(config, page.name, content=page.read_text("utf-8").replace("](docs/", "](")))
    return files


def on_page_markdown(markdown, **_):
    names = "|".join(re.escape(page.name) for page in TOP_PAGES)
    return re.sub(rf"\.\./(?=(?:{names})[)#])", "", markdown)
