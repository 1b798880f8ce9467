"""A message names a setting by its key, as a file and the API do. A page names it by its label."""

import re

# Each is how the label of the key's field begins.
LABELS = {
    "api": "API",
    "axis": "Count the budget in",
    "base_url": "Address",
    "context_window": "Context size",
    "cut": "Cut every run at",
    "evaluation_price": "An hour of scoring",
    "finish_by": "Finish by",
    "idle_timeout": "Longest silence",
    "max_concurrent_calls": "Calls at once",
    "max_cost": "Spending cap",
    "max_output_tokens": "Longest reply",
    "max_running_agents": "Agents at once",
    "max_steps": "Steps per agent",
    "max_submissions": "Submissions per agent",
    "minimize": "Direction",
    "params": "Extra parameters",
    "per_agent_hour": "Dollars per agent-hour",
    "preflight": "Before the launch",
    "start_from": "Start from submission",
    "submission_interval": "Time between an agent's submissions",
    "target_score": "End at this score",
    "team_size": "Agents in each",
    "time_limit": "Time per agent",
    "timeout": "Longest call",
    "tool_calls": "Tool calls",
}
# In a sentence, these may be plain words, a table's column or a key of problem.toml.
_NOT_ONLY_KEYS = {"api", "axis", "cut", "minimize", "timeout", "preflight", "team_size", "max_cost"}

# These name a key together with its value, or by a word that is no key elsewhere.
_PHRASES = {
    'tool_calls = "json"': "“Tool calls” to JSON",
    'tool_calls = "native"': "“Tool calls” to Native",
    'api = "chat"': "“API” to Chat Completions",
    'api = "messages"': "“API” to Messages",
    'api = "responses"': "“API” to Responses",
    "preflight = false": "“Before the launch” to “Skip the check”",
    'harness = "search" or "external"': "the harness Search or Seat",
    "timeout and idle_timeout": "“Longest call” and “Longest silence”",
    "name its variable in api_key_env, or save it with the model": "enter it under “Key”",
    'provider = { only = ["its slug"] }': '{"provider": {"only": ["its slug"]}}',
}
_WORDINGS = _PHRASES | {key: f"“{LABELS[key]}”" for key in LABELS.keys() - _NOT_ONLY_KEYS}
# A key in quotation marks, or in a path, is part of what a provider or a person wrote.
_MENTION = re.compile(
    rf"(needs )?(?<![^ (])({'|'.join(map(re.escape, _WORDINGS))})(?=[.,:;)]?(?:\s|$)|\)\W)"
)


def in_page_words(message: object) -> str:
    def reworded(found: re.Match[str]) -> str:
        needs, words = found[1] or "", _WORDINGS[found[2]]
        return needs + (words.replace("” to ", "” set to ") if needs else words)

    return _MENTION.sub(reworded, str(message))


def label_of(field: str) -> str:
    """Name a fault's field, such as `arms[1].team_size`, as in "Arm 2, Agents in each"."""
    if field.startswith("prices."):  # which goes on with a model's name, and then a rate
        model, _, rate = field.removeprefix("prices.").rpartition(".")
        return ", ".join(filter(None, [f"Price of {model or rate}", model and label_of(rate)]))
    if not re.fullmatch(r"[\w.\[\]]+", field):  # such as a table's row
        return field[:1].upper() + field[1:]
    return ", ".join(map(_part, field.split(".")))


def _part(key: str) -> str:
    if item := re.fullmatch(r"(\w+?)s?\[(\d{1,9})\]", key):
        return f"{'Row' if item[1] == 'member' else _part(item[1])} {int(item[2]) + 1}"
    return LABELS.get(key) or key.replace("_", " ").capitalize()
