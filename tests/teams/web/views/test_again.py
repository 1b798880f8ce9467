from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from inputs.faults import InputError
from llm.model import ModelSpec
from teams.actions import accounts
from teams.actions.lifecycle import deleting
from teams.actions.lifecycle.extending import extend
from teams.actions.saved_models import remove_model, save_model
from teams.actions.scoring import rulings
from teams.models import Experiment, ProblemVersion
from teams.spec import schema
from teams.web.forms import hints, launch, refill
from teams.web.forms.earlier import Earlier
from tests.support import records
from tests.support.experiments import write_problem

LOCAL = {"name": "m", "base_url": "http://127.0.0.1:9/v1", "price": {"input": 1, "output": 2}}


@pytest.fixture
def again(browser, form_values):
    def again(run, query="", **changes):
        """Launch the form as it is filled in. Return what it said to differ, and the new run."""
        address = f"/launch?again={run.pk}{query}"
        page = browser.get(address)
        sent = browser.post(address, form_values(page) | changes)
        assert sent.status_code == 302, sent.context["faults"]
        return " ".join(page.context["differences"]), Experiment.objects.latest("pk")

    return again


@pytest.fixture
def run_of(store):
    return lambda *arms, **more: store(*arms, **{"preflight": False, "model": LOCAL} | more)


@pytest.fixture
def added(settings, tmp_path):
    settings.PAT_ADDED_PROBLEMS = tmp_path / "added"
    settings.PAT_ADDED_PROBLEMS.mkdir()
    write_problem(settings.PAT_ADDED_PROBLEMS / "mine")
    return settings.PAT_ADDED_PROBLEMS / "mine"


def ended(run):
    records.end(Experiment.objects.filter(pk=run.pk))
    run.refresh_from_db()
    return run


@pytest.fixture
def continued(run_of):
    """Return a submission, and a run that started from it."""
    source = ended(run_of((1, 1)))
    best = records.submit(records.members(source)[0], 5, at=1)
    return best, run_of((1, 1), start_from=best.pk)


def test_hints_of_several_lines_come_back_whole(run_of, again):
    texts = ["Try this:\n\n    x = 1\n---\nThen stop.", "One line"]
    said, second = again(run_of(arms=[{"team_size": 1, "teams": 2, "hints": texts}]))
    assert (said, second.arms.get().sharing.hints) == ("", texts)


def test_what_extensions_added_is_given_from_the_start_and_named(run_of, again):
    first = run_of((1, 2), (2, 1), max_steps=10, max_cost=5)
    extend(first, schema.Extension(time=300, cost=2))
    extend(first, schema.Extension(steps=5, teams=1, arm="solo"))
    said, second = again(first)
    limits = list(second.arms.values_list("time_limit", "max_steps", "team_count"))
    assert (limits, second.max_cost) == ([(900, 15, 3), (900, 10, 1)], 7)
    assert "“solo” 15m in place of 10m, 15 steps in place of 10 and 3 teams in place of 2" in said
    assert "$7.00, as it was in the end" in said and "launched with $5.00" in said


def test_a_replaced_scorer_is_named_and_the_earlier_one_can_be_chosen(run_of, again, added):
    first = run_of((1, 1), problem="mine")
    assert again(first)[0] == ""
    with next(added.rglob("*.py")).open("a") as scorer:
        scorer.write("\n# corrected\n")
    said, second = again(first)
    assert f"mine has changed since run {first.pk}, in its scorer" in said
    assert second.problem != first.problem
    assert again(first, problem=f"mine, as stored with run {first.pk}")[1].problem == first.problem


def test_a_bundled_problem_that_is_as_it_was_differs_in_nothing(run_of, browser):
    page = browser.get(f"/launch?again={run_of((1, 1), problem='circle-packing').pk}")
    assert "Nothing differs" in page.text


def test_a_rescored_run_says_which_scorer_is_taken(run_of, again):
    first = run_of((1, 1))
    records.experiment(records.arm(1, [1]))
    first.launched_problem = ProblemVersion.objects.exclude(pk=first.problem_id).get()
    first.save()
    assert "A launch takes the corrected one" in again(first)[0]


def test_a_run_whose_source_was_deleted_starts_from_the_copy_that_it_kept(continued, again):
    best, first = continued
    deleting.delete(best.team.experiment)
    said, second = again(first)
    assert "has since been deleted" in said
    assert second.start_id == best.blob_id


def test_a_run_whose_source_was_disqualified_starts_from_the_starter(continued, again):
    best, first = continued
    rulings.disqualify(best, accounts.local_owner(), "It cheats.")
    said, second = again(first)
    assert "has since been disqualified. This starts from the starter" in said
    assert second.start_id is None


