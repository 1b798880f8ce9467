"""This is the profile of OpenRouter, which passes each request to one of a model's hosts."""

from llm.apis import Api, Effort, Item
from llm.errors import ErrorKind
from llm.providers.complaint import USE_JSON_CALLS, Complaint
from llm.providers.provider import Provider


class OpenRouter(Provider):
    name = "openrouter"
    title = "OpenRouter"
    advice = (
        "Names have the form maker/model. The hosts of one model differ, so name yours in the "
        'extra parameters: {"provider": {"only": ["its slug"]}}.'
    )
    base_url = "https://openrouter.ai/api/v1"
    api_key_env = "OPENROUTER_API_KEY"
    hosts = ("openrouter.ai",)
    price_table = "openrouter"
    reports_cost = True
    cache_remedy = 'Name a host that has a cache in params: provider = { only = ["its slug"] }.'
    error_labels = ("error_type", "limit_source", "reason")
    complaints = (
        Complaint(
            ErrorKind.POLICY,
            r"requires moderation|input was flagged|request blocked:"
            r"|error_type=(content_policy_violation|refusal)\b",
        ),
        Complaint(ErrorKind.QUOTA, r"reason=weight_exceeds_budget"),
        Complaint(
            ErrorKind.RATE_LIMIT,
            r"in_flight_budget|your current in-flight requests",
            remedy="It passes as calls end. Add credit to make more calls at once.",
        ),
        Complaint(
            ErrorKind.QUOTA,
            r"(key|budget) limit exceeded|insufficient[ _]credits|error_type=token_limit_exceeded"
            r"|limit_source=openrouter_(key_limit|guardrail_budget|workspace_budget)",
        ),
        Complaint(ErrorKind.REJECTED, r"that support tool use", remedy=USE_JSON_CALLS),
    )

    def chat_reasoning(self, effort: Effort) -> Item:
        return {"reasoning": {"effort": effort}}

    def caching(self, api: Api, model_name: str, conversation: str) -> Item:
        """Keep a conversation at one host. Claude caches only what it is asked to."""
        settings: Item = {"session_id": conversation}
        if api is not Api.MESSAGES and "anthropic/" in model_name:
            settings["cache_control"] = {"type": "ephemeral"}
        return settings
