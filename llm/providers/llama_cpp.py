"""This is the profile of llama.cpp's server."""

from llm.apis import Api
from llm.errors import ErrorKind
from llm.providers.complaint import USE_JSON_CALLS, WINDOW, Complaint
from llm.providers.provider import TemplateServer


class LlamaCpp(TemplateServer):
    name = "llama.cpp"
    title = "llama.cpp"
    advice = (
        "The context size is that of one slot: --ctx-size divided by --parallel. "
        "For a model with no tool calling, choose JSON tool calls below."
    )
    base_url = "http://127.0.0.1:8080/v1"
    cut_remedy = "Start llama.cpp without --context-shift, and raise --ctx-size."
    cache_remedy = "Use a recent llama.cpp, and start it without --no-cache-prompt."
    error_labels = ("n_ctx",)
    complaints = (
        Complaint(
            ErrorKind.GENERATION,
            r"failed to parse (input at pos|tool call arguments)|invalid diff:"
            r"|produced output that does not match the expected",
        ),
        Complaint(ErrorKind.OVERFLOW, rf"(n_ctx=|available context size \(){WINDOW}"),
        # Its slots share one cache, and all their requests fail when they fill it together.
        Complaint(
            ErrorKind.OVERLOADED,
            r"context size has been exceeded",
            (500,),
            remedy="Its slots share one cache. Raise --ctx-size, or set max_concurrent_calls.",
        ),
        Complaint(ErrorKind.REJECTED, r"requires --jinja", remedy=USE_JSON_CALLS),
    )

    def headers(self, api: Api) -> dict[str, str]:
        """It closes a connection after a stream without saying so, and a next call could race."""
        return {"connection": "close"}
