"""Commit the series to a git repository of scikit-fda, the current folder.

The argument names the file for the BibTeX entries that scikit-fda lacks.
"""

import ast
import inspect
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from reachable import Reach, dotted, imports
from series import NEW_DEPENDENCIES, OPTIONS, PLACES, PLAIN, SERIES, WORDING

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
NEW_PACKAGE = '''"""{title}."""

from typing import TYPE_CHECKING

import lazy_loader as lazy

__getattr__, __dir__, __all__ = lazy.attach(
    __name__,
    submod_attrs={{
    }},
)

if TYPE_CHECKING:
'''

# Our file for each path in scikit-fda.
SOURCES = {
    Path(place) if Path(place).suffix else Path(place, file.name): file
    for pattern, place in PLACES.items()
    for file in ROOT.glob(pattern)
}


# The name in scikit-fda of each module of ours.
MODULES = {
    dotted(source.relative_to(ROOT)): dotted(target)
    for target, source in SOURCES.items()
}
# The short stand-ins in plain/ replace our files at the same paths.
SOURCES |= {
    Path(place): HERE / "plain" / name for name, place in PLAIN.items()
}


def found(pattern: str, paths: Iterable[Path]) -> set[str]:
    """Return all matches in some files."""
    return {m for path in paths for m in re.findall(pattern, path.read_text())}


def classes(folder: Path) -> set[str]:
    """Return the names of the classes in a folder that have several words.

    A name of one word, such as ``Problem``, may occur in ordinary prose.
    """
    return found(r"(?m)^class ([A-Z]\w*[A-Z0-9]\w*)", folder.rglob("*.py"))


def home(module: str, name: str, importer: Path) -> str:
    """Return the module from which a file in scikit-fda imports a name."""
    if module.startswith("skfda_bandwidth"):
        if module not in MODULES:
            sys.exit(f"{importer} needs {module}, which is not in PLACES.")
        return MODULES[module]
    # Under EAGER_IMPORT, the packages that contain the importer are still
    # being imported, and export nothing yet. So find the defining module.
    if (folder := Path(*module.split("."))) in importer.parents:
        text = (folder / "__init__.py").read_text()
        for node, inner in imports(text, module):
            if name in (alias.name for alias in node.names):
                return home(inner, name, importer)
    return module


def relative(module: str, importer: Path) -> str:
    """Return a module's name as scikit-fda writes it: with leading dots."""
    path = Path(*module.split("."))
    for level, parent in enumerate(importer.parents[:-1], 1):
        if path.is_relative_to(parent):
            return "." * level + ".".join(path.relative_to(parent).parts)
    return module


def with_new_imports(source: Path, target: Path) -> str:
    """Return a file of ours, importing from the places in scikit-fda."""
    text = source.read_text()
    lines = text.splitlines(keepends=True)
    nodes = imports(text, ".".join(source.relative_to(ROOT).parent.parts))
    for node, module in sorted(nodes, key=lambda pair: -pair[0].lineno):
        if module.startswith("skfda"):
            lines[node.lineno - 1 : node.end_lineno] = [
                f"{' ' * node.col_offset}from "
                f"{relative(home(module, alias.name, target), target)} "
                f"import {ast.unparse(alias)}\n"
                for alias in node.names
            ]
    return "".join(lines)


def reworded(text: str, unused: set[str]) -> str:
    """Apply `WORDING` to a file's text, and adapt its examples.

    Each pattern that matched is removed from `unused`.
    """
    for pattern, replacement in WORDING.items():
        loose = re.sub(r" (?![+{])", r"\\s+", pattern)
        text, count = re.subn(loose, replacement, text)
        unused -= {pattern} if count else set()

    def examples(match: re.Match[str]) -> str:
        if "from skfda_bandwidth import" in match[0]:  # One of our estimators.
            return ""
        # scikit-fda's doctests print a space in place of a plus sign.
        return re.sub(r"(?m)^( +(?:array\()?\[+)(?=\d)", r"\1 ", match[0])

    return re.sub(r"\n( +)Examples:\n(?:\1 .*\n|\n(?=\1 ))+", examples, text)


def write(files: dict[Path, str]) -> None:
    """Write the files that a patch needs, and the packages around them."""
    for target, text in files.items():
        target.parent.mkdir(exist_ok=True)
        if not (init := target.with_name("__init__.py")).exists():
            add_package(init)
        target.write_text(text)


def add_package(init: Path) -> None:
    """Start a package: a private one is ours, and a public one is lazy."""
    if init in SOURCES:
        init.write_text(SOURCES[init].read_text())
        return
    name = init.parent.name
    title = name.replace("_", " ").capitalize()
    init.write_text(NEW_PACKAGE.format(title=title))
    insert(init.parents[1] / init.name, "submodules=[", f'"{name}",')


