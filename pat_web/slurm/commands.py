"""This module runs Slurm's own commands."""

import getpass
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pat_web.config import SetupError
from pat_web.terminal import printable

PATIENCE_SECONDS = 60
PENDING = "PENDING"
# Slurm stores the environment of `sbatch` with the job, so it gets only what starts Python.
# With an array, another cluster or a wait, pat could not follow its jobs.
PUBLIC_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|LD_LIBRARY_PATH|PYTHON(PATH|HOME|USERBASE)"
    r"|SLURM_CONF(_SERVER)?|SBATCH_(?!(ARRAY_INX|CLUSTERS|WAIT)$)\w+"
)


class SlurmError(SetupError):
    """A command of Slurm's is missing, refused, or did not answer."""


@dataclass(frozen=True)
class Listed:
    """This is what `squeue` says of a job. `where` is its node, or why it waits."""

    id: int
    state: str
    time_left: str
    where: str


@dataclass(frozen=True)
class Slurm:
    environment: Mapping[str, str]

    @classmethod
    def here(cls) -> "Slurm":
        return cls({k: v for k, v in os.environ.items() if PUBLIC_VARIABLES.fullmatch(k)})

    def require(self) -> None:
        self._run("sbatch", "--version")

    def try_out(self, options: Sequence[str], script: str) -> None:
        """Raise SlurmError if Slurm would refuse the job. Nothing is submitted."""
        self._run("sbatch", "--test-only", *options, given=script)

    def submit(self, options: Sequence[str], script: str) -> int:
        answer = self._run("sbatch", "--parsable", *options, given=script)
        # A site's wrapper may print lines of its own.
        if not (found := re.search(r"(?m)^(\d+)(;\S+)?$", answer)):
            raise SlurmError(f"sbatch printed no job's id, but: {printable(answer)[:200]}")
        return int(found[1])

    def jobs(self, name: str) -> list[Listed]:
        """List this user's jobs of that name that have not ended, in hidden partitions too."""
        chosen = (f"--name={name}", f"--user={getpass.getuser()}", "--all")
        lines = self._run("squeue", "--noheader", *chosen, "--format=%A|%T|%L|%R")
        rows = re.findall(r"(?m)^(\d+)\|(.*?)\|(.*?)\|(.*)$", lines)
        return sorted((Listed(int(pk), *rest) for pk, *rest in rows), key=lambda job: job.id)

    def cancel_pending(self, name: str) -> None:
        self._run("scancel", f"--name={name}", f"--user={getpass.getuser()}", f"--state={PENDING}")

    def ask_to_stop(self, ids: Sequence[int]) -> None:
        """Send SIGTERM to each job's worker alone, so that its commands may finish."""
        self._run("scancel", "--quiet", "--batch", "--signal=TERM", *map(str, ids))

    def hosts(self) -> set[str]:
        return set(self._run("sinfo", "--noheader", "--Node", "--format=%n").split())

    def describe(self, job_id: int) -> str:
        return self._run("scontrol", "--details", "show", "job", str(job_id))

    def _run(self, program: str, *arguments: str, given: str = "") -> str:
        try:
            done = subprocess.run(
                [program, *arguments],
                input=given,
                env=self.environment,
                capture_output=True,
                errors="replace",
                timeout=PATIENCE_SECONDS,
                check=False,
            )
        except FileNotFoundError:
            raise SlurmError(
                f"There is no `{program}` on the PATH. Run this on a machine of the cluster, such "
                "as its login node, and load Slurm's module if your site has one."
            ) from None
        except OSError as error:
            raise SlurmError(f"Could not run `{program}`: {error}") from error
        except subprocess.TimeoutExpired:
            raise SlurmError(f"`{program}` gave no answer in {PATIENCE_SECONDS} s.") from None
        if done.returncode:
            said = printable(done.stderr.strip() or f"exit status {done.returncode}")
            raise SlurmError(f"`{program}` failed: {said[-1000:]}")
        return done.stdout
