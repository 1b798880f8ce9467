"""What each release stored opens whole. The release itself makes the data, from git's history."""

import io
import subprocess
import tarfile
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest

from pat_web import config
from tests.support.experiments import (
    SCORER,
    agents_of,
    answer,
    ended,
    launch,
    result,
    run,
    steps_of,
    teams_of,
    write_problem,
)
from tests.support.exports import assert_a_releases_export_is_checked, report_of
from tests.support.model_server import ModelServer, Raw, Say, call, in_turn, use
from tests.support.stack import Stack
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(600)]

ROOT = Path(__file__).parents[1]
RELEASES = ["c9046a657d9e07a9ab06220d5584338d4571e7e8"]
READS_A_KEY = "open('answers.key')" + SCORER
# The file is too large for a snapshot, so only the data folder has it.
WORK = use("shell", command="head -c 30000000 /dev/urandom > big; echo 9 > idea; cat /data/rows/*")

CAP = 5
TEAMS = [{"team_size": 1, "teams": 2}, {"team_size": 2, "teams": 2}]
FIRST_HALF = [
    Say([*answer(3).calls, call("forum_post", title="Three", body="Works.", attach_best=True)]),
    Say([call("forum_read", number=1), call("write_file", path="idea", content="11")]),
]
SECOND_HALF = [
    use("forum_post", title="Eleven", body="I will try it."),
    Say([call("shell", command="cp idea answer.txt"), call("submit")]),
]

# Each place where an answer may differ from the release's, and the words of CHANGELOG.md that say
# why. A `*` stands for any index of a list.
NAMES_THE_SCORE = "Its sentence and its terminal table name the score"
COUNTS_A_CRASH = "A scorer's crash is `invalid` if the starter is still scored, and the team counts"
SAME_LOST_TEAMS = "Diffusion leaves out the same lost teams as a report does"
STANDS_ALONE = "An answer's `sentence` opens with who is ahead"
CHANGED = {
    "finished.report.answer.sentence": NAMES_THE_SCORE,
    "finished.report.problems.*.answer.sentence": NAMES_THE_SCORE,
    "halfway.report.answer.sentence": STANDS_ALONE,
    "halfway.report.problems.*.answer.sentence": STANDS_ALONE,
    "halfway.report.notes.*": "A provisional report's note also counts the teams",
    **{
        f"failed.diffusion.arms.*.{part}": SAME_LOST_TEAMS
        for part in ("times.*", "inside", "teams")
    },
    "failed.report.answer.sentence": COUNTS_A_CRASH,
    "failed.report.answer.how_sure": COUNTS_A_CRASH,
    "failed.report.problems.*.answer.how_sure": COUNTS_A_CRASH,
    "failed.report.axes": COUNTS_A_CRASH,
    "failed.report.budget": COUNTS_A_CRASH,
    "failed.report.problems.*.answer.sentence": COUNTS_A_CRASH,
    "failed.report.problems.*.arms.*.curve": COUNTS_A_CRASH,
    "failed.report.problems.*.arms.*.dots": COUNTS_A_CRASH,
    "failed.report.problems.*.arms.*.failures": COUNTS_A_CRASH,
    "failed.report.problems.*.arms.*.lost": COUNTS_A_CRASH,
    "failed.report.problems.*.arms.*.mean": COUNTS_A_CRASH,
    "failed.report.problems.*.arms.*.teams": COUNTS_A_CRASH,
    "failed.report.problems.*.budget": COUNTS_A_CRASH,
    "failed.report.problems.*.by_size": COUNTS_A_CRASH,
    "failed.report.problems.*.warnings": COUNTS_A_CRASH,
}


def source_of(commit, folder):
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def answers(stack, runs):
    """Return all that the API says of the named runs, under the same names."""

    def get(path):
        response = stack.api("GET", f"/api/{path}")
        assert response.status_code == 200, f"{path}: {response.text}"
        return response.json()

    def of_team(team):
        parts = ("posts", "submissions", "assignments", "diffusion")
        found = {part: get(f"teams/{team['id']}/{part}") for part in parts}
        handed_in = found["submissions"]["items"]
        return found | {"verdicts": [get(f"submissions/{each['id']}") for each in handed_in]}

    def of_agent(agent):
        return {part: get(f"agents/{agent['id']}/{part}") for part in ("prompt", "steps")}

    def of_run(pk):
        whole = get(f"experiments/{pk}")
        return {
            "result": whole,
            "summary": next(each for each in listed if each["id"] == pk),
            "report": get(f"experiments/{pk}/report"),
            "diffusion": get(f"experiments/{pk}/diffusion"),
            "teams": [of_team(team) for team in teams_of(whole)],
            "agents": [of_agent(agent) for agent in agents_of(whole)],
        }

    listed = get("experiments")["items"]
    return {name: of_run(pk) for name, pk in runs.items()}


