import json
import os
import random
import re
from dataclasses import asdict

import pytest

from forum.models import Forum, Post
from llm.wires import json_calls
from sandbox.files import File
from teams.actions import accounts
from teams.actions.scoring import rulings, submissions
from teams.models import Agent, Blob, Submission, Team
from teams.queries.problems import unpacked
from teams.runtime import prompts
from teams.runtime.agent.stuck import RepeatDetector
from teams.runtime.harnesses import search
from teams.runtime.harnesses.cli import inside
from teams.runtime.tools import forum
from teams.runtime.workspaces.software import Software
from tests.support import records
from tests.support.experiments import write_problem


def listed(text):
    return [int(number) for number in re.findall(r"(?m)^#(\d+)", text)]


def with_a_best(author, content=b"7"):
    best = submissions.hand_in(author.lease, 1, 0, {"answer.txt": File(content)}, "")
    Agent.objects.filter(pk=author.lease.agent.pk).update(best_score=12.5, best_submission=best)


def test_a_reader_gets_the_solution_the_files_and_the_text(team):
    author, reader = team()
    with_a_best(author)
    program = File(b"\0\xff", executable=True)
    author.workspace.write({"run": program, "src/a.py": File(b"a"), "answer.txt": File(b"8")})
    author.workspace.write({"unwanted": File(b"")})
    paths = ["/workspace/run", "./src/", "answer.txt"]
    assert author.use("forum_post", title="T", body="B", attach_best=True, files=paths) == (
        "Posted as #1, score 12.5. Your best submission is attached. "
        "It has 3 files: answer.txt, run, src/a.py"
    )
    author.workspace.write({"src/a.py": File(b"changed since")})
    assert reader.use("forum_list") == "#1 (unread, by alder, score 12.5, attachment, 3 files) T"
    told = reader.use("forum_read", number=1)
    assert "Its files are in /workspace/forum/1/: files/answer.txt, run, src/a.py" in told
    assert reader.files("forum/1") == {
        "answer.txt": b"7",
        "files/answer.txt": b"8",
        "run": program.content,
        "src/a.py": b"a",
        "post.md": b"# T\n\nB\n",
    }
    assert os.access(reader.folder / "forum/1/run", os.X_OK)


def test_a_list_of_files_is_taken_however_a_model_sends_it(team):
    author, _ = team()
    author.workspace.write({name: File(b"") for name in ("a b.py", "c.py", "[1]x", "12")})
    for given, expected in [
        ('["a b.py", "c.py"]', ["a b.py", "c.py"]),
        ("a b.py", ["a b.py"]),
        ("*.py", ["a b.py", "c.py"]),
        ("[1]x", ["[1]x"]),
        ("12", ["12"]),
        (["c.py", "c.py"], ["c.py"]),
        *((nothing, []) for nothing in ("", "[]", [], None)),
    ]:
        number = author.result("forum_post", title="t", body="", files=given).data["post"]
        assert [file["path"] for file in Post.objects.get(number=number).files] == expected


def test_files_that_cannot_be_attached_are_named_and_nothing_is_posted(team):
    author, reader = team()
    reader.workspace.write({"theirs": File(b"not the author's")})
    author.workspace.write({f"many/{n}": File(b"") for n in range(forum.MAX_FILES + 1)})
    author.workspace.write({"fine": File(b"1"), "big": File(bytes(forum.MAX_FILES_BYTES))})
    (author.folder / "link").symlink_to(reader.folder / "theirs")
    (author.folder / "linked").symlink_to(reader.folder)
    os.mkfifo(author.folder / "pipe")
    blobs = Blob.objects.count()
    for path, cause in {
        "missing": "no file 'missing'",
        "fine,big": "an item of its own",
        "link": "symbolic link",
        "linked/theirs": "symbolic link",
        "lin*": "no file",
        "pipe": "not a regular file",
        "../birch/theirs": "without '..'",
        str(reader.folder / "theirs"): "relative path",
        "a\0": "not plain UTF-8",
        "many": "More than 100 files",
        "big": "limit of 10,000,000 bytes",
    }.items():
        result = author.result("forum_post", title="t", body="", files=["fine", path])
        assert result.failed
        assert re.match(f"Nothing was posted.*{re.escape(cause)}", result.text), result.text
    assert "needs a title" in author.use("forum_post", title="", body="", files=["fine"])
    assert (Post.objects.count(), Blob.objects.count()) == (0, blobs)


def test_a_resumed_post_makes_no_twin_whatever_became_of_its_files(team):
    author, _ = team()
    author.workspace.write({"a.py": File(b"1")})
    first, blobs = author.use("forum_post", title="t", body="", files="a.py"), Blob.objects.count()
    author.workspace.write({"a.py": File(b"2")})
    assert author.repeat() == first
    (author.folder / "a.py").unlink()
    assert author.repeat() == first
    assert (Post.objects.count(), Blob.objects.count()) == (1, blobs)


