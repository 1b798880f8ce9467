"""This checker sends a problem's files to a worker for each step that needs a sandbox."""

from dataclasses import replace
from pathlib import Path

from django.conf import settings

from sandbox.files import place, remove
from sandbox.packages import Packages
from sandbox.protocol import ProgressCallback, silent
from teams.actions.checks.exchange import Message, ask
from teams.models import CheckKind
from teams.queries import capacity
from teams.spec.needs import Needs
from verifiers import readiness, timings
from verifiers.printed import Unfit
from verifiers.problem import Problem

SPARE_SECONDS = 3600  # for downloads, builds and the wait for a resource


class WorkerChecker:
    """`verifiers.readiness.Checker` says what each method does."""

    @property
    def cache_dir(self) -> Path:
        return Path(settings.PAT_CACHE_DIR)

    def lacking(self, problem: Problem) -> str:
        return capacity.cannot_score(problem)

    def prepared(self, problem: Problem, progress: ProgressCallback = silent) -> Problem:
        return readiness.checked_copy(problem, self, progress)

    def run_prepare(self, draft: Problem) -> None:
        made = self._ask(CheckKind.PREPARE, draft).files
        remove(draft.folder)
        place(draft.folder, made)

    def try_output(self, problem: Problem) -> Unfit | None:
        unfit = self._ask(CheckKind.OUTPUT, problem).values["unfit"]
        return Unfit(unfit) if unfit else None

    def try_starter(self, problem: Problem) -> readiness.Trial:
        found = self._ask(CheckKind.STARTER, problem).values
        packages = Packages.model_validate(found["packages"])
        return readiness.Trial(float(found["floor"]), packages, found["judge_cost"])

    def nearest_packages(self, problem: Problem) -> Packages:
        return Packages.model_validate(self._ask(CheckKind.PACKAGES, problem).values["packages"])

    def require_environment(self, problem: Problem) -> None:
        self._ask(CheckKind.ENVIRONMENT, problem)

    def _ask(self, kind: CheckKind, problem: Problem) -> Message:
        config = problem.config
        packages = problem.packages and problem.packages.model_dump()
        question = Message({"slug": problem.slug, "packages": packages}, problem.snapshot())
        seconds = SPARE_SECONDS + config.score.timeout + (config.environment.build_timeout or 0)
        seconds += config.prepare.timeout if config.prepare else 0
        seconds += config.run.timeout * config.run.runs if config.run else 0
        if config.run and config.max_error:
            seconds += timings.longest(config.run.runs, config.run.timeout)
        return ask(kind, question, self._needs(kind, problem), seconds)

    def _needs(self, kind: CheckKind, problem: Problem) -> Needs:
        """A check goes where scoring will, if it can, so that it finds the same packages."""
        needs = capacity.scoring_needs(problem)
        if kind in (CheckKind.OUTPUT, CheckKind.STARTER):
            return needs
        if self.lacking(problem):
            return Needs(docker=needs.docker)
        return replace(needs, data=frozenset())
