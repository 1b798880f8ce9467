"""What a tool is."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from inputs.schemas import Strict
from teams.models import Arm, ToolResult
from teams.runtime.workspaces.workspace import Workspace


class BadCall(Exception):
    """The message becomes the call's result."""


@dataclass(frozen=True)
class CallSite:
    """Where a call stands in an agent's record, which makes it safe to repeat after a crash."""

    workspace: Workspace
    step_number: int
    index: int

    @property
    def arm(self) -> Arm:
        return self.workspace.thread.agent.team.arm

    @property
    def key(self) -> str:
        return f"{self.workspace.thread.agent.pk}.{self.step_number}.{self.index}"


class Tool(Strict):
    """The fields are a call's arguments, and the docstring is what the model is told."""

    name: ClassVar[str]
    repeatable: ClassVar[bool] = True

    @abstractmethod
    def run(self, site: CallSite) -> ToolResult:
        """May raise FilesError or ForumError, whose message becomes the result."""

    @classmethod
    @cache
    def definition(cls) -> dict[str, Any]:
        """Name, description and parameters, in the plain JSON Schema that every server takes.

        It is shared, so don't change it.
        """
        schema = cls.model_json_schema()
        properties = {
            name: {key: field[key] for key in ("type", "items", "description") if key in field}
            for name, field in schema["properties"].items()
        }
        return {
            "name": cls.name,
            "description": " ".join(schema["description"].split()),
            "parameters": {
                "type": "object",
                "properties": properties,
                "required": schema.get("required", []),
            },
        }
