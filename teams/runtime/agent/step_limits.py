"""Before each step, an agent of any harness checks its step limit and its schedule's next mark."""

from teams.actions.lifecycle import leases
from teams.models import Activity, AgentStop
from teams.runtime.agent.thread import AgentEnds, AgentThread


def wait_for_next_step(thread: AgentThread, taken: int) -> None:
    """Return once the agent may take another step, or raise AgentEnds if it has none left."""
    if thread.max_steps and taken >= thread.max_steps:
        raise AgentEnds(AgentStop.MAX_STEPS)
    if thread.is_at_mark(taken):
        leases.report_activity(thread.lease, Activity.AT_MARK)
        thread.wait_for(lambda: not thread.is_at_mark(taken))
        leases.report_activity(thread.lease, Activity.WORKING)
