"""This command measures pat's speed and size. It prints JSON, and a table on standard error.

Everything runs on loopback, in data folders of its own, and stops by itself. It exits with 1 if a
target is missed.
"""

import argparse
import json
import os
import platform
import sys
from dataclasses import asdict
from typing import Any

import psutil

from benchmarks.performance import (
    catalog,
    crowd,
    growth,
    hand_in,
    idle,
    launch,
    search,
    store,
    streams,
    tab,
    turns,
    viewers,
)

PARTS = {
    "turns": turns,
    "streams": streams,
    "growth": growth,
    "launch": launch,
    "hand-in": hand_in,
    "idle": idle,
    "store": store,
    "search": search,
    "catalog": catalog,
    "viewers": viewers,
    "crowd": crowd,
    "tab": tab,
}
USUAL = [name for name in PARTS if name != "tab"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all but tab")
    parser.add_argument("--teams", type=int, default=1_000, help="of 10 agents, in the crowd")
    parser.add_argument("--seconds", type=int, default=900, help="that the crowd works")
    parser.add_argument("--reply", type=int, default=120, help="seconds, of the crowd's model")
    parser.add_argument("--steps", type=int, default=1_000_000, help="that are searched")
    parser.add_argument("--minutes", type=int, default=60, help="that the tabs stay open")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"There is no part {min(unknown)!r}. The parts are: {', '.join(PARTS)}.")
    if not (1 <= options.teams <= 1_000 and 45 <= options.seconds <= 3_600):
        parser.error("--teams goes from 1 to 1000, and --seconds from 45 to 3600.")
    if not 10_000 <= options.steps <= 10_000_000:
        parser.error("--steps goes from 10000 to 10000000.")
    if not 1 <= options.reply <= options.seconds / 2:
        parser.error("--reply goes from 1 to half of --seconds.")
    if not 1 <= options.minutes <= 720:
        parser.error("--minutes goes from 1 to 720.")
    sizes = {
        "search": (options.steps,),
        "crowd": (options.teams, options.seconds, options.reply),
        "tab": (options.minutes,),
    }
    parts = {name: _run(name, *sizes.get(name, ())) for name in options.parts or USUAL}
    machine = {
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "platform": platform.platform(),
        "python": platform.python_version(),
    }
    print(json.dumps({"machine": machine, "parts": parts}, indent=2, ensure_ascii=False))
    sys.exit(any(figure["missed"] for part in parts.values() for figure in part["figures"]))


def _run(name: str, *sizes: int) -> dict[str, Any]:
    load, figures = os.getloadavg()[0], []
    print(f"\n{name}: {PARTS[name].__doc__} (load before: {load:.1f})", file=sys.stderr)
    for figure in PARTS[name].measure(*sizes):
        target = "" if figure.most is None else f"at most {figure.most:g}"
        line = f"  {figure.name:<48}{figure.value:>11,.2f} {figure.unit:<6}{target}"
        print(line + (": MISSED" if figure.missed else ""), file=sys.stderr)
        figures.append(asdict(figure) | {"missed": figure.missed})
    return {"load_before": load, "figures": figures}


if __name__ == "__main__":
    main()
