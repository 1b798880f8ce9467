"""This module lays out the folder that a post gets in the workspace of an agent that reads it."""

from dataclasses import dataclass

from sandbox.files import File, Files

TEXT_FILE = "post.md"
SPARE_FOLDER = "files"


@dataclass(frozen=True)
class PostFolder:
    """All paths are relative to the post's folder."""

    contents: Files
    file_paths: list[str]  # where the attached files are
    text_path: str


def arrange(solution: Files, files: Files, text: str) -> PostFolder:
    """Put a post's solution, files and text side by side, so that none takes another's place.

    The solution keeps its paths, as the post's stamp is its score. A file that would clash with it
    goes into a spare folder.
    """
    spare = _unused(SPARE_FOLDER, {**solution, **files})
    placed = {
        f"{spare}/{path}" if _clashes(path, file, solution) else path: file
        for path, file in files.items()
    }
    contents = {**placed, **solution}
    text_path = _unused(TEXT_FILE, contents)
    return PostFolder(contents | {text_path: File(text.encode())}, list(placed), text_path)


def _clashes(path: str, file: File, solution: Files) -> bool:
    if path in solution:
        return solution[path].content != file.content
    return any(path.startswith(f"{each}/") or each.startswith(f"{path}/") for each in solution)


def _unused(name: str, files: Files) -> str:
    taken = {path.partition("/")[0] for path in files}
    numbered = (f"{number}-{name}" for number in range(2, len(taken) + 2))
    return next(each for each in (name, *numbered) if each not in taken)
