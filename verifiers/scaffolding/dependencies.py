"""This module chooses the packages that a project's tests and benchmark need.

Only declared packages are chosen, and pytest. A stranger may own any other name on PyPI.
"""

import re
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from inputs.faults import some_of
from sandbox.environments import ARCHIVE, REQUIREMENT
from verifiers.importers.needs import WELL_KNOWN
from verifiers.scaffolding.declarations import REQUIRED, Declarations, declared_in
from verifiers.scaffolding.project import Project

MAX_PACKAGES = MAX_LENGTH = 200  # as problem.toml has them

_PYTHONS = ("3.12", "3.13", "3.14", "3.11", "3.10")  # the first is every sandbox's own
_TOOLS = {
    r".*\.c": "gcc",
    r".*\.(cc|cpp|cxx)": "gxx",
    r".*\.rs": "rust",
    r".*\.go": "go",
    r"(.*/)?((GNU)?[Mm]akefile|CMakeLists\.txt)": "make",
    r"(.*/)?CMakeLists\.txt": "cmake",
}
_FOR_TESTING = re.compile(r"(?<![a-z])(test(s|ing)?|bench(marks?)?)(?![a-z])", re.IGNORECASE)
# These lines of a requirements file name the project itself, or are options that add no package.
_NO_PACKAGE = re.compile(r"-(c|i|f|-(?!editable)).*")
_ITSELF = re.compile(r"^(-e|--editable)? *\.{1,2}/?(?=\[|$)")


@dataclass(frozen=True)
class Dependencies:
    conda: list[str]
    pip: list[str]
    left: list[str]  # what the user has to see to


def needed_by(project: Project, commands: Sequence[str]) -> Dependencies:
    """Choose what the project requires, its groups for tests, and what else those tests use."""
    declared = declared_in(project)
    words = project.imported_by_tests() | set(re.findall(r"[\w-]+", " ".join(commands)))
    used = {canonicalize_name(name) for w in words for name in (w, WELL_KNOWN.get(w, w))}
    whole = [REQUIRED, *filter(_FOR_TESTING.search, [*declared.groups, *declared.includes])]
    wanted = list(_in_groups(declared, whole))
    spare = (e for e in _in_groups(declared, list(declared.groups)) if isinstance(e, Requirement))
    wanted += [each for each in spare if _is_used(each, used)]
    wanted += [Requirement("pytest")] if "pytest" in used else []

    chosen: dict[tuple[str, str], str] = {}  # the first mention holds, so that no two conflict
    for each in wanted:
        if isinstance(each, Requirement):
            name = canonicalize_name(each.name)
            if (name, "") not in chosen:
                chosen.setdefault((name, str(each.marker or "")), str(each))
    pip = sorted(chosen.values(), key=str.lower)
    refused = [*dict.fromkeys(e for e in wanted if isinstance(e, str)), *pip[MAX_PACKAGES:]]
    left = [
        f"{name} can't be read. Add its packages to [environment] pip."
        for name in declared.unreadable
    ]
    if refused:
        left.append(
            f"These are declared, and left out: {some_of(refused, 5)}. [environment] pip takes "
            f"up to {MAX_PACKAGES} packages of PyPI, by name."
        )
    tools = [tool for sign, tool in _TOOLS.items() if project.named(sign)]
    return Dependencies([*tools, *_python(declared.python)], pip[:MAX_PACKAGES], left)


def _in_groups(declared: Declarations, groups: list[str]) -> Iterator[Requirement | str]:
    """Yield what these groups and those that they include hold, as text if pip can't be given it.

    The project itself is never among them, or its release would be timed in place of a solution.
    """
    itself, waiting = canonicalize_name(declared.name or "itself"), list(groups)
    for group in waiting:
        more = list(declared.includes.get(group, ()))
        for line in declared.groups.get(group, ()):
            requirement = _parsed(_ITSELF.sub(itself, line))
            if requirement and canonicalize_name(requirement.name) == itself:
                more += sorted(requirement.extras)
            elif not _NO_PACKAGE.fullmatch(line):
                yield requirement or re.sub(r"\w+://\S+", "…", line)[:80]  # it may hold a key
        waiting += [name for name in more if name not in waiting]


def _parsed(line: str) -> Requirement | None:
    with suppress(InvalidRequirement):
        text = str(requirement := Requirement(line))
        if REQUIREMENT.fullmatch(text) and not ARCHIVE.search(text) and len(text) <= MAX_LENGTH:
            return requirement
    return None


def _is_used(requirement: Requirement, used: Set[str]) -> bool:
    name = canonicalize_name(requirement.name)
    if name.startswith("pytest-"):  # the project's settings may count on any plugin
        return "pytest" in used
    return not used.isdisjoint({name, re.sub(r"^py(thon-)?|-py(thon)?$", "", name)})


def _python(required: str) -> list[str]:
    """Return the package of a Python that the project allows, unless the usual one will do."""
    with suppress(InvalidSpecifier):
        allowed = SpecifierSet(required)
        version = next((each for each in _PYTHONS if f"{each}.99" in allowed), _PYTHONS[0])
        return [] if version == _PYTHONS[0] else [f"python={version}"]
    return []
