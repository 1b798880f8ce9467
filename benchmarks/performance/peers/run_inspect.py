"""Run Inspect AI's plain tool loop, with no sandbox or display.

The arguments are the model's address, the number of agents, and `stream` or `whole`.
"""

import sys

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash

url, agents, stream = sys.argv[1], int(sys.argv[2]), sys.argv[3] == "stream"
task = inspect_ai.Task(
    dataset=[Sample(input=f"Name a number, agent {number}.") for number in range(agents)],
    solver=[use_tools(bash()), generate()],
    sandbox="local",
)
inspect_ai.eval(
    task,
    model=get_model("openai-api/bench/scripted", base_url=url, api_key="none", stream=stream),
    max_connections=agents,
    max_samples=agents,
    display="none",
)
