import base64
import html
import io
import re
import zipfile

import pytest

from sandbox.files import File
from teams.actions import accounts
from tests.support.records import arm, experiment, members, post

ODD = '<img src=x> & "é"\n#1.html'
FILES = {ODD: File(b"<script>alert(1)</script>"), "bin/run": File(b"\0\xff", executable=True)}


@pytest.fixture
def team(db):
    author = members(experiment(arm(2, [1])))[0]
    post(author, at=1, files=FILES)
    post(author, at=2)
    return author.team


def links(page):
    return [html.unescape(each) for each in re.findall(r'href="(/teams/\d+/posts/[^"]*)"', page)]


def test_a_post_links_to_its_files(team, admin_client):
    fresh = admin_client.get(f"/teams/{team.pk}").text
    shown, *single = links(fresh)
    page = admin_client.get(shown).text
    assert "alert" in page
    assert not re.search("<img src=x|<script>alert", fresh + page)
    whole, *again = links(page)
    assert again == single
    for link, file in zip(single, FILES.values(), strict=True):
        sent = admin_client.get(link)
        assert (sent.content, sent["Content-Type"]) == (file.content, "application/octet-stream")
        assert sent["Content-Disposition"].startswith("attachment;")
    with zipfile.ZipFile(io.BytesIO(admin_client.get(whole).content)) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {
            path: file.content for path, file in FILES.items()
        }


def test_an_address_gives_only_what_that_teams_post_has(team, admin_client):
    other = members(experiment(arm(2, [1])))[0].team
    for path in (
        f"{other.pk}/posts/1/download",
        f"{team.pk}/posts/2/files",
        f"{team.pk}/posts/{10**30}/files",
        f"{team.pk}/posts/1/file?path=../1/bin/run",
    ):
        assert admin_client.get(f"/teams/{path}").status_code == 404


def test_the_api_lists_a_posts_files_and_gives_them(team, client, admin_user):
    headers = {"Authorization": f"Bearer {accounts.issue_token(admin_user)}"}

    def get(ending):
        return client.get(f"/api/teams/{team.pk}/posts{ending}", headers=headers)

    assert [each["files"] for each in get("").json()["items"]] == [
        [{"path": ODD, "size": 25}, {"path": "bin/run", "size": 2}],
        [],
    ]
    text, binary = get("/1/files").json()["files"]
    assert (text["path"], text["content"].encode()) == (ODD, FILES[ODD].content)
    assert File(base64.b64decode(binary["content"]), binary["executable"]) == FILES["bin/run"]
    assert (get("/2/files").json(), get("/3/files").status_code) == ({"files": []}, 404)
