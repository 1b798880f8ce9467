"""A trial puts one experiment, on a stack of its own, through a seeded series of faults."""

import random
import time
from dataclasses import dataclass

from tests.support.experiments import ended, launch, write_problem
from tests.support.faults import record
from tests.support.faults.model import TIMEOUT, FaultyModel, ModelMishap
from tests.support.faults.system import PATIENCE, Incident, System, SystemFault
from tests.support.stack import Stack
from tests.support.waiting import wait_for


@dataclass
class Trial:
    incidents: list
    record: record.Record
    log: dict  # the model server's
    bill: float


def schedule(seed, system_faults, model_faults):
    """Return that many faults of each sort, spread evenly over the kinds, in a seeded order."""
    chance = random.Random(seed)
    faults = []
    for sort, count in ((SystemFault, system_faults), (ModelMishap, model_faults)):
        kinds = chance.sample(list(sort), len(sort))
        faults += [kinds[index % len(kinds)] for index in range(count)]
    chance.shuffle(faults)
    return faults


def run(folder, faults, arms, delay, progress=lambda incident: None):
    """Run one trial. `delay` is the model's mean time for a reply."""
    stack = Stack(folder, DATABASE_URL="", REDIS_URL="", PAT_EVALUATION_SLOTS=2)
    with FaultyModel(delay) as model, stack:
        system = System(stack)
        experiment = launch(
            stack,
            write_problem(folder / "problem"),
            model=model.model(context_window=10_000_000, max_output_tokens=256, timeout=TIMEOUT),
            arms=arms,
            time_limit="12h",
            max_cost=100_000,  # never reached, but every call is checked against it
        )
        system.wait_for_steps()
        incidents = []
        for fault in faults:
            incidents.append(_inflict(fault, system, model))
            progress(incidents[-1])
        # After two idle steps, every call that the audit follows has its result.
        model.idle = True
        system.wait_for_steps()
        system.wait_for_steps()
        stack.api("POST", f"/api/experiments/{experiment}/stop")
        ended(stack, experiment, PATIENCE)
        return Trial(incidents, record.read(system), dict(model.log), model.bill)


def _inflict(fault, system, model):
    """Inflict a fault. A system fault first waits for all agents, so recoveries don't overlap."""
    if isinstance(fault, ModelMishap):
        began = time.time()
        model.due.append(fault)
        wait_for(lambda: not model.due, PATIENCE)
        return Incident(fault, began, time.time())
    system.wait_for_steps()
    return system.suffer(fault)
