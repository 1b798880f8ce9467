"""`pat verify` on the exports of real runs."""

import csv
import hashlib
import json
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from inputs.faults import InputError
from pat_web.cli import judging
from pat_web.cli.verify import verify as verify_command
from pat_web.cli.verify_export import verify_export
from sandbox.files import pack, remove
from teams.reporting.verification import scoring
from teams.reporting.verification.agreement import Comparison
from tests.support.experiments import answer, ended, run, teams_of, write_problem
from tests.support.exports import assert_verifies, report_of, rewritten, verify
from tests.support.model_server import ModelServer, Say, call, in_turn
from tests.support.repositories import write_repository
from verifiers.problem import load

pytestmark = pytest.mark.heavy

# Each score depends on its seed and its phase. The answer 9 is invalid in confirmation.
SEEDED = """
import json, os
number, seed = float(open("/submission/answer.txt").read()), int(os.environ["PAT_SEED"])
confirming = os.environ["PAT_PHASE"] == "confirm"
refuted = confirming and number == 9
print(json.dumps({"valid": False} if refuted else {"score": number - confirming + seed / 2**33}))
"""


def exports_of(stack, done, folder):
    """The plain one, the private one, and each team's two scores."""
    paths = folder / "plain.zip", folder / "private.zip"
    for path, query in zip(paths, ("", "?private=true"), strict=True):
        path.write_bytes(stack.api("GET", f"/api/experiments/{done['id']}/export{query}").content)
    scores = [(team["score"], team["confirmed_score"]) for team in teams_of(done)]
    return SimpleNamespace(plain=paths[0], private=paths[1], scores=scores)


@pytest.fixture(scope="module")
def paper(stack, tmp_path_factory):
    """Four teams hand in 5, 5, 9 and nothing valid. The second 5 has the verdict of the first."""
    folder = tmp_path_factory.mktemp("paper")
    settings = "deterministic = true\nconfirm.repeats = 2"
    problem = write_problem(folder / "mine", settings=settings, scorer=SEEDED)
    replies = [answer(5), answer(5), answer(9), Say([call("shell", command="rm answer.txt")])]
    with ModelServer(lambda _: replies.pop()) as model:
        done = run(stack, problem, model, max_steps=1, arms=[{"team_size": 1, "teams": 4}])
    made = exports_of(stack, done, folder)
    made.problem = Path(problem)
    return made


@pytest.fixture
def check(capsys):
    """Gives whether all agree, and what was printed."""

    def checked(export, problem=None):
        agrees = verify_export(export, problem and str(problem), as_json=False)
        return agrees, capsys.readouterr().out

    return checked


def five(members):
    """The rows of the team that first handed in 5, and its solution's path."""
    search = next(e for e in members["evaluations.jsonl"] if 5 < (e["score"] or 0) < 6)
    [submission] = (s for s in members["submissions.jsonl"] if s["id"] == search["submission_id"])
    own = [e for e in members["evaluations.jsonl"] if e["submission_id"] == submission["id"]]
    return SimpleNamespace(
        team=next(t for t in members["teams.jsonl"] if t["id"] == submission["team_id"]),
        submission=submission,
        search=search,
        confirmations=own[1:],
        solution=f"solutions/{submission['digest']}/answer.txt",
    )


def test_a_private_export_needs_nothing_else(paper):
    assert_verifies(paper.private, paper.scores)
    assert {(None, None), (max(score or 0 for score, _ in paper.scores), 0)} < set(paper.scores)
    assert not list((paper.private.parent / "reader").glob("postgres*"))


def test_a_plain_export_gives_its_report_with_no_database(paper):
    [problem] = report_of(paper.plain)["problems"]
    assert problem["arms"][0]["mean"] == pytest.approx(sum(c or 0 for _, c in paper.scores) / 4)
    with zipfile.ZipFile(paper.plain) as export:
        for name in ("scores.csv", "methods.md"):
            assert (paper.plain.parent / "report-plain" / name).read_bytes() == export.read(name)


