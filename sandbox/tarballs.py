"""This module streams a sandbox's folder to and from compressed tar, following no link.

`tarfile` gives only the format: its own `add` and `extract` go by path, and would follow links.
"""

import gzip
import io
import os
import stat
import tarfile
import zlib
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

from sandbox.files import FilesError, explained, remove
from sandbox.trees import Entry, Tree, unless_replaced

MAGIC = b"\x1f\x8b"  # what such a stream begins with

_CHUNK = 2**16
_PAGE = 4096
_BLOCK = 2**19
_DELETED = "PAT.deleted"  # marks a member that stands for the absence of its path
_HARMLESS_MODES = 0o1777  # the host may be root, and must make no set-user-ID program


def write(
    stream: io.IOBase, root: Path, entries: Iterable[Entry], deleted: Iterable[str] = ()
) -> None:
    """Archive these entries of a survey in order, or raise FilesError.

    Extracting the archive over another tree first removes the paths in `deleted` from that tree.
    """
    first_names: dict[int, str] = {}
    compressor = _Compressor(stream)
    with (
        explained("read", "."),
        closing(Tree(root)) as tree,
        tarfile.open(fileobj=compressor, mode="w|", encoding="utf-8") as archive,
    ):
        for path in deleted:
            member = tarfile.TarInfo(path)
            member.pax_headers = {_DELETED: "1"}
            archive.addfile(member)
        for entry in entries:
            with explained("read", entry.path), unless_replaced():
                _add(archive, tree, entry, first_names)
            _forget_members(archive)
    compressor.finish_block()


def extract(stream: IO[bytes], root: Path) -> None:
    """Extract an archive over `root`, where no command may be running, or raise FilesError."""
    folders = []
    with explained("write", "."):
        root.mkdir(parents=True, exist_ok=True)
    try:
        with (
            closing(Tree(root)) as tree,
            closing(Tree(root)) as originals,
            gzip.GzipFile(mode="rb", fileobj=stream) as compressed,
            tarfile.open(fileobj=compressed, mode="r|", encoding="utf-8") as archive,
        ):
            while member := archive.next():
                with explained("write", member.name):
                    _make(archive, member, tree, originals)
                if member.isdir():
                    folders.append(member)
                _forget_members(archive)
            compressed.read()  # its checksum is at the end
            for member in reversed(folders):  # last, as a folder may shut its owner out
                with explained("write", member.name):
                    _stamp(member, *tree.find(member.name))
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise FilesError("The archive is damaged.") from error


class _Compressor(io.BytesIO):
    """This stream gzips each block separately, and just stores one that would hardly shrink."""

    def __init__(self, stream: io.IOBase) -> None:
        self._stream = stream

    def write(self, data: Any) -> int:
        count = super().write(data)
        if self.tell() >= _BLOCK:
            self.finish_block()
        return count

    def finish_block(self) -> None:
        block = self.getvalue()
        self.seek(0)
        self.truncate()
        sample = b"".join(block[at : at + 1024] for at in range(0, len(block), _BLOCK // 16))
        shrinks = len(zlib.compress(sample, 1)) < 0.9 * len(sample)
        self._stream.write(gzip.compress(block, 1 if shrinks else 0, mtime=0))


def _add(archive: tarfile.TarFile, tree: Tree, entry: Entry, first_names: dict[int, str]) -> None:
    member = tarfile.TarInfo(entry.path)
    member.mode, member.mtime = stat.S_IMODE(entry.mode), entry.modified
    if entry.is_folder:
        member.type = tarfile.DIRTYPE
    elif stat.S_ISLNK(entry.mode):
        member.type, member.linkname = tarfile.SYMTYPE, tree.target(entry.path)
    elif stat.S_ISFIFO(entry.mode):
        member.type = tarfile.FIFOTYPE
    elif entry.inode in first_names:
        member.type, member.linkname = tarfile.LNKTYPE, first_names[entry.inode]
    else:
        with tree.read(entry.path) as file:
            member.size = min(entry.size, os.fstat(file.fileno()).st_size)
            archive.addfile(member, file)
        if entry.names > 1:
            first_names[entry.inode] = entry.path
        return
    archive.addfile(member)


def _make(archive: tarfile.TarFile, member: tarfile.TarInfo, tree: Tree, originals: Tree) -> None:
    if _DELETED in member.pax_headers:
        with unless_replaced():
            _clear(*tree.find(member.name), keep_folder=False)
        return
    folder, name = tree.find(member.name)
    _clear(folder, name, keep_folder=member.isdir())
    if member.isdir():
        with suppress(FileExistsError):
            os.mkdir(name, 0o700, dir_fd=folder)
    elif member.issym():
        os.symlink(member.linkname, name, dir_fd=folder)
    elif member.islnk():
        its_folder, its_name = originals.find(member.linkname)
        os.link(its_name, name, src_dir_fd=its_folder, dst_dir_fd=folder, follow_symlinks=False)
    elif member.isfifo():
        os.mkfifo(name, dir_fd=folder)
        _stamp(member, folder, name)
    elif content := archive.extractfile(member):
        _fill(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), content)
        _stamp(member, folder, name)


def _clear(folder: int, name: str, *, keep_folder: bool) -> None:
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            os.unlink(name, dir_fd=folder)
        elif not keep_folder:
            remove(Path(f"/proc/self/fd/{folder}", name))


def _fill(descriptor: int, content: IO[bytes]) -> None:
    """Write a file with holes for its pages of zeros, so that a sparse file stays sparse."""
    hole = bytes(_PAGE)
    with os.fdopen(descriptor, "wb", buffering=_CHUNK) as file:
        size = written = 0
        while page := content.read(_PAGE):
            if page != hole:
                if written != size:
                    file.seek(size)
                file.write(page)
                written = size + len(page)
            size += len(page)
        file.truncate(size)


def _stamp(member: tarfile.TarInfo, folder: int, name: str) -> None:
    if stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
        raise FilesError("The archive is damaged.")
    os.utime(name, (member.mtime, member.mtime), dir_fd=folder, follow_symlinks=False)
    os.chmod(name, member.mode & _HARMLESS_MODES, dir_fd=folder)


def _forget_members(archive: tarfile.TarFile) -> None:
    """Drop the members' headers, which `tarfile` would otherwise all keep in memory."""
    archive.members.clear()  # type: ignore[attr-defined]
