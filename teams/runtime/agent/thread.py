"""An agent's thread can't be killed, so all its waits are here, where they can be cancelled."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TypeVar

from django.db import connection

from teams.actions.lifecycle.leases import Lease, LeaseLost
from teams.models import AgentStop
from teams.models.teams import MAX_TICK
from teams.runtime import eviction
from teams.runtime.agent.stagger import Stagger

T = TypeVar("T")

RECHECK_SECONDS = 2.0  # how long a wait lasts if its wake-up is lost
# Thousands of threads that wake that often would starve the heartbeat, so they wait longer.
RECHECKS_A_SECOND = 25

_rechecking: set["AgentThread"] = set()
stagger = Stagger()


class AgentEnds(Exception):
    def __init__(self, reason: AgentStop, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


class Leaving(LeaseLost):
    """The agent is given up at a wait, with nothing in flight. Its lease still holds."""


@dataclass(frozen=True)
class HeartbeatReport:
    """A report holds what the last heartbeat learnt about an agent."""

    epoch: int
    ticking: bool
    clock: float
    time_limit: float
    max_steps: int | None
    mark_time: float | None = None  # This and the next say where its team next waits.
    mark_step: int | None = None
    ending: str = ""  # the stop reason of its team, or else of its experiment
    retry_is_due: bool = False  # the run is paused for this agent's model, and it is time to try
    sent_back: bool = False  # its team must give up its slots, and wait in the queue
    on_hold: bool = False  # its clock stands, and not for a slow reply, whose time is added later


class AgentThread:
    def __init__(self, lease: Lease) -> None:
        self.lease = lease
        self.agent = lease.agent
        self.cancel = threading.Event()
        """This is set, and stays set, once the agent must stop what it is doing."""
        self.while_waiting: Callable[[], None] = lambda: None
        self.has_jobs: Callable[[], bool] = lambda: False
        team = lease.agent.team
        self._report = HeartbeatReport(
            lease.epoch,
            False,
            team.elapsed,
            team.time_limit,
            team.max_steps,
            team.mark_time,
            team.mark_step,
        )
        self._heard_at = time.monotonic()
        self._interruption: Exception | None = None
        self._changed = threading.Event()
        self._leaving = False

    @property
    def ticking(self) -> bool:
        return self._report.ticking

    @property
    def on_hold(self) -> bool:
        return self._report.on_hold

    @property
    def clock(self) -> float:
        passed = time.monotonic() - self._heard_at if self.ticking else 0
        return self._report.clock + min(passed, MAX_TICK)

    @property
    def time_left(self) -> float:
        return max(self._report.time_limit - self.clock, 0)

    @property
    def may_work(self) -> bool:
        return self.ticking and self.time_left > 0

    @property
    def retry_is_due(self) -> bool:
        return self._report.retry_is_due

    @property
    def max_steps(self) -> int | None:
        return self._report.max_steps

    @property
    def time_to_mark(self) -> float:
        mark = self._report.mark_time
        return mark - self.clock if self.ticking and mark is not None else math.inf

    def is_at_mark(self, steps_taken: int) -> bool:
        return self._report.mark_step is not None and steps_taken >= self._report.mark_step

    def update(self, report: HeartbeatReport | None) -> None:
        """Take in a heartbeat's news. None means that the lease is gone."""
        if report is None or report.epoch != self.lease.epoch:
            self.interrupt(LeaseLost(f"agent {self.agent.pk}"))
            return
        before, could_work = self._report, self.may_work
        self._report, self._heard_at = report, time.monotonic()
        if report.ending:
            self.interrupt(AgentEnds(AgentStop.caused_by(report.ending)))
        elif report.clock >= report.time_limit:
            self.interrupt(AgentEnds(AgentStop.TIME_LIMIT))
        elif report.sent_back:
            self.leave()
        elif (
            report.ticking != before.ticking
            or self.may_work != could_work
            or report.mark_step != before.mark_step
            or (report.retry_is_due and not before.retry_is_due)
        ):
            self.wake_in_turn()

    def interrupt(self, why: Exception) -> None:
        """Cancel the running command, and make this and every later wait raise `why`."""
        if not self._interruption:
            self._interruption = why
            self.cancel.set()
            # A job or a program would work on, past the team's time, until the thread woke.
            if self.has_jobs() or self.agent.kind.program_memory:
                self.wake()
            else:
                self.wake_in_turn()

    def leave(self) -> None:
        """Give the agent up at its next wait, but let a command or a model call finish."""
        if not self._leaving:
            self._leaving = True
            self.wake_in_turn()

    def wake(self) -> None:
        self._changed.set()

    def wake_in_turn(self) -> None:
        """Wake the thread for news that all of the worker's agents may get together."""
        stagger.call(self.wake)

    def check(self) -> None:
        if self._interruption:
            raise self._interruption

    def leave_if_evicted(self) -> None:
        """Raise LeaseLost if what has just ended may have been killed with the worker's job."""
        if eviction.is_under_way():
            raise LeaseLost("its worker's job was ended")

    def wait_for(
        self,
        probe: Callable[[], T | None],
        every: float | None = None,
        *,
        in_flight: bool = False,
    ) -> T:
        """Return the first true value of `probe`, which runs again at each wake-up.

        Give `every` for what comes with no wake-up. It raises Leaving after `leave`, unless it
        waits for something that is `in_flight`.
        """
        while True:
            self._before_waiting(in_flight=in_flight)
            if found := probe():
                return found
            self.while_waiting()
            connection.close()  # back to the pool
            if every is None:
                _rechecking.add(self)
                self._changed.wait(max(RECHECK_SECONDS, len(_rechecking) / RECHECKS_A_SECOND))
                _rechecking.discard(self)
            else:
                self._changed.wait(every)

    def wait_to_work(self) -> None:
        """Return once the team's clock runs and has time left."""
        self.wait_for(lambda: self.may_work)

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self._before_waiting(in_flight=False)
            connection.close()
            self._changed.wait(left)
        self.check()

    def result(self, future: Future[T]) -> T:
        """Wait for the future, and return its result. An interruption cancels the future."""
        future.add_done_callback(lambda _: self.wake())
        try:
            self.wait_for(future.done, every=60, in_flight=True)
        finally:
            future.cancel()
        return future.result()

    def _before_waiting(self, *, in_flight: bool) -> None:
        self._changed.clear()
        self.check()
        if self._leaving and not in_flight:
            raise Leaving("it was handed back")