def test_deleting_a_disqualified_source_does_not_let_it_count_again(continued, again, browser):
    best, first = continued
    rulings.disqualify(best, accounts.local_owner(), "It cheats.")
    deleting.delete(best.team.experiment)
    said, second = again(first)
    assert "has since been disqualified. This starts from the starter" in said
    assert second.start_id is None
    assert "has since been disqualified" in browser.get(f"/experiments/{first.pk}").text
    with pytest.raises(AssertionError, match="has since been disqualified"):
        again(first, start_from=str(best.pk))


def test_a_form_that_was_edited_does_not_claim_to_be_like_its_run(run_of, browser, form_values):
    query = f"?again={run_of((1, 1), problem='circle-packing').pk}"
    form = form_values(browser.get(f"/launch{query}"), of_draft=True)
    browser.post(f"/launch/draft{query}", form | {"model": "", "seed": ""})
    page = browser.get("/launch", follow=True)
    assert "Your own changes are not listed" in page.text
    assert "Nothing differs" not in page.text and "with its seed" not in page.text


def test_a_link_to_a_best_that_was_disqualified_gives_the_best_that_is_left(run_of, again):
    first = ended(run_of((1, 2), target_score=50))
    fair, cheat = (records.submit(records.members(first, team=n)[0], n, at=1) for n in (1, 2))
    rulings.disqualify(cheat, accounts.local_owner(), "It cheats.")
    said, second = again(first, f"&start={cheat.pk}")
    assert f"starts from submission {fair.pk}, the best now" in said
    assert "target score of 50 is left out" in said
    assert second.start_id == fair.blob_id


def test_a_changed_renamed_or_removed_model_is_named(run_of, again):
    model = save_model("mine", ModelSpec(**LOCAL), "")
    first = ended(run_of((1, 1), model="mine"))
    changed = LOCAL | {"max_output_tokens": 99, "price": {"input": 3, "output": 4}}
    save_model("yours", ModelSpec(**changed), "", model=model)
    said, second = again(first)
    for words in ("is now named “yours”", "changed in its max_output_tokens", "other prices"):
        assert words in said
    assert ended(second).spec["model"] == "yours"
    remove_model(model)
    said, third = again(first)
    assert "“mine” has been removed" in said
    assert third.arms.get().kinds.get().model == ModelSpec(**LOCAL)


def test_a_finish_by_that_has_passed_is_left_out(run_of, again):
    first = run_of((1, 1), finish_by="2099-01-01T08:00Z")
    first.finish_by = timezone.now() - timedelta(days=1)
    first.spec["finish_by"] = first.finish_by.isoformat()
    first.save()
    said, second = again(first)
    assert "has passed" in said and second.finish_by is None


def test_a_run_from_before_the_toolchain_is_repeated_without_one(run_of, again, settings):
    first = run_of((1, 1))
    del first.spec["toolchain"]
    first.save()
    settings.PAT_TOOLCHAIN = True
    assert again(first)[1].spec["toolchain"] is False


def test_a_member_is_told_what_is_left_out_and_what_to_mend(run_of, browser):
    first = run_of((1, 1), problem="circle-packing", webhook="http://127.0.0.1:9/s3cret")
    browser.force_login(accounts.save_person(accounts.Person(name="ada", role="member")))
    page = browser.get(f"/launch?again={first.pk}").text
    assert "administrator may give is left out: “Webhook”" in page
    assert "Model: must name a saved model" in page
    assert "s3cret" not in page and "127.0.0.1:9" not in page


def test_a_runs_page_links_to_its_source_for_those_who_can_follow(continued, browser):
    best, run = continued
    address, source = f"/experiments/{run.pk}", f'href="/experiments/{best.team.experiment_id}"'
    assert "started-from" not in browser.get(f"/experiments/{best.team.experiment_id}").text
    assert source in browser.get(address).text
    rulings.disqualify(best, accounts.local_owner(), "It cheats.")
    assert "That submission has since been disqualified" in browser.get(address).text

    Experiment.objects.filter(pk=run.pk).update(share_key="key")
    browser.logout()
    session = browser.session
    session["shared"] = ["key"]
    session.save()
    shared = browser.get(address).text
    assert "a submission of another run" in shared
    assert source not in shared and f'/submissions/{best.pk}"' not in shared

    deleting.delete(best.team.experiment)
    assert "whose run has since been deleted" in browser.get(address).text


TEXT = st.lists(
    st.sampled_from(["a", " ", "\n", "-", "\n---\n", "\u2028", "'", "é"]), max_size=8
).map(lambda parts: f"a{''.join(parts)}")
SECONDS = st.integers(1, 10**6) | st.floats(0.01, 10**6)
SHARE = st.floats(0.01, 0.99)
COUNT = st.integers(1, 40)
MODELS = st.sampled_from([LOCAL, LOCAL | {"name": "other", "params": {"top_p": 0.5}}])


