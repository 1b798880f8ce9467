"""A caller reserves money for an agent's model call, makes it, retries, and pauses in an outage."""

import hashlib
import json
import random
import time
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from typing import NoReturn

from django.db.models import DurationField, ExpressionWrapper, F, QuerySet
from django.db.models.functions import Now

from llm.apis import Item
from llm.client import Client
from llm.completion import Completion
from llm.errors import BUSY, ErrorKind, ModelError
from llm.probe.calls import CHECK
from llm.usage import Usage
from llm.wires import open_wire
from teams.actions.ledger import calls
from teams.actions.ledger.steps import Reply
from teams.actions.lifecycle import control, pausing
from teams.models import (
    Activity,
    Agent,
    AgentStop,
    Call,
    CallState,
    ExperimentStop,
    SavedModel,
    Step,
)
from teams.models.saved_models import UnreadableKey
from teams.runtime.agent.context import TOKENS_PER_REQUEST
from teams.runtime.agent.stand_ins import stand_in
from teams.runtime.agent.thread import AgentEnds, AgentThread, Leaving

LONGEST_BACKOFF = 15.0
LONGEST_BILLED_BACKOFF = 300.0  # in a pause, when each try costs its reservation
OUTAGE_SECONDS = 20.0  # with no reply to any agent, after which the run is paused
ATTEMPTS_AT_FIRST = 5  # for a model that has never answered
ATTEMPTS_ALONE = 10  # for a request that fails while other agents' are answered
ATTEMPTS_UNHEARD = 4  # for an agent whose every request is rejected while others' are answered
UNDER_WAY_SECONDS = 3.0  # after which a call in flight is taken to have been accepted
RECORDING_SECONDS = 3.0  # by which a step's record may lag behind its reply
# These don't say whether the request's text is at fault, or the model. A check, with no text of the
# agent's in it, shows which.
UNEXPLAINED = (ErrorKind.REJECTED, ErrorKind.FORBIDDEN)


@dataclass
class Failures:
    """These are the failures of one request so far."""

    count: int = 0
    since: float = 0
    latest: ErrorKind | None = None
    checked: bool = False  # the model has answered a check since the latest


