"""The Docker sandbox beyond the conformance suite, on a real engine."""

import errno
import io
import os
import shlex
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from inputs.faults import InputError
from sandbox import layout, open_sandbox
from sandbox.files import File
from sandbox.protocol import Command, Ending, Limits, SandboxError
from sandbox.resources import Resources
from tests.support.experiments import agents_of, write_problem
from tests.support.experiments import run as run_experiment
from tests.support.harbor import SETTINGS, import_base, write_task
from tests.support.model_server import ModelServer
from tests.support.responses import respond, shell
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from verifiers.judge import Judge
from verifiers.problem import load

heavy = pytest.mark.heavy
SCORE = "import json; print(json.dumps({{'score': {}}}))"


@pytest.fixture(scope="module")
def docker(docker_engine, cache_dir):
    return open_sandbox("docker", cache_dir)


@pytest.fixture
def run(docker, environment, tmp_path):
    def run(script, cancel=None, **options):
        return docker.run(Command(script, tmp_path, environment, 90, **options), cancel)

    return run


@pytest.fixture
def verify(docker, cache_dir, tmp_path):
    def verify(scorer, settings="", files=None, answer="1", sandbox=docker):
        folder = Path(write_problem(tmp_path / "problem", settings=settings, scorer=scorer))
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        judge = Judge(sandbox, cache_dir, Resources(cache_dir))
        return judge.judge(judge.prepared(load(folder)), {"answer.txt": File(answer.encode())})

    return verify


@pytest.fixture(scope="module")
def image(docker_engine):
    """This machine's bash, and nothing else. It is awkward in the ways that images can be."""
    needed = subprocess.check_output(["ldd", "/bin/bash"], text=True).split()
    libraries = {word for word in (*needed, *layout.glibc()) if word.startswith("/")}
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", dereference=True) as archive:
        for path in ("/bin/bash", *libraries):
            archive.add(path)
    changes = ["ENV NUMBER=7", "ENV PATH=/tools", "VOLUME /store", 'ENTRYPOINT ["/absent"]']
    docker_engine.api.import_image_from_data(content.getvalue(), "shell", "1", changes=changes)
    return "shell:1"


def containers(engine, workspace):
    return engine.api.containers(all=True, filters={"label": f"pat.workspace={workspace}"})


@pytest.mark.parametrize(
    ("address", "remedy"),
    [("unix://{}/absent", "No Docker engine.*Start it"), ("tcp://127.0.0.1:0", "on this machine")],
)
def test_an_unusable_engine_gets_the_remedy(tmp_path, monkeypatch, address, remedy):
    monkeypatch.setenv("DOCKER_HOST", address.format(tmp_path))
    with pytest.raises(SandboxError, match=f"(?s){remedy}"):
        open_sandbox("docker", tmp_path)


@pytest.mark.parametrize(
    ("settings", "words"),
    [('image = "a b"', "must name a Docker image"), ('image = "a"\npip = ["b"]', "only one of")],
)
def test_a_bad_image_setting_is_refused(tmp_path, settings, words):
    with pytest.raises(InputError, match=words):
        load(Path(write_problem(tmp_path / "p", settings=f"[environment]\n{settings}")))