def table(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


ACP = table(
    {"harness": st.just("acp"), "command": st.lists(TEXT, min_size=1, max_size=3)},
    program=table(
        {"memory": st.integers(10**8, 10**9)},
        pip=st.just(["a==1", "b"]),
        files=st.dictionaries(st.just("a/b.py"), TEXT),
        idle_timeout=SECONDS,
    ),
)
DRIVER = ACP | table(harness=st.sampled_from(["builtin", "codex"]), model=MODELS)
SCHEDULE = table({"kind": st.just("restart"), "patience": SHARE}) | table(
    {
        "kind": st.sampled_from(["halving", "fork"]),
        "at": st.lists(SHARE, min_size=1, max_size=3, unique=True).map(sorted),
        "keep": SHARE,
    }
)
ARM = st.builds(
    lambda *parts: {key: value for part in parts for key, value in part.items()},
    table(
        {"team_size": st.just(2)},
        teams=COUNT,
        repeats=st.integers(1, 3),
        time_limit=SECONDS,
        max_steps=COUNT,
        cpus=COUNT,
        memory=st.integers(10**8, 10**10),
        hints=st.lists(TEXT, max_size=3),
        prompt=TEXT,
        team_note=TEXT,
    ),
    table({"schedule": SCHEDULE}) | table(patience=st.floats(100, 10**6)),
    table({"topology": st.just("orchestrated")})
    | table(
        visible_titles=st.integers(0, 9),
        forum_opens_after=SECONDS,
        post_delay=SECONDS,
        **dict.fromkeys(("attachments", "stamps", "count_unread"), st.booleans()),
    ),
    DRIVER
    | table(
        {"members": st.tuples(DRIVER, st.just({"harness": "external"})).map(list)},
        seat_wait=SECONDS,
    ),
)
SPEC = table(
    {
        "problem": st.just("circle-packing"),
        "time_limit": SECONDS,
        "model": MODELS,
        "toolchain": st.booleans(),
        "arms": st.lists(ARM, min_size=1, max_size=2),
    },
    name=st.just("A <b> name"),
    study=st.just("s & t"),
    max_steps=COUNT,
    max_submissions=COUNT,
    submission_interval=st.floats(0.01, 99),
    max_cost=st.floats(1e-9, 10**8),
    target_score=st.floats(-1e100, 1e100),
    start_from=COUNT,
    seed=st.integers(0, 2**53 - 1),
    max_running_agents=st.integers(2, 99),
    finish_by=st.sampled_from(["2099-01-01T08:30+02:00", "2099-01-01T08:30:15Z"]),
    preflight=st.booleans(),
    webhook=st.just("http://127.0.0.1:9/hook"),
)


def beyond_the_form(spec):
    """The form has no seconds in a date, and one line for a command."""
    found = {"finish_by"} if spec.finish_by and spec.finish_by.second else set()
    for index, arm in enumerate(spec.arms):
        tables = {"": arm} | {f".members[{n}]": row for n, row in enumerate(arm.members or ())}
        found |= {
            f"arms[{index}]{path}.command"
            for path, each in tables.items()
            if "\n" in "".join(each.command or ())
        }
    return found


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(SPEC)
def test_a_spec_comes_back_unchanged_but_for_what_is_named(db, data):
    try:
        spec = schema.parse(data)
    except InputError:
        assume(False)
    stored = spec.model_dump(mode="json", exclude_none=True)
    run = Experiment(pk=0, spec=stored, problem=ProblemVersion(slug="circle-packing"))
    earlier = Earlier(run, accounts.local_owner())
    assert set(refill.altered(stored, earlier)) == beyond_the_form(spec)
    if not beyond_the_form(spec):
        typed, faults = launch.as_a_file(refill.draft(stored, earlier), earlier)
        assert (schema.parse({"toolchain": spec.toolchain} | typed), faults) == (spec, [])


def test_what_the_form_cannot_hold_is_named_on_the_page(run_of, again):
    first = run_of(arms=[{"team_size": 1, "prompt": "a\rb"}], finish_by="2099-01-01T08:30:15Z")
    assert "can't hold “Finish by”, “Arm 1, Prompt” exactly" in again(first)[0]


def test_hints_are_typed_one_to_a_line_or_parted_by_rules():
    assert hints.read("a\r\n\r\nb") == ["a", "b"]
    assert [hint.strip() for hint in hints.read("a\r\nb\r\n --- \r\nc")] == ["a\nb", "c"]
