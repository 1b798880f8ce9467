"""This module saves a submission's files, without replacing any of the caller's."""

import base64
import secrets
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from pat.errors import Refused


def save(files: Iterable[Mapping[str, Any]], folder: Path) -> None:
    """Make the folder, whole or not at all. One that holds these very files is left as it is."""
    by_path = {_inside(each["path"]): each for each in files}
    if folder.is_dir() and any(folder.iterdir()):
        if all(_holds(folder / path, _content(each)) for path, each in by_path.items()):
            return
        raise FileExistsError(f"{folder} holds other files, so nothing was written.")
    folder = folder.resolve()
    draft = folder.with_name(f".pat-{secrets.token_hex(8)}.part")
    draft.mkdir(parents=True)
    try:
        for path, each in by_path.items():
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            (draft / path).touch(0o777 if each["executable"] else 0o666)
            (draft / path).write_bytes(_content(each))
        if folder.is_dir():  # Replacing it would strand whoever works in it.
            for entry in list(draft.iterdir()):
                entry.rename(folder / entry.name)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _inside(path: str) -> PurePosixPath:
    if {"", ".", ".."} & set(path.split("/")):
        raise Refused(f"The file {path!r} would lie outside the folder, so nothing was written.")
    return PurePosixPath(path)


def _content(file: Mapping[str, Any]) -> bytes:
    text: str = file["content"]
    return base64.b64decode(text) if file["encoding"] == "base64" else text.encode()


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
