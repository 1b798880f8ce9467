"""Commands and jobs, in real sandboxes."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from teams.models import Snapshot
from teams.runtime import tools
from teams.runtime.agent.thread import AgentEnds, Leaving
from teams.runtime.workspaces import jobs, logs, snapshots
from tests.support.experiments import write_problem
from tests.support.machines import told
from tests.support.waiting import wait_for

GATED = "echo begun; until [ -e go ]; do sleep 0.02; done; echo over"


def start_nap(agent, **arguments):
    """Start a job that sleeps, and return its process."""
    agent.shell("exec sleep 91", background=True, **arguments)
    own = psutil.Process().children
    return wait_for(lambda: [p for p in own(recursive=True) if p.name() == "sleep"])[0]


def test_a_job_runs_beside_commands_and_gives_each_part_of_its_output_once(solo):
    agent = solo()
    assert agent.shell(f"{GATED}; exit 3", background=True).startswith("Started job 1.")
    agent.shell("until grep -q begun /logs/job-1.log; do sleep 0.02; done")
    assert re.fullmatch(r"Job 1 is still running .*\nbegun", agent.use("job", number=1).text)
    assert agent.use("job", number=1, wait=0.1).text.endswith("\n[no new output]")

    (agent.workspace.folder / "go").touch()
    ended = agent.use("job", number=1, wait=600)
    assert re.fullmatch(r"Job 1 ended with exit status 3 after .*\nover", ended.text)
    assert ended.failed
    assert "Your last was job 1" in agent.use("job", number=2).text


def test_the_next_result_tells_of_a_jobs_end_once(solo):
    agent = solo()
    agent.shell(GATED, background=True)
    (agent.workspace.folder / "go").touch()
    wait_for(lambda: not agent.workspace.jobs.running())
    assert agent.shell("echo a").startswith("a\n[Job 1 ended with exit status 0")
    assert agent.shell("echo a") == "a"


def test_a_job_can_be_stopped_or_time_out_and_only_so_many_run(solo, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_RUNNING", 1)
    agent = solo()
    nap = start_nap(agent)
    assert agent.shell("true", background=True).startswith("Not started")
    stopped = agent.use("job", number=1, stop=True)
    assert (stopped.text.startswith("Job 1 was stopped"), stopped.failed) == (True, False)
    assert not nap.is_running()
    agent.shell("sleep 91", background=True, timeout=0.1)
    assert "it timed out after 0.1 s" in agent.use("job", number=2, wait=600).text
    agent.shell("\0", background=True)
    assert "NUL byte" in agent.use("job", number=3, wait=600).text


def test_a_command_shares_the_arms_memory_with_a_job_and_gives_way(solo):
    agent = solo({"team_size": 1, "memory": "110MB"})
    hog = "python -Sc \"import time; x = b'x' * 60_000_000; open('held', 'w'); time.sleep(60)\""
    agent.shell(hog, background=True)
    wait_for((agent.workspace.folder / "held").exists)
    assert "110 MB of memory, counting your running jobs" in agent.shell(hog)
    assert "still running" in agent.use("job", number=1).text


def test_a_job_holds_its_resource_alone_for_a_limited_time(solo, machines, tmp_path):
    machines.worker.resources = {"core": ["0"]}
    machines.worker.save()
    agent = solo(problem=write_problem(tmp_path / "p", settings='agent.resources = ["core"]'))
    assert "for over 1h" in agent.shell("sleep 91", background=True, resources=["core"])
    assert "your job 1 has core" in agent.shell("true", resources=["core"])
    agent.use("job", number=1, stop=True)
    assert agent.shell("echo mine", resources=["core"]) == "mine"
    for_codex = [tool.name for tool in tools.offered_to_a_program(agent.thread.agent)]
    assert for_codex == ["shell", "job", "submit"]


def test_a_job_is_frozen_while_its_team_is_on_hold(solo):
    agent = solo()
    nap = start_nap(agent)
    agent.hear(on_hold=True)
    wait_for(lambda: nap.status() == psutil.STATUS_STOPPED)
    agent.hear()
    wait_for(lambda: nap.status() == psutil.STATUS_SLEEPING)


@pytest.mark.parametrize(
    ("news", "raised"),
    [({"ending": "stopped"}, AgentEnds), ({"clock": 600}, AgentEnds), ({"sent_back": 1}, Leaving)],
)
def test_a_wait_for_a_job_is_cut_short(solo, news, raised):
    agent, waiting = solo(), threading.Event()
    agent.shell("sleep 91", background=True)
    agent.thread.while_waiting = waiting.set
    with ThreadPoolExecutor() as pool, pytest.raises(raised):
        pool.submit(lambda: waiting.wait(60) and agent.hear(**news))
        agent.use("job", number=1, wait=3600)


def test_an_agent_with_a_job_is_woken_out_of_turn_at_its_time_limit(solo, monkeypatch):
    agent, in_turn = solo(), []
    monkeypatch.setattr("teams.runtime.agent.thread.stagger.call", in_turn.append)
    assert not agent.thread.has_jobs()
    agent.shell("sleep 91", background=True)
    agent.thread._changed.clear()
    agent.hear(clock=600)
    assert (agent.thread._changed.is_set(), in_turn) == (True, [])


def test_a_resumed_agent_is_told_once_which_jobs_were_lost_and_counts_on(solo):
    agent = solo()
    agent.shell("echo kept", background=True)
    agent.use("job", number=1, wait=600)
    nap = start_nap(agent)
    agent.restart()
    agent.restart()
    assert not nap.is_running()
    assert re.findall("- job .*", told(agent.workspace)) == ["- job 2: exec sleep 91"]
    assert agent.use("job", number=2, wait=600).text.startswith("Job 2 was lost")

    agent.restart()
    assert told(agent.workspace) == ""
    assert re.match(r"(?s)Job 1 ended .* /logs/job-1.log", agent.use("job", number=1).text)
    assert agent.shell("cat /logs/job-1.log") == "kept"
    assert agent.shell("true", background=True).startswith("Started job 3.")


def test_what_a_job_writes_is_backed_up_while_its_agent_waits(solo, monkeypatch):
    monkeypatch.setattr(snapshots, "ALONE_SECONDS", 0)
    agent = solo()
    agent.workspace.catch_up()
    assert not Snapshot.objects.exists()
    start_nap(agent)
    agent.workspace.catch_up()
    assert Snapshot.objects.exists()


def test_a_process_that_is_left_running_is_ended_with_a_word(solo):
    text = solo().shell("nohup sleep 91 >/dev/null 2>&1 & echo started")
    assert re.fullmatch(r"started\n+\[Processes .* were ended.* background=true.*", text)


def test_home_lasts_through_a_restart_and_is_not_handed_in(solo):
    agent = solo()
    agent.shell("echo kept > ~/.note")
    agent.restart()
    assert agent.shell("cat $HOME/.note; ls -A") == "kept\nanswer.txt"


def test_a_long_output_is_saved_up_to_a_limit_and_old_ones_make_room(solo, monkeypatch):
    monkeypatch.setattr(logs, "MAX_BYTES", 10**6)
    monkeypatch.setattr(logs, "KEPT_BYTES", 1_500_000)
    agent = solo()
    path = re.search(r"whole output is in (\S+)", agent.shell("seq 100000"))[1]
    assert agent.shell(f"seq 100000 | cmp - {path}; ls /logs") == path.removeprefix("/logs/")
    path = re.search(r"first 1 MB of the output are in (\S+)", agent.shell("seq 200000"))[1]
    assert agent.shell("wc -c /logs/*") == f"1000000 {path}"
