"""These presets fill in the model form. They hold no prices or model names, which go stale."""

from dataclasses import dataclass

from llm.model import Api


@dataclass(frozen=True)
class Provider:
    name: str
    base_url: str
    advice: str
    api: Api = Api.CHAT


PROVIDERS = (
    Provider(
        "OpenAI",
        "https://api.openai.com/v1",
        "Newer reasoning models call tools only through Responses. "
        'Set the effort in the extra parameters: {"reasoning": {"effort": "high"}}.',
        Api.RESPONSES,
    ),
    Provider(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        "Names have the form maker/model. Prices differ between the hosts of one model, so name "
        'yours in the extra parameters: {"provider": {"only": ["its slug"]}}.',
    ),
    Provider(
        "DeepSeek",
        "https://api.deepseek.com/v1",
        "Enter the cache-miss price as Input, and the cache-hit price as Cached input.",
    ),
    Provider(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "Use a key from Google AI Studio. Thinking counts toward the longest reply, so leave room.",
    ),
    Provider(
        "vLLM",
        "http://127.0.0.1:8000/v1",
        "Start it with --enable-auto-tool-choice and the model's --tool-call-parser, or choose "
        "JSON tool calls below. The context size is its --max-model-len.",
    ),
    Provider(
        "Ollama",
        "http://127.0.0.1:11434/v1",
        "Ollama drops the start of a long conversation without an error. Start it with "
        "OLLAMA_CONTEXT_LENGTH set to the context size that you enter below.",
    ),
    Provider(
        "llama.cpp",
        "http://127.0.0.1:8080/v1",
        "The context size is that of one slot: --ctx-size divided by --parallel. "
        "For a model with no tool calling, choose JSON tool calls below.",
    ),
)


def provider_at(base_url: str) -> Provider | None:
    return next((each for each in PROVIDERS if each.base_url == base_url), None)
