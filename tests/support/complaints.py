"""These are errors as providers send them, by their docs, their source and public bug reports."""

import json

from tests.support.model_server import Raw


def error(status, message, /, **more):
    return Raw(status, {"error": {"message": message, **more}})


def anthropic(status, kind, message, **more):
    return Raw(status, {"type": "error", "error": {"type": kind, "message": message, **more}})


def openrouter(status, message, **metadata):
    return error(status, message, code=status, metadata=metadata)


def gemini_limit(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "17s"}]
    return Raw(429, [error(429, "You exceeded your current quota", code=429, details=details).body])


def streamed(*events):
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return Raw(200, text, {"Content-Type": "text/event-stream"})


def tool_use_failed(generation):
    message = "Failed to call a function. Please adjust your prompt."
    more = {"type": "invalid_request_error", "failed_generation": generation}
    return error(400, message, code="tool_use_failed", **more)


MISALIGNMENT = error(
    403,
    "This request was blocked due to a misalignment policy violation.",
    type="invalid_request_error",
    code="misalignment_policy_violation",
)
USAGE_LIMIT = anthropic(
    400,
    "invalid_request_error",
    "You have reached your specified API usage limits. You will regain access on 2027-01-01.",
)
SHARED_CACHE = error(500, "Context size has been exceeded.", code=500, type="server_error")
IN_FLIGHT = openrouter(
    402,
    "This request would exceed your available credits given your current in-flight requests.",
    reason="in_flight_budget_exhausted",
    limit_source="openrouter_in_flight_budget",
)
UNEXPLAINED = error(400, "The request is invalid")
