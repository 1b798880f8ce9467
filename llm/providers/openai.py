"""This is the profile of OpenAI's own API."""

import re
from collections.abc import Mapping

from llm.apis import Api, Item
from llm.errors import ErrorKind
from llm.providers.complaint import REQUEST_AT_FAULT, WINDOW, Complaint
from llm.providers.provider import Provider


class OpenAI(Provider):
    name = "openai"
    title = "OpenAI"
    advice = "Newer reasoning models call tools only through the Responses API."
    base_url: str | None = "https://api.openai.com/v1"
    api = Api.RESPONSES
    api_key_env = "OPENAI_API_KEY"
    hosts: tuple[str, ...] = ("api.openai.com",)
    price_table = "openai"
    output_limit_key = "max_completion_tokens"  # Its reasoning models refuse max_tokens.
    cache_remedy = "Use a model from GPT-4o on, as older ones have no cache."
    error_statuses: Mapping[str, int] = {
        "invalid_request_error": 400,
        "invalid_prompt": 400,
        "context_length_exceeded": 400,
        "invalid_api_key": 401,
        "model_not_found": 404,
        "rate_limit_exceeded": 429,
        "server_is_overloaded": 503,
        "slow_down": 503,
    }
    complaints: tuple[Complaint, ...] = (
        Complaint(ErrorKind.KEY, r"=(invalid_api_key|account_deactivated|access_terminated)\b"),
        Complaint(
            ErrorKind.POLICY,
            r"code=(\w+_policy_violation|cyber_policy|bio_policy)\b|your prompt was flagged"
            r"|limited access to this content for safety reasons",
        ),
        Complaint(ErrorKind.GENERATION, r"the model produced invalid content"),
        Complaint(
            ErrorKind.QUOTA,
            r"insufficient_quota|billing_hard_limit|credit_balance_exhausted"
            r"|code=\w+_(spend|usage)_limit_exceeded",
        ),
        Complaint(ErrorKind.OVERFLOW, rf"(maximum context length is|configured limit of) {WINDOW}"),
        # A request that alone is above the limit for a minute has to shrink.
        Complaint(ErrorKind.OVERFLOW, rf"request too large .*\(TPM\): Limit {WINDOW}"),
        Complaint(ErrorKind.OVERFLOW, r"request too large", (429,)),
        Complaint(ErrorKind.OVERFLOW, r"context_length_exceeded", REQUEST_AT_FAULT),
        Complaint(
            ErrorKind.REJECTED,
            r"(use|in|the) /?v1/responses|use the Responses API",
            remedy='Set api = "responses".',
        ),
    )

    def reasons(self, model_name: str) -> bool:
        return not re.search(r"gpt-[34]", model_name, re.IGNORECASE)

    def caching(self, api: Api, model_name: str, conversation: str) -> Item:
        return {} if api is Api.MESSAGES else {"prompt_cache_key": conversation}
