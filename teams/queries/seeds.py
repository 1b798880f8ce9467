import hashlib

from teams.models import Agent


def derive_seed(agent: Agent, *purpose: str | int) -> int:
    """Derive a 31-bit seed from the experiment's seed, the agent's place in it, and the purpose."""
    team = agent.team
    place = (team.experiment.seed, team.arm.index, team.number, agent.number, *purpose)
    return int.from_bytes(hashlib.sha256(repr(place).encode()).digest()[:4]) >> 1
