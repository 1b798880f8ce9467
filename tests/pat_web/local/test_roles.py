"""What a role imports is memory that an idle `pat up` holds, and time that every start takes."""

import json
import subprocess
import sys

import pytest

# Each of these is large, and is imported when it is first used.
LATE = {"acp", "anthropic", "bs4", "docker", "genai_prices", "mcp", "openai", "openpyxl"}
LATE |= {"pandas", "plotly", "rattler", "scipy"}
OF_ROLE = {
    "reconciler": ["teams.runtime.worker.reconcile"],
    "evaluations": ["teams.runtime.worker.heartbeat", "teams.runtime.worker.evaluations"],
    "agents": ["teams.runtime.worker.agents"],
    "web": ["pat_web.asgi", "pat_web.urls"],
}
LOOK = """
import importlib, json, os, sys, threading, uuid

descriptors = os.listdir("/proc/self/fd")
import pat_web.cli
from pat_web.local import roles, servers

servers.set_up_django()
roles.import_shared()
found = {
    "shared": list(sys.modules),
    "threads": threading.active_count(),
    "opened": len(os.listdir("/proc/self/fd")) - len(descriptors),
    "ids": [
        f"{module.__name__}.{name}"
        for module in list(sys.modules.values())
        for name, value in vars(module).items()
        if module.__name__.startswith(("teams", "forum", "llm", "verifiers", "sandbox"))
        and (isinstance(value, uuid.UUID) and value.version == 4)
    ],
}
for role, modules in json.loads(sys.argv[1]).items():
    before = set(sys.modules)
    list(map(importlib.import_module, modules))
    found[role] = list(set(sys.modules) - before)
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def imported():
    command = [sys.executable, "-P", "-c", LOOK, json.dumps(OF_ROLE)]
    return json.loads(subprocess.check_output(command))


@pytest.mark.parametrize("part", ["shared", *OF_ROLE])
def test_no_role_imports_a_large_library_before_it_needs_it(imported, part):
    assert not LATE & set(imported[part])


def test_the_roles_are_forked_from_a_host_with_no_thread_connection_or_id_to_copy(imported):
    assert (imported["threads"], imported["opened"], imported["ids"]) == (1, 0, [])
    own = [name for name in imported["shared"] if name.startswith("teams.runtime.worker.")]
    assert own == ["teams.runtime.worker.logs"]
