"""Reports and exports of mixed teams and of outside seats."""

import csv
import io
import json
import zipfile

import pytest
from django.db import connection

from inputs.faults import InputError
from pat_web.cli.report_text import describe
from teams.analysis import figures, tables
from teams.analysis.report import build
from teams.models import Agent
from teams.reporting import export, exported
from teams.reporting.gather import PooledRuns
from teams.reporting.methods import methods
from teams.reporting.options import Options
from teams.reporting.scores_csv import scores_csv
from tests.support import reports
from tests.support.exports import rewritten
from tests.support.records import MODEL, arm, experiment, members, post, read, submit

pytestmark = pytest.mark.django_db

SMALL = MODEL | {"name": "small"}  # a step costs $0.002
LARGE = MODEL | {"name": "large", "price": {"input": 10, "output": 100}}  # and here $0.02
MIX = [{"count": 1, "model": LARGE}, {"count": 3, "model": SMALL}]
SEATED = [{"count": 1}, {"count": 1, "harness": "external"}]


def saved(run, folder, **options):
    path = folder / f"{run.pk}.zip"
    path.write_bytes(b"".join(export.chunks(run, **options)))
    return path


def rows(path, table):
    with zipfile.ZipFile(path) as files:
        return [json.loads(line) for line in files.open(f"{table}.jsonl")]


def assert_export_agrees(run, path, **query):
    def refuse(*_):
        raise AssertionError("The database was asked.")

    options = Options.from_query(query)
    with connection.execute_wrapper(refuse):
        pooled = PooledRuns([exported.record(path, options)], options)
        again = [pooled.report, scores_csv(pooled), methods(pooled)]
    ours = (reports.report, reports.scores_csv, reports.methods)
    assert again == [make(run, **query) for make in ours]


def test_three_cheap_agents_around_a_strong_one_are_set_against_four_of_a_kind(admin_client):
    run = experiment(
        arm(4, [20, 21, 22, 23, 24, 25], name="mixed", members=MIX),
        arm(4, [10, 11, 12, 13, 14, 15], name="4 small", model=SMALL),
        arm(4, [22.5, 26], name="4 large", model=LARGE),
        arm(1, [1, 2, 3, 9], name="small", model=SMALL),
        arm(1, [5, 11], name="large", model=LARGE),
    )
    report = reports.report(run)
    [problem] = report.problems
    mixed, *plain = problem.arms
    assert mixed.driver == "1 × large (builtin) + 3 × small (builtin)"
    assert mixed.mean_spend["dollars"] == pytest.approx(0.02 + 3 * 0.002)
    # Three of the four small solos hold the 9 three times in four.
    apart = (11 + (9 * 3 / 4 + 5 / 4)) / 2
    assert (mixed.against, mixed.lift) == ("1 × large + 3 × small", pytest.approx(22.5 - apart))
    assert [each.against for each in plain] == ["small", "large", None, None]

    found = {(d.rival, d.axis): (d.mixed.teams, d.plain.teams) for d in problem.mixing}
    assert found == {
        ("4 small", "agents"): (1, 1),
        ("4 small", "dollars"): (1, 3),
        ("4 large", "agents"): (1, 1),
        ("4 large", "dollars"): (3, 1),
    }
    assert (problem.mixing[0].answer.leader, problem.mixing[0].answer.certainty) == (
        "mixed",
        "clear",
    )

    drawn = figures.by_size(problem.by_size, problem.direction, problem.score)["data"]
    best = {split.arm: split.expected_best for split in problem.by_size}
    lines = [trace["y"] for trace in drawn if trace["mode"] == "lines"]
    assert lines == [[best["small"], best["4 small"]]]  # “large” is extrapolated

    table = tables.read(reports.scores_csv(run).encode(), "s.csv", minimize=False, floor=None)
    [again] = (each for each in build(table).problems[0].arms if each.name == "mixed")
    assert (again.lift, again.p_value) == (mixed.lift, mixed.p_value)

    page = admin_client.get(f"/experiments/{run.pk}/report").text
    assert all(
        words in page for words in ("Does mixing help?", "Who found what", "price.input.large")
    )
    for text in (describe(report), reports.methods(run)):
        assert "The lift of “mixed” is over the best of 1 × large + 3 × small, each" in text
    assert "The lift of “4 small” is over the best of 4 × small, each" in describe(report)


def test_a_mixed_arm_has_no_lift_over_solos_of_only_one_of_its_kinds():
    run = experiment(arm(4, [9], members=MIX), arm(1, [1, 2, 3, 4], model=SMALL))
    mixed, _ = reports.arms(run)
    assert (mixed.lift, mixed.against, mixed.gain_seen) == (None, None, None)
    assert "none of large (builtin) have a result" in mixed.no_lift


