"""The members of a flat team use their forum through these tools."""

import json
from collections.abc import Collection
from dataclasses import replace
from itertools import takewhile
from typing import Annotated, ClassVar

from django.db import connection
from pydantic import BeforeValidator, Field

from forum import queries
from forum.models import MAX_BODY, MAX_TITLE, Post
from inputs.text import storable_text
from sandbox.files import Files, FilesError, collect, matches
from teams.actions.lifecycle.leases import Lease
from teams.actions.messages import posts
from teams.analysis.phrases import counted
from teams.models import Submission, ToolResult
from teams.queries import corrections
from teams.queries.corrections import Correction
from teams.queries.posts import files_of
from teams.runtime.tools.tool import BadCall, CallSite, Tool
from teams.runtime.workspaces import post_folders
from teams.runtime.workspaces.workspace import FORUM_FOLDER, Workspace
from teams.spec.schema import Harness
from verifiers.config import CHANGES_FILE, PATCH_FILE
from verifiers.packages import PINS_FILE
from verifiers.repository import TAG

MAX_FILES = 100  # of one post
MAX_FILES_BYTES = 10 * 10**6
MAX_NAMED = 20  # files in a result
MAX_LIST_BYTES = 24_000
MAX_NUMBER = 1_000_000_000


def _as_list(given: object) -> object:
    """Models often send one path with no list around it."""
    return [given] if isinstance(given, str) else given


class ForumPost(Tool):
    """Post to your team's forum. The post is stamped with your best score, if you have one."""

    name: ClassVar[str] = "forum_post"

    title: str = Field(description=f"Up to {MAX_TITLE} characters.")
    body: str = Field(description=f"Markdown, up to {MAX_BODY:,} characters.")
    attach_best: bool = Field(False, description="Attach the files of your best submission.")
    files: Annotated[list[str], BeforeValidator(_as_list)] = Field(
        [],
        max_length=MAX_FILES,
        description="Files or folders to attach, such as the code that made your solution. "
        f"Relative to /workspace. Up to {MAX_FILES} files and {MAX_FILES_BYTES // 10**6} MB.",
    )

    def run(self, site: CallSite) -> ToolResult:
        lease, may_attach = site.workspace.thread.lease, site.arm.sharing.attachments
        # A resumed agent may have lost the files that it posted.
        post = posts.made_by(lease, site.key) or posts.post(
            lease,
            site.key,
            storable_text(self.title),
            storable_text(self.body),
            attach_best=self.attach_best,
            files=self._collect(site.workspace) if self.files and may_attach else None,
        )
        told = [f"Posted as #{post.number}{_stamp(post.stamp, site)}."]
        if (self.attach_best or self.files) and not may_attach:
            told.append("Nothing is attached, as this forum takes no attachments.")
        elif post.attachment_id:
            told.append("Your best submission is attached.")
        elif self.attach_best:
            missing = "No solution" if post.files else "Nothing"
            told.append(f"{missing} is attached, as you have no valid submission yet.")
        if paths := [file["path"] for file in post.files]:
            told.append(f"It has {counted(len(paths), 'file')}: {_named(paths)}")
        return ToolResult(" ".join(told), data={"post": post.number})

    def _collect(self, workspace: Workspace) -> Files:
        connection.close()  # back to the pool
        paths = [path.removeprefix(f"{workspace.path}/") for path in self.files]
        try:
            found = collect(workspace.folder, paths, max_bytes=MAX_FILES_BYTES, max_files=MAX_FILES)
        except FilesError as error:
            raise BadCall(f"Nothing was posted. {error}") from None
        for path in paths:
            if not any(matches(each, [path]) for each in found):
                raise BadCall(
                    f"Nothing was posted, as {workspace.path} has no file {path[:200]!r}. "
                    "Give each path as an item of its own."
                )
        return found


