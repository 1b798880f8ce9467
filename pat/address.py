"""This module works out which server a client talks to, and with which token."""

import json
import os
import re
import socket
import stat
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
    behind_proxy: bool = False  # whether this is the plain port of a server with PAT_PUBLIC_URL

    @property
    def headers(self) -> dict[str, str]:
        """A server behind a proxy redirects a plain request, unless it comes as the proxy's do."""
        as_proxy = {"X-Forwarded-Proto": "https"} if self.behind_proxy else {}
        return {"Authorization": f"Bearer {self.token}", **as_proxy}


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
    from inputs.env_file import Unreadable, variables

    try:
        filed = variables(Path(".env"))
    except Unreadable as error:
        raise Refused(str(error)) from None
    found = {name: (value or "").strip() for name, value in (filed | os.environ).items()}
    its_server = (filed.get("PAT_URL") or "").strip()
    if its_server and its_server != found["PAT_URL"] and "PAT_TOKEN" not in os.environ:
        found.pop("PAT_TOKEN", None)  # It is for the file's server, which has been overruled.
    return {name: value for name, value in found.items() if value}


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
    otherwise = "give Client(url, token), or set PAT_URL and PAT_TOKEN."
    local = _left_by_server(folder)
    if local is None:
        absent = f"No pat server is running with its data in {folder}. Start one with `pat up`."
        raise Unreachable(f"{absent} For another server, {otherwise}")
    if local["machine"] != socket.gethostname():  # as with a cluster's shared home folder
        elsewhere = f"The server of {folder} runs on {local['machine']}, not on this machine."
        raise Unreachable(f"{elsewhere} To reach it, {otherwise}")
    behind_proxy = bool(local["public_url"])
    return Address(local["url"], token or local["token"], direct=True, behind_proxy=behind_proxy)


def _left_by_server(folder: Path) -> dict[str, str] | None:
    """Read the file that `pat_web/local/folder.py` keeps locked while a server has its port."""
    import fcntl

    with suppress(OSError), (folder / "local_token.json").open() as file:
        # pat closes its folder, so in an open one, someone else may have written the address.
        if folder.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            raise Unreachable(
                f"Other users can enter {folder}, so the address in it is not trusted. "
                "If the folder is yours, start `pat up` again, which closes it."
            )
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return dict(json.load(file))
    return None
