import json
from contextlib import nullcontext

import pytest

from inputs.faults import InputError
from pat_web import local
from pat_web.cli.backtest import backtest
from tests.support.pilots import pilot, steady
from tests.support.stack import Stack


def as_table(curves):
    rows = (f"{n},{100 * at},{score}" for n, curve in enumerate(curves) for at, score in curve)
    return "\n".join(["team,at,score", *rows, "0,100,"])


@pytest.fixture
def table(tmp_path):
    (tmp_path / "pilot.csv").write_text(as_table(steady(40)))
    return str(tmp_path / "pilot.csv")


@pytest.fixture
def run(db, monkeypatch):
    monkeypatch.setattr(local, "database", nullcontext)  # the test's own is open
    return str(pilot(steady(40), table={"harness": "search"}, time_limit=100).pk)


def test_a_table_is_replayed_with_no_database(tmp_path, table):
    stack = Stack(tmp_path, DATABASE_URL="postgres:///none?host=/nowhere")
    done = stack.pat("backtest", table, "--budget", "1", "--minimize", "--json")

    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    plain = next(plan for plan in found["plans"] if (plan["teams"], plan["limit"]) == (1, 1))
    assert plain["expected_best"] == pytest.approx(49 / 4)  # the mean of the first hand-ins
    assert found["advice"] in [plan["name"] for plan in found["plans"]]


def test_a_run_and_the_table_of_its_hand_ins_give_the_same_plans(run, table, capsys):
    for source in (run, table):
        backtest([source], budget="4", floor=0, as_json=True)
    stored, tabled = map(json.loads, capsys.readouterr().out.splitlines())
    assert stored | {"notes": []} == tabled | {"notes": []}


def test_the_text_opens_with_the_advice_and_always_lists_the_best_fixed_plan(run, capsys):
    backtest([run], budget="4")
    text = capsys.readouterr().out
    assert text.startswith("With 4 agents, start ")
    for words in ("held out", "best fixed\n", "AT 50%", "fork", "search (no language model)"):
        assert words in text


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        (["gone.csv"], {}, "gone.csv can't be read"),
        (["gone"], {}, "neither an experiment's number nor a study's name"),
        (["{table}", "{run}"], {}, "must be one table"),
        (["{table}"], {"arms": ["solo"]}, "--arm: is only for stored runs"),
        (["{table}"], {"budget": "many"}, "budget: must be a number"),
        (["{run}"], {"minimize": True}, "number is maximised"),
        (["{run}"], {"floor": 5}, "the floor of number is 0"),
    ],
)
def test_bad_input_is_told_its_cause(run, table, sources, options, words):
    with pytest.raises(InputError, match=words):
        backtest([each.format(run=run, table=table) for each in sources], **options)