class ForumList(Tool):
    """List the posts on your team's forum: number, read or not, author, score and title."""

    name: ClassVar[str] = "forum_list"

    before: int = Field(0, ge=0, lt=2**31, description="To page back: list below this number.")
    query: str = Field(
        "",
        max_length=queries.MAX_QUERY,
        coerce_numbers_to_str=True,
        description="To search: list only the posts whose title or body has all these words, in "
        "any case. Put a phrase in double quotes.",
    )

    def run(self, site: CallSite) -> ToolResult:
        query = storable_text(self.query).strip()
        found = posts.listing(site.workspace.thread.lease, self.before or None, query)
        model = site.kind.model
        room = min(model.context_window // 5, MAX_LIST_BYTES) if model else MAX_LIST_BYTES
        lines: dict[int, str] = {}
        team = site.workspace.thread.agent.team
        corrected = corrections.in_forum(team, [title.number for title in found.titles])
        for title in found.titles:
            line = _line(title, site, corrected.get(title.number))
            room -= len(json.dumps(line))
            if room < 0 and lines:
                break
            lines[title.number] = line
        told = list(reversed(lines.values()))
        if left_out := len(found.numbers) - len(lines):
            # Read posts may be missing from among these, so the next page starts at the first gap.
            gap = min(takewhile(lines.__contains__, found.numbers), default=MAX_NUMBER)
            same = f", query={json.dumps(query, ensure_ascii=False)}" if query else ""
            told.append(
                f"[{left_out:,} older posts are left out. forum_list(before={gap}{same}) has more]"
            )
        nothing = "No post has all of those words." if query else "The forum has no posts to show."
        return ToolResult("\n".join(told) or nothing)


def _line(title: queries.Title, site: CallSite, correction: Correction | None) -> str:
    state = "yours" if title.own else "read" if title.read else "unread"
    attached = ", attachment" if title.attached else ""
    files = f", {counted(title.file_count, 'file')}" if title.file_count else ""
    facts = f"{state}, by {title.author}{_stamp(title.stamp, site, correction)}{attached}{files}"
    return f"#{title.number} ({facts}) {title.title}"


class ForumRead(Tool):
    """Read a post. Its text, solution and files are saved in /workspace/forum/<number>/."""

    name: ClassVar[str] = "forum_read"

    number: int = Field(description="The post's number.")

    def run(self, site: CallSite) -> ToolResult:
        post = posts.read(site.workspace.thread.lease, site.key, self.number)
        corrections.marked([post])
        stamp = _stamp(post.stamp, site, corrections.of_marked(post))
        lines = [f"#{post.number} {post.title}", f"by {post.author_name}{stamp}"]
        lines += _deliver(post, site)
        return ToolResult("\n".join([*lines, "", post.body]), data={"post": post.number})


def _deliver(post: Post, site: CallSite) -> list[str]:
    """Save the post in the reader's workspace, and return the lines that say where it is."""
    solution = (
        Submission.objects.get(pk=post.attachment_id).blob.files() if post.attachment_id else {}
    )
    saved = post_folders.arrange(solution, files_of(post), f"# {post.title}\n\n{post.body}\n")
    folder = f"{FORUM_FOLDER}/{post.number}"
    # The search harness takes all that the folder holds for the solution.
    whole = Harness(site.kind.harness).uses_model
    contents = saved.contents if whole else solution
    try:
        site.workspace.write({f"{folder}/{path}": file for path, file in contents.items()})
    except FilesError as error:
        return [f"It could not be saved in {site.workspace.path}/{folder}/. {error}"]
    told = _about_solution(solution, folder, site.workspace) if solution else []
    if whole and saved.file_paths:
        told.append(f"Its files are in {site.workspace.path}/{folder}/: {_named(saved.file_paths)}")
    if whole:
        told.append(f"Its text is also in {site.workspace.path}/{folder}/{saved.text_path}")
    return told


def _about_solution(files: Files, folder: str, workspace: Workspace) -> list[str]:
    told = [f"Its attachment is in {workspace.path}/{folder}/: {_named(files)}"]
    if workspace.problem.config.starter:
        patch = f"{folder}/{PATCH_FILE}"
        told.append(f"To add it to your changes: git add -A && git apply --3way {patch}")
        told.append(
            f"To drop yours for it: git reset --hard {TAG} && git clean -fd && git apply {patch}"
        )
    if workspace.problem.config.environment.workdir:
        told.append(
            "These are the files that differ from the ones you began with. "
            f"{CHANGES_FILE} lists any deletions and links."
        )
    if PINS_FILE in files:
        told.append(f"To get its packages: cp {folder}/{PINS_FILE} .")
    return told


def with_unread_count(result: ToolResult, lease: Lease) -> ToolResult:
    """End the result with a line that counts the unread posts, in an arm that asks for one."""
    reads = Harness(lease.agent.kind.harness).uses_model
    wanted = reads and lease.agent.team.arm.sharing.count_unread
    if not wanted or not (unread := posts.unread_count(lease)):
        return result
    text = f"{result.text}\n[{counted(unread, 'unread post')} on the forum]"
    return replace(result, text=text, data=result.data | {"unread": unread})


def _named(paths: Collection[str]) -> str:
    return ", ".join(list(paths)[:MAX_NAMED]) + (", …" if len(paths) > MAX_NAMED else "")


def _stamp(score: float | None, site: CallSite, correction: Correction | None = None) -> str:
    if correction and correction.disqualified:
        return ", disqualified"
    if (
        not site.arm.sharing.stamps
        or site.workspace.thread.agent.team.experiment.problem.at_deadline
    ):
        return ""
    score = correction.score if correction else score
    return ", no score" if score is None else f", score {score!r}"
