"""Cut modules down to the definitions that some names and tests need.

A definition is "reached" if a starting name uses it, directly or through other
definitions. The patches for scikit-fda hold only what is reached.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path


def dotted(path: Path) -> str:
    """Return the name of the module or package at a relative path."""
    return ".".join(path.with_suffix("").parts)


def imports(text: str, package: str) -> list[tuple[ast.ImportFrom, str]]:
    """Return each ``from`` import, with the full name of its module."""
    return [
        (node, resolve_name("." * node.level + (node.module or ""), package))
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.ImportFrom)
    ]


def defined(node: ast.stmt) -> str | None:
    """Return the name that a statement defines, if that is all it does."""
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
    return None


def _of_numpy(node: ast.Attribute) -> bool:
    """Whether an attribute is NumPy's, as in ``np.mean``."""
    return isinstance(node.value, ast.Name) and node.value.id == "np"


class Reach:
    """Finds the definitions that are reached from the starting points.

    Names are followed through the imports. Types are not known, so a method
    counts as reached if any reached code uses an attribute of that name.

    Args:
        texts: The code of each file that may be reached.
    """

    def __init__(self, texts: dict[Path, str]) -> None:
        self._texts = texts
        self._trees = {path: ast.parse(text) for path, text in texts.items()}
        self._paths = {dotted(path): path for path in texts}
        self._names: dict[Path, set[str]] = defaultdict(set)
        self._attributes: set[str] = set()

    def add_name(self, path: Path, name: str) -> None:
        """Start from one name of a module."""
        self._names[path].add(name)

    def add_tests(self, path: Path) -> None:
        """Start from all that a file of tests defines."""
        for node in ast.walk(self._trees[path]):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                self._names[path].add(node.name)
                self._attributes.add(node.name)

    def add_user(self, path: Path, attributes: set[str]) -> None:
        """Start from a file of scikit-fda's, which uses these attributes."""
        self._attributes |= attributes
        for node, module in imports(path.read_text(), dotted(path.parent)):
            for alias in node.names if module in self._paths else ():
                self.add_name(self._paths[module], alias.name)

    def files(self) -> dict[Path, str]:
        """Return the code that is reached, by file."""
        # Follow the names until a round finds nothing new.
        size = -1
        while size != (size := self._size()):
            for path in list(self._names):
                self._follow(path)
        return {path: self._pruned(path) for path in self._names}

    def _size(self) -> int:
        """Count the names and attributes that have been reached so far."""
        return len(self._attributes) + sum(map(len, self._names.values()))

    def _unreached(self, path: Path) -> Iterator[ast.stmt]:
        """Yield a file's definitions and methods that nothing uses so far.

        The annotated fields and special methods of a reached class are kept.
        """
        for node in self._trees[path].body:
            if defined(node) not in {None, *self._names[path]}:
                yield node
            elif isinstance(node, ast.ClassDef):
                for member in node.body:
                    name = defined(member) or "__"
                    is_field = isinstance(member, ast.AnnAssign)
                    is_used = name.startswith("__") or name in self._attributes
                    if not (is_field or is_used):
                        yield member

    def _follow(self, path: Path) -> None:
        """Mark what a file's reached code uses, there and in its imports."""
        names = self._names[path]
        unreached = set(self._unreached(path))
        todo: list[ast.AST] = [self._trees[path]]
        while todo:
            node = todo.pop()
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                names.add(node.id)
            elif isinstance(node, ast.Attribute) and not _of_numpy(node):
                self._attributes.add(node.attr)
            todo += set(ast.iter_child_nodes(node)) - unreached
        for node, module in imports(self._texts[path], dotted(path.parent)):
            for alias in node.names:
                if alias.name not in names:
                    continue
                if module in self._paths:
                    self.add_name(self._paths[module], alias.name)
                elif whole := self._paths.get(f"{module}.{alias.name}"):
                    used = re.findall(
                        rf"\b{alias.name}\.(\w+)", self._texts[path]
                    )
                    self._names[whole].update(used)

    def _pruned(self, path: Path) -> str:
        """Cut the unreached definitions, and the comments above them."""
        lines = self._texts[path].splitlines(keepends=True)
        for node in reversed(list(self._unreached(path))):
            decorators = getattr(node, "decorator_list", [])
            start = min(part.lineno for part in [node, *decorators]) - 1
            while lines[start - 1].lstrip().startswith("#"):
                start -= 1
            del lines[start : node.end_lineno]
        return "".join(lines)
