import json
import re

import pytest

from forum.models import Forum, Post
from inputs.faults import InputError
from teams.models import Agent
from teams.queries.problems import unpacked
from teams.runtime import prompts
from teams.runtime.workspaces.software import Software
from teams.spec import schema


def test_5000_posts_are_paged_in_lists_that_fit(team, admin_client):
    reader = team(100)[0]
    common = {"forum": Forum.objects.get(), "at": 0, "author_id": 0, "title": "é" * 20}
    Post.objects.bulk_create(Post(number=n, key=n, **common) for n in range(1, 5_001))
    Forum.objects.update(post_count=5_000)
    seen, text = [], reader.use("forum_list")
    while True:
        assert len(json.dumps(text)) < 25_000
        seen += map(int, re.findall(r"(?m)^#(\d+)", text))
        if not (more := re.search(r"before=(\d+)", text)):
            break
        text = reader.use("forum_list", before=int(more[1]))
    assert sorted(seen) == list(range(1, 5_001))
    page = admin_client.get(f"/teams/{reader.lease.agent.team_id}")
    assert page.text.count('<article class="card post"') == 20


def test_an_arm_has_its_own_wording_and_each_team_its_hint(start):
    wording = {"prompt": "Go {x} {{ 1 }}", "team_note": "Of {team_size}.", "hints": "Up\r\n\nDown"}
    run = start({"team_size": 2, "teams": 3, **wording})
    agents = Agent.objects.filter(number=1).order_by("team__number")
    assert [prompts.opening(agent, unpacked(run.problem), Software()) for agent in agents] == [
        f"Go {{x}} {{{{ 1 }}}}\n\nWrite a number in answer.txt.\n\nOf 2.\n\n## A hint\n\n{hint}"
        for hint in ("Up", "Down", "Up")
    ]


@pytest.mark.parametrize(
    "arm",
    [
        {"team_size": 1, "post_delay": 5},
        {"team_size": 1, "count_unread": True},
        {"team_size": 3, "harness": "search", "count_unread": True},
        {"team_size": 1, "topology": "orchestrated"},
        {"team_size": 3, "topology": "orchestrated", "stamps": False},
        {"team_size": 3, "harness": "search", "hints": ["a"]},
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(arm):
    with pytest.raises(InputError, match=r"arms\[0\]"):
        schema.parse({"problem": "p", "time_limit": 1, "model": "m", "arms": [arm]})
