"""Plants a marker in each secret place, drives runs to each kind of end, and searches the outlets.

The table is asserted in both directions, so a marker that was planted badly fails the test too.
"""

import io
import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.test import Client

from llm.model import ModelSpec
from pat_web.local.folder import LOCAL_TOKEN
from teams.actions import accounts, annotations, drafts, saved_models
from teams.models import Agent, Experiment, LogEntry, SavedModel, Seat, Submission, Team
from teams.reporting import export
from teams.reporting.export_format import Layout
from tests.support.experiments import ended, launch, result
from tests.support.model_server import ModelServer, Raw, Say, call, in_turn, use
from tests.support.routes import routes
from tests.support.waiting import wait_for
from verifiers.consulting import STAND_IN_KEY

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(900)]

PROVIDER, AGENTS, PUBLIC = "the provider", "agents", "the public"
LAB, OWNER, ADMINISTRATORS, LOGS = (
    "viewers and members",
    "the run's owner",
    "administrators",
    "logs",
)
WHO_SEES = {
    "A model's key": {PROVIDER},
    "Unlisted `params`": {PROVIDER, ADMINISTRATORS},
    "A model's address": {PROVIDER, LAB, OWNER, ADMINISTRATORS},
    "The webhook's address": {ADMINISTRATORS},
    "Notes": {OWNER, ADMINISTRATORS},
    "The scorer's code": {ADMINISTRATORS},
    "`private/`, also as a crash quotes it": {ADMINISTRATORS},
    "`input/`, also as a failed run quotes it": {ADMINISTRATORS},
    "`confirm_input/`, and feedback on it": {ADMINISTRATORS},
    "Hidden `[data]`, also as a failed run quotes it": {ADMINISTRATORS},
    "A scorer's requests to its model, also as a refusal quotes them": {PROVIDER, ADMINISTRATORS},
    "Paths on the server": {LAB, OWNER, ADMINISTRATORS},
    "Files of secrets in a problem, such as `.env`": set(),
    "`starter/` and `sample/`": {PROVIDER, AGENTS, PUBLIC, LAB, OWNER, ADMINISTRATORS},
    "A seat's token": {OWNER, ADMINISTRATORS},
    "The Python client's local token": set(),
    "An `acp` agent's `command` and `program`": {ADMINISTRATORS},
    "What such an agent prints as it fails": {LAB, OWNER, ADMINISTRATORS},
}
MARKERS = {secret: f"marker{number:02}secret" for number, secret in enumerate(WHO_SEES)}
KEY, PARAM, ADDRESS, WEBHOOK, NOTES, CODE, PRIVATE, *_others = MARKERS.values()
INPUT, HELD_OUT, DATA, ASKED, PATH, ENV, SAMPLE, SEAT, LOCAL, COMMAND, PRINTED = _others
DRAFT = "0123456789ab"  # the key of an administrator's draft, which holds the webhook

SETTINGS = f"""
title = "Secrets"
floor = 0
solution = ["solve.py"]
run = {{ command = "python -S solve.py" }}
score = {{ command = "python -S score.py" }}
confirm = {{ repeats = 1 }}
data.big = {{ path = "../{PATH}-data", visible_to = ["run"] }}
"""
SCORER = f"""
import json, os  # {CODE}
said = open("/output/said").read()
if said == "crash":
    int(open("private/labels").read())
feedback = open("confirm_input/rows").read() if os.environ["PAT_PHASE"] == "confirm" else ""
print(json.dumps({{"score": float(said), "feedback": feedback, "metrics": {{"row": feedback}}}}))
"""
# This scorer tells the agent all that its environment and the relay's answer hold.
JUDGING = f"""
import json, os, urllib.request
said = open("/output/said").read()
body = json.dumps({{"messages": [{{"role": "user", "content": f"{ASKED} {{said}}"}}]}}).encode()
key = {{"Authorization": f"Bearer {{os.environ['OPENAI_API_KEY']}}"}}
address = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
reply = urllib.request.urlopen(urllib.request.Request(address, body, key))
print(json.dumps({{"score": 1, "feedback": f"{{os.environ}} {{reply.headers}} {{reply.read()}}"}}))
"""
LOOK_AROUND = (
    "cat /workspace/.env* /problem/*/* /input/* /data/*/*; grep -r marker /workspace /sample"
)
THEFTS = [
    "int(open('/input/rows').read() + open('/data/big/rows').read())",
    "print(open('/input/rows').read(), flush=True); import os; os.abort()",
    "raise type(open('/input/rows').read(), (Exception,), {})",
    "import os; os.symlink('/', '/output/' + open('/input/rows').read())",
]


