"""20 agents go through 100 faults, and the stored record is compared with the model server's log.

Run `.venv/bin/python -m benchmarks.faults`. It prints JSON, and a table on standard error. It exits
with 1 if the audit finds anything, or if an agent took over a minute to go on.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tests.support.faults import audit, trial
from tests.support.faults.model import ModelMishap
from tests.support.faults.system import Incident, SystemFault

ARMS = [{"team_size": 4, "teams": 4}, {"team_size": 1, "teams": 4}]
MODEL_SECONDS = 1.0
TARGET_SECONDS = 60


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--system-faults", type=int, default=30)
    parser.add_argument("--model-faults", type=int, default=70)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave data and logs")
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists. Name a new folder.")

    faults = trial.schedule(options.seed, options.system_faults, options.model_faults)
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="pat-faults-") as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        done = trial.run(folder, faults, ARMS, MODEL_SECONDS, _announce)
    report = {"seed": options.seed, "seconds": round(time.monotonic() - began), **_report(done)}
    print(json.dumps(report, indent=2))
    print(_table(report["by_fault"]), file=sys.stderr)
    slow = any(row["longest_recovery"] > TARGET_SECONDS for row in report["by_fault"])
    return int(slow or bool(report["findings"]))


def _announce(incident: Incident) -> None:
    print(time.strftime("%X"), incident.fault, file=sys.stderr)


def _report(done: trial.Trial) -> dict[str, Any]:
    agents = done.record.agents
    commands = [result for agent in agents for _, _, result in audit.uses(agent, "shell")]
    kinds = {incident.fault for incident in done.incidents}
    return {
        "cores": os.cpu_count(),
        "load": round(os.getloadavg()[1], 1),
        "agents": len(agents),
        "faults": len(done.incidents),
        "requests": len(done.log),
        **{
            part: sum(len(getattr(agent, part)) for agent in agents)
            for part in ("steps", "posts", "reads", "submissions")
        },
        "commands": len(commands),
        "interrupted_commands": sum(result["failed"] for result in commands),
        "cost_over_bill": round(done.record.cost / done.bill, 3),
        "by_fault": [_row(done, kind) for kind in (*SystemFault, *ModelMishap) if kind in kinds],
        "findings": audit.findings(done),
    }


def _row(done: trial.Trial, kind: str) -> dict[str, Any]:
    incidents = [incident for incident in done.incidents if incident.fault == kind]
    recoveries = [audit.recovery_seconds(done, incident) for incident in incidents]
    charges = [audit.charged_seconds(done, each) for each in incidents if each.down_for]
    return {
        "fault": kind,
        "count": len(incidents),
        "median_recovery": round(statistics.median(recoveries), 1),
        "longest_recovery": round(max(recoveries), 1),
        "most_charged": round(max(charges), 1) if charges else None,
    }


def _table(rows: list[dict[str, Any]]) -> str:
    lines = [f"{'Fault':26}{'Count':>6}{'Median s':>10}{'Longest s':>11}{'Charged s':>11}"]
    for row in rows:
        charged = "" if row["most_charged"] is None else row["most_charged"]
        lines.append(
            f"{row['fault']:26}{row['count']:6}{row['median_recovery']:10}"
            f"{row['longest_recovery']:11}{charged:>11}"
        )
    return "\n".join(lines)


if __name__ == "__main__":
    sys.exit(main())
