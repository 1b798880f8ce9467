"""Run mini-swe-agent's default agents, saving no trajectory, given an address and a count."""

import sys
from concurrent.futures import ThreadPoolExecutor

import litellm.cost_calculator  # noqa: F401  (mini-swe-agent expects it to be loaded)
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

url, agents = sys.argv[1], int(sys.argv[2])


def work(number: int) -> None:
    model = LitellmModel(
        model_name="openai/gpt-4o-mini",  # a name with a price, so that it meters as pat does
        model_kwargs={"api_base": url, "api_key": "none"},
    )
    prompts = {"system_template": "Use the shell.", "instance_template": "{{ task }}"}
    agent = DefaultAgent(model, LocalEnvironment(), cost_limit=0, **prompts)
    agent.run(f"Name a number, agent {number}.")


with ThreadPoolExecutor(agents) as threads:
    list(threads.map(work, range(agents)))
