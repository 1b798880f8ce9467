"""An environment can be a Docker image. Its folder then tells the backend which one to fetch."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from sandbox.cache import build_once, fingerprint
from sandbox.files import Files, FilesError, pack, place
from sandbox.protocol import SandboxError

NAME, CONTEXT, TOOLS = "image-name", "image-context", "image-tools"
PIN, UNPINNED = "image-pin", "image-unpinned"
BUILD_SECONDS = "image-build-seconds"
DOCKER_FOLDER = "docker"  # in the cache
# This folder of the cache has one for each Dockerfile, named by its SHA-256. They may be deleted.
CONTEXTS = Path("environments", "contexts")
BUILT = "Dockerfile"  # stands for the name in the record of an image that was built from one


def named(name: str, tools: Path) -> Path:
    """Return an environment for a named image. Commands find `tools` after the image's programs."""
    return _describe(tools, name, lambda folder: (folder / NAME).write_text(name))


def built_from(context: Files, tools: Path, seconds: float | None = None) -> Path:
    """Return an environment for a Dockerfile. `context` holds it and all that it may copy."""
    digest = hashlib.sha256(pack(context)).hexdigest()
    copy = Path(CONTEXTS.name, hashlib.sha256(context["Dockerfile"].content).hexdigest(), digest)

    def write(folder: Path) -> None:
        (folder / CONTEXT).symlink_to(".." / copy / "files")
        if seconds:
            (folder / BUILD_SECONDS).write_text(str(seconds))

    try:
        build_once(tools.parent / copy, lambda folder: place(folder / "files", context))
        return _describe(tools, f"{digest} {seconds}" if seconds else digest, write)
    except FilesError as error:
        raise SandboxError(f"The Dockerfile's files can't be copied. {error}") from None


def pinned(environment: Path, recorded: str) -> Path:
    """Return the environment, pinned to the image that `Sandbox.image_of` once gave for it."""

    def write(folder: Path) -> None:
        (folder / PIN).write_text(recorded)
        (folder / UNPINNED).symlink_to(Path("..", environment.name))

    return _describe(tools_of(environment), f"{environment.name} {recorded}", write)


def is_built(recorded: str) -> bool:
    return recorded.startswith(f"{BUILT}@")


def is_image(environment: Path) -> bool:
    return os.path.islink(f"{environment}/{TOOLS}")  # noqa: PTH114  (asked for every command)


def tools_of(environment: Path) -> Path:
    """Return the folder to mount: an image's tools, or else the environment itself."""
    return (environment / TOOLS).resolve() if is_image(environment) else environment


def _describe(tools: Path, identity: str, write: Callable[[Path], object]) -> Path:
    def build(folder: Path) -> None:
        write(folder)
        (folder / TOOLS).symlink_to(Path("..", tools.name))

    return build_once(tools.with_name(f"image-{fingerprint(identity, tools.name)}"), build)
