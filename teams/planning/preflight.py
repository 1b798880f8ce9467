"""The preflight makes one real tool call to each model before a launch."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal

from django.db import connection

from inputs.faults import Fault, InputError
from llm.probe import Probe, probe
from teams.models import SavedModel
from teams.models.saved_models import UnreadableKey
from teams.planning.plans import Plan


def check(plan: Plan) -> Plan:
    """Return the plan with what the calls cost, or raise InputError with the remedies."""
    if not plan.spec.preflight:
        return plan
    models: dict[str, SavedModel] = {}
    for index, arm in enumerate(plan.arms):
        if arm.model and arm.model not in models.values():
            models[f"arms[{index}].model" if arm.spec.model else "model"] = arm.model
    if not connection.in_atomic_block:
        connection.close()  # back to the pool
    with ThreadPoolExecutor() as pool:
        probes = dict(zip(models, pool.map(try_model, models.values()), strict=True))
    if faults := [
        Fault(field, f"{models[field].label} failed the check before launch. {outcome.message}")
        for field, outcome in probes.items()
        if not outcome.ok
    ]:
        raise InputError(faults)
    return replace(plan, preflight_cost=sum((each.cost for each in probes.values()), Decimal(0)))


def try_model(model: SavedModel) -> Probe:
    try:
        return probe(model.spec, model.key_for(model.spec.base_url))
    except UnreadableKey as error:
        return Probe(ok=False, message=str(error), seconds=0, cost=Decimal(0))