def test_a_plain_export_takes_its_problem_or_the_private_export(paper, check):
    for problem in (paper.problem, paper.private):
        agrees, printed = check(paper.plain, problem)
        assert agrees
        assert printed.endswith("\n\nVerified: every winner's scores agree.\n")
    with pytest.raises(InputError, match="Give the private one"):
        check(paper.plain, paper.plain)


def test_a_known_problem_is_used_only_if_it_is_the_runs_version(paper, check, tmp_path):
    with pytest.raises(InputError, match='no problem named "mine" is known here'):
        check(paper.plain)
    catalog = judging.catalog()
    catalog.add(load(paper.problem), judging.judge())
    try:
        assert check(paper.plain)[0]
        (catalog.added / "mine/score.py").write_text(SEEDED + "# changed")
        with pytest.raises(InputError, match="known here is another version"):
            check(paper.plain)
    finally:
        remove(catalog.added / "mine")


def test_another_version_is_named_and_still_used(paper, check, tmp_path):
    other = shutil.copytree(paper.problem, tmp_path / "other")
    (other / "score.py").write_text(SEEDED + "# changed")
    agrees, printed = check(paper.private, other)
    assert agrees
    assert "This other is not the version that the run used. It differs in score.py." in printed
    assert "another version of the problem" in printed.splitlines()[-1]


def raise_a_score_everywhere(members, won):
    won.team["best_score"] = won.submission["score"] = won.search["score"] = (
        won.search["score"] + 1e-9
    )


def raise_a_confirmation_everywhere(members, won):
    won.confirmations[1]["score"] += 2
    won.submission["confirmed_score"] += 1


def drop_a_confirmation(members, won):
    members["evaluations.jsonl"].remove(won.confirmations[0])
    members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | {"rows": {}})
    won.submission["confirmed_score"] = won.confirmations[1]["score"]


FORGERIES = {
    "in each of 5 scorings": raise_a_score_everywhere,
    "Confirmation with the seed": raise_a_confirmation_everywhere,
    "It has 1 confirmations, where the run made 2": drop_a_confirmation,
    "team's score is stored as 6,": lambda _, won: won.team.update(best_score=6),
    "submission's score is stored as 6,": lambda _, won: won.submission.update(score=6),
    "confirmed score is stored as 6,": lambda _, won: won.submission.update(confirmed_score=6),
    "has a better score": lambda _, won: won.team.update(best_score=None, best_submission_id=None),
    "not those that were handed in": lambda members, won: members.update({won.solution: "5.0"}),
    "floor is stored as 4,": lambda members, _: members["problem.jsonl"][0].update(floor=4),
    "is stored as minimize": lambda m, _: m["problem.jsonl"][0].update(direction="minimize"),
    "export were changed": lambda members, _: members.update({"problem/score.py": f"{SEEDED}#"}),
}


@pytest.mark.parametrize("words", FORGERIES)
def test_an_edit_in_the_zip_is_caught(paper, check, tmp_path, words):
    forged = rewritten(paper.private, tmp_path / "x.zip", lambda m: FORGERIES[words](m, five(m)))
    agrees, printed = check(forged)
    assert not agrees
    assert words in printed


def test_a_difference_exits_with_1_and_the_zip_cannot_drive_the_terminal(paper, tmp_path):
    def change(members):
        raise_a_score_everywhere(members, five(members))
        members["arms.jsonl"][0]["name"] = "so\x1b[2Jlo"

    done = verify(rewritten(paper.private, tmp_path / "x.zip", change))
    assert done.returncode == 1
    assert done.stdout.count("so [2Jlo") == 4
    assert "Not verified: the scores of" in done.stdout
    assert "Scoring the best of team" in done.stderr


def test_a_confirmation_that_ended_in_an_error_is_not_compared(paper, check, tmp_path):
    def change(members):
        won = five(members)
        del members["scores.csv"]
        won.confirmations[0].update(verdict="error", score=None)
        won.submission["confirmed_score"] = won.confirmations[1]["score"]

    agrees, printed = check(rewritten(paper.private, tmp_path / "x.zip", change))
    assert agrees
    assert "1 of its 2 confirmations had ended in an error." in printed


