"""Each module here holds the profile of one provider."""

from llm.providers.anthropic import Anthropic
from llm.providers.azure import Azure
from llm.providers.deepseek import DeepSeek
from llm.providers.gemini import Gemini
from llm.providers.groq import Groq
from llm.providers.litellm import LiteLlm
from llm.providers.llama_cpp import LlamaCpp
from llm.providers.ollama import Ollama
from llm.providers.openai import OpenAI
from llm.providers.openrouter import OpenRouter
from llm.providers.provider import Provider
from llm.providers.sglang import Sglang
from llm.providers.vllm import Vllm

_HOSTED = (OpenAI(), Anthropic(), Gemini(), OpenRouter(), DeepSeek(), Azure())
_SELF_HOSTED = (Vllm(), Sglang(), Ollama(), LlamaCpp())
PROVIDERS: dict[str, Provider] = {each.name: each for each in (*_HOSTED, *_SELF_HOSTED)}
UNKNOWN = Provider()
# Through a gateway, a model can be answered in the words of any of these.
SPEAKERS = (*PROVIDERS.values(), Groq(), LiteLlm())


def provider_at(base_url: str) -> Provider:
    """Return the hosted service that has this address, or else the profile of any server."""
    return next((each for each in _HOSTED if each.serves(base_url)), UNKNOWN)
