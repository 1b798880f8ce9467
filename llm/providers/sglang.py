"""This is the profile of an SGLang server."""

from llm.errors import ErrorKind
from llm.providers.complaint import WINDOW, Complaint
from llm.providers.provider import TemplateServer


class Sglang(TemplateServer):
    name = "sglang"
    title = "SGLang"
    advice = (
        "Start it with the model's --tool-call-parser, or choose JSON tool calls below. "
        "The context size is its --context-length."
    )
    base_url = "http://127.0.0.1:30000/v1"
    cut_remedy = "Start SGLang without --allow-auto-truncate, and raise --context-length."
    cache_remedy = "Start SGLang with --enable-cache-report, and without --disable-radix-cache."
    complaints = (
        Complaint(
            ErrorKind.OVERFLOW,
            r"(longer than the model\S+ context length \(|maximum context length of "
            rf"|exceeds the maximum allowed length \(){WINDOW}",
        ),
    )
