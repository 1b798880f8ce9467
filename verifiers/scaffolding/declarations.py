"""This module reads what a Python project declares that it depends on, in the usual files."""

import ast
import configparser
import posixpath
import re
import tomllib
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from verifiers.scaffolding.project import Project

REQUIRED = ""  # the group that the project itself needs
MAX_REQUIREMENTS_FILES = 50

_REQUIREMENTS = r"((test|bench)\w*/)?([\w.-]*requirements[\w.-]*|requirements/[\w.-]+)\.txt"
_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(\S+)")
# A file that is not as its format says gives one of these.
_MALFORMED = (
    ValueError,
    TypeError,
    AttributeError,
    SyntaxError,
    RecursionError,
    configparser.Error,
)


@dataclass
class Declarations:
    """Each group holds requirements as they are written. It may be an extra or a whole file."""

    name: str = ""
    python: str = ""
    groups: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    includes: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unreadable: list[str] = field(default_factory=list)

    def add(self, group: str, entries: str | Iterable[Any]) -> None:
        for entry in entries.splitlines() if isinstance(entries, str) else entries:
            if isinstance(entry, dict):
                self.includes[group].append(str(entry.get("include-group")))
            elif line := re.sub(r"(^|\s)(#|--hash).*", "", entry).strip():
                self.groups[group].append(line)


def declared_in(project: Project) -> Declarations:
    found = Declarations()
    for name, read in _READERS.items():
        try:
            read(project.text(name), found)
        except _MALFORMED:
            found.unreadable.append(name)
    waiting, seen = project.named(_REQUIREMENTS), set[str]()
    while waiting and len(seen) < MAX_REQUIREMENTS_FILES:
        if (name := waiting.pop(0)) not in seen:
            seen.add(name)
            waiting += _requirements_file(name, project.text(name), found)
    found.includes[REQUIRED] += project.named(r"requirements(/(base|common|main|prod\w*))?\.txt")
    return found


def _requirements_file(name: str, text: str, found: Declarations) -> list[str]:
    """Add the file as a group, and return the files that it includes."""
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        if other := _INCLUDE.match(line.strip()):
            path = posixpath.join(posixpath.dirname(name), other[1])
            found.includes[name].append(posixpath.normpath(path))
        else:
            found.add(name, [line])
    return found.includes[name]


def _pyproject(text: str, found: Declarations) -> None:
    settings = tomllib.loads(text)
    project, tools = settings.get("project", {}), settings.get("tool", {})
    poetry = tools.get("poetry", {})
    found.name = str(project.get("name") or poetry.get("name", ""))
    found.python = str(project.get("requires-python", ""))
    found.add(REQUIRED, project.get("dependencies", []))
    hatch = tools.get("hatch", {}).get("envs", {})
    for groups in (
        project.get("optional-dependencies", {}),
        settings.get("dependency-groups", {}),
        tools.get("pdm", {}).get("dev-dependencies", {}),
        {"dev": tools.get("uv", {}).get("dev-dependencies", [])},
        {name: each.get("dependencies", []) for name, each in hatch.items()},
    ):
        for name, entries in groups.items():
            found.add(name, entries)
    _add_table(REQUIRED, poetry.get("dependencies", {}), found)
    _add_table("dev", poetry.get("dev-dependencies", {}), found)
    for name, group in poetry.get("group", {}).items():
        _add_table(name, group.get("dependencies", {}), found)


def _pipfile(text: str, found: Declarations) -> None:
    settings = tomllib.loads(text)
    _add_table(REQUIRED, settings.get("packages", {}), found)
    _add_table("dev", settings.get("dev-packages", {}), found)


def _add_table(group: str, table: dict[str, Any], found: Declarations) -> None:
    """Add the packages of Poetry or Pipenv, each with a version or with a table of details."""
    for name, given in table.items():
        details = given if isinstance(given, dict) else {"version": given}
        extras = f"[{','.join(details['extras'])}]" if details.get("extras") else ""
        source = details.get("git") or details.get("path") or details.get("url")
        wanted = f" @ {source}" if source else _as_pip_writes(details.get("version"))
        if name != "python":
            found.add("optional" if details.get("optional") else group, [name + extras + wanted])


def _as_pip_writes(version: object) -> str:
    if not isinstance(version, str) or version == "*" or "|" in version:
        return ""
    if not (short := re.fullmatch(r"([~^]) *(\d+(?:\.\d+)*)(\w*)", version)):
        return f"=={version}" if version[:1].isdigit() else version
    parts = short[2].split(".")
    # A caret holds the parts up to the first that is not 0, and a tilde holds two.
    held = next((n for n, part in enumerate(parts, 1) if int(part)), len(parts))
    return f">={short[2]}{short[3]},=={'.'.join(parts[: held if short[1] == '^' else 2])}.*"


def _setup_cfg(text: str, found: Declarations) -> None:
    settings = _ini(text)
    found.name = found.name or settings.get("metadata", "name", fallback="")
    found.python = found.python or settings.get("options", "python_requires", fallback="")
    found.add(REQUIRED, settings.get("options", "install_requires", fallback=""))
    found.add("test", settings.get("options", "tests_require", fallback=""))
    if settings.has_section("options.extras_require"):
        for name, entries in settings.items("options.extras_require"):
            found.add(name, entries)


def _tox_ini(text: str, found: Declarations) -> None:
    found.add("tox", _ini(text).get("testenv", "deps", fallback=""))


def _ini(text: str) -> configparser.ConfigParser:
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    settings.read_string(text)
    return settings


def _setup_py(text: str, found: Declarations) -> None:
    """Read the arguments of `setup` that are written out, in place or in a variable."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
    variables, arguments = {}, {}
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                variables[name] = value
            case ast.Call(func=ast.Name(id="setup") | ast.Attribute(attr="setup")):
                for each in node.keywords:
                    with suppress(ValueError):  # it is computed
                        given = variables.get(getattr(each.value, "id", ""), each.value)
                        arguments[each.arg] = ast.literal_eval(given)
    found.name = found.name or str(arguments.get("name", ""))
    found.python = found.python or str(arguments.get("python_requires", ""))
    found.add(REQUIRED, arguments.get("install_requires", []))
    found.add("test", arguments.get("tests_require", []))
    for name, entries in arguments.get("extras_require", {}).items():
        found.add(str(name), entries)


_READERS: dict[str, Callable[[str, Declarations], None]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
    "Pipfile": _pipfile,
    "tox.ini": _tox_ini,
}
