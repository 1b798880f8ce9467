"""This route gives Prometheus the whole installation's figures, which it reads from Postgres.

Every label's values are pat's own words, so the series are few, and none holds anybody's text.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus

from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from prometheus_client import CollectorRegistry, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from llm.errors import ErrorKind
from teams.queries import gauges, tallies
from teams.queries.health import OUR_ERRORS
from teams.queries.people import ExpiredToken
from teams.queries.tallies import Tally
from teams.spec.members import Harness
from teams.web.api.tokens import Token
from teams.web.permissions import READ
from verifiers.verdict import Verdict


@dataclass(frozen=True)
class _Counter:
    """Its `values` are given from 0, as Prometheus sees no rise in a series's first sample."""

    help: str
    label: str = ""
    values: Iterable[str] = ("",)


COUNTERS = {
    Tally.STEPS: _Counter("Steps that agents have taken.", "harness", Harness),
    Tally.CALLS: _Counter("Model calls that have ended.", "caller", ("agent", "judge")),
    Tally.CALL_ERRORS: _Counter("Model calls that failed.", "kind", (*ErrorKind, *OUR_ERRORS)),
    Tally.CALL_SECONDS: _Counter(
        "Time that agents' calls took.", "phase", ("waiting", "answering")
    ),
    Tally.TOKENS: _Counter("Tokens. Input includes the cache's.", "kind", tallies.TOKEN_KINDS),
    Tally.SPEND: _Counter("Dollars spent.", "purpose", ("agents", "judge", "check")),
    Tally.EVALUATIONS: _Counter("Scorings that have ended.", "verdict", Verdict),
    Tally.RESTARTS: _Counter("Times that an agent was taken back from a worker."),
}


class _Installation(Collector):
    def collect(self) -> list[Metric]:
        """Read from one snapshot, in which a run is either stored or among the deleted."""
        with transaction.atomic(), connection.cursor() as cursor:
            if not connection.savepoint_ids:  # or the caller's transaction has chosen already
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            return [*_gauges(), *_counters()]


@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    try:
        if not Token(READ)(request):
            return _refusal("Send a valid token, in the header `Authorization: Bearer TOKEN`.")
    except ExpiredToken as error:
        return _refusal(str(error))
    registry = CollectorRegistry()
    registry.register(_Installation())
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return HttpResponse(encode(registry), content_type=content_type)


def _refusal(why: str) -> HttpResponse:
    asks = {"WWW-Authenticate": "Bearer"}
    return HttpResponse(why, "text/plain", HTTPStatus.UNAUTHORIZED, headers=asks)


def _gauges() -> Iterator[Metric]:
    queues = gauges.queues()
    lengths = {name: queue.length for name, queue in queues.items()}
    waits = {name: queue.longest_wait for name, queue in queues.items()}
    yield _gauge("runs", "Stored runs.", "status", gauges.runs())
    yield _gauge("agents", "Agents of the runs that have not ended.", "state", gauges.agents())
    yield _gauge("queue_length", "How many wait in the queue.", "queue", lengths)
    yield _gauge("queue_wait_seconds", "The longest of their waits so far.", "queue", waits)
    yield _gauge("calls_in_flight", "Model calls under way.", "caller", gauges.calls_in_flight())
    yield _gauge("worker_slots", "Slots of workers that take new work.", "role", gauges.slots())
    reserved = float(gauges.reserved())
    yield GaugeMetricFamily("pat_reserved_dollars", "Dollars set aside for calls.", reserved)


def _gauge(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"pat_{name}", text, labels=[label])
    for value, amount in values.items():
        family.add_metric([value], amount)
    return family


def _counters() -> Iterator[Metric]:
    totals = tallies.ever()
    for tally, counter in COUNTERS.items():
        labels = [counter.label] if counter.label else []
        family = CounterMetricFamily(f"pat_{tally}", counter.help, labels=labels)
        counted = (value for name, value in totals if name == tally)
        for value in sorted({*counter.values, *counted}):
            family.add_metric([str(value)], float(totals[tally, value]))
        yield family
