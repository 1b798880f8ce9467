"""This module reads what pat stored of a run, straight from its tables and workspaces."""

from dataclasses import dataclass

from tests.support.faults.model import MARKS_FILE


@dataclass
class AgentRecord:
    id: int
    prompt: str
    stop_reason: str
    detail: str
    cost: float
    steps: list
    posts: list  # their titles
    reads: list  # the posts' numbers
    submissions: list  # (note, verdict, score)
    marks: list  # the lines that its commands left in the workspace


@dataclass
class Record:
    agents: list
    cost: float


def read(system):
    """Read the record of a system that has run one experiment."""
    agents = system.rows("""
        SELECT a.*, b.data AS opening FROM teams_agent a
        JOIN teams_blob b ON b.digest = a.prompt_id ORDER BY a.id""")
    ((cost,),) = system.rows("SELECT cost FROM teams_experiment")
    return Record([_agent(system, agent) for agent in agents], float(cost))


def _agent(system, agent):
    def rows(query):
        return system.rows(query, agent.id)

    steps = rows("""
        SELECT number, text, wire, calls, results, notice, at,
        extract(epoch FROM created_at)::float8 AS time
        FROM teams_step WHERE agent_id = %s ORDER BY number""")
    posts = rows("SELECT title FROM forum_post WHERE author_id = %s ORDER BY number")
    reads = rows("""
        SELECT p.number FROM forum_read r JOIN forum_post p ON p.id = r.post_id
        WHERE reader_id = %s ORDER BY r.number""")
    submissions = rows(
        "SELECT note, verdict, score FROM teams_submission WHERE agent_id = %s ORDER BY number"
    )
    files = (system.stack.data_dir / "workspaces" / str(agent.id)).glob(f"*/{MARKS_FILE}")
    return AgentRecord(
        id=agent.id,
        prompt=bytes(agent.opening).decode(),
        stop_reason=agent.stop_reason,
        detail=agent.detail,
        cost=float(agent.cost),
        steps=[step._asdict() for step in steps],
        posts=[post.title for post in posts],
        reads=[read.number for read in reads],
        submissions=[tuple(submission) for submission in submissions],
        marks=[mark for file in files for mark in file.read_text().split()],
    )
