"""Sphinx configuration."""

from importlib.metadata import version as installed_version

from skfda.datasets import fetch_cran, fetch_ucr

project = "skfda-bandwidth"
author = "the skfda-bandwidth developers"
copyright = f"2026, {author}"
release = installed_version(project)

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
    "sphinxcontrib.bibtex",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
html_theme = "pydata_sphinx_theme"
html_title = project
html_theme_options = {"header_links_before_dropdown": 3}
html_sidebars = {"auto_examples/index": []}
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
bibtex_bibfiles = ["references.bib"]
autodoc_typehints = "none"
napoleon_use_ivar = True

# The examples that download data run only if the data can be had.
DOWNLOADS = {
    "cookie": lambda: fetch_cran("cookie", "ppls", version="2.0.0"),
    "birdchicken": lambda: fetch_ucr("BirdChicken"),
}
left_out = ""
for name, fetch in DOWNLOADS.items():
    try:
        fetch()
    except OSError:
        print(f"The {name} example is not run: its data are out of reach.")
        left_out += f"(?!.*{name})"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "filename_pattern": rf"[/\\]plot_{left_out}",
    "ignore_pattern": "benchmarks",
    "within_subsection_order": "FileNameSortKey",
    "write_computation_times": False,
}