def test_a_post_is_still_told_if_a_link_is_where_it_would_be_saved(team):
    author, reader = team()
    author.use("forum_post", title="t", body="The body")
    (reader.folder / "forum").symlink_to(author.folder)
    assert re.search("could not be saved.*\n\nThe body", reader.use("forum_read", number=1))
    assert list(author.folder.iterdir()) == []


def test_what_was_read_is_no_part_of_a_solution_or_of_its_size(team, tmp_path):
    problem = write_problem(tmp_path / "all", settings="limits.submission_size = 1000")
    settings = tmp_path / "all/problem.toml"
    settings.write_text(settings.read_text().replace('["answer.txt"]', '["**"]'))
    author, reader = team(run={"problem": problem})
    author.use("forum_post", title="t", body="long" * 1000)
    reader.use("forum_read", number=1)
    reader.workspace.write({"answer.txt": File(b"1"), "src/forum/a.py": File(b"")})
    assert list(reader.workspace.solution()) == ["answer.txt", "src/forum/a.py"]


def test_a_search_agent_sees_a_models_offer_and_gets_only_the_solution(team):
    members = [{}, {"harness": "search"}]
    author, reader = team(members=members, count_unread=True, run={"problem": "circle-packing"})
    with_a_best(author)
    author.workspace.write({"a.py": File(b"1")})
    author.use("forum_post", title="t", body="", attach_best=True, files=["a.py"])
    listed = reader.use("forum_list")
    assert [number for number, _ in search.OFFER.findall(listed)] == ["1"]
    assert "unread post" not in listed
    reader.use("forum_read", number=1)
    assert reader.files("forum/1") == {"answer.txt": b"7"}


def test_stamps_and_attachments_can_be_withheld(team):
    author, reader = team(stamps=False, attachments=False)
    with_a_best(author)
    author.workspace.write({"a.py": File(b"1")})
    for wanted in ({"attach_best": True}, {"files": ["a.py", "missing"]}):
        assert "takes no attachments" in author.use("forum_post", title="t", body="", **wanted)
    assert reader.use("forum_list") == "#1 (unread, by alder) t\n#2 (unread, by alder) t"
    assert listed(reader.use("forum_list", query="12.5")) == []
    assert "12.5" not in reader.use("forum_read", number=1) + reader.use("forum_read", number=2)
    assert reader.files("forum") == {"1/post.md": b"# t\n\n\n", "2/post.md": b"# t\n\n\n"}
    assert set(Post.objects.values_list("stamp", "attachment_id", "files_digest")) == {
        (12.5, None, "")
    }


def test_a_search_finds_the_posts_that_have_every_word(team):
    author, reader = team()
    for title, body in [
        ("Simulated annealing", "It gave 2.63, or 5% more."),
        ("SLSQP", "Annealing was simulated first. Été."),
        ("Nothing", "a_b \\d"),
    ]:
        author.use("forum_post", title=title, body=body)
    for query, numbers in {
        "ANNEAL": [1, 2],
        "annealing, slsqp": [2],
        "simulated annealing": [1, 2],
        '"simulated annealing"': [1],
        "été": [2],
        2.63: [1],
        "%": [1],
        "_": [3],
        "\\": [3],
        " ": [1, 2, 3],
        "alder": [],
        "\0' OR 1=1 --": [],
    }.items():
        result = reader.result("forum_list", query=query)
        assert (listed(result.text), result.failed) == (numbers, False), query
    assert reader.use("forum_list", query="zebra") == "No post has all of those words."
    assert listed(reader.use("forum_list", query="anneal", before=2)) == [1]
    assert "200" in reader.use("forum_list", query="a" * 201)
    assert not Forum.objects.get().reads.exists()


def test_a_late_forum_and_a_delayed_post_show_in_no_list_search_count_or_folder(team):
    author, reader = team(forum_opens_after=100, post_delay="1m", count_unread=True)
    author.workspace.write({"a.py": File(b"1")})
    assert "opens in" in author.use("forum_post", title="t", body="", files="a.py")
    assert "opens in" in reader.use("forum_list", query="idea")
    Team.objects.update(elapsed=100)
    before = [reader.use("forum_list", query=query) for query in ("", "idea", "other")]
    assert "Posted as #1" in author.use("forum_post", title="t", body="idea", files="a.py")
    assert [reader.use("forum_list", query=query) for query in ("", "idea", "other")] == before
    assert listed(author.use("forum_list", query="idea")) == [1]
    assert reader.use("forum_read", number=1) == "Post 1 can't be seen yet."
    assert reader.files(".") == {}
    Team.objects.update(elapsed=170)
    assert re.match(r"#1 \(unread.*\n\[1 unread post ", reader.use("forum_list", query="idea"))


