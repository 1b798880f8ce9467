"""This is the profile of a vLLM server."""

from llm.errors import ErrorKind
from llm.providers.complaint import USE_JSON_CALLS, WINDOW, Complaint
from llm.providers.provider import TemplateServer


class Vllm(TemplateServer):
    name = "vllm"
    title = "vLLM"
    advice = (
        "Start it with --enable-auto-tool-choice and the model's --tool-call-parser, or choose "
        "JSON tool calls below. The context size is its --max-model-len."
    )
    base_url = "http://127.0.0.1:8000/v1"
    cut_remedy = "Raise --max-model-len, and leave truncate_prompt_tokens out of params."
    cache_remedy = "Start vLLM with --enable-prefix-caching and --enable-prompt-tokens-details."
    complaints = (
        Complaint(
            ErrorKind.GENERATION,
            r"unexpected tokens remaining in message header|could not decode header",
        ),
        Complaint(
            ErrorKind.OVERFLOW,
            r"(exceeds the max_model_len |maximum model length of |maximum context length \("
            rf"|context length is only |greater than max_model_len=(max_total_tokens=)?){WINDOW}",
        ),
        Complaint(ErrorKind.OVERFLOW, r"max_tokens must be at least 1", (400,)),
        Complaint(ErrorKind.REJECTED, r"enable-auto-tool-choice", remedy=USE_JSON_CALLS),
    )
