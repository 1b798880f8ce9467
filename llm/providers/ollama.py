"""This is the profile of an Ollama server."""

from llm.errors import ErrorKind
from llm.providers.complaint import USE_JSON_CALLS, Complaint
from llm.providers.provider import Provider


class Ollama(Provider):
    name = "ollama"
    title = "Ollama"
    advice = (
        "Ollama drops the start of a long conversation without an error. Start it with "
        "OLLAMA_CONTEXT_LENGTH set to the context size that you enter below."
    )
    base_url = "http://127.0.0.1:11434/v1"
    cut_remedy = "Start Ollama with OLLAMA_CONTEXT_LENGTH set to the model's context_window."
    cache_remedy = (
        "Ollama keeps a cache for each of its OLLAMA_NUM_PARALLEL slots, but may not report it. "
        "Give it a slot for each agent."
    )
    complaints = (
        Complaint(
            ErrorKind.GENERATION,
            r"error parsing tool call|XML syntax error|failed to parse XML|expected element type <",
        ),
        Complaint(ErrorKind.REJECTED, r"does not support tools", remedy=USE_JSON_CALLS),
    )