@pytest.mark.parametrize("visible_titles", [0, 3, None])
def test_the_pages_of_a_search_hold_every_match_once_after_the_first(
    team, visible_titles, monkeypatch
):
    monkeypatch.setattr(forum, "MAX_LIST_BYTES", 200)
    author, reader = team(visible_titles=visible_titles)
    dice, matches = random.Random(0), []
    for number in range(1, 31):
        body = dice.choice(["an idea", "idea, an"])
        author.use("forum_post", title="t", body=body)
        matches += [number] * (body == "an idea")
        if dice.random() < 0.5:
            reader.use("forum_read", number=number)
    text = reader.use("forum_list", query='"an idea"')
    first, later = listed(text), []
    while more := re.search(r"before=(\d+), query=(.*)\) has more", text):
        text = reader.use("forum_list", before=int(more[1]), query=json.loads(more[2]))
        later += listed(text)
    assert sorted({*first, *later}) == matches
    assert len(set(later)) == len(later) > 0


def test_results_count_unread_posts_only_in_an_arm_that_asks(team):
    author, reader = team(count_unread=True)
    write = {"path": "a", "content": ""}
    plain = reader.use("write_file", **write)
    assert "unread" not in plain + author.use("forum_post", title="t", body="")
    author.use("forum_post", title="t", body="")
    assert reader.use("write_file", **write) == f"{plain}\n[2 unread posts on the forum]"
    assert reader.use("no_such_tool").endswith("[2 unread posts on the forum]")
    assert reader.use("forum_read", number=2).endswith("[1 unread post on the forum]")
    assert "unread" not in reader.use("forum_read", number=1)
    agent = reader.lease.agent
    assert "their count" in prompts.opening(
        agent, unpacked(agent.team.experiment.problem), Software()
    )


def test_by_default_nothing_of_the_forum_reaches_an_agent_unasked(team):
    author, reader = team()
    plain = reader.use("write_file", path="a", content="")
    author.use("forum_post", title="t", body="")
    assert reader.use("write_file", path="a", content="") == plain
    agent = reader.lease.agent
    assert "their count" not in prompts.opening(
        agent, unpacked(agent.team.experiment.problem), Software()
    )


def test_a_growing_count_hides_no_rut(team):
    author, reader = team(count_unread=True)
    detector = RepeatDetector()
    for _ in range(5):
        result = reader.result("write_file", path="a", content="")
        reader.step.results = [asdict(result)]
        detector.add(reader.step)
        author.use("forum_post", title="t", body="")
    assert detector.repeats == 4


def test_a_model_that_writes_json_is_told_what_a_list_holds():
    tool = forum.ForumPost.definition()
    [call] = json_calls.reply_schema([tool])["schema"]["properties"]["call"]["anyOf"]
    files = call["properties"]["arguments"]["properties"]["files"]
    assert files == {"type": ["array", "null"], "items": {"type": "string"}}


@pytest.mark.parametrize("words", [["--files=a b", "--files", "1"], ['--files=["a b", "1"]']])
def test_a_command_takes_a_list_by_items_or_as_json(words, tmp_path, monkeypatch):
    def exchange(kind, body):
        sent.append(json.loads(body))
        return json.dumps({"text": "", "failed": False})

    sent = []
    (tmp_path / "tools.json").write_text(json.dumps({"forum_post": forum.ForumPost.definition()}))
    monkeypatch.setattr(inside, "HERE", tmp_path)
    monkeypatch.setattr(inside, "exchange", exchange)
    inside.call("forum_post", "--title=t", "--body=b", *words)
    assert sent == [{"title": "t", "body": "b", "files": ["a b", "1"]}]


def test_agents_are_told_what_has_become_of_a_score_and_search_takes_no_disqualified_one(team):
    author, reader = team()
    best = records.submit(author.lease.agent, 900, at=0)
    author.use("forum_post", title="T", body="B", attach_best=True)
    assert search.OFFER.findall(reader.use("forum_list")) == [("1", "900.0")]
    rulings.disqualify(best, accounts.local_owner(), "Forged")
    assert reader.use("forum_list") == "#1 (unread, by alder, disqualified, attachment) T"
    assert not search.OFFER.findall(reader.use("forum_list"))
    assert "by alder, disqualified\n" in reader.use("forum_read", number=1)
    Submission.objects.filter(pk=best.pk).update(verdict="valid", score=3)
    assert "by alder, score 3.0, attachment" in reader.use("forum_list")
