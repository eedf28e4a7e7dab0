"""Sphinx builds the site from the repository's own Markdown, so the same links work in both places.

From the root: sphinx-build -EW -c docs . site
"""

import shutil
from pathlib import Path

from gpuasm import __version__ as release

project = "gpuasm"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "benchmarks/README.md", "benchmarks/results/*.md"]
exclude_patterns = [".*", "site"]
myst_heading_anchors = 3

default_role = "py:obj"  # `name` in a docstring is code, and a link where the reference has that name
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # most inputs are `Any`, and the docstrings say what they may be
autodoc_preserve_defaults = True
napoleon_use_ivar = True
napoleon_use_param = False  # which keeps parameters that share a description together
smartquotes = False  # the docstrings quote values

html_theme = "furo"
html_title = f"gpuasm {release}"
html_copy_source = html_show_copyright = False

SIDEBAR = {
    "Guides": "guides/switching guides/spreadsheet guides/cells guides/topics guides/duplicates guides/time",
    "Using gpuasm": "inputs kinds clustering command-line scale results constraints updates objectives axioms",
    "Other libraries": "scanpy scikit-learn networkx cugraph",
    "Large graphs": "performance large-graphs dask container",
    "Reference": "api /CHANGELOG architecture gpu /benchmarks/README",
}


def toctree(pages, caption=""):
    entries = "".join(f"{page if page.startswith('/') else f'/docs/{page}'}\n" for page in pages.split())
    return f"\n```{{toctree}}\n:hidden:\n:glob:\n{caption and f':caption: {caption}'}\n\n{entries}```\n"


def add_sidebar(app, page, text):
    """Here and not in the pages, where a reader of the repository would see the directives."""
    if page == root_doc:
        text[0] += "".join(toctree(pages, caption) for caption, pages in SIDEBAR.items())
    elif page == "benchmarks/README":
        text[0] += toctree("/benchmarks/results/*")


def add_front_page(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_sidebar)
    app.connect("build-finished", add_front_page)
