"""Run mini-swe-agent's default agents, saving no trajectory.

The arguments are the model's address, the number of agents, and `stream` or `whole`.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import litellm.cost_calculator  # noqa: F401  (mini-swe-agent expects it to be loaded)
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

url, agents, stream = sys.argv[1], int(sys.argv[2]), sys.argv[3] == "stream"
# mini-swe-agent can't read a stream. With these settings LiteLLM reads it, and passes it on whole.
STREAMING = {"stream": True, "complete_response": True, "stream_options": {"include_usage": True}}


def work(number: int) -> None:
    model = LitellmModel(
        model_name="openai/gpt-4o-mini",  # a name with a price, so that it meters as pat does
        model_kwargs={"api_base": url, "api_key": "none", **(STREAMING if stream else {})},
    )
    prompts = {"system_template": "Use the shell.", "instance_template": "{{ task }}"}
    agent = DefaultAgent(model, LocalEnvironment(), cost_limit=0, **prompts)
    agent.run(f"Name a number, agent {number}.")


with ThreadPoolExecutor(agents) as threads:
    list(threads.map(work, range(agents)))
