"""A starter can be a git repository, and solutions are then patches to it.

All of this runs in a sandbox, with an index of its own, so nothing that an agent does to its .git
folder matters.
"""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from sandbox.files import File, Files, FilesError, collect, matches, place
from sandbox.protocol import Command, Ending, Limits, Outcome, Sandbox, SandboxError
from verifiers.commits import GIT_SECONDS
from verifiers.config import PATCH_FILE
from verifiers.packages import PINS_FILE
from verifiers.secret_files import is_secret

TAG = "start"

_PLAIN_MODES = {"000000", "100644", "100755"}
_NOT_HANDED_IN = f"/forum/[0-9]*/\n/{PINS_FILE}\n"
# Whatever .gitattributes says, a file has the bytes that were committed.
_VERBATIM = "* -text -eol -ident -filter -working-tree-encoding"
_PRIVATE_INDEX = """set -e
export GIT_DIR=/tmp/git GIT_ALTERNATE_OBJECT_DIRECTORIES=/repository
git init -q --bare
echo "$VERBATIM" > /tmp/git/info/attributes
export GIT_WORK_TREE=/tree
cd /tree
git read-tree $COMMIT
"""
_CHANGES = (
    _PRIVATE_INDEX
    + f"""printf %s "$EXCLUDED" >> /tmp/git/info/exclude
git add --all
git update-index --force-remove -z --stdin < /workspace/unwanted
git diff --cached --name-only -z --no-renames --diff-filter=A $COMMIT > /workspace/added
git diff --cached --binary --no-renames $COMMIT > /workspace/{PATCH_FILE}"""
)
_PATCHED = (
    _PRIVATE_INDEX
    + f"""git apply --cached --allow-empty --whitespace=nowarn /patch/{PATCH_FILE} || exit 3
git diff --cached --raw -z --no-renames $COMMIT > /workspace/changed
git checkout-index --all"""
)
_WORKING_COPY = f"""set -e
git init -q -b main
cp /repository/pack/* .git/objects/pack/
echo $COMMIT > .git/shallow
printf %s "$EXCLUDED" >> .git/info/exclude
echo "$VERBATIM" > .git/info/attributes
git config user.name agent
git config user.email agent@localhost
git reset -q --hard $COMMIT
git tag {TAG}"""


def _date(tree: Path, protected: tuple[str, ...]) -> None:
    """Date the protected files later than all the others.

    Then make neither rebuilds one of them, nor takes a file from the patch for what one builds.
    """
    earlier = time.time() - 3_600
    for folder, _, names in os.walk(tree):
        for path in (Path(folder, name) for name in names):
            moment = earlier + 60 * matches(str(path.relative_to(tree)), protected)
            os.utime(path, (moment, moment), follow_symlinks=False)


def _overlap(a: str, b: str) -> bool:
    """Return whether the paths are the same, or one lies in the other."""
    return f"{a}/".startswith(f"{b}/") or b.startswith(f"{a}/")


@dataclass(frozen=True)
class Repository:
    """This is a prepared problem's repository. FilesError blames the solution, SandboxError us."""

    sandbox: Sandbox
    environment: Path
    limits: Limits
    objects: Path
    commit: str
    left_out: tuple[str, ...]  # the secrets that the user's own commit has as well
    not_secret: tuple[str, ...]

    def check_out(self, folder: Path, files: Files) -> None:
        """Make a working copy, with a submission's changes if `files` holds one."""
        folder.mkdir(parents=True)
        self._require(self._run(_WORKING_COPY, folder))
        if files:
            place(folder, {f".git/{PATCH_FILE}": files[PATCH_FILE]})
            self._run(f"git apply --allow-empty .git/{PATCH_FILE}", folder)

    def changes(self, tree: Path, scratch: Path, max_bytes: int) -> File:
        """Return the patch from the commit to the tree, without ignored files or new secrets.

        The user may have files with those names, and then the patch would not apply.
        """
        added = self._compare(tree, scratch, unwanted=[])
        if secrets := [path for path in added if is_secret(path, self.not_secret)]:
            self._compare(tree, scratch, unwanted=secrets)
        return collect(scratch, [PATCH_FILE], max_bytes=max_bytes, max_files=1)[PATCH_FILE]

    def patched(self, patch: File, protected: tuple[str, ...], scratch: Path) -> Path:
        """Apply the patch to a clean copy in `scratch`, which may hold the starter's links."""
        place(scratch / "patch", {PATCH_FILE: patch})
        (scratch / "made").mkdir()
        outcome = self._run(
            _PATCHED,
            scratch / "made",
            mounts={"/patch": scratch / "patch"},
            folders={"/tree": "tree", "/workspace": "notes"},
        )
        if outcome.exit_code == 3 or (patch.content and outcome.ending is not Ending.EXITED):
            raise FilesError(f"The patch does not apply. {outcome.output or outcome.ending}")
        self._require(outcome)
        fields = (scratch / "made/notes/changed").read_text(errors="replace").split("\0")
        for change, path in zip(fields[::2], fields[1::2], strict=False):
            if matches(path, protected):
                raise FilesError(f"{path} is protected, and the patch changes it. Restore it.")
            for secret in self.left_out:
                if _overlap(path, secret) and not matches(path, self.not_secret):
                    raise FilesError(
                        f"{path} would take the place of {secret}, which the repository has and "
                        "your copy lacks. Use another name."
                    )
            if change.split()[1] not in _PLAIN_MODES:
                raise FilesError(f"{path} is a link or a repository. Hand in plain files only.")
        _date(scratch / "made/tree", protected)
        return scratch / "made/tree"

    def _compare(self, tree: Path, scratch: Path, unwanted: list[str]) -> list[str]:
        """Write the patch in `scratch`, and return the paths that it adds."""
        place(scratch, {"unwanted": File(b"".join(os.fsencode(p) + b"\0" for p in unwanted))})
        outcome = self._run(_CHANGES, scratch, mounts={"/tree": tree})
        if outcome.exit_code != 0:
            raise FilesError(f"git could not read the changes. {outcome.output or outcome.ending}")
        return os.fsdecode((scratch / "added").read_bytes()).split("\0")[:-1]

    def _run(
        self,
        script: str,
        folder: Path,
        mounts: dict[str, Path] | None = None,
        folders: dict[str, str] | None = None,
    ) -> Outcome:
        command = Command(
            script,
            folder,
            self.environment,
            GIT_SECONDS,
            limits=self.limits,
            mounts={"/repository": self.objects, **(mounts or {})},
            variables={"COMMIT": self.commit, "EXCLUDED": _NOT_HANDED_IN, "VERBATIM": _VERBATIM},
            folders=folders or {},
        )
        return self.sandbox.run(command)

    def _require(self, outcome: Outcome) -> None:
        if outcome.exit_code != 0:
            cause = outcome.output or f"It went over [limits] {outcome.ending}."
            raise SandboxError(f"The repository could not be checked out. {cause}")
