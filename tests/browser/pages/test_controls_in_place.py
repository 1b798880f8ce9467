"""Each control that asks first, or that changes what its page offers, is pressed twice at once."""

import shutil
import uuid

import pytest
from playwright.sync_api import expect

from teams.actions import accounts
from teams.models import Agent, ApiToken, Experiment, Seat, Worker
from tests.support.experiments import write_problem
from tests.support.machines import lasting_heartbeat
from tests.support.records import arm, experiment


@pytest.fixture
def press(page):
    """Double-click a button, and expect one post and these words where the reader is looking."""
    posts = []
    page.on("dialog", lambda dialog: dialog.accept())
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url))

    def press(name, words):
        posts.clear()
        page.get_by_role("button", name=name, exact=True).dblclick()
        told = page.locator('[aria-live] > .flash, #faults[role="alert"]').filter(has_text=words)
        expect(told).to_be_in_viewport()
        assert len([url for url in posts if not url.endswith("/look")]) == 1

    return press


def test_a_run_is_paused_resumed_and_stopped_and_so_is_a_study(page, press):
    first, second = (experiment(arm(1, [1]), status="running", study="mine") for _ in range(2))
    page.goto(f"/experiments/{first.pk}")
    press("Pause", "The run is paused")
    press("Resume", "The run was resumed")
    press("Stop", "The run was stopped")
    page.goto("/experiments?study=mine")
    press("Stop the study", "The study was stopped")
    assert Experiment.objects.get(pk=second.pk).stop_reason == "stopped"


def test_a_seat_is_freed_and_gets_a_new_token_and_a_worker_is_drained(page, press):
    run = experiment(arm(1, [None], harness="external"), status="running")
    run.arms.update(seat_wait=60)
    Seat.objects.get_or_create(agent=Agent.objects.get())
    Seat.objects.update(called_at=run.started_at, held_until=lasting_heartbeat())
    page.goto(f"/teams/{run.teams.get().pk}")
    page.get_by_text("Connect an agent").click()
    token = page.locator("#seats code").nth(-2)
    before = token.inner_text()
    press("Free the seat", "The next client that calls")
    press("Make a new token", "has a new token")
    expect(token).not_to_have_text(before)

    Worker.objects.create(
        id=uuid.uuid4(), role="agents", pid=1, slots=1, seen_at=lasting_heartbeat()
    )
    page.goto("/workers")
    press("Drain", "hands its work on")
    expect(page.get_by_text("Draining")).to_be_visible()


def test_a_problem_is_uploaded_and_a_run_of_it_is_cleaned_and_refused_a_rescoring(
    page, press, settings, tmp_path, console_errors
):
    settings.PAT_ADDED_PROBLEMS = tmp_path / "added"
    write_problem(tmp_path / "number")
    page.goto("/problems")
    chosen = page.get_by_label("A zip of its folder")
    chosen.set_input_files({"name": "a.zip", "mimeType": "application/zip", "buffer": b"words"})
    page.get_by_label("Name", exact=True).fill("number")
    press("Add", "zip")
    chosen.set_input_files(shutil.make_archive(tmp_path / "other", "zip", tmp_path, "number"))
    page.get_by_role("button", name="Add").dblclick()
    page.wait_for_url("**/problems/number")
    console_errors[:] = [each for each in console_errors if "422" not in each]

    run = experiment(arm(1, [1]))
    Agent.objects.update(home="elsewhere", workspace_bytes=1_000)
    page.goto(f"/experiments/{run.pk}")
    press("Free workspaces", "kB")
    expect(page.locator("#cleaned")).to_be_visible()
    press("Score again", "must keep its solution")  # the upload is not what the run had


def test_a_password_is_set_and_a_token_is_revoked(page, press):
    for name in ("first", "second"):
        accounts.issue_token(accounts.local_owner(), name)
    page.goto("/account")
    page.get_by_label("New password").fill("a long and odd phrase")
    press("Save", "Your password is set")
    expect(page.get_by_label("New password")).to_have_value("")
    expect(page.get_by_label("Current password")).to_be_visible()
    press(f"Revoke token {ApiToken.objects.get(name='second').pk}", "The token is revoked")
    assert ApiToken.objects.get().name == "first"
