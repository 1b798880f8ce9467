"""This command runs one agent for 2,000 steps in a small window, and prints its worker's memory.

    .venv/bin/python -m benchmarks.long_agent

The model is a script on loopback, which refuses any request that is over 8,000 tokens.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from tests.support.experiments import agents_of, answer, launch, result, write_problem
from tests.support.model_server import ModelServer, Raw, Request, Say, use
from tests.support.stack import Stack

WINDOW = 8_000
OUTPUT = 1_000
SAMPLES = 10


class Model:
    """This model mostly writes files, runs a command every 10th step, and hands in every 100th."""

    def __init__(self, worker: psutil.Process, steps: int) -> None:
        self.worker = worker
        self.every = max(steps // SAMPLES, 1)
        self.counts: Counter[str] = Counter()
        self.began = time.monotonic()

    def __call__(self, request: Request) -> Say | Raw:
        if request.size // 4 + OUTPUT > WINDOW:
            self.counts["overflows"] += 1
            return Raw(400, f"This model's maximum context length is {WINDOW} tokens")
        self.counts["steps"] += 1
        step = self.counts["steps"]
        if step % self.every == 0:
            self.sample(step)
        if request.body.get("tool_choice") == "none":
            self.counts["compactions"] += 1
            return Say(text=f"I am at step {step}. " * 40)
        if step % 100 == 1:
            return answer(step)
        if step % 10 == 0:
            return use("shell", command=f"seq {step} {step + 3000}")
        return use("write_file", path="notes.txt", content=f"Idea {step}. " * 100)

    def sample(self, step: int) -> None:
        megabytes = self.worker.memory_info().rss / 1e6
        used = self.worker.cpu_times()
        busy, passed = used.user + used.system, time.monotonic() - self.began
        print(f"{step:>6} {megabytes:>8.1f} {busy:>8.1f} {passed:>8.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2_000)
    steps = parser.parse_args().steps
    with (
        tempfile.TemporaryDirectory(prefix="pat-long-") as folder,
        Stack(Path(folder), DATABASE_URL="", REDIS_URL="") as stack,
    ):
        problem = write_problem(Path(folder) / "number")
        script = Model(psutil.Process(stack.pids()["agents"]), steps)
        print(f"{'step':>6} {'RSS, MB':>8} {'CPU, s':>8} {'wall, s':>8}")
        with ModelServer(script) as server:
            model = server.model(context_window=WINDOW, max_output_tokens=OUTPUT)
            experiment = launch(stack, problem, model=model, max_steps=steps, time_limit="30m")
            while not (outcome := result(stack, experiment))["ended_at"]:
                time.sleep(2)
    (agent,) = agents_of(outcome)
    print(
        f"{agent['steps']} steps, {script.counts['compactions']} compactions, "
        f"{script.counts['overflows']} overflows; ended with {agent['stop_reason']}"
    )
    if agent["stop_reason"] != "max_steps":
        raise SystemExit(f"The agent ended early. {agent['detail']}")


if __name__ == "__main__":
    main()
