"""This module records an environment's exact software, in a form that can be published."""

import platform
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

# A record may come from a stranger's export, so none of these can be an option, a path or a URL.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+-]*$")]
Version = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+!-]*$")]
Build = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.+!]+=[A-Za-z0-9_.+]+$")]
HASH = "sha256:[0-9a-f]{64}"
Image = Annotated[str, StringConstraints(pattern=rf"^([\w.:/-]+@{HASH}( id {HASH})?)?$")]


class Packages(BaseModel):
    """This record lists the packages that an environment really holds."""

    model_config = ConfigDict(frozen=True)

    platform: Name
    """The platform has conda's name for it, such as "linux-64"."""
    conda: dict[Name, Build]
    """Each package maps to its `version=build`."""
    pip: dict[Name, Version] = {}
    """pip added these packages. Each replaces any conda package of the same name."""
    image: Image = ""
    """A Docker image is `name@ID`, or `name@DIGEST id ID` if it was pulled, with no registry."""

    def __hash__(self) -> int:
        return hash((frozenset(self.conda.items()), frozenset(self.pip.items()), self.image))

    @property
    def conda_versions(self) -> dict[str, str]:
        return {name: pin.partition("=")[0] for name, pin in self.conda.items()}

    @property
    def versions(self) -> dict[str, str]:
        """Return the version that a command finds of each package, whichever tool installed it."""
        return self.conda_versions | self.pip

    def changes_since(self, earlier: "Packages") -> list[str]:
        """Describe in words each package that was added, removed or changed."""
        was, now = (each.versions | {"the image": each.image} for each in (earlier, self))
        changes = []
        for name in sorted(was.keys() | now.keys()):
            old, new = was.get(name), now.get(name)
            if old and new and old != new:
                changes.append(f"{name} went from {old} to {new}")
            elif old != new:
                changes.append(f"{name} {old or new} was {'removed' if old else 'added'}")
        return changes

    def replace(self, **changes: object) -> "Packages":
        return Packages.model_validate(self.model_dump() | changes)


def this_platform() -> str:
    machine = platform.machine()
    return "linux-64" if machine == "x86_64" else f"linux-{machine}"
