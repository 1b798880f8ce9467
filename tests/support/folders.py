"""Comparing folders."""

import hashlib
import os
import stat
from pathlib import Path


def described(root):
    """For each path: its kind and mode, its content or target, and a file's count of names."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in [*folders, *files]):
            status, content = path.lstat(), None
            if stat.S_ISLNK(status.st_mode):
                content = os.fsencode(path.readlink())
            elif stat.S_ISREG(status.st_mode):
                content = hashlib.sha256(path.read_bytes()).hexdigest(), status.st_nlink
            found[str(path.relative_to(root))] = stat.filemode(status.st_mode), content
    return found
