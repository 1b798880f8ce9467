import threading
import uuid
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from sandbox.protocol import SandboxError
from teams.actions.checks import exchange
from teams.actions.checks.exchange import Message
from teams.actions.workspaces import disk
from teams.models import Check, CheckKind, Worker
from teams.runtime.worker import checks
from teams.spec.needs import Needs
from tests.support.waiting import wait_for


def ask(resources=(), seconds=60):
    return exchange.ask(CheckKind.STARTER, Message(), Needs(frozenset(resources)), seconds)


def waiting(kind=CheckKind.STARTER, life=timedelta(hours=1)):
    return Check.objects.create(
        kind=kind, question={}, question_files=b"pat1", expires_at=timezone.now() + life
    )


@pytest.fixture
def scorer(worker):
    Worker.objects.update(role="evaluations")
    return worker


def test_a_check_is_refused_if_no_worker_has_its_resource(scorer, monkeypatch):
    monkeypatch.setattr(exchange, "JOINING_SECONDS", 0)
    with pytest.raises(SandboxError, match=r"No worker for evaluations with kiln.*pat worker"):
        ask(["kiln"])
    assert not Check.objects.exists()


def test_a_check_waits_for_a_worker_that_is_still_starting(db, monkeypatch):
    pauses = []

    def join_late(seconds):
        pauses.append(seconds)
        if len(pauses) == 3:
            check = exchange.claim(uuid.uuid4(), CheckKind.values, lambda _: True)
            exchange.record_answer(check, Message({"floor": 1}))

    monkeypatch.setattr(exchange, "_pause", join_late)
    assert ask().values == {"floor": 1}


def test_the_loss_of_the_worker_that_took_a_check_ends_the_wait(scorer, monkeypatch):
    def take_and_die(seconds):
        if not exchange.claim(scorer.pk, CheckKind.values, lambda _: True):
            Worker.objects.update(seen_at=timezone.now() - timedelta(minutes=1))

    monkeypatch.setattr(exchange, "_pause", take_and_die)
    with pytest.raises(SandboxError, match=r"stopped\. Try again"):
        ask()


def test_a_wait_ends_if_workers_are_too_busy_or_never_answer(scorer, monkeypatch):
    with pytest.raises(SandboxError, match="No worker finished"):
        ask(seconds=0.01)
    monkeypatch.setattr(exchange, "UNCLAIMED_SECONDS", 0)
    with pytest.raises(SandboxError, match="busy"):
        ask()


def test_no_connection_is_held_during_the_wait(transactional_db, scorer, monkeypatch):
    held = []
    monkeypatch.setattr(exchange.time, "sleep", lambda _: held.append(connection.connection))
    monkeypatch.setattr(exchange, "UNCLAIMED_SECONDS", 0)
    with pytest.raises(SandboxError):
        ask()
    assert set(held) == {None}


def test_a_check_that_nobody_waits_for_is_not_taken_and_is_swept(db):
    waiting(life=-timedelta(minutes=2))
    assert exchange.claim(uuid.uuid4(), CheckKind.values, lambda _: True) is None
    wanted = waiting()
    disk.sweep()
    assert list(Check.objects.all()) == [wanted]


def test_a_worker_does_few_checks_at_once_and_repeats_one_that_it_dropped(
    transactional_db, monkeypatch
):
    me, go = uuid.uuid4(), threading.Event()
    monkeypatch.setattr(checks, "_answer_to", lambda *_: go.wait(60) and Message())
    pictures = [waiting(CheckKind.PICTURE) for _ in range(checks.AT_ONCE + 1)]
    Check.objects.filter(pk=waiting().pk).update(worker_id=me)
    checks.start_waiting(me)
    go.set()
    wait_for(lambda: not checks.any_running())
    assert list(Check.objects.filter(answer__isnull=True)) == pictures[-1:]
