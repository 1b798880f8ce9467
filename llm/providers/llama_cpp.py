"""This is the profile of llama.cpp's server."""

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
