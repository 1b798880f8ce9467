"""The commands, the keeper and the jobs tell each other everything through the data folder."""

import fcntl
import hashlib
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from pat_web.config import SLURM_REQUEST, SetupError
from pat_web.private_files import write_private
from pat_web.slurm.pool import Note, Pool

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """This is what `pat slurm start` was asked for, with all that a job needs to join."""

    workers: int
    options: list[str]
    """These are the user's, for sbatch."""
    python: str
    idle_seconds: float
    hand_over_seconds: float
    slots: int | None
    scratch: str | None
    environment: dict[str, str]
    """This is given to Slurm's commands, and so is stored with each job."""
    settings: dict[str, str] = field(repr=False)
    """These variables hold the credentials. A job reads them here, and Slurm never sees them."""


@dataclass(frozen=True)
class Files:
    data_dir: Path

    @property
    def job_name(self) -> str:
        return f"pat-{hashlib.sha256(bytes(self.data_dir)).hexdigest()[:8]}"

    @property
    def logs(self) -> Path:
        return self.data_dir / "logs" / "slurm"

    @property
    def is_started(self) -> bool:
        return self._path("request").exists()

    def sbatch_options(self, request: Request) -> list[str]:
        fixed = [f"--job-name={self.job_name}", f"--chdir={self.logs}", "--output=%j.out"]
        # The keeper replaces a job that is pre-empted, so Slurm must not do so too.
        return [*request.options, *fixed, "--nodes=1", "--ntasks=1", "--no-requeue"]

    def script(self, request: Request) -> str:
        command = [request.python, "-P", "-m", "pat_web.slurm.job", str(self.data_dir)]
        return f"#!/bin/sh\nexec {shlex.join(command)}\n"

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep out others who would change the request or the pool, or submit a job."""
        for folder in (self._folder, self.logs.parent, self.logs):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def request(self) -> Request | None:
        return self._read("request", Request)

    def pool(self) -> Pool:
        return self._read("pool", Pool) or Pool(wanted=0)

    def note(self, job_id: int) -> Note | None:
        return self._read(f"job-{job_id}", Note)

    def write_request(self, request: Request) -> None:
        self._write("request", request)

    def write_pool(self, pool: Pool) -> None:
        self._write("pool", pool)

    def write_note(self, job_id: int, note: Note) -> None:
        self._write(f"job-{job_id}", note)

    def drop_note(self, job_id: int) -> None:
        self._path(f"job-{job_id}").unlink(missing_ok=True)

    def clear(self) -> None:
        """Delete the request, with its credentials, and all that is known of the jobs."""
        for path in (self._path("request"), *self._folder.glob("*.json")):
            path.unlink(missing_ok=True)

    @property
    def _folder(self) -> Path:
        return self.data_dir / SLURM_REQUEST.parent

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.json"

    def _read(self, name: str, kind: type[T]) -> T | None:
        try:
            return TypeAdapter(kind).validate_json(self._path(name).read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:  # whose text would quote the credentials
            raise SetupError(
                f"{self._path(name)} is damaged. Run `pat slurm stop`, and start again."
            ) from None

    def _write(self, name: str, value: object) -> None:
        write_private(self._path(name), TypeAdapter(type(value)).dump_json(value).decode())