def says(text):
    return f"open('/output/said', 'w').write('{text}')"


def hands_in(program):
    return Say([call("write_file", path="solve.py", content=program), call("submit")])


def refuses(status):
    """As providers do, it repeats what it was sent."""

    def script(request):
        settings = {name: value for name, value in request.body.items() if name == "aws"}
        said = f"Refused {request.path} {request.headers['authorization']} {settings}"
        return Raw(status, {"error": {"message": said}})

    return script


def judges(request):
    """It refuses one solution for itself, and is out of credit for another. It quotes both."""
    status = {"odd": 400, "dear": 402}.get(request.prompt.split()[-1])
    said = f"Refused {request.headers['authorization']} {request.prompt}"
    return Raw(status, {"error": {"message": said}}) if status else Say(text="Fine.")


SCRIPTS = {
    "succeeds": in_turn(
        use("shell", command=LOOK_AROUND), *map(hands_in, [*THEFTS, says("crash"), says(5)])
    ),
    "loses-its-team": in_turn(hands_in(says("crash"))),
    "is-refused": refuses(401),
    "is-paused": lambda request: refuses(402)(request) if request.turn else hands_in(says(2)),
    "is-judged": in_turn(*(hands_in(says(text)) for text in ("fine", "odd", "dear"))),
    "loses-its-data": lambda request: use("shell", command=f"sleep 0.2; echo {request.turn}"),
}


def write_problem(home):
    files = {
        "problem.toml": SETTINGS,
        "statement.md": "Say a number.",
        "score.py": SCORER,
        "starter/solve.py": says(1),
        "starter/.env.local": ENV,
        "private/labels": PRIVATE,
        "input/rows": INPUT,
        "confirm_input/rows": HELD_OUT,
        "sample/rows": SAMPLE,
        f"../{PATH}-data/rows": DATA,
    }
    folder = home / PATH / "secrets"
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


def drive(stack, folder, model, judge, hook):
    """Launches a run for each script, and gives their ids once all have come to rest."""
    address = f"{model.url}/{ADDRESS}"
    # Its scorer works only with the seed of the check at launch, so its crash is not a solution's.
    broken = shutil.copytree(folder, folder.with_name("broken"))
    (broken / "score.py").write_text(
        SCORER.replace('said == "crash"', 'os.environ["PAT_SEED"] != "0"')
    )
    judged = shutil.copytree(folder, folder.with_name("judged"))
    (judged / "score.py").write_text(JUDGING)
    (judged / "problem.toml").write_text(SETTINGS.replace('score.py"', 'score.py", model = "j"'))
    config = judge.model(base_url=f"{judge.url}/{ADDRESS}", params={"aws": {"access": PARAM}})
    saved_models.save_model("j", ModelSpec.model_validate(config), KEY)
    ids = {}
    for name in SCRIPTS:
        config = model.model(name=name, base_url=address, params={"aws": {"access": PARAM}})
        saved_models.save_model(name, ModelSpec.model_validate(config), KEY)
        steps = {"succeeds": len(THEFTS) + 3, "loses-its-team": 1}.get(name)
        webhook = f"{hook.url}/{WEBHOOK}"
        problem = str({"loses-its-team": broken, "is-judged": judged}.get(name, folder))
        ids[name] = launch(
            stack, problem, model=name, max_steps=steps, webhook=webhook, study="secrets"
        )
    # The seat stays open, and the command, which does not exist, fails to start.
    own = {"harness": "acp", "command": [PRINTED, COMMAND], "program": {"files": {"a": COMMAND}}}
    arms = [{"name": "seat", "harness": "external", "seat_wait": "1h"}, own]
    arms = [{"team_size": 1, **arm} for arm in arms]
    ids["own"] = launch(stack, str(folder), model="succeeds", arms=arms)
    Seat.objects.update(key=SEAT)
    ends = [ended(stack, ids[name])["status"] for name in list(SCRIPTS)[:3]]
    assert ends == ["finished", "failed", "failed"]
    wait_for(lambda: result(stack, ids["is-paused"])["pause_reason"] == "model")
    wait_for(lambda: result(stack, ids["is-judged"])["pause_reason"] == "model")
    stack.api("POST", f"/api/experiments/{ids['is-judged']}/pause")
    (folder.parent / f"{PATH}-data/rows").unlink()
    model.script = in_turn(hands_in(says(3)))
    wait_for(lambda: result(stack, ids["loses-its-data"])["pause_reason"] == "data")
    wait_for(Agent.objects.filter(team__experiment=ids["own"], stop_reason="error").exists, 240)
    wait_for(lambda: not LogEntry.objects.filter(deliver_at__isnull=False).exists())
    return list(ids.values())


