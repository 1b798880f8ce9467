"""A `Program` describes a command-line agent, which finds what it needs at the paths below."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from llm.apis import Item
from llm.model import ModelSpec
from teams.models import ToolResult

INSTALLED = "/opt/agent"  # read-only: what `install` gave
KIT = "/opt/pat"  # read-only: the relay's socket, the commands, the messages and `files`
STATE = "/state"  # writable, and kept for as long as the workspace is
LOG = f"{STATE}/log"  # what a turn prints of its work, begun anew by each turn
OPENING = f"{KIT}/opening.md"  # the message for a new conversation
RESUMING = f"{KIT}/resuming.md"  # the message for one that goes on
PORT = 18431  # on the sandbox's own loopback
BASE_URL = f"http://127.0.0.1:{PORT}/v1"


@dataclass(frozen=True)
class Program:
    name: str
    install: Callable[[Path], Path]
    """This returns the program's folder in a cache, fetched if need be, or raises SandboxError."""
    files: Callable[[ModelSpec], Mapping[str, str]]
    """This returns the program's settings for a model, by their path in KIT."""
    script: str
    """This bash runs one turn: with RESUMING if STATE holds a conversation, else with OPENING."""
    is_compaction: Callable[[Item], bool]
    """This tells whether a request asks for a summary to go on from."""
    result: Callable[[str, str], ToolResult]
    """This turns what one of the program's own tools told the model into a result to record.

    It also gets what the program has added to LOG since the model asked for the call.
    """
