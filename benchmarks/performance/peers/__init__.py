"""Peers are other harnesses. Each is installed from PyPI into its own folder in pat's cache."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pat_web import config
from sandbox.cache import build_once


@dataclass(frozen=True)
class Peer:
    version: str
    script: str
    extras: tuple[str, ...] = ()


PEERS = {
    "inspect-ai": Peer("0.3.298", "run_inspect.py", ("openai",)),
    "mini-swe-agent": Peer("2.4.6", "run_mini.py"),
}


@contextmanager
def running(name: str, url: str, agents: int, *, stream: bool) -> Iterator[tuple[int, Path]]:
    """Run a peer's agents during the block, and yield its process id and its log."""
    script = Path(__file__).with_name(PEERS[name].script)
    command = [_python(name), script, url, str(agents), "stream" if stream else "whole"]
    with tempfile.TemporaryDirectory(prefix="pat-peer-") as home:
        log = Path(home, "log")
        # The last keeps LiteLLM from fetching its price list.
        variables = {"PATH": "/usr/bin:/bin", "HOME": home, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        with (
            log.open("w") as output,
            subprocess.Popen(
                command, env=variables, cwd=home, stdout=output, stderr=output
            ) as peer,
        ):
            try:
                yield peer.pid, log
            finally:
                peer.kill()


def _python(name: str) -> Path:
    peer = PEERS[name]

    def build(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [folder / "bin/python", "-m", "pip", "install", "--quiet"]
        subprocess.run([*install, f"{name}=={peer.version}", *peer.extras], check=True)

    folder = config.load().cache_dir / "peers" / f"{name}-{peer.version}"
    return build_once(folder, build) / "bin/python"
