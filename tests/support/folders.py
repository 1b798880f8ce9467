"""This module describes folders, so that tests can compare them."""

import hashlib
import os
import stat
from pathlib import Path


def described(root):
    """Return each path's kind and mode, its content or target, and a file's number of links."""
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
