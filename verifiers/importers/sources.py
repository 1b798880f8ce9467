"""This module reads a task's Python source, without running it."""

import ast
import posixpath
import warnings
from collections.abc import Iterable, Iterator, Sequence

from sandbox.files import Files
from verifiers.importers.foreign import text_of


def parsed(files: Files, path: str) -> ast.Module:
    """Parse a file. One that won't parse gives an empty module, as running it will say why."""
    text = text_of(files, path)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def imports(tree: ast.Module) -> Iterator[str]:
    """Yield the imported names: "a" and "a.b" for `from a import b`. Relative ones keep dots."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield module
            yield from (f"{module}{'.' if node.module else ''}{a.name}" for a in node.names)


def reached(files: Files, starts: Iterable[str], roots: Sequence[str]) -> dict[str, ast.Module]:
    """Parse the Python files in `starts`, and those that they import or run in turn."""
    found: dict[str, ast.Module] = {}
    waiting = list(starts)
    while waiting:
        path = waiting.pop()
        if path in found or path not in files or not path.endswith(".py"):
            continue
        found[path] = parsed(files, path)
        for words in argument_lists(found[path]):
            if words[0].startswith("python"):
                waiting += [posixpath.join(posixpath.dirname(path), word) for word in words]
        for name in imports(found[path]):
            for root in (posixpath.dirname(path), *roots):
                stem = posixpath.join(root, *name.lstrip(".").split("."))
                waiting += [f"{stem}.py", f"{stem}/__init__.py"]
    return found


def strings(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def argument_lists(tree: ast.AST) -> Iterator[list[str]]:
    """Yield the strings of each list that may be a command, with "python" for `sys.executable`."""
    for node in ast.walk(tree):
        match node:
            case ast.List(elts=[ast.Constant(value=str()), *_]):
                yield [word for each in node.elts for word in strings(each)]
            case ast.List(elts=[ast.Attribute(attr="executable"), *rest]):
                yield ["python", *(word for each in rest for word in strings(each))]


def with_its_modules(files: Files, program: str) -> Files:
    return {path: files[path] for path in (program, *reached(files, [program], [""]))}
