"""The members of a flat team use their forum through these tools."""

import json
from typing import ClassVar

from pydantic import Field

from forum import queries
from forum.models import MAX_BODY, MAX_TITLE, Post
from inputs.text import storable_text
from sandbox.files import FilesError
from teams.actions.messages import posts
from teams.models import Submission, ToolResult
from teams.runtime.tools.tool import CallSite, Tool
from teams.runtime.workspaces.workspace import FORUM_FOLDER, Workspace
from verifiers.config import PATCH_FILE
from verifiers.packages import PINS_FILE
from verifiers.repository import TAG

MAX_LIST_BYTES = 24_000
MAX_NUMBER = 1_000_000_000


class ForumPost(Tool):
    """Post to your team's forum. The post is stamped with your best score, if you have one."""

    name: ClassVar[str] = "forum_post"

    title: str = Field(description=f"Up to {MAX_TITLE} characters.")
    body: str = Field(description=f"Markdown, up to {MAX_BODY:,} characters.")
    attach_best: bool = Field(False, description="Attach the files of your best submission.")

    def run(self, site: CallSite) -> ToolResult:
        post = posts.post(
            site.workspace.thread.lease,
            site.key,
            storable_text(self.title),
            storable_text(self.body),
            attach_best=self.attach_best,
        )
        text = f"Posted as #{post.number}{_stamp(post.stamp, site)}."
        if post.attachment_id:
            text += " Your best submission is attached."
        elif self.attach_best and not site.arm.sharing.attachments:
            text += " Nothing is attached, as this forum takes no attachments."
        elif self.attach_best:
            text += " Nothing is attached, as you have no valid submission yet."
        return ToolResult(text, data={"post": post.number})


class ForumList(Tool):
    """List the posts on your team's forum: number, read or not, author, score and title."""

    name: ClassVar[str] = "forum_list"

    before: int = Field(0, ge=0, lt=2**31, description="To page back: list below this number.")

    def run(self, site: CallSite) -> ToolResult:
        found = posts.listing(site.workspace.thread.lease, self.before or None)
        model = site.arm.model
        room = min(model.context_window // 5, MAX_LIST_BYTES) if model else MAX_LIST_BYTES
        lines: dict[int, str] = {}
        for title in found.titles:
            line = _line(title, site)
            room -= len(json.dumps(line))
            if room < 0 and lines:
                break
            lines[title.number] = line
        told = list(reversed(lines.values()))
        if left_out := found.visible - len(lines):
            # Read posts may be missing from among these, so the next page starts at the first gap.
            gap = next((n for n in lines if n - 1 not in lines), MAX_NUMBER)
            told.append(
                f"[{left_out:,} older posts are left out. forum_list(before={gap}) has more]"
            )
        return ToolResult("\n".join(told) or "The forum has no posts to show.")


def _line(title: queries.Title, site: CallSite) -> str:
    state = "yours" if title.own else "read" if title.read else "unread"
    attached = ", attachment" if title.attached else ""
    facts = f"{state}, by {title.author}{_stamp(title.stamp, site)}{attached}"
    return f"#{title.number} ({facts}) {title.title}"


class ForumRead(Tool):
    """Read a post. An attached solution is saved in /workspace/forum/<number>/."""

    name: ClassVar[str] = "forum_read"

    number: int = Field(description="The post's number.")

    def run(self, site: CallSite) -> ToolResult:
        post = posts.read(site.workspace.thread.lease, site.key, self.number)
        lines = [f"#{post.number} {post.title}", f"by {post.author_name}{_stamp(post.stamp, site)}"]
        if post.attachment_id:
            lines.append(_deliver(post, site.workspace))
        return ToolResult("\n".join([*lines, "", post.body]), data={"post": post.number})


def _deliver(post: Post, workspace: Workspace) -> str:
    files = Submission.objects.get(pk=post.attachment_id or 0).blob.files()
    folder = f"{FORUM_FOLDER}/{post.number}"
    try:
        workspace.write({f"{folder}/{path}": file for path, file in files.items()})
    except FilesError as error:
        return f"Its attachment could not be saved. {error}"
    names = ", ".join(list(files)[:20]) + (", …" if len(files) > 20 else "")
    told = [f"Its attachment is in /workspace/{folder}/: {names}"]
    if workspace.problem.config.starter:
        patch = f"{folder}/{PATCH_FILE}"
        told.append(f"To add it to your changes: git add -A && git apply --3way {patch}")
        told.append(
            f"To drop yours for it: git reset --hard {TAG} && git clean -fd && git apply {patch}"
        )
    if PINS_FILE in files:
        told.append(f"To get its packages: cp {folder}/{PINS_FILE} .")
    return "\n".join(told)


def _stamp(score: float | None, site: CallSite) -> str:
    if (
        not site.arm.sharing.stamps
        or site.workspace.thread.agent.team.experiment.problem.at_deadline
    ):
        return ""
    return ", no score" if score is None else f", score {score!r}"
