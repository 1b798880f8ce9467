"""Celery calls these tasks. Each imports its own code, so a worker holds only what it runs."""

from celery import shared_task


@shared_task(name="teams.run_agent")  # type: ignore[untyped-decorator]
def run_agent(agent_id: int, declined: int = 0) -> None:
    from teams.runtime.worker import agents

    agents.run_agent(agent_id, declined)


@shared_task(name="teams.evaluate")  # type: ignore[untyped-decorator]
def evaluate(passed_on: bool = False) -> None:
    from teams.runtime.worker import evaluations

    evaluations.evaluate_waiting(passed_on=passed_on)
