"""The usual files of secrets are left out on every way in."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inputs.faults import InputError
from pat_web import config, shared_servers
from pat_web.local.folder import LOCAL_TOKEN
from sandbox.files import File
from sandbox.protocol import Command
from tests.support.repositories import git, write_repository
from tests.support.tasks import CORAL, OPENEVOLVE, SHINKA, write_task
from verifiers import archives, commits
from verifiers.catalog import Catalog
from verifiers.importers import load_any
from verifiers.problem import load, load_stored
from verifiers.secret_files import secret_part

KEY = "KEY=ZEBRA\n"
SECRETS = [
    *(".env", ".env.local", ".env.production", "prod.env", ".envrc", ".netrc", ".npmrc", ".pypirc"),
    *(".git-credentials", "id_rsa", "id_ed25519_work", ".ssh", ".aws", "server.pem", "tls.key"),
    *("my-service-account-1.json", "credentials.json", ".docker/config.json", "secrets.toml"),
]
PLAIN = [
    *(".env.example", ".env.local.sample", ".env.template", "example.env", "id_rsa.pub", "env.py"),
    *("id_rsa_reader.py", "keys.json", "secrets.py", "vite.env.d.ts", "config.json", ".envoy"),
]
folders = st.lists(st.sampled_from(["a", "é b", "starter", ".config"]), max_size=3)


@given(folders, st.sampled_from(SECRETS + PLAIN), st.sampled_from([str, str.upper, str.title]))
def test_a_name_is_a_secrets_in_any_folder_and_letter_case(parents, name, case):
    path = "/".join([*parents, case(name)])
    expected = path if name in SECRETS else ""
    assert secret_part(path) == secret_part(f"{path}/inside") == expected


def holding_the_key(folder):
    return [p for p in folder.rglob("*") if p.is_file() and b"ZEBRA" in p.read_bytes()]


def test_a_folders_secrets_are_left_out_and_named(judge, make_problem):
    secrets = [".env", "input/id_rsa", "starter/.env.local"]
    files = dict.fromkeys(secrets, KEY) | {"starter/.env.example": "KEY="}
    said = []
    problem = judge.prepared(make_problem(files=files), said.append)
    assert holding_the_key(problem.folder) == []
    assert set(problem.starter()) == {"answer", ".env.example"}
    assert list(problem.left_out) == secrets
    assert ".env, input/id_rsa, starter/.env.local" in said[0]


def test_a_data_folder_inside_a_problem_gives_away_no_credential(make_problem, monkeypatch):
    names = [LOCAL_TOKEN, shared_servers.FILE, config.SLURM_REQUEST]
    problem = make_problem(files={f"starter/pat/{name}": KEY for name in names})
    monkeypatch.setenv("PAT_DATA_DIR", str(problem.folder / "starter/pat"))
    monkeypatch.delenv("PAT_SECRET_KEY")
    assert config.load().secret_key
    assert set(problem.starter()) == {"answer"}
    assert len(problem.left_out) == 4


def test_a_secret_that_is_a_link_or_a_folder_of_links_is_left_out_too(make_problem):
    problem = make_problem(files={".env/pyvenv.cfg": ""})
    (problem.folder / ".env/python").symlink_to("/usr/bin/python")
    (problem.folder / "starter/.netrc").symlink_to("../statement.md")
    assert problem.left_out == (".env", "starter/.netrc")


def test_a_file_that_the_problem_names_or_prepares_is_kept_through_every_copy(
    judge, make_problem, tmp_path
):
    settings = 'not_secret = ["private/*.key"]\n[prepare]\ncommand = "touch private/made.pem"'
    files = {"starter/a.env": "5", "private/labels.key": "", "examples/x/a.env": "", "b.key": KEY}
    problem = make_problem(settings, solution="a.env", scorer="echo '{\"score\": 1}'", files=files)
    catalog = Catalog(tmp_path / "added", judge.cache_dir)
    catalog.add(problem, judge)
    again = judge.prepared(catalog.find(problem.slug, tmp_path))
    assert {*files, "private/made.pem"} - again.snapshot().keys() == {"b.key"}
    assert again.left_out == ("b.key",)


def test_a_problem_that_is_added_without_being_tried_has_none_either(judge, make_problem, tmp_path):
    problem = make_problem('[run]\ncommand = "true"\nresources = ["tpu"]', files={".npmrc": KEY})
    catalog, said = Catalog(tmp_path / "added", judge.cache_dir), []
    catalog.add(problem, judge, said.append)
    assert holding_the_key(tmp_path / "added") == []
    assert catalog.find(problem.slug, tmp_path).left_out == (".npmrc",)
    assert ".npmrc" in said[0]


def test_a_stored_starters_key_still_serves_its_runs_and_reaches_no_new_workspace(
    judge, make_problem, tmp_path
):
    folder = make_problem('run.command = "test -f tls.key"', files={"starter/tls.key": KEY}).folder
    stored = load_stored(folder)
    judge.lay_out(stored, tmp_path / "work", {})
    assert holding_the_key(tmp_path / "work") == []
    assert judge.judge(stored, stored.starter_solution()).score == 5


def test_a_zips_secrets_are_left_out_and_named(make_problem, tmp_path):
    make_problem(files={".env": KEY, "starter/.ENV.local": KEY})
    write_task(tmp_path / "packed", {".env": KEY})
    shutil.move(tmp_path / "My Problem", tmp_path / "packed")
    archive = Path(shutil.make_archive(tmp_path / "p", "zip", tmp_path / "packed"))
    with archive.open("rb") as source, archives.unzipped(source, "p.zip") as folder:
        assert load(folder).left_out == (".env", "starter/.ENV.local")


@pytest.mark.parametrize("task", [OPENEVOLVE, SHINKA, CORAL], ids=["openevolve", "shinka", "coral"])
def test_a_tasks_secrets_are_left_out_and_named(task, tmp_path):
    secrets = (".env", "eval/prod.env", "seed/.env.local")
    folder = write_task(tmp_path / "task", task | dict.fromkeys(secrets, KEY))
    assert load_any(folder, tmp_path / "cache").left_out == secrets
    assert holding_the_key(tmp_path / "cache") == []


def test_a_task_keeps_the_files_that_its_settings_name(tmp_path):
    files = {
        "task.yaml": CORAL["task.yaml"] + "  private: [answers.key]",
        "pat.toml": 'not_secret = ["seed/*.pem"]',
        **dict.fromkeys(("answers.key", "seed/test.pem", "seed/real.key"), ""),
    }
    problem = load_any(write_task(tmp_path / "task", CORAL | files), tmp_path / "cache")
    assert {"task/answers.key", "starter/test.pem"} <= problem.snapshot().keys()
    assert problem.left_out == ("seed/real.key",)


def test_secrets_in_mounted_data_read_as_empty(judge, make_problem, tmp_path):
    settings = 'not_secret = ["data/d/a.key"]\n[data.d]\npath = "../rows"\nvisible_to = ["agent"]'
    write_task(tmp_path / "rows", {".env": KEY, ".aws/credentials": KEY, "a.key": "1", "b": "2"})
    problem = judge.prepared(make_problem(settings))
    (tmp_path / "work").mkdir()
    reading = Command(
        "find /data -type f | sort | xargs cat",
        tmp_path / "work",
        problem.environment(judge.cache_dir),
        60,
        mounts=problem.data_mounts("agent", judge.cache_dir),
    )
    assert judge.sandbox.run(reading).output == "12"
    assert problem.left_out == ("data/d/.aws", "data/d/.env")


def test_data_with_too_many_such_names_to_cover_asks_what_they_are(judge, make_problem, tmp_path):
    write_task(tmp_path / "rows", {f"{number}.key": "" for number in range(101)})
    with pytest.raises(InputError, match=r"101 files.*not_secret"):
        judge.prepared(make_problem('[data.d]\npath = "../rows"\nvisible_to = ["run"]'))


COMMITTED = {
    ".env": KEY,
    "conf/é\r.pem": KEY + "2",
    "conf/a": "",
    "run.sh": "echo 1\n",
    "t.key": "",
}


@pytest.fixture
def repo_problem(tmp_path):
    write_repository(tmp_path / "repo", COMMITTED)
    settings = 'title = "t"\nstarter.git = "../repo"\nnot_secret = ["t.key"]\n'
    settings += '[run]\ncommand = "ls .env || bash run.sh"\nbaseline = true\nrepeats = 1'
    return write_task(tmp_path / "problem", {"problem.toml": settings, "statement.md": "Faster."})


def objects_of(folder):
    return git(folder, "cat-file", "--batch-all-objects", "--batch")


def test_no_object_of_a_committed_secret_reaches_a_working_copy(judge, repo_problem, tmp_path):
    theirs = objects_of(tmp_path / "repo")
    problem = judge.prepared(load(repo_problem))
    judge.lay_out(problem, work := tmp_path / "work", {})
    assert b"ZEBRA" not in objects_of(work)
    assert git(work, "ls-files").split() == [b"conf/a", b"run.sh", b"t.key"]
    assert git(work, "status", "-s") == b""
    assert problem.left_out == (".env", "conf/é\r.pem")
    assert problem.sources.commit == git(tmp_path / "repo", "rev-parse", "HEAD").decode().strip()
    assert objects_of(tmp_path / "repo") == theirs
    assert judge.prepared(problem).snapshot() == problem.snapshot()


def test_a_stored_repository_loses_its_secrets_at_its_next_launch(judge, repo_problem, tmp_path):
    commit = git(tmp_path / "repo", "rev-parse", "HEAD").decode().strip()
    commits.export(tmp_path / "repo", commit, repo_problem)
    (repo_problem / ".sources.json").write_text(f'{{"commit":"{commit}","data":{{}}}}')
    shutil.rmtree(tmp_path / "repo")
    judge.lay_out(judge.prepared(load_stored(repo_problem)), tmp_path / "work", {})
    assert b"ZEBRA" not in objects_of(tmp_path / "work")


@pytest.mark.parametrize(
    "own", [{".env": "MINE=1"}, {".env/bin/x": "", ".npmrc": "", ".gitignore": "!.npmrc"}]
)
def test_a_patch_applies_to_the_real_commit_and_leaves_its_secrets(
    judge, repo_problem, tmp_path, own
):
    problem, repo = judge.prepared(load(repo_problem)), tmp_path / "repo"
    judge.lay_out(problem, work := tmp_path / "work", {})
    shutil.rmtree(work / "conf")
    write_task(work, {"run.sh": "echo  1\n", "t.key": "new", **own})
    files = judge.solution_in(problem, work)
    assert judge.judge(problem, files).verdict == "valid"

    (repo / ".npmrc").write_text("uncommitted")
    git(repo, "apply", given=files["changes.patch"].content)
    expected = COMMITTED | {"run.sh": "echo  1\n", "t.key": "new"}
    del expected["conf/a"]
    assert {path: (repo / path).read_text() for path in expected} == expected


def test_a_patch_that_could_not_apply_beside_a_secret_is_invalid(judge, repo_problem, tmp_path):
    problem = judge.prepared(load(repo_problem))
    judge.lay_out(problem, work := tmp_path / "work", {})
    shutil.rmtree(work / "conf")
    (work / "conf").write_text("now a file")
    assert (
        "conf would take the place of"
        in judge.judge(problem, judge.solution_in(problem, work)).feedback
    )
    by_hand = {"changes.patch": File(b"--- /dev/null\n+++ b/.env\n@@ -0,0 +1 @@\n+A=1\n")}
    assert ".env would take the place of" in judge.judge(problem, by_hand).feedback
