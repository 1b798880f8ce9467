"""This is the profile of DeepSeek's own API."""

from llm.apis import Effort, Item
from llm.errors import ErrorKind
from llm.providers.complaint import Complaint
from llm.providers.provider import Provider


class DeepSeek(Provider):
    name = "deepseek"
    title = "DeepSeek"
    advice = "Its prices change with the time of day. The price table knows the hours."
    base_url = "https://api.deepseek.com/v1"
    api_key_env = "DEEPSEEK_API_KEY"
    hosts = ("api.deepseek.com",)
    price_table = "deepseek"
    cache_remedy = "DeepSeek's cache can take seconds to fill. Watch the run's Health page."
    complaints = (
        Complaint(ErrorKind.POLICY, r"content exists risk"),
        Complaint(ErrorKind.QUOTA, r"insufficient[ _]balance"),
    )

    def reasons(self, model_name: str) -> bool:
        return model_name != "deepseek-chat"

    def chat_reasoning(self, effort: Effort) -> Item:
        if effort is Effort.NONE:
            return {"thinking": {"type": "disabled"}}
        return {"thinking": {"type": "enabled"}, "reasoning_effort": effort}
