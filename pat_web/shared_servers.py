"""This module stores how other machines reach the private servers, in the data folder."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pat_web.private_files import write_private

FILE = "shared_servers.json"


@dataclass(frozen=True)
class SharedServers:
    """The ports and passwords are made once, so that workers outlast a restart of `pat up`."""

    address: str  # the IP address that they listen on, or "" if the last `pat up` shared nothing
    postgres_port: int
    redis_port: int
    postgres_password: str = field(repr=False)
    redis_password: str = field(repr=False)

    @property
    def database_url(self) -> str:
        """With SCRAM, whoever takes the port while pat is down gets no password and no trust."""
        server = f"pat:{self.postgres_password}@{self._host}:{self.postgres_port}"
        return f"postgresql://{server}/pat?require_auth=scram-sha-256"

    @property
    def redis_url(self) -> str:
        return f"redis://:{self.redis_password}@{self._host}:{self.redis_port}"

    @property
    def _host(self) -> str:
        return f"[{self.address}]" if ":" in self.address else self.address


def read(data_dir: Path) -> SharedServers | None:
    """Return None if the servers were never shared. A damaged file counts as none."""
    try:
        return SharedServers(**json.loads((data_dir / FILE).read_text()))
    except (OSError, ValueError, TypeError):
        return None


def write(data_dir: Path, shared: SharedServers) -> None:
    write_private(data_dir / FILE, json.dumps(asdict(shared), indent=2))