def test_an_exports_dockerfile_is_not_built_unasked(paper, check, tmp_path):
    def change(members):
        members["problem/Dockerfile"] = b"FROM scratch"

    with pytest.raises(InputError, match="Read its Dockerfile, and then set PAT_SANDBOX=docker"):
        check(rewritten(paper.private, tmp_path / "x.zip", change))


def test_no_path_that_an_export_names_is_mounted(paper, check, tmp_path):
    def change(members):
        data = f'[data.home]\npath = "{tmp_path}"\nvisible_to = ["score"]\n'
        members["problem/problem.toml"] += data.encode()

    with pytest.raises(InputError, match="mounts no path that an export names"):
        check(rewritten(paper.private, tmp_path / "x.zip", change))

    def name_a_folder(members):
        members["problem.jsonl"][0]["slug"] = str(paper.problem)

    with pytest.raises(InputError, match="no problem named"):
        check(rewritten(paper.plain, tmp_path / "x.zip", name_a_folder))


def test_a_column_that_is_damaged_is_named(paper, check, tmp_path):
    damaged = rewritten(
        paper.private, tmp_path / "x.zip", lambda m: m["submissions.jsonl"][0].update(digest="..")
    )
    with pytest.raises(InputError, match=r"line 1 of submissions\.jsonl has no valid digest"):
        check(damaged)


@pytest.mark.parametrize("option", ["--confirm", "--seed=0"])
def test_a_phase_or_a_seed_is_refused(paper, option):
    done = verify(paper.private, option)
    assert done.returncode == 2
    assert done.stderr.startswith(f"{option.partition('=')[0]}: has no meaning for an export")


def test_a_rescored_run_with_a_noisy_scorer_agrees_within_its_noise(stack, check, tmp_path):
    problem = write_problem(tmp_path / "mine")
    with ModelServer(in_turn(answer(7))) as model:
        first = run(stack, problem, model, max_steps=1)
    noisy = "import json, random; print(json.dumps({'score': 50 + random.random()}))"
    (tmp_path / "mine/score.py").write_text(noisy)
    assert stack.pat("rescore", first["id"], problem).returncode == 0
    made = exports_of(stack, ended(stack, first["id"]), tmp_path)
    agrees, printed = check(made.private)
    assert agrees
    assert "which is within the scorer's noise" in printed


def test_data_is_taken_from_the_given_problem_wherever_it_lies(stack, check, tmp_path):
    settings = 'data.rows = { path = "../rows", visible_to = ["score"] }'
    scorer = "print('{\"score\": %s}' % open('/data/rows').read())"
    problem = write_problem(tmp_path / "here/mine", settings=settings, scorer=scorer)
    (tmp_path / "here/rows").write_text("3")
    with ModelServer(in_turn(answer(7))) as model:
        made = exports_of(stack, run(stack, problem, model, max_steps=1), tmp_path)
    assert_verifies(made.plain, [(3, 3)], problem)

    moved = (tmp_path / "here").rename(tmp_path / "there") / "mine"
    assert_verifies(made.private, [(3, 3)], moved)
    assert "a plain export does not tell which" in check(made.plain, moved)[1]
    (tmp_path / "there/rows").write_text("4")
    agrees, printed = check(made.plain, moved)
    assert not agrees
    assert "It differs in the data “rows”." in printed


def test_a_repository_comes_from_the_export_even_after_it_was_zipped_again(stack, tmp_path):
    write_repository(tmp_path / "repository", {"answer.txt": "1"})
    problem = Path(write_problem(tmp_path / "mine"))
    remove(problem / "starter")
    (problem / "problem.toml").write_text(
        'title = "Name a number"\nfloor = "starter"\nstarter.git = "../repository"\n'
        'score.command = "./score.py"'
    )
    (problem / "score.py").write_text("#!/usr/bin/env python" + SEEDED)
    with ModelServer(in_turn(answer(7))) as model:
        made = exports_of(stack, run(stack, str(problem), model, max_steps=1), tmp_path)
    assert_verifies(made.plain, made.scores, problem)
    remove(tmp_path / "repository")
    with zipfile.ZipFile(made.private) as archive:
        archive.extractall(tmp_path / "run")  # which forgets that score.py is executable
    again = shutil.make_archive(tmp_path / "again", "zip", tmp_path, "run")
    assert_verifies(Path(again), made.scores)