class Caller:
    def __init__(self, thread: AgentThread, tools: list[Item]) -> None:
        kind = thread.agent.kind
        assert kind.model and kind.saved_model_id, "checked at launch"
        self.thread = thread
        self.model = kind.model
        self.model_id = kind.saved_model_id
        self.experiment = thread.agent.team.experiment
        self.conversation = _conversation(thread.agent)
        self.wire = open_wire(self.model, tools, self.conversation)
        self.client = Client(self.model, "")
        self.tariff = kind.tariff
        self._markup = Decimal(1)  # the most by which a bill has been above the tariff
        self._key_is_fresh = False
        self._trying_for_all = False  # in a pause, to see if the model is back
        self._failures = Failures()
        self._sent_at = 0.0

    def close(self) -> None:
        self.client.close()

    def call(self, body: bytes, most_tokens: int, step_number: int) -> Reply:
        """Give the model's reply, whose reservation is settled when it is recorded.

        A stand-in takes the place of a bad reply. This raises a ModelError of the kind OVERFLOW or
        REJECTED if only another request can succeed, and AgentEnds if none of this agent's can.
        """
        asked, self._failures = self.thread.clock, Failures()
        while True:
            try:
                return self._attempt(body, most_tokens, step_number, asked)
            except ModelError as error:
                self._recover(error)

    def _attempt(self, body: bytes, most_tokens: int, step_number: int, asked: float) -> Reply:
        most = Usage(most_tokens, output_tokens=self.model.output_limit)
        call = self._reserve(most)
        waited, self._sent_at = self.thread.clock - asked, time.monotonic()
        try:
            reply = Reply(**vars(self._ask(body, step_number)))
            received = len(reply.wire)
        except ModelError as error:
            if not error.kind.bad_reply:
                self._give_up(call, error)
            reply, received = stand_in(self.wire, error), error.received
            reply = replace(reply, usage=error.usage or most, estimated=error.usage is None)
        self._markup = max(self._markup, self.tariff.markup(reply.usage))
        if self._trying_for_all:
            pausing.model_is_back(self.experiment.pk, self.model_id)
        if reply.estimated:  # no token is shorter than a byte
            written = min(received, most.output_tokens)
            reply = replace(reply, usage=replace(most, output_tokens=written))
        seconds = time.monotonic() - self._sent_at
        return replace(reply, call=call, seconds=seconds, waited=max(waited, 0))

    def _give_up(self, call: Call, error: ModelError) -> NoReturn:
        """Record the call as failed, and raise its error. A safety policy's ends the agent."""
        lease, said = self.thread.lease, str(error)
        calls.fail(lease, call, error.kind, said, billed=error.billed, usage=error.usage)
        self._key_is_fresh = False
        raise _barred(error) if error.kind is ErrorKind.POLICY else error

    def _ask(self, body: bytes, step_number: int) -> Completion:
        if not self._key_is_fresh:  # a person may have replaced one that was revoked
            try:
                saved = SavedModel.objects.get(pk=self.model_id)
                self.client.connection.key = saved.key_for(self.model.base_url)
            except UnreadableKey as error:
                raise ModelError(ErrorKind.KEY, str(error), billed=False) from None
            self._key_is_fresh = True
        payload = self.thread.result(self.client.post(self.wire.path, body, self.model.timeout))
        return self.wire.parse(payload, step_number)

    def _reserve(self, most: Usage) -> Call:
        thread, cost = self.thread, round(self.tariff.most_cost(most) * self._markup, 12)
        while True:
            thread.wait_for(self._may_call)
            call = calls.reserve(thread.lease, cost)
            if call.state == CallState.OPEN or self._wait_for_turn(call):
                return call
            calls.withdraw(thread.lease, call)

    def _may_call(self) -> bool:
        self._trying_for_all = self.thread.retry_is_due and pausing.claim_retry(
            self.experiment.pk, self.model_id, LONGEST_BACKOFF
        )
        return self._trying_for_all or self.thread.may_work

    def _wait_for_turn(self, call: Call) -> bool:
        """Wait until the call may be made, and return False if the team's clock stops first."""
        granted = Call.objects.filter(pk=call.pk, state=CallState.OPEN)
        try:
            self.thread.wait_for(lambda: not self.thread.ticking or granted.exists())
        except Leaving:  # if it has just been granted, it would be billed as lost
            calls.withdraw(self.thread.lease, call)
            raise
        if not self.thread.ticking:
            return False
        self.thread.lease.fence(activity=Activity.THINKING)
        return True

    def _recover(self, error: ModelError) -> None:
        """Return when it is worth trying again."""
        before = self._failures
        if error.kind in UNEXPLAINED and before.latest not in UNEXPLAINED:
            before = Failures()  # that others were answered till now says nothing of this one
        self._failures = Failures(before.count + 1, before.since or self._sent_at, error.kind)
        if error.kind is ErrorKind.OVERFLOW:
            if error.window or before.latest is error.kind:  # one that names no size may pass
                raise error
        elif error.kind not in UNEXPLAINED:
            self._weigh(error)
        elif before.checked:
            raise _barred(error) if error.kind is ErrorKind.FORBIDDEN else error
        elif before.count or error.kind is ErrorKind.FORBIDDEN or not self._has_answered():
            if not (refusal := self._check()):
                self._failures.checked = True
                return
            self._weigh(refusal)
        backoff = self._backoff(LONGEST_BACKOFF)
        self.thread.sleep(error.retry_after + random.uniform(backoff / 2, backoff))

    def _weigh(self, error: ModelError) -> None:
        """Pause or fail the run if the fault is the model's. Raise if it is this agent's alone."""
        count, failing_for = self._failures.count, time.monotonic() - self._failures.since
        if not self._has_answered():
            hopeless = count >= ATTEMPTS_AT_FIRST and not self._in_flight_for(UNDER_WAY_SECONDS)
            if hopeless or not error.kind.transient:
                self._fail_run(error)
        elif error.kind in UNEXPLAINED and self._accepted_within(failing_for):
            if count >= ATTEMPTS_UNHEARD:
                refusal = "The model refused even a request with no context, and answered others."
                raise AgentEnds(AgentStop.ERROR, f"{refusal} {error}")
        elif error.kind is ErrorKind.REJECTED:
            if failing_for >= OUTAGE_SECONDS:
                self._pause_run(error)
        elif not error.kind.transient or self._trying_for_all:
            self._pause_run(error)
        elif not self._answered_within(min(failing_for, OUTAGE_SECONDS)):
            if failing_for + error.retry_after >= OUTAGE_SECONDS and not self._crowded_out(error):
                self._pause_run(error)
        elif count % ATTEMPTS_ALONE == 0 and error.kind not in BUSY:
            raise ModelError(ErrorKind.REJECTED, error.message, billed=False)

    def _check(self) -> ModelError | None:
        """Send a request with none of the agent's text, and return its error if it fails."""
        body = self.wire.body([json.dumps(self.wire.user(CHECK))])
        try:
            reply = self._attempt(body, len(body) + TOKENS_PER_REQUEST, 0, self.thread.clock)
        except ModelError as error:
            return error
        assert reply.call
        usage = None if reply.estimated else reply.usage
        calls.fail(self.thread.lease, reply.call, "check", "", billed=True, usage=usage)
        return None

    def _backoff(self, longest: float) -> float:
        return float(min(0.5 * 2 ** min(self._failures.count, 12), longest))

    def _users(self) -> QuerySet[Agent]:
        return Agent.objects.filter(
            team__experiment=self.experiment, kind__saved_model=self.model_id
        )

    def _others(self) -> QuerySet[Agent]:
        return self._users().exclude(pk=self.thread.agent.pk)

    def _has_answered(self) -> bool:
        checked = self.experiment.spec.get("preflight")
        return bool(checked) or self._users().filter(step_count__gt=0).exists()

    def _answered_within(self, seconds: float) -> bool:
        return self._others().filter(answered_at__gt=Now() - timedelta(seconds=seconds)).exists()

    def _accepted_within(self, seconds: float) -> bool:
        """Tell whether another agent was answered on a call that it sent so recently."""
        since = Now() - timedelta(seconds=seconds - RECORDING_SECONDS)
        took = ExpressionWrapper(F("seconds") * timedelta(seconds=1), DurationField())
        latest = Step.objects.filter(
            agent__in=self._others().filter(answered_at__gt=since), number=F("agent__step_count")
        )
        return latest.filter(seconds__gt=0, created_at__gt=since + took).exists()

    def _crowded_out(self, error: ModelError) -> bool:
        """Tell whether a rate limit holds this request back while it lets others' calls run."""
        seconds = UNDER_WAY_SECONDS if self._failures.count > 1 else 0
        return error.kind is ErrorKind.RATE_LIMIT and self._in_flight_for(seconds)

    def _in_flight_for(self, seconds: float) -> bool:
        """Tell whether another agent's call to the model has been in flight for so long."""
        flying = Call.objects.filter(agent__in=self._users(), state=CallState.OPEN)
        return flying.filter(created_at__lt=Now() - timedelta(seconds=seconds)).exists()

    def _pause_run(self, error: ModelError) -> None:
        wait = self._backoff(LONGEST_BILLED_BACKOFF if error.billed else LONGEST_BACKOFF)
        detail = f"{self.model.name} at {self.model.base_url}: {error}"
        pausing.await_model(self.experiment.pk, self.model_id, detail, error.retry_after + wait)

    def _fail_run(self, error: ModelError) -> NoReturn:
        detail = f"{self.model.name} at {self.model.base_url} never answered. {error}"
        control.decide_end(self.experiment.pk, ExperimentStop.ERROR, detail)
        raise AgentEnds(AgentStop.ERROR, str(error))


def _barred(error: ModelError) -> AgentEnds:
    return AgentEnds(AgentStop.POLICY, f"The provider refused this agent's work. {error.message}")


def _conversation(agent: Agent) -> str:
    """Name the agent's requests to a provider's cache. The name is the same after a resume."""
    launched = agent.team.experiment.created_at.timestamp()
    return f"pat-{hashlib.sha256(f'{launched} {agent.pk}'.encode()).hexdigest()[:32]}"