def differences(now, before, place=""):
    """Yield each place where `now` lacks a value of `before`, and how. It may add keys."""
    if isinstance(before, dict) and isinstance(now, dict):
        for name, value in before.items():
            inner = f"{place}.{name}".lstrip(".")
            yield from differences(now.get(name, "(no such key)"), value, inner)
    elif isinstance(before, list) and isinstance(now, list) and len(now) == len(before):
        for new, old in zip(now, before, strict=True):
            yield from differences(new, old, f"{place}.*")
    elif now != before:
        yield place, f"{before!r} became {now!r}"


def assert_same_answers(stack, runs, before):
    found = dict(differences(answers(stack, runs), {name: before[name] for name in runs}))
    unexplained = [f"{place}: {found[place]}" for place in found if place not in CHANGED]
    assert not unexplained, "\n".join(unexplained)
    assert found.keys() == {place for place in CHANGED if place.partition(".")[0] in runs}


def lead_and_member(request):
    if "assign" in request.tools:
        orders = Say([call("assign", worker=1, task="Try 5."), call("wait_for_reports")])
        return in_turn(orders, Say(text="Done."))(request)
    if "report" in request.tools:
        return Say([*answer(5).calls, call("report", text="It scores 5.")])
    return in_turn(*FIRST_HALF)(request)


def await_a_whole_heartbeat(stack):
    """Return once a heartbeat of the agents' worker has begun and ended after this call."""
    private = replace(config.load(), data_dir=stack.data_dir)
    query, beats = "SELECT seen_at FROM teams_worker WHERE role = 'agents'", set()
    with psycopg.connect(private.database_url, autocommit=True) as database:
        wait_for(lambda: beats.update(database.execute(query)) or len(beats) > 3)


def paused_halfway(stack, model, problem):
    """Return the id of a capped run, paused between each agent's third reply and its tool."""
    pause_is_taken = threading.Event()
    waiting = []

    def script(request):
        if request.turn == len(FIRST_HALF):
            waiting.append(request)
            pause_is_taken.wait(240)
        return in_turn(*FIRST_HALF, *SECOND_HALF)(request)

    model.script = script
    pk = launch(stack, problem, model, arms=TEAMS, max_steps=4, max_cost=CAP, time_limit="1h")
    agents = agents_of(result(stack, pk))
    wait_for(lambda: len(waiting) == len(agents), timeout=240)
    assert stack.api("POST", f"/api/experiments/{pk}/pause").json()["status"] == "paused"
    await_a_whole_heartbeat(stack)  # or an agent might take a fourth step before it hears
    pause_is_taken.set()
    wait_for(lambda: all(len(steps_of(stack, agent)) == 3 for agent in agents), every=0.4)
    return pk


def wait_until_taken_up(stack, pk):
    """After a start, a run's agents are `dispatched` for a moment."""
    wait_for(lambda: all(each["status"] != "dispatched" for each in agents_of(result(stack, pk))))


def assert_goes_on_to_a_verified_best(stack, model, pk, earlier):
    model.script = in_turn(*FIRST_HALF, *SECOND_HALF)
    asked, billed = len(model.requests), model.bill
    assert stack.api("POST", f"/api/experiments/{pk}/resume").status_code == 200
    done = ended(stack, pk)

    assert (done["status"], done["stop_reason"]) == ("finished", "completed")
    assert (done["best"]["score"], done["best"]["confirmed_score"]) == (11, 11)
    best = stack.api("GET", f"/api/submissions/{done['best']['submission']}").json()
    assert [(each["phase"], each["verdict"]) for each in best["evaluations"]] == [
        ("search", "valid"),
        ("confirm", "valid"),
    ]
    # Each agent made only the call that it had left, and no post or hand-in was made twice.
    assert [request.turn for request in model.requests[asked:]] == [3] * 6
    assert {(each["steps"], each["score"], each["stop_reason"]) for each in agents_of(done)} == {
        (4, 11, "max_steps")
    }
    counts = [(team["posts"], team["submissions"]) for team in teams_of(done)]
    assert counts == [(0, 2), (0, 2), (4, 4), (4, 4)]
    assert done["cost"] == pytest.approx(earlier["result"]["cost"] + model.bill - billed)


