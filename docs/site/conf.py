"""Sphinx's settings for `make docs`. The pages are read from the repository's root, so that their links hold."""

import inspect
import subprocess
from pathlib import Path

from sphinx.application import Sphinx

import abreast

ROOT = Path(__file__).parents[2]
DOXYGEN = ROOT / "build/doxygen"
CONTENTS = {
    "Start": "tutorial concepts questions",
    "Three ways in": "run replay python guide c julia",
    "Finding out why": "profile explain causes",
    "The runtime": "libraries kernels effects batching fusion urgency copies cpu-device",
    "Built on it": "halo covariance",
    "Reference": "site/python site/cpp site/c",
    "The project": "benchmarks architecture ../CONTRIBUTING releasing",
}

project, release = "abreast", abreast.__version__
root_doc = "README"
include_patterns = ["README.md", "CONTRIBUTING.md", "docs/*.md", "docs/site/*.rst"]
extensions = ["breathe", "myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
default_role = "code"
highlight_language = "none"
autodoc_member_order = "bysource"
breathe_projects, breathe_default_project = {"headers": str(DOXYGEN / "xml")}, "headers"
breathe_domain_by_extension = {"h": "c"}
html_theme, html_title = "furo", "abreast"
html_extra_path = ["index.html"]
html_show_copyright = html_copy_source = False


def read_the_headers(_: Sphinx) -> None:
    settings = Path(__file__).with_name("Doxyfile").read_text() + f'OUTPUT_DIRECTORY = "{DOXYGEN}"\n'
    subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=ROOT, check=True)


def python_names() -> str:
    names = sorted((name for name in abreast.__all__ if not name.startswith("_")), key=lambda name: name[0].isupper())
    return "".join(
        f"\n.. autoclass:: abreast.{name}\n   :members:\n"
        if inspect.isclass(getattr(abreast, name))
        else f"\n.. autofunction:: abreast.{name}\n"
        for name in names
    )


def add_lists(_: Sphinx, page: str, source: list[str]) -> None:
    if page == "docs/site/python":
        source[0] += python_names()
    if page == root_doc:
        for caption, pages in CONTENTS.items():
            entries = "".join(f"docs/{each}\n" for each in pages.split())
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n{entries}```\n"


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", read_the_headers)
    app.connect("source-read", add_lists)