def test_each_agent_is_priced_and_repriced_by_its_own_model(tmp_path):
    hourly = SMALL | {"price": {"per_agent_hour": 1}}
    run = experiment(arm(4, [1], steps=2, members=[MIX[0], {"count": 3, "model": hourly}]))
    path = saved(run, tmp_path)
    for query, large, small in [
        ({}, 0.04, 1),
        ({"price.output.large": "200"}, 0.06, 1),
        ({"price.per_agent_hour.small": "2"}, 0.04, 2),
        ({"price.output.large": "200", "cut": "30m"}, 0.03, 0.5),
    ]:
        [found] = reports.arms(run, **query)
        assert [k.mean_spend["dollars"] for k in found.kinds] == pytest.approx([large, small])
        assert found.mean_spend["dollars"] == pytest.approx(large + 3 * small)
        assert_export_agrees(run, path, **query)


def test_one_unpriced_member_makes_the_teams_cost_unknown_and_one_with_no_model_does_not():
    unpriced = {"name": "local", "base_url": MODEL["base_url"]}
    run = experiment(
        arm(2, [1], name="a", members=[{"model": LARGE}, {"model": unpriced}]),
        arm(2, [1], name="b", members=[{"model": LARGE}, {"harness": "search"}]),
    )
    assert [each.mean_spend.get("dollars") for each in reports.arms(run)] == [None, 0.02]
    assert "There is no price for “local”. " in reports.warnings(run)
    priced = reports.arms(run, **{"price.per_agent_hour.local": "1"})
    assert priced[0].mean_spend["dollars"] == pytest.approx(1.02)


def test_arms_are_pooled_only_if_their_members_are_the_same():
    def run(listed, **table):
        return experiment(arm(4, [1], name="mix", members=listed, **table))

    even = [each | {"count": 2} for each in MIX]
    other = [MIX[0], MIX[1] | {"harness": "codex"}]
    commands = ([MIX[0], MIX[1] | {"harness": "acp", "command": word}] for word in "ab")
    runs = [run(each) for each in (MIX, MIX[::-1], even, other, *commands)]
    runs += [run(each, topology="orchestrated") for each in (MIX, MIX[::-1])]
    assert [each.teams for each in reports.arms(*runs, pool_unlike="true")] == [2, *[1] * 6]
    assert "the lead was driven by small (builtin)" in reports.methods(runs[-1])
    led = reports.arms(runs[-1])[0].kinds
    assert [(kind.lead, kind.count) for kind in led] == [(True, 1), (False, 2), (False, 1)]


def test_namesakes_with_other_members_are_not_averaged_across_problems():
    runs = [
        experiment(arm(1, [1]), arm(4, [2], name="four", **table), problem=problem)
        for problem, table in (("a", {"members": MIX}), ("b", {}))
    ]
    across = reports.report(*runs).across
    assert [each.name for each in across.arms] == ["solo"]
    assert "“four” is left out, as it has other members on some problems." in across.notes


def test_the_report_says_who_found_what_and_whose_posts_were_built_on(tmp_path):
    run = experiment(arm(4, [None, 3], members=MIX))
    large, birch, cedar, dogwood = members(run)
    five = post(large, at=20, attach=submit(large, 5, at=10))
    read(birch, five, at=30)
    read(cedar, five, at=30)
    submit(cedar, 5.5, at=35, content=5)  # the same files, with luck
    submit(dogwood, None, at=36)
    seven = post(birch, at=50, attach=submit(birch, 7, at=40))
    read(dogwood, seven, at=2_000)
    submit(dogwood, 8, at=2_100)

    def credit(**query):
        return [
            (
                (kind.agents, kind.hand_ins, kind.gains, kind.bests, kind.posts),
                [(by.built_on, by.copied, by.pairs) for by in kind.taken_up_by],
            )
            for kind in reports.arms(run, **query)[0].kinds
        ]

    assert credit() == [
        ((2, 2, 2, 1, 1), [(0, 0, 0), (1, 1, 6)]),
        ((6, 4, 2, 1, 1), [(0, 0, 6), (1, 0, 12)]),
    ]
    assert credit(cut=35) == [
        ((2, 1, 1, 1, 1), [(0, 0, 0), (0, 1, 6)]),
        ((6, 1, 0, 0, 0), [(0, 0, 6), (0, 0, 12)]),
    ]
    text = " ".join(describe(reports.report(run)).split())
    assert "small (builtin) 6 (3 a team) $0.012 ($0.002 each) 6 (1 each) 4 (0.67 each)" in text
    assert "large (builtin) small (builtin) 1 (0.17 a pair) 1 (0.17 a pair)" in text
    first = next(csv.DictReader(io.StringIO(reports.scores_csv(run).lstrip("\ufeff"))))
    assert first["found_by"] == "small (builtin)"
    assert [each["cost"] for each in json.loads(first["members"])] == [0.02, 0.006]
    path = saved(run, tmp_path)
    assert_export_agrees(run, path)
    assert_export_agrees(run, path, cut=35)


