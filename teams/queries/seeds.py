import hashlib

from teams.models import Agent


def derive_seed(agent: Agent, *purpose: str | int) -> int:
    """Derive a 31-bit seed from the experiment's seed, the agent's place in it, and the purpose."""
    team = agent.team
    # Replacements are numbered as they come, in an order that would differ from run to run.
    own = (team.lane, team.began_at) if team.lane else team.number
    place = (team.experiment.seed, team.arm.index, own, agent.number, *purpose)
    return int.from_bytes(hashlib.sha256(repr(place).encode()).digest()[:4]) >> 1
