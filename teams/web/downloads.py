"""These functions show files that an agent wrote, and send them so that no browser runs them."""

import io
import stat
import zipfile
from dataclasses import dataclass
from pathlib import PurePosixPath

from django.http import Http404, HttpResponse
from django.utils.http import content_disposition_header

from sandbox.files import File, Files

PREVIEW_BYTES = 20_000


@dataclass(frozen=True)
class Preview:
    path: str
    size: int
    language: str
    text: str | None  # None for a file that is not text
    cut: bool


def preview(path: str, file: File) -> Preview:
    start = file.content[:PREVIEW_BYTES]
    text = None if b"\0" in start else start.decode(errors="replace")
    size = len(file.content)
    return Preview(path, size, PurePosixPath(path).suffix[1:], text, size > PREVIEW_BYTES)


def zipped(files: Files, name: str) -> HttpResponse:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, file in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | (0o755 if file.executable else 0o644)) << 16
            archive.writestr(entry, file.content, zipfile.ZIP_DEFLATED)
    return attachment(packed.getvalue(), name, "application/zip")


def one_of(files: Files, path: str) -> HttpResponse:
    if path not in files:
        raise Http404
    return attachment(files[path].content, PurePosixPath(path).name, "application/octet-stream")


def attachment(content: bytes, name: str, content_type: str) -> HttpResponse:
    printable = "".join(letter if letter.isprintable() else "_" for letter in name)
    disposition = content_disposition_header(as_attachment=True, filename=printable)
    return HttpResponse(content, content_type, headers={"Content-Disposition": disposition})