@heavy
class TestCommands:
    def test_a_command_runs_on_the_core_that_it_holds_and_others_keep_off(self, run):
        every = os.sched_getaffinity(0)
        core, show = max(every), "python -c 'import os; print(*sorted(os.sched_getaffinity(0)))'"
        held = run(f"{show}; echo $PAT_RESOURCE_CORE", held={"core": str(core)})
        assert held.output == f"{core}\n{core}\n"
        others = run(show, reserved_cores=frozenset([core])).output.split()
        assert set(map(int, others)) == (every - {core} or every)

    def test_a_gpu_that_is_no_device_is_only_a_lease(self, run):
        assert run("echo $PAT_RESOURCE_GPU; ls /dev | grep nv", held={"gpu": "x"}).output == "x\n"

    @pytest.mark.parametrize(
        ("call", "error"),
        [
            ("ptrace(0, 0, 0, 0)", errno.EPERM),
            ("fallocate(-1, 0, 0, 1)", errno.EOPNOTSUPP),
            ("socket(17, 3, 0)", errno.EAFNOSUPPORT),
        ],
    )
    def test_filtered_system_calls_fail(self, run, call, error):
        source = f"import ctypes as c; print(c.CDLL(None, use_errno=True).{call}, c.get_errno())"
        assert run(f"python -c {shlex.quote(source)}").output == f"-1 {error}\n"

    def test_it_knows_its_user_and_localhost(self, run):
        lookup = "python -c 'import socket; print(socket.gethostbyname(\"localhost\"))'"
        assert run(f"whoami; {lookup}").output == "agent\n127.0.0.1\n"

    def test_a_process_that_the_kernel_kills_for_memory_ends_the_command(self, run):
        script = "python -c 'b\"x\" * 2**28'; sleep 200"
        assert run(script, limits=Limits(memory=2**26)).ending is Ending.MEMORY

    def test_an_evicted_command_has_no_outcome(self, docker, docker_engine, run, tmp_path):
        with ThreadPoolExecutor() as pool:
            running = pool.submit(run, "touch begun; sleep 80")
            wait_for((tmp_path / "begun").exists)
            docker.evict(tmp_path)
        with pytest.raises(SandboxError, match="from outside"):
            running.result()
        assert not containers(docker_engine, tmp_path)

    def test_only_a_dead_workers_containers_are_cleared(
        self, docker_engine, run, cache_dir, environment, tmp_path
    ):
        lost = tmp_path / "lost"
        lost.mkdir()
        source = (
            "import sys; from pathlib import Path\n"
            "from sandbox import open_sandbox; from sandbox.protocol import Command\n"
            "cache, *paths = map(Path, sys.argv[1:])\n"
            "open_sandbox('docker', cache).run(Command('touch begun; sleep 80', *paths, 90))"
        )
        cancel = threading.Event()
        with (
            ThreadPoolExecutor() as pool,
            subprocess.Popen(
                [sys.executable, "-c", source, cache_dir, lost, environment]
            ) as worker,
        ):
            living = pool.submit(run, "touch begun; sleep 80", cancel)
            wait_for(lambda: (lost / "begun").exists() and (tmp_path / "begun").exists())
            worker.kill()
            worker.wait()
            assert containers(docker_engine, lost)
            open_sandbox("docker", cache_dir)
            assert not containers(docker_engine, lost)
            cancel.set()
        assert living.result().ending is Ending.CANCELLED


