"""What has to be known about a command-line agent, and where it finds things in its sandbox."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from llm.model import ModelSpec
from llm.wires.wire import Item
from teams.models import ToolResult

INSTALLED = "/opt/agent"  # read-only: what `install` gave
KIT = "/opt/pat"  # read-only: the relay's socket, the commands, the messages and `files`
STATE = "/state"  # writable, and kept for as long as the workspace is
OPENING = f"{KIT}/opening.md"  # the message for a new conversation
RESUMING = f"{KIT}/resuming.md"  # the message for one that goes on
PORT = 18431  # on the sandbox's own loopback
BASE_URL = f"http://127.0.0.1:{PORT}/v1"


@dataclass(frozen=True)
class Program:
    name: str
    install: Callable[[Path], Path]
    """Its folder in the given cache, fetched if need be. Raises SandboxError."""
    files: Callable[[ModelSpec], Mapping[str, str]]
    """Its settings, by their path in KIT."""
    script: str
    """Bash that runs one turn: with RESUMING if STATE holds a conversation, else with OPENING."""
    is_compaction: Callable[[Item], bool]
    """Whether a request asks for a summary to go on from."""
    result: Callable[[str], ToolResult]
    """The record of what one of its own tools told the model."""
