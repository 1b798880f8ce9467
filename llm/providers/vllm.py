"""This is the profile of a vLLM server."""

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
