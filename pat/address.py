"""This module works out which server a client talks to, and with which token."""

import io
import json
import os
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from pat.errors import Refused, Unreachable

LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)
    direct: bool  # whether to pass by any proxy that the environment names


def locator(url: str | None, token: str | None) -> Callable[[], Address]:
    """Return a function that gives the address. The local one changes when its server restarts.

    A token that the caller did not give goes only to the server that it was set or made for.
    """
    settings = _settings()
    preset = settings.get("PAT_URL")
    if url is None or (preset and _plain(url) == _plain(preset)):
        url = preset
        token = settings.get("PAT_TOKEN") if token is None else token
    elif token is None and not preset:
        token = settings.get("PAT_TOKEN")
    token = None if token is None else _sendable(token)
    folder = _data_folder(settings)
    if url is None:
        return lambda: _local(folder, token)
    url = _plain(url)
    if token:
        given = Address(url, token, direct=urlsplit(url).hostname in LOOPBACK)
        return lambda: given
    if _is_local(url, folder):
        return lambda: _local(folder, None)
    raise Refused(
        f"{url} needs a token. Give Client(url, token), or set PAT_URL and PAT_TOKEN. "
        "`pat token` and the account page make one.",
        status=401,
    )


def _settings() -> dict[str, str]:
    """Read the environment and `.env` as the `pat` command does, but change neither."""
    import dotenv

    try:
        raw = Path(".env").read_bytes() if Path(".env").is_file() else b""
        text = raw.decode(json.detect_encoding(raw), errors="surrogateescape")
    except (OSError, ValueError) as error:
        raise Refused(f"{Path('.env').absolute()} can't be read: {error}.") from None
    found = dotenv.dotenv_values(stream=io.StringIO(text, newline=None)) | os.environ
    return {name: value.strip() for name, value in found.items() if value and value.strip()}


def _data_folder(settings: dict[str, str]) -> Path:
    import platformdirs

    folder = settings.get("PAT_DATA_DIR") or platformdirs.user_data_dir("pat")
    return Path(folder).expanduser().resolve()


def _plain(url: str) -> str:
    plain = url.strip().rstrip("/").removesuffix("/api")
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~%-]*)?", plain):
        # The value stays out of the message, as it may be a token or hold a password.
        raise Refused("The server's URL must be like https://pat.example.org or http://host:8765.")
    return plain


def _sendable(token: str) -> str:
    if not re.fullmatch(r"[!-~]{1,1000}", token.strip()):
        raise Refused("The token must be one word, as `pat token` prints it.", status=401)
    return token.strip()


def _is_local(url: str, folder: Path) -> bool:
    try:
        return _local(folder, None).url in (url, url.replace("//localhost:", "//127.0.0.1:"))
    except Unreachable:
        return False


def _local(folder: Path, token: str | None) -> Address:
    """Read what `pat_web/local/folder.py` writes while a server runs."""
    import fcntl

    try:
        with (folder / "locks" / "host").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:  # The server holds it, so its files are not left from a crash.
        with suppress(OSError, ValueError):
            # In this order, a restart in between can't pair a new token with an old address.
            local = json.loads((folder / "local_token.json").read_bytes())
            url = json.loads((folder / "server.json").read_bytes())["url"]
            if local["machine"] != socket.gethostname():  # as with a cluster's shared home folder
                raise Unreachable(
                    f"The server of {folder} runs on {local['machine']}, not on this machine. "
                    "Give Client(url, token), or set PAT_URL and PAT_TOKEN."
                ) from None
            if url:
                return Address(url, token or local["token"], direct=True)
    except OSError:
        pass
    raise Unreachable(
        f"No pat server is running with its data in {folder}. Start one with `pat up`. "
        "For another server, give Client(url, token), or set PAT_URL and PAT_TOKEN."
    )