def test_a_seats_cost_and_tokens_are_unknown_and_never_zero(tmp_path, admin_client):
    run = experiment(
        arm(2, [9], name="seated", members=SEATED), arm(2, [1], name="inside"), max_steps=5
    )
    query = {"axis": "dollars", "evaluation_price": "3"}
    [problem] = reports.report(run, **query).problems
    seated = problem.arms[0]
    assert seated.mean_spend.keys() == {"agents", "agent_hours"}
    assert [list(kind.mean_spend) for kind in seated.kinds if kind.outside] == [["agent_hours"]]
    assert [split.arm for split in problem.by_size] == ["inside"]
    assert (problem.mixing[1].budget, problem.mixing[1].answer.leader) == (None, None)
    for words in ("could not seal or meter", "a seat's step is one tool call"):
        assert words in reports.warnings(run)
    assert "could not seal or meter" in reports.methods(run).split("\n\n")[1]
    assert "teams never met" not in reports.methods(run)
    assert "| at least $0.0060 |" in reports.methods(run)
    assert "unknown" in admin_client.get(f"/experiments/{run.pk}/report").text.split('id="arms"')[1]
    with pytest.raises(InputError, match="can't be set for outside seats"):
        reports.report(run, **{"price.per_agent_hour.external": "0"})

    path = saved(run, tmp_path)
    for table in ("agents", "steps"):
        found = {(row["metered"], row["cost"], row["input_tokens"]) for row in rows(path, table)}
        assert found == {(True, 0.002, 1_000), (False, None, None)}
    assert_export_agrees(run, path, **query, cut="30m")


def test_a_seat_that_nobody_took_is_not_blamed_on_the_system():
    run = experiment(arm(2, [9], members=SEATED))
    Agent.objects.filter(number=2).update(stop_reason="no_show", step_count=0)
    opening = reports.methods(run).split("\n\n")[1]
    assert "Nobody took 1 seat; we count each as a lost member." in opening
    assert "We kept 1 team that lost a member. " in opening
    assert "or to a seat that nobody took" in reports.warnings(run)


def test_the_seats_of_different_runs_are_pooled_only_if_asked(tmp_path):
    runs = [experiment(arm(1, [1], harness="external")) for _ in range(2)]
    assert [len(reports.arms(*runs, pool_unlike=asked)) for asked in (False, True)] == [2, 1]
    assert "Different agents may have taken the seats" in reports.warnings(*runs, pool_unlike=True)
    path = saved(runs[0], tmp_path)
    assert [(row["metered"], row["cost"]) for row in rows(path, "experiment")] == [(False, None)]
    assert_export_agrees(runs[0], path)


def test_an_export_lists_the_kinds_and_keeps_their_addresses_and_commands_private(tmp_path):
    hidden = LARGE | {"base_url": "http://hidden/v1", "params": {"api_key": "sk-never"}}
    listed = [{"model": hidden}, {"harness": "acp", "command": "/hidden/agent"}]
    listed[1]["program"] = {"files": {"agent.py": "hidden"}}
    run = experiment(
        arm(2, [1], name="mixed", members=listed), arm(1, [1], harness="acp", command="hidden")
    )
    for private in (True, False):
        path = saved(run, tmp_path, private=private)
        with zipfile.ZipFile(path) as files:
            whole = b"".join(map(files.read, files.namelist()))
        assert b"sk-never" not in whole
        assert [word in whole for word in (b"/hidden/agent", b"hidden")] == [private] * 2
        assert_export_agrees(run, path)
    kinds = [row["id"] for row in rows(path, "kinds")]
    assert [(row["kind_id"], row["harness"], row["model"]) for row in rows(path, "agents")] == [
        (kinds[0], "builtin", "large"),
        (kinds[1], "acp", "m"),
        (kinds[2], "acp", "m"),
    ]
    mixed, plain = rows(path, "arms")
    assert (mixed["harness"], mixed["model_config"], mixed["prices"]) == (None, None, None)
    assert (plain["harness"], plain["model_config"]["name"]) == ("acp", "m")

    damaged = rewritten(
        path, tmp_path / "damaged.zip", lambda files: files["kinds.jsonl"][0].update(count=5)
    )
    with pytest.raises(InputError, match="don't add up to its team_size"):
        exported.record(damaged, Options())


def test_an_export_from_before_there_were_kinds_gives_the_same_report(tmp_path):
    def as_released(files):
        manifest = json.loads(files["manifest.json"])
        del files["kinds.jsonl"], manifest["rows"]["kinds"]
        files["manifest.json"] = json.dumps(manifest)
        for row in (*files["agents.jsonl"], *files["steps.jsonl"], *files["experiment.jsonl"]):
            for column in ("kind_id", "harness", "model", "metered", "starter_digest"):
                row.pop(column, None)

    run = experiment(arm(1, [1, 2], harness="search"), arm(2, [3], model=LARGE))
    path = rewritten(saved(run, tmp_path), tmp_path / "released.zip", as_released)
    assert_export_agrees(run, path, **{"price.output.large": "7"})
