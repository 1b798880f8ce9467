"""These are Groq's errors. A model there is given by its address, with no `provider`."""

from llm.errors import ErrorKind
from llm.providers.complaint import USE_JSON_CALLS, Complaint
from llm.providers.provider import Provider


class Groq(Provider):
    title = "Groq"
    complaints = (
        Complaint(
            ErrorKind.GENERATION,
            r"code=(tool_use|output_parse|json_validate)_failed|tool call validation failed"
            r"|tool_use_failed|failed_generation",
        ),
        Complaint(ErrorKind.QUOTA, r"blocked_api_access"),
        Complaint(ErrorKind.OVERFLOW, r"reduce the length of the messages", (400,)),
        Complaint(ErrorKind.REJECTED, r"`tool calling` is not supported", remedy=USE_JSON_CALLS),
    )
