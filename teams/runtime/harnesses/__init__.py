"""What drives an agent."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from teams.runtime.agent.loop import Driver
from teams.runtime.agent.thread import AgentThread
from teams.runtime.harnesses import builtin, codex, search
from teams.runtime.harnesses.cli.agent import CliAgent
from teams.spec.schema import Harness
from verifiers.problem import Problem


class OpenHarness(Driver, Protocol):
    prompt: str
    mounts: Mapping[str, Path]  # read-only folders that its commands need


Opener = Callable[[AgentThread, Problem], AbstractContextManager[OpenHarness | CliAgent]]

HARNESSES: Mapping[Harness, Opener] = {
    Harness.BUILTIN: builtin.open_harness,
    Harness.CODEX: codex.open_harness,
    Harness.SEARCH: search.open_harness,
}
