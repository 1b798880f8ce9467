"""What a role imports is memory that an idle `pat up` holds, and time that every start takes."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

import teams

# Each of these is large, and is imported when it is first used.
LATE = {"acp", "anthropic", "bs4", "cryptography.fernet", "docker", "genai_prices", "mcp"}
LATE |= {"openai", "openpyxl", "pandas", "plotly", "rattler", "scipy"}
LOOK = """
import json, os, sys, threading, uuid

descriptors = os.listdir("/proc/self/fd")
import pat_web.cli
from pat_web.local import preloading, servers

servers.set_up_django()
preloading.preload(preloading.OF_ROLE)

def ids():
    return {
        f"{module.__name__}.{name}": str(value)
        for module in list(sys.modules.values())
        for name, value in vars(module).items()
        if module.__name__.startswith(("pat_web", "teams", "forum", "llm", "verifiers", "sandbox"))
        and (isinstance(value, uuid.UUID) and value.version == 4)
    }

found = {
    "modules": list(sys.modules),
    "threads": threading.active_count(),
    "opened": len(os.listdir("/proc/self/fd")) - len(descriptors),
    "ids": ids(),
}
if os.fork():
    os.wait()
else:
    print(json.dumps(found | {"ids of a fork": ids()}))
"""


@pytest.fixture(scope="module")
def host():
    return json.loads(subprocess.check_output([sys.executable, "-P", "-c", LOOK]))


def test_no_role_imports_a_large_library_before_it_needs_it(host):
    assert not LATE & set(host["modules"])


def test_the_roles_are_forked_from_a_host_with_no_thread_or_connection_to_copy(host):
    assert (host["threads"], host["opened"]) == (1, 0)


def test_a_fork_shares_no_id_with_its_host(host):
    assert host["ids"]
    assert not set(host["ids"].values()) & set(host["ids of a fork"].values())


def test_no_module_reads_the_workers_id_as_it_is_imported():
    """Whatever it made of the id would be the host's, in every fork."""

    def reads(node):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            return reads(node.args)
        name = getattr(node, "id", None) or getattr(node, "attr", None)
        if name == "WORKER_ID":
            return isinstance(node.ctx, ast.Load)
        return any(map(reads, ast.iter_child_nodes(node)))

    sources = {path: path.read_text() for path in Path(teams.__path__[0]).rglob("*.py")}
    naming = {path.name: text for path, text in sources.items() if "WORKER_ID" in text}
    assert "held.py" in naming
    assert [name for name, text in naming.items() if reads(ast.parse(text))] == []