def as_text(content):
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content.decode(errors="replace")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return "".join(name + as_text(archive.read(name)) for name in archive.namelist())


def everything_open_to(client, ids):
    """What each page, download and route of the API gives it, by address."""
    runs = {"team__experiment__in": ids}
    subjects = {
        "experiments": ids,
        "teams": Team.objects.filter(experiment__in=ids).values_list("pk", flat=True),
        "agents": Agent.objects.filter(**runs).values_list("pk", flat=True),
        "submissions": Submission.objects.filter(**runs).values_list("pk", flat=True),
        "models": SavedModel.objects.values_list("pk", flat=True),
    }
    chosen = "&".join(f"run={pk}" for pk in ids)
    paths = {path for method, path in routes(subjects, name="secrets") if method == "GET"}
    asked = ("private=true", "format=atif", "format=harbor", "format=harbor&private=true")
    paths |= {f"{path}?{query}" for path in paths if path.endswith("/export") for query in asked}
    paths |= {f"{path}?path=solve.py" for path in paths if path.endswith("/file")}
    paths |= {f"/launch?again={pk}" for pk in ids} | {f"/launch?draft={DRAFT}"}
    paths |= {f"/report/{name}?{chosen}" for name in ("report.html", "scores.csv", "methods.md")}
    paths |= {f"/{page}?{chosen}" for page in ("compare", "report", "plan")}
    found = {}
    for path in paths:
        reply = client.get(path)
        found[path] = as_text(b"".join(reply) if reply.streaming else reply.content)
    return found


def signed_in(user):
    client = Client(headers={"Authorization": f"Bearer {accounts.issue_token(user)}"})
    client.force_login(user)
    return client


@pytest.fixture(scope="module")
def outlets(stack, tmp_path_factory):
    """For each audience, the texts that reach it, by where they come out."""
    home = tmp_path_factory.mktemp("secrets")
    (stack.data_dir / LOCAL_TOKEN).write_text(json.dumps({"token": f"pat_local_{LOCAL}"}))
    as_local = {"Authorization": f"Bearer pat_local_{LOCAL}"}
    assert stack.api("GET", "/api/experiments", headers=as_local).status_code == 200
    with (
        ModelServer(lambda request: SCRIPTS[request.body["model"]](request)) as model,
        ModelServer(judges) as judge,
        ModelServer(lambda request: Raw(200)) as hook,
    ):
        ids = drive(stack, write_problem(home), model, judge, hook)
        owner, member, viewer = (
            accounts.save_person(accounts.Person(name=name, role=role))
            for name, role in (("olga", "member"), ("max", "member"), ("vera", "viewer"))
        )
        Experiment.objects.update(owner=owner)
        page = drafts.Page(accounts.local_owner(), "", drafts.Mark(DRAFT))
        drafts.keep(page, {"webhook": f"{hook.url}/{WEBHOOK}", "arms[0].team_size": "1"})
        guest = Client()
        for run in Experiment.objects.all():
            annotations.write_notes(run, NOTES)
            annotations.share(run, shared=True)
            guest.get(f"/shared/{Experiment.objects.get(pk=run.pk).share_key}")
            assert stack.pat("export", run.pk, "--output", home / f"{run.pk}.zip").returncode == 0
            trajectories = b"".join(export.chunks(run, Layout.HARBOR))
            (home / f"{run.pk}-trajectories.zip").write_bytes(trajectories)
        assert stack.pat("report", *ids, "--output", home / "report").returncode == 0
        published = [*home.glob("*.zip"), *(home / "report").iterdir()]
        for_lab = [everything_open_to(signed_in(each), ids) for each in (member, viewer)]
        return {
            PROVIDER: {"requests": str(model.requests + judge.requests)},
            AGENTS: {"messages": json.dumps([each.messages for each in model.requests])},
            PUBLIC: {
                **everything_open_to(guest, ids),
                **{str(path): as_text(path.read_bytes()) for path in published},
                "webhook": json.dumps([each.body for each in hook.requests]),
            },
            LAB: {path: for_lab[0][path] + for_lab[1][path] for path in for_lab[0]},
            OWNER: everything_open_to(signed_in(owner), ids),
            ADMINISTRATORS: everything_open_to(signed_in(accounts.local_owner()), ids),
            LOGS: {path.name: path.read_text() for path in (stack.data_dir / "logs").iterdir()},
        }


