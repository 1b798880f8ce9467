"""Importers turn task folders of OpenEvolve, ShinkaEvolve and CORAL into problem folders.

Nothing in a task's folder is run or imported here. `grading/` does that, in the scorer's sandbox.
"""

import os
from pathlib import Path

from inputs.faults import InputError
from sandbox.files import FilesError, place
from sandbox.protocol import SandboxError
from verifiers.copies import IMPORTED, cached
from verifiers.importers import coral, openevolve, shinka
from verifiers.importers.foreign import Unsupported, read_folder
from verifiers.importers.layout import problem_files
from verifiers.problem import CONFIG_FILE, Problem, load, slug_of

FORMATS = (coral, openevolve, shinka)
# This says what feedback each format gives its agents, by the name in `imported_from`.
FEEDBACK = {each.NAME: each.FEEDBACK for each in FORMATS}


def load_any(folder: Path, cache_dir: Path) -> Problem:
    """Load a folder of any format, converting a task into the cache, or raise InputError."""
    folder = folder.resolve()
    if os.path.lexists(folder / CONFIG_FILE):
        return load(folder)
    peer = next((each for each in FORMATS if os.path.lexists(folder / each.SIGN)), None)
    if peer is None:
        signs = ", ".join(f"{each.SIGN} ({each.NAME})" for each in FORMATS)
        message = f"{folder} is not a problem folder: it has no {CONFIG_FILE}, and none of {signs}"
        raise InputError(message)
    try:
        given = read_folder(folder)
        files = problem_files(peer.read, given, folder.name)
        return cached(
            cache_dir / IMPORTED, files, lambda at: place(at, files), slug_of(folder.name)
        )
    except (Unsupported, FilesError, SandboxError) as error:
        message = f"The {peer.NAME} task in {folder} can't be imported. {error}"
        raise InputError(message) from None