@heavy
class TestProblems:
    def test_candidate_and_scorer_talk_through_pipes(self, verify):
        scorer = f"import os; os.write(4, b'21\\n'); {SCORE.format('int(os.read(3, 9))')}"
        settings = '[run]\ncommand = "bash answer.txt"\ninteractive = true'
        assert verify(scorer, settings, answer="read n; echo $((2 * n))").score == 42

    def test_a_named_image_brings_its_variables_and_no_writable_volume(self, verify, image):
        scorer = (
            "import os; assert os.environ['PATH'] == '/tools:/opt/env/bin'\n"
            "assert os.statvfs('/store').f_flag & os.ST_RDONLY\n"
        ) + SCORE.format("int(os.environ['NUMBER'])")
        judgement = verify(scorer, f'[environment]\nimage = "{image}"')
        assert judgement.score == 7, judgement.feedback

    def test_a_dockerfile_is_built(self, verify, image):
        files = {
            "Dockerfile": (
                f"FROM {image}\nCOPY . /seen\n"
                'RUN ["/bin/bash", "-c", "echo $((NUMBER * $(</seen/image/factor))) > /built"]\n'
            ),
            "image/factor": "6",
        }
        scorer = "import os; assert sorted(os.listdir('/seen')) == ['Dockerfile', 'image']\n"
        judgement = verify(scorer + SCORE.format("int(open('/built').read())"), files=files)
        assert judgement.score == 42, judgement.feedback

    def test_a_recorded_image_is_used_wherever_its_tag_has_moved(
        self, docker, docker_engine, image, cache_dir, tmp_path
    ):
        name = "127.0.0.1:1/team/moving:1"

        def publish(number):
            dockerfile = io.BytesIO(f"FROM {image}\nENV NUMBER={number}\n".encode())
            return docker_engine.images.build(fileobj=dockerfile, tag=name, rm=True)[0].id

        settings = f'[environment]\nimage = "{name}"'
        scorer = "import os; " + SCORE.format("int(os.environ['NUMBER'])")
        problem = load(Path(write_problem(tmp_path / "p", settings=settings, scorer=scorer)))
        judge, files = Judge(docker, cache_dir, Resources(cache_dir)), problem.starter_solution()
        first = publish(1)
        packages = problem.installed(docker, cache_dir)
        assert packages.image == f"team/moving:1@{first}"
        publish(2)
        pinned = judge.prepared(problem.pinned_to(packages))
        assert [judge.judge(each, files).score for each in (pinned, problem)] == [1, 2]
        docker_engine.images.remove(first)
        assert "lacks the recorded image" in judge.judge(pinned, files).feedback

    def test_a_failed_build_shows_its_log(self, verify, image):
        dockerfile = f'FROM {image}\nRUN ["/bin/bash", "-c", "echo no $NUMBER; exit 3"]\n'
        judgement = verify("", files={"Dockerfile": dockerfile})
        assert judgement.verdict == "error"
        assert "Could not build" in judgement.feedback
        assert "no 7" in judgement.feedback

    def test_an_image_that_cannot_be_had_gets_the_remedy(self, verify):
        judgement = verify("", '[environment]\nimage = "127.0.0.1:1/absent"')
        assert "docker pull 127.0.0.1:1/absent" in judgement.feedback

    def test_an_image_without_bash_gets_the_remedy(self, verify):
        judgement = verify("", files={"Dockerfile": "FROM scratch\nCOPY Dockerfile /\n"})
        assert "must have /bin/bash" in judgement.feedback


@heavy
def test_a_run_says_once_that_its_dockerfile_was_built_again(
    docker, docker_engine, image, cache_dir, tmp_path, transactional_db, monkeypatch
):
    from teams.actions import accounts
    from teams.actions.lifecycle import launch
    from teams.runtime import judge
    from teams.runtime.worker.packages import problem_to_work_on
    from teams.spec import schema
    from tests.support.plans import plan_here

    monkeypatch.setattr(judge, "_judge", lambda: Judge(docker, cache_dir, Resources(cache_dir)))
    problem = write_problem(tmp_path / "p")
    Path(problem, "Dockerfile").write_text(f"FROM {image}\nENV AGAIN=1\n")
    model = {"name": "m", "base_url": "http://127.0.0.1:9/v1"}
    wanted = {"problem": problem, "time_limit": 60, "model": model, "arms": [{"team_size": 1}]}
    run = launch.launch_all([plan_here(schema.parse(wanted), accounts.local_owner())])[0]
    problem_to_work_on(run)
    assert not run.log.filter(kind="rebuilt").exists()
    docker_engine.images.remove(run.packages["image"].removeprefix("Dockerfile@"))
    for _ in range(2):
        problem_to_work_on(run)
    assert run.packages["image"] in run.log.get(kind="rebuilt").detail


@heavy
def test_a_team_of_codex_agents_works_in_an_image(docker_engine, cache_dir, tmp_path):
    from teams.runtime.harnesses import codex

    codex.install(cache_dir)
    import_base(docker_engine)
    problem = str(write_task(tmp_path / "task", {"task.toml": SETTINGS.replace("= 16", "= 999")}))
    work = "[[ $PWD$OWN == /appimage ]] && echo 21 > number.txt; submit"
    with (
        ModelServer(lambda request: respond(server, request, shell(work))) as server,
        Stack(tmp_path, PAT_SANDBOX="docker").with_tables() as stack,
    ):
        arms, model = [{"team_size": 2, "harness": "codex"}], server.model(api="responses")
        done = run_experiment(stack, problem, model=model, arms=arms, max_steps=1)
        assert [agent["score"] for agent in agents_of(done)] == [142, 142], done
        assert "docker; kernel limits network, memory" in stack.pat("doctor").stdout
