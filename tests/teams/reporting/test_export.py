import io
import json
import re
import tomllib
import zipfile
from pathlib import Path

import pytest
from django.apps import apps

from forum.models import Forum
from inputs.schemas import validate
from llm.parameters import LISTED
from sandbox.files import File
from teams import models
from teams.reporting import export
from teams.reporting.export_tables import TABLES
from teams.reporting.public_problem import public_part
from teams.reporting.redaction import published_params
from tests.support.records import MODEL, arm, experiment, members, post, read, submit
from verifiers.catalog import BUNDLED
from verifiers.config import ProblemConfig
from verifiers.problem import load

DOCS = (Path(__file__).parents[3] / "docs" / "export.md").read_text()
LEFT_OUT_TABLES = {
    **dict.fromkeys((models.Account, models.ApiToken, models.SignInAttempt), "of people"),
    models.Look: "says who looked at the run",
    models.Snapshot: "a spare copy of a workspace",
    **dict.fromkeys((models.Cargo, models.CargoPart), "a workspace on its way to another machine"),
    **dict.fromkeys(
        (models.Conversation, models.ConversationFile, models.ConversationPiece),
        "a program's own files, of which the steps are the record",
    ),
    models.SavedModel: "holds the key; an arm has its own copy of the rest",
    **dict.fromkeys((models.Worker, models.WebServer), "of this installation, not of the run"),
    models.Seat: "makes a token, and says who holds it",
    models.SeatCall: "a call on its way to becoming a step",
    models.LaunchDraft: "what a person has typed into the launch form",
    models.Launch: "a study on its way to becoming experiments",
    models.WithdrawnStart: "of a run that was deleted",
    models.DeletedTally: "of runs that were deleted",
    models.Receipt: "the answer to a form, in case it is sent again",
    models.Check: "a question from the web server to a worker",
    **dict.fromkeys((models.Blob, models.Sources, models.SourceText), "exported as files"),
    **dict.fromkeys((models.SearchSegment, models.SearchShard, models.LateEdit), "an index"),
    Forum: "only counters",
}


def test_an_export_holds_its_own_runs_record_and_no_secret(db):
    experiment(arm(1, [1]))
    model = MODEL | {"params": {"extra_body": {"api_key": "sk-hidden"}}}
    run = experiment(arm(2, [None], steps=3), model=model, webhook="http://127.0.0.1:9/sk-hidden")
    a, b = members(run)
    files = {"src/search.py": File(b"code")}
    read(b, post(a, at=2, attach=submit(a, 5, at=1, content="five"), files=files), at=3)

    archive = zipfile.ZipFile(io.BytesIO(b"".join(export.chunks(run))))

    def rows(table):
        return [json.loads(line) for line in archive.open(f"{table}.jsonl")]

    counts = json.loads(archive.read("manifest.json"))["rows"]
    assert [counts[t] for t in ("teams", "agents", "steps", "posts", "reads")] == [1, 2, 6, 1, 1]
    [submission] = rows("submissions")
    assert archive.read(f"solutions/{submission['digest']}/answer.txt") == b"five"
    assert archive.read(f"prompts/{rows('agents')[0]['prompt']}.md") == b"Do well."
    assert rows("posts")[0]["attachment_id"] == submission["id"]
    assert rows("posts")[0]["files"] == [{"path": "src/search.py", "size": 4}]
    assert archive.read(f"post_files/{rows('posts')[0]['files_digest']}/src/search.py") == b"code"
    assert not any(b"sk-hidden" in archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize("slug", sorted(folder.name for folder in BUNDLED.iterdir()))
def test_the_published_settings_of_a_problem_mean_what_its_own_do(slug):
    problem = load(BUNDLED / slug)
    public = public_part(problem)
    settings = tomllib.loads(public["problem.toml"].content.decode())
    for step in settings.keys() & {"prepare", "score", "picture"}:
        assert settings[step]["command"] == "[removed]"
        settings[step]["command"] = getattr(problem.config, step).command
    assert validate(ProblemConfig, settings) == problem.config
    assert not {"score.py", "prepare.py"} & public.keys()


def test_only_listed_params_are_published_and_the_others_still_tell_models_apart():
    def published(**more):
        listed = {"temperature": 0.7, "reasoning": {"effort": "high", **more}}
        return published_params(listed | {"extra_body": {"top_k": 5, **more}})

    shown = {"temperature": 0.7, "reasoning": {"effort": "high"}, "extra_body": {"top_k": 5}}
    assert published() == published(aws_secret_access_key="hush") == shown
    one, other = published(tenant="hush"), published(tenant="hush!")
    assert one.pop("[unlisted]") != other.pop("[unlisted]")
    assert one == other == shown


def test_the_manual_lists_the_params_that_show():
    manual = (Path(__file__).parents[3] / "docs" / "models.md").read_text()
    table = manual.partition("| Of | Names |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(.+?)`", table)) == LISTED


def test_every_table_is_exported_or_left_out_for_a_reason():
    stored = {
        model for app in ("teams", "forum") for model in apps.get_app_config(app).get_models()
    }
    assert stored == {table.model for table in TABLES} | set(LEFT_OUT_TABLES)


def test_every_exported_column_is_documented():
    for table in TABLES:
        [row] = re.findall(rf"(?m)^\| `{table.name}\.jsonl` \|.*", DOCS)
        shared = DOCS.partition("## Columns that tables share")[2]
        assert [name for name in table.columns if f"`{name}`" not in row + shared] == [], row
