"""These functions check an export with `pat verify`, and change one as a forger would."""

import json
import os
import subprocess
import zipfile

from teams.reporting.export import chunks
from tests.support.experiments import answer, run, write_problem
from tests.support.model_server import ModelServer, in_turn
from tests.support.stack import PAT


def saved(run, folder, **options):
    path = folder / f"{run.pk}.zip"
    path.write_bytes(b"".join(chunks(run, **options)))
    return path


def refuse(*_):
    raise AssertionError("The database was asked.")


def verify(export, *arguments):
    return as_a_reader("verify", export, *arguments)


def report_of(export):
    done = as_a_reader("report", export, "--json")
    assert done.returncode == 0, done.stderr
    assert not (export.parent / "reader" / "postgres").exists()
    return json.loads(done.stdout)


def as_a_reader(command, export, *arguments):
    """Run a `pat` command in the export's folder, with a data folder that has no database."""
    return subprocess.run(
        [*PAT, command, export.name, *map(str, arguments)],
        cwd=export.parent,
        env=os.environ | {"PAT_DATA_DIR": str(export.parent / "reader")},
        capture_output=True,
        text=True,
        check=False,
    )


def assert_verifies(export, scores, *arguments):
    """Assert that the export verifies, with each team's search and confirmed score in `scores`."""
    done = verify(export, *arguments, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    found = json.loads(done.stdout)
    assert found["same_version"]
    assert [(t["fresh_score"], t["fresh_confirmed_score"]) for t in found["teams"]] == scores


def assert_a_releases_export_is_checked(release, folder):
    """Check an export from `release`, a running Stack whose exports hold the whole problem."""
    problem = write_problem(folder / "exported", settings="confirm.repeats = 2")
    with ModelServer(in_turn(answer(7))) as model:
        done = run(release, problem, model, max_steps=1)
    export = folder / "release.zip"
    export.write_bytes(release.api("GET", f"/api/experiments/{done['id']}/export").content)
    assert_verifies(export, [(7, 7)])
    assert report_of(export)["problems"][0]["arms"][0]["confirmed_mean"] == 7


def rewritten(export, to, change):
    """Copy an export, after `change` edits its members: tables as rows, and the rest as bytes."""
    with zipfile.ZipFile(export) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for name in [name for name in members if name.endswith(".jsonl")]:
        members[name] = list(map(json.loads, members[name].splitlines()))
    change(members)
    with zipfile.ZipFile(to, "w") as archive:
        for name, content in members.items():
            is_table = isinstance(content, list)
            text = "".join(f"{json.dumps(row)}\n" for row in content) if is_table else content
            archive.writestr(name, text)
    return to
