"""A launch is checked in stages, and a stage needs the one before it to have passed.

So that every fault is still told at once, each faulty setting gets a harmless stand-in, and the
checks run again. A fault that may be the stand-in's own is never told.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from inputs.faults import Fault, InputError
from teams.spec.schema import ExperimentSpec, Harness, parse
from teams.spec.sharing import Sharing

Table = dict[str, Any]
T = TypeVar("T")

MOST_ROUNDS = 12
_TIME, _PROBLEM = "1h", "circle-packing"
_IN_ARM = re.compile(r"arms\[(\d+)\]\.?(\w*)")
# An arm's other settings mean the same without one of these.
_SEPARATE = ("patience", "cpus", "memory", "seat_wait", "max_steps", *Sharing.model_fields)
_DECIDED_BY_PROBLEM = re.compile(
    r"problem.*|start_from|target_score|.*\.(harness|patience|schedule|cpus|memory)"
)


def check_in_full(
    data: object, use: Callable[[ExperimentSpec], T], known: Sequence[Fault] = ()
) -> T:
    """Return what `use` makes of the parsed data, or raise an InputError with every fault.

    `use` must write nothing. `known` are faults that were found as the data was read.
    """
    if not known:
        try:
            return use(parse(data))
        except InputError as error:
            known = error.faults
    told, latest, other_problem = list(known), known, False
    for _ in range(MOST_ROUNDS):
        mended = _with_stand_ins(data, latest)
        if mended is None:
            break
        other_problem |= any(fault.field.startswith("problem") for fault in latest)
        try:
            use(parse(mended))
        except InputError as error:
            repeated = mended == data and error.faults == latest
            data, latest = mended, error.faults
        else:
            break
        named = {fault.field for fault in told}
        told += [
            fault
            for fault in latest
            if fault.field not in named
            and not (other_problem and _DECIDED_BY_PROBLEM.fullmatch(fault.field))
        ]
        if repeated:
            break
    raise InputError(told)


def _with_stand_ins(data: object, faults: Iterable[Fault]) -> Table | None:
    """Return a copy with none of these faults, or None if there is no telling what was meant."""
    if not isinstance(data, dict) or not _are_tables(data.get("arms")):
        return None
    mended, arms = dict(data), list(data["arms"])
    for fault in faults:
        key = re.split(r"[.\[]", fault.field)[0]
        if fault.message.startswith("unknown key"):
            return None
        if in_arm := _IN_ARM.match(fault.field):
            index = int(in_arm[1])
            arms[index] = _mended_arm(arms[index], index, in_arm[2])
            if in_arm[2] == "team_size" and mended.get("max_running_agents") in (1, "1"):
                del mended["max_running_agents"]  # which is too few only for the stand-in
        elif key == "arms" or key not in ExperimentSpec.model_fields:
            return None
        elif key == "time_limit":
            mended[key] = _TIME
        elif key in ("problem", "problems"):
            mended |= {"problem": _PROBLEM, "problems": None}
        else:
            mended.pop(key, None)
            if key == "model":
                arms = [
                    _of_seats(arm, at) if _lacks_model(arm) else arm for at, arm in enumerate(arms)
                ]
    return mended | {"arms": arms}


def _mended_arm(arm: Table, index: int, key: str) -> Table:
    if key in _SEPARATE:
        return _without(arm, key)
    if key == "time_limit":
        return arm | {key: _TIME}
    if key == "name":
        return _named(_without(arm, key), index)
    if key in ("teams", "repeats", "schedule"):
        return _named(_without(arm, key, "schedule"), index)
    if key == "team_size" and not arm.get("members"):
        return _named(arm | {key: 2}, index)
    return _of_seats(arm, index)


def _of_seats(arm: Table, index: int) -> Table:
    """A seat needs no model and suits every problem, so only the arm's limits are left to check."""
    kept = {key: arm[key] for key in ("name", "time_limit", "patience") if key in arm}
    return _named(kept | {"team_size": 1, "harness": Harness.EXTERNAL}, index)


def _named(arm: Table, index: int) -> Table:
    """An arm with no name is named for its shape, which its stand-in may share with another."""
    return arm | {"name": arm.get("name") or f"the stand-in for arm {index}"}


def _lacks_model(arm: Table) -> bool:
    rows = arm["members"] if _are_tables(arm.get("members")) else [{}]
    return any(
        not (row.get("model") or arm.get("model"))
        and (row.get("harness") or arm.get("harness")) not in (Harness.SEARCH, Harness.EXTERNAL)
        for row in rows
    )


def _are_tables(given: object) -> bool:
    return isinstance(given, list) and all(isinstance(each, dict) for each in given)


def _without(table: Table, *keys: str) -> Table:
    return {key: value for key, value in table.items() if key not in keys}