def insert(file: Path, opening: str, entry: str) -> None:
    """Put a line in its alphabetical place in a list of ``lazy.attach``."""
    lines = file.read_text().splitlines(keepends=True)
    at = lines.index(f"    {opening}\n") + 1
    entry = f"        {entry}\n"
    while lines[at].startswith(" " * 8) and (
        lines[at][8] != '"' or lines[at] < entry
    ):
        at += 1
    file.write_text("".join([*lines[:at], entry, *lines[at:]]))


def export(module: Path, name: str) -> Path:
    """Make a name public; return the file that does so."""
    init = module.with_name("__init__.py")
    insert(init, "submod_attrs={", f'"{module.stem}": ["{name}"],')
    with init.open("a") as file:
        file.write(f"    from .{module.stem} import {name} as {name}\n")
    return init


def require(files: Iterable[Path]) -> str:
    """Add the packages that these files import to scikit-fda's dependencies.

    Return a paragraph on each new one, for the commit message.
    """
    file = Path("pyproject.toml")
    start, rest = file.read_text().split("\ndependencies = [\n")
    listed, end = rest.split("\n]\n", 1)
    lines = {re.search(r"[\w-]+", x)[0]: x for x in listed.splitlines()}
    used = found(r"(?m)^ *(?:import|from(?= \S+ import)) (\w+)", files)
    used -= {*sys.stdlib_module_names, "skfda", "sklearn"}
    new = sorted({name.replace("_", "-") for name in used} - set(lines))
    lines |= {name: f'\t"{name}",' for name in new}
    listed = "\n".join(lines[name] for name in sorted(lines))
    file.write_text(f"{start}\ndependencies = [\n{listed}\n]\n{end}")
    return "".join(f"\n\n{NEW_DEPENDENCIES[name]}" for name in new)


def restyle(files: list[Path], inits: list[Path]) -> None:
    """Drop unused imports, and lay the code out as scikit-fda does."""
    ruff = sys.executable, "-m", "ruff"
    options = "-q", "--isolated", "--line-length=79", "--no-cache"
    rules = "--select=I,F,D213,D413"
    isort = "--config=lint.isort.combine-as-imports=true"
    run(*ruff, "check", "--fix-only", rules, isort, *options, *files, *inits)
    run(*ruff, "format", *options, *files)
    run(*ruff, "check", "--select=F", *options, *files)


def run(*command: str | Path) -> None:
    """Run a command, and stop if it fails."""
    subprocess.run(command, check=True)


def main(bibliography: Path) -> None:
    """Commit each patch, then check what the new files refer to."""
    if taken := [str(path) for path in SOURCES if path.exists()]:
        sys.exit(f"scikit-fda already has {taken}. Rename them in PLACES.")
    # Step 1: rewrite the imports and the wording of all our files.
    citation = r":footcite[:a-z]*:`([^`]+)`"
    known = found(citation, Path("skfda").rglob("*.py"))
    unused = set(WORDING)
    reach = Reach(
        {
            target: reworded(with_new_imports(source, target), unused)
            for target, source in SOURCES.items()
            if source.name != "__init__.py"
        }
    )
    if unused:
        sys.exit(f"No code matches {unused} any more. Update WORDING.")

    # Step 2: for each patch, write the code that it reaches, and commit.
    for patch in SERIES:
        if patch.edit:
            diff = HERE / "edits" / patch.edit
            run("git", "apply", diff)
            added = "".join(found(r"(?m)^\+ .*\n", [diff]))
            attributes = set(re.findall(r"\.(\w+)", added))
            for name in found(r"(?m)^\+\+\+ b/(.+\.py)", [diff]):
                reach.add_user(Path(name), attributes)
        for module, name in patch.exports:
            reach.add_name(Path(module), name)
        reach.add_tests(Path(patch.tests))
        write(written := reach.files())
        inits = [export(Path(module), name) for module, name in patch.exports]
        restyle(list(written), inits)
        message = inspect.cleandoc(patch.message) + require(written)
        run("git", "add", "--all")
        run("git", "commit", "-q", "-m", message)

    # Step 3: refuse any mention of what scikit-fda does not get.
    absent = classes(ROOT / "skfda_bandwidth") - classes(Path("skfda"))
    absent |= {"manual", "groups", *OPTIONS.split("|")}
    for path in written:
        if left := found(r"\w+", [path]) & absent:
            sys.exit(f"{path} speaks of {left}. Add a line to WORDING.")

    # Step 4: write the references that scikit-fda does not cite yet.
    ours = (ROOT / "docs/references.bib").read_text()
    entries = {m[1]: m[0] for m in re.finditer(r"(?s)@\w+{(.+?),.*?\n}", ours)}
    cited = sorted(found(citation, written) - known)
    bibliography.write_text("".join(f"\n{entries[key]}\n" for key in cited))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