def test_the_changelog_names_each_difference_from_a_releases_answers():
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert [words for words in CHANGED.values() if words not in changelog] == []


@pytest.mark.parametrize("commit", RELEASES, ids=lambda commit: commit[:7])
def test_a_releases_data_folder_and_backup_open_whole(commit, tmp_path):
    (tmp_path / "rows").mkdir()
    (tmp_path / "rows/all").write_text("rows that agents may read")
    problem = write_problem(
        tmp_path / "mine", settings='data.rows.path = "../rows"', scorer=READS_A_KEY
    )
    (tmp_path / "mine/answers.key").write_text("named like a secret, and the scorer's own")
    confirmed = write_problem(tmp_path / "confirmed", settings="confirm.repeats = 1")
    (tmp_path / "data").mkdir()

    with ModelServer(lead_and_member) as model:
        with Stack(tmp_path, PYTHONPATH=source_of(commit, tmp_path / "release")) as old:
            assert old.pat("problems", "add", problem).returncode == 0
            assert old.pat("people", "add", "ada").returncode == 0
            arms = [*TEAMS, {"team_size": 2, "topology": "orchestrated"}]
            finished = run(old, confirmed, model, arms=arms, max_steps=2, max_cost=CAP)["id"]
            model.script = in_turn(answer("crash"))
            failed = run(old, "mine", model, max_steps=1)["id"]
            model.script = in_turn(WORK, Raw(402))
            paused = launch(old, "mine", model, max_steps=3)
            wait_for(lambda: result(old, paused)["status"] == "paused")
            old.api("POST", f"/api/experiments/{paused}/pause")
            halfway = paused_halfway(old, model, confirmed)
            runs = {"finished": finished, "failed": failed, "halfway": halfway}
            before = answers(old, runs)
            assert_a_releases_export_is_checked(old, tmp_path)
            crashed = tmp_path / "crashed.zip"
            crashed.write_bytes(old.api("GET", f"/api/experiments/{failed}/export").content)
            assert old.pat("backup", "old.zip").returncode == 0
        assert not (old.data_dir / "installation").exists()

        with Stack(tmp_path) as new:
            new.token = old.token
            wait_until_taken_up(new, halfway)
            assert_same_answers(new, runs, before)
            assert_goes_on_to_a_verified_best(new, model, halfway, before["halfway"])
            assert new.pat("people", "link", "ada").returncode == 0

            # The release lost the team whose file crashed the scorer. It now counts at the floor.
            [problem] = new.api("GET", f"/api/experiments/{failed}/report").json()["problems"]
            assert [(arm["mean"], arm["lost"]) for arm in problem["arms"]] == [(0, 0)]
            assert report_of(crashed)["problems"] == [problem]

            export = new.api("GET", f"/api/experiments/{failed}/export").content
            with zipfile.ZipFile(io.BytesIO(export)) as files:
                assert not any(b"secret label" in files.read(name) for name in files.namelist())

            carry_on = use("shell", command="test -s big && cp idea answer.txt; cat /data/rows/*")
            model.script = in_turn(WORK, carry_on, use("submit"))
            new.api("POST", f"/api/experiments/{paused}/resume")
            assert ended(new, paused)["best"]["score"] == 9
            assert "agents may read" in model.requests[-1].results[1]

            model.script = in_turn(answer(8))
            assert run(new, "mine", model, max_steps=1)["best"]["score"] == 8

    restored = Stack(tmp_path, PAT_DATA_DIR="restored")
    assert restored.pat("restore", "old.zip").returncode == 0
    with restored:
        # The paused run is not the same here, as its agents are told that their files are gone.
        assert_same_answers(restored, {"finished": finished, "failed": failed}, before)
        assert result(restored, halfway)["status"] == "paused"