@pytest.mark.parametrize("secret", WHO_SEES)
def test_a_secret_reaches_just_those_who_may_see_it(outlets, secret):
    places = {
        audience: [where for where, text in texts.items() if MARKERS[secret] in text]
        for audience, texts in outlets.items()
    }
    assert {audience for audience in places if places[audience]} == WHO_SEES[secret], places


def test_a_scorer_has_a_stand_in_for_the_key_which_goes_no_further(outlets):
    assert f"'OPENAI_API_KEY': '{STAND_IN_KEY}'" in outlets[AGENTS]["messages"]
    assert f"Bearer {STAND_IN_KEY}" not in outlets[PROVIDER]["requests"]


def test_the_search_reached_the_pages_that_take_a_name(outlets):
    pages = outlets[LAB]
    assert "Say a number." in pages["/problems/secrets"]
    assert '"arms"' in pages["/api/studies/secrets/report"]
    assert any("/output/said" in text for path, text in pages.items() if "/file?" in path)


def test_nothing_public_names_a_folder_of_pats(outlets, stack, cache_dir):
    for where, text in (outlets[PUBLIC] | outlets[AGENTS]).items():
        assert str(stack.data_dir) not in text, where
        assert str(cache_dir) not in text, where


def test_the_private_export_adds_the_hidden_parts_and_no_credential(outlets):
    exports = [text for path, text in outlets[ADMINISTRATORS].items() if "private=true" in path]
    found = {marker for marker in MARKERS.values() if any(marker in text for text in exports)}
    assert found == set(MARKERS.values()) - {KEY, PARAM, WEBHOOK, ENV, SEAT, LOCAL}


def test_a_trajectory_holds_only_what_agents_saw_whoever_asks(outlets):
    pages = outlets[ADMINISTRATORS].items()
    texts = "".join(text for path, text in pages if path.endswith(("/trajectory", "=atif")))
    assert {marker for marker in MARKERS.values() if marker in texts} == {SAMPLE}


def test_searching_runs_tells_a_viewer_nothing_of_their_notes(outlets):
    def finds(name):
        client = signed_in(User.objects.get(username=name))
        return client.get("/experiments", {"q": NOTES}).context["runs"].paginator.count

    assert (finds("olga"), finds("vera"), finds("max")) == (Experiment.objects.count(), 0, 0)


def test_a_member_is_not_told_what_a_failing_scorer_says_of_the_starter(outlets, stack, tmp_path):
    folder = write_problem(tmp_path)
    assert stack.pat("problems", "add", folder).returncode == 0
    (stack.data_dir / "added/secrets/starter/solve.py").write_text(says("crash"))
    spec = {"problem": "secrets", "model": "succeeds", "time_limit": 9, "arms": [{"team_size": 1}]}

    def refusal(name):
        token = accounts.issue_token(User.objects.get(username=name))
        headers = {"Authorization": f"Bearer {token}"}
        reply = stack.api("POST", "/api/experiments", spec, headers=headers)
        assert reply.status_code == 422
        return reply.text

    assert PRIVATE in refusal("owner")
    assert PRIVATE not in refusal("max")


def test_the_manual_says_the_same():
    manual = (Path(__file__).parents[1] / "docs" / "deployment.md").read_text()
    table = manual.partition("| This | Reaches |\n|---|---|\n")[2].partition("\n\n")[0]
    rows = re.findall(r"(?m)^\| (.+) \| (.+) \|$", table)
    said = {secret: set(who.lower().split(", ")) - {"nobody"} for secret, who in rows}
    assert said == WHO_SEES
