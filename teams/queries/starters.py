"""This module names the solution that a run's agents start from."""

import hashlib

from inputs.faults import InputError
from sandbox.files import Files, pack
from teams.models import Experiment
from teams.queries import problems


def starter_of(experiment: Experiment) -> str:
    """Return the digest that the solution which agents start from has when it is handed in."""
    return experiment.start_id or hashlib.sha256(pack(starter_files(experiment))).hexdigest()


def starter_files(experiment: Experiment) -> Files:
    """Return the solution in the starter of the problem, as that was at the run's launch."""
    # A rescoring may bring another starter, which no agent had.
    rescored = experiment.launched_problem_id != experiment.problem_id
    problem = experiment.launched_problem if rescored else experiment.problem
    try:
        return problems.unpacked(problem).starter_solution()
    except InputError:  # a stored problem that today's rules refuse
        stored = problem.blob.files().items()
        return {p.removeprefix("starter/"): f for p, f in stored if p.startswith("starter/")}