def call_it_provisional(members):
    manifest = json.loads(members["manifest.json"])
    members["manifest.json"] = json.dumps(manifest | {"provisional": True})


def test_an_edited_table_of_scores_is_caught(paper, check, tmp_path):
    def edit(members):
        rows = list(csv.DictReader(members["scores.csv"].decode().splitlines()))
        rows[0].update(arm="pairs", confirmed_score="4.9")
        rows[3].update(team="999")
        rows[2].update(seconds=float(rows[2]["seconds"]) * (1 + 1e-12))
        lines = [rows[0], *(row.values() for row in (rows[1], *rows))]
        members["scores.csv"] = "\n".join(",".join(map(str, line)) for line in lines)
        call_it_provisional(members)

    agrees, printed = check(rewritten(paper.private, tmp_path / "forged.zip", edit))
    assert not agrees
    for words in ('"4.9" as the confirmed_score', '"pairs" as the arm', "has 0 rows", "has 2 rows"):
        assert words in printed
    assert '"999"' in printed
    assert "as the seconds" not in printed


def test_a_live_runs_export_says_what_was_not_checked_and_who_had_not_started(
    paper, check, tmp_path
):
    def go_back(members):
        call_it_provisional(members)
        members["experiment.jsonl"][0]["status"] = "running"
        next(t for t in members["teams.jsonl"] if t["best_score"] is None)["status"] = "queued"

    agrees, printed = check(rewritten(paper.private, tmp_path / "live.zip", go_back))
    assert agrees
    assert "scores.csv was not checked" in printed
    assert "not started" in printed


def test_an_unpacked_export_is_sent_back_for_its_zip(paper, tmp_path):
    shutil.unpack_archive(paper.plain, tmp_path / "run")
    with pytest.raises(InputError, match="Give its zip"):
        verify_command(str(tmp_path / "run"))


def test_the_runs_cached_environment_is_used_and_no_other_is_built(paper, check, monkeypatch):
    monkeypatch.setattr("verifiers.problem.prepare", None)
    monkeypatch.setattr("sandbox.pinning.nearest", None)
    assert check(paper.plain, paper.problem)[0]


@pytest.mark.parametrize("stated", ["", "same_output = false"])
def test_a_timed_run_that_nothing_checked_is_scored_as_it_was(
    paper, check, tmp_path, monkeypatch, stated
):
    settings = 'title = "t"\nsolution = ["answer.txt"]\nfloor = 0\nconfirm.repeats = 2\n'
    settings += f'[run]\ncommand = "cat answer.txt"\nbaseline = true\nrepeats = 1\n{stated}'
    folder = shutil.copytree(paper.problem, tmp_path / "mine")
    (folder / "problem.toml").write_text(settings)
    (folder / "starter/answer.txt").write_text("12345")

    def make_it_the_runs(members):
        digest = hashlib.sha256(pack(load(folder).snapshot())).hexdigest()
        members["problem.jsonl"][0]["digest"] = digest
        members["problem/problem.toml"] = settings
        members["problem/starter/answer.txt"] = "12345"

    export = rewritten(paper.plain, tmp_path / "timed.zip", make_it_the_runs)
    monkeypatch.setattr(scoring, "compare", lambda old, score: Comparison(old, score(), False))
    printed = check(export, folder)[1]
    assert "but invalid" not in printed
    assert "The run had no check" in printed


def test_an_export_gives_the_versions_of_packages_but_cannot_add_one(paper, check, tmp_path):
    def add_a_package(members):
        members["experiment.jsonl"][0]["packages"]["pip"] = {"six": "1.15.0"}

    agrees, printed = check(rewritten(paper.private, tmp_path / "more.zip", add_a_package))
    assert agrees
    assert "The packages differ from the run's: six" in printed
