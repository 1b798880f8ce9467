"""What an agent has left when its machine is lost."""

import os
import shutil

import pytest

from sandbox.files import File, pack
from teams.models import Snapshot
from teams.runtime.workspaces import snapshots
from tests.support.folders import described
from tests.support.machines import hand_back, limited_problem, repository_problem, told, work

OWN = {"main.py": "print(1)\n" * 3000, "notes": "Try annealing.", "src/deep/fast.rs": "fn f() {}"}
PROJECT = {".gitignore": "*.log\nscratch/\n", "run.sh": "echo 1\n", "old.c": "", "lib/a.c": "a"}
COMMIT = "git commit -qam 'My commit'"


@pytest.fixture
def lose(machines):
    def lose(workspace):
        """The workspace that the agent gets on another machine."""
        workspace.back_up(now=True)
        hand_back(workspace)
        machines.go_to("b")
        return machines.open(workspace.thread.agent.team.experiment)

    return lose


def has(workspace, files):
    paths = {name: workspace.folder / name for name in files}
    return {name: path.read_text() for name, path in paths.items() if path.exists()} == files


def test_a_small_workspace_comes_back_with_its_links_and_deletions(machines, start, lose):
    before = machines.open(start((1, 1)))
    work(before, OWN)
    (before.folder / "answer.txt").unlink()
    (before.folder / "latest").symlink_to("main.py")
    (before.folder / "empty").mkdir()
    after = lose(before)
    assert described(after.folder) == described(before.folder)
    assert "as of your step 1" in told(after)
    assert "Your home, ~, is empty" in told(after)
    assert "left out" not in told(after)


def test_source_outlasts_packages_and_large_files_and_the_agent_is_told(machines, start, lose):
    before = machines.open(start((1, 1)))
    packages = {f"env/lib/site-packages/p{n % 50}/m{n}.py": "#" * 9000 for n in range(2500)}
    work(before, {**OWN, **packages, "weights.bin": os.urandom(25 * 10**6), "answer.txt": "7"})
    after = lose(before)
    assert has(after, {**OWN, "answer.txt": "7"})
    assert not (after.folder / "env/lib/site-packages").exists()
    assert "weights.bin (25.0 MB)" in told(after)
    assert "env/ (2,500 files, 22.5 MB)" in told(after)


def test_a_solution_larger_than_a_snapshots_cap_is_kept(machines, start, lose, tmp_path):
    problem = limited_problem(tmp_path / "p", 'submission_size = "30MB"')
    before = machines.open(start((1, 1), problem=problem))
    files = {**OWN, "answer.txt": "7" * 25 * 10**6}
    work(before, files)
    assert has(lose(before), files)


def test_a_repository_keeps_its_commits_and_what_git_ignores(machines, start, lose, tmp_path):
    before = machines.open(start((1, 1), problem=repository_problem(tmp_path, PROJECT)))
    work(before, {"run.sh": "echo 2\n", "new.c": "int n;", "scratch/idea.py": "1", "a.log": "2"})
    assert before.run(f"git rm -q old.c; {COMMIT}", 60).exit_code == 0
    after = lose(before)
    files = [described(each.folder) for each in (before, after)]
    assert files[0] == files[1]
    assert after.run("git fsck && git log -1 --format=%s", 60).output.endswith("My commit\n")


def test_a_large_repository_keeps_its_changes_and_a_sound_git_folder(
    machines, start, lose, tmp_path, monkeypatch
):
    monkeypatch.setattr(snapshots, "MAX_BYTES", 100_000)
    project = PROJECT | {f"lib/{n}.c": os.urandom(5000).hex() for n in range(30)}
    before = machines.open(start((1, 1), problem=repository_problem(tmp_path, project)))
    changes = {"run.sh": "echo 2\n", "scratch/idea.py": "1", "né table": os.urandom(10**5).hex()}
    work(before, {**changes, "big.log": "x" * 200_000})
    assert before.run(f"git add -A; {COMMIT}; git gc -q", 60).exit_code == 0
    after = lose(before)
    assert has(after, project | changes)
    assert after.run("git fsck && git diff --name-only start", 60).output.endswith("run.sh\n")
    assert ("big.log" in told(after), ".git/" in told(after)) == (True, True)


def test_a_workspace_that_has_not_changed_is_not_stored_again(machines, start):
    workspace = machines.open(start((1, 1)))
    stored = []
    for files in (OWN, {}, {"notes": "Try something."}):
        work(workspace, files)
        workspace.back_up(now=True)
        stored.append(Snapshot.objects.get().step_number)
    assert stored == [1, 1, 3]


@pytest.mark.parametrize("whole", [True, False])
def test_a_snapshot_of_packed_files_is_restored(machines, start, whole):
    run = start((1, 1))
    before = machines.open(run)
    work(before, {})
    data = pack({"mine.py": File(b"1")})
    Snapshot.objects.create(agent=before.thread.agent, step_number=1, whole=whole, data=data)
    hand_back(before)
    shutil.rmtree(before.folder)
    after = machines.open(run)
    assert set(described(after.folder)) == {"mine.py"} | (set() if whole else {"answer.txt"})
