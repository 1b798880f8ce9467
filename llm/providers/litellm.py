"""These are a LiteLLM proxy's own errors. It also passes on those of the providers behind it."""

from llm.errors import ErrorKind
from llm.providers.complaint import Complaint
from llm.providers.provider import Provider


class LiteLlm(Provider):
    title = "LiteLLM"
    complaints = (
        Complaint(
            ErrorKind.QUOTA,
            r"type=budget_exceeded|budget has been exceeded|ExceededBudget|crossed budget",
            remedy="Raise the budget in the LiteLLM proxy.",
        ),
        Complaint(ErrorKind.POLICY, r"ContentPolicyViolationError|violated guardrail policy"),
        Complaint(ErrorKind.OVERFLOW, r"ContextWindowExceededError", (400,)),
    )
