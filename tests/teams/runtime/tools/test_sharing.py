import json
import re
from types import SimpleNamespace

import pytest

from forum.models import Forum, Post
from inputs.faults import InputError
from sandbox.files import File
from teams.actions.scoring import submissions
from teams.models import Agent, Step, Team
from teams.queries.problems import unpacked
from teams.runtime import prompts, tools
from teams.runtime.agent.thread import AgentThread
from teams.spec import schema


def use(lease, name, **arguments):
    step = Step(number=1, calls=[{"id": "", "name": name, "arguments": json.dumps(arguments)}])
    return tools.run(SimpleNamespace(thread=AgentThread(lease)), step, 0, interrupted=False).text


def test_stamps_and_attachments_can_be_withheld(start, claim):
    author, reader = claim(start({"team_size": 2, "stamps": False, "attachments": False}))
    best = submissions.hand_in(author, 1, 0, {"answer.txt": File(b"1")}, "")
    Agent.objects.update(best_score=12.5, best_submission=best)
    assert "takes no attachments" in use(author, "forum_post", title="t", body="", attach_best=True)
    assert use(reader, "forum_list") == "#1 (unread, by alder) t"
    assert "12.5" not in use(reader, "forum_read", number=1)
    assert Post.objects.values_list("stamp", "attachment_id").get() == (12.5, None)


def test_a_forum_can_open_late_and_delay_its_posts(start, claim):
    author, reader = claim(start({"team_size": 2, "forum_opens_after": 100, "post_delay": "1m"}))
    assert "opens in" in use(author, "forum_post", title="t", body="")
    Team.objects.update(elapsed=100)
    assert "Posted as #1" in use(author, "forum_post", title="t", body="")
    assert "no posts" in use(reader, "forum_list")
    assert "can't be seen yet" in use(reader, "forum_read", number=1)
    Team.objects.update(elapsed=170)
    assert "#1 (unread" in use(reader, "forum_list")


def test_5000_posts_are_paged_in_lists_that_fit(start, claim, admin_client):
    reader = claim(start((100, 1)))[0]
    team = reader.agent.team
    common = {"forum": team.forum, "at": 0, "author_id": 0, "title": "é" * 20}
    Post.objects.bulk_create(Post(number=n, key=n, **common) for n in range(1, 5_001))
    Forum.objects.update(post_count=5_000)
    seen, text = [], use(reader, "forum_list")
    while True:
        assert len(json.dumps(text)) < 25_000
        seen += map(int, re.findall(r"(?m)^#(\d+)", text))
        if not (more := re.search(r"before=(\d+)", text)):
            break
        text = use(reader, "forum_list", before=int(more[1]))
    assert sorted(seen) == list(range(1, 5_001))
    assert admin_client.get(f"/teams/{team.pk}").text.count('<article class="card post"') == 20


def test_an_arm_has_its_own_wording_and_each_team_its_hint(start):
    wording = {"prompt": "Go {x} {{ 1 }}", "team_note": "Of {team_size}.", "hints": "Up\r\n\nDown"}
    run = start({"team_size": 2, "teams": 3, **wording})
    agents = Agent.objects.filter(number=1).order_by("team__number")
    assert [prompts.opening(agent, unpacked(run.problem)) for agent in agents] == [
        f"Go {{x}} {{{{ 1 }}}}\n\nWrite a number in answer.txt.\n\nOf 2.\n\n## A hint\n\n{hint}"
        for hint in ("Up", "Down", "Up")
    ]


@pytest.mark.parametrize(
    "arm",
    [
        {"team_size": 1, "post_delay": 5},
        {"team_size": 1, "topology": "orchestrated"},
        {"team_size": 3, "topology": "orchestrated", "stamps": False},
        {"team_size": 3, "harness": "search", "hints": ["a"]},
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(arm):
    with pytest.raises(InputError, match=r"arms\[0\]"):
        schema.parse({"problem": "p", "time_limit": 1, "model": "m", "arms": [arm]})
