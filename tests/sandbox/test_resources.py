import errno
import fcntl
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.files import File, place
from sandbox.protocol import SandboxError
from sandbox.resources import Resources, parse, usable_memory
from tests.support.waiting import wait_for

LIMITS = {"job/step": "max", "job": 5000, ".": 9000}


@pytest.mark.parametrize("text", ["gpu=0,1 fpga=a", "GPU = 0, 1; fpga=a", "gpu=0,1,fpga=a,"])
def test_resources_are_read_as_people_type_them(text):
    assert parse(text) == {"gpu": ("0", "1"), "fpga": ("a",)}


@pytest.mark.parametrize("text", ["gpu", "0,1", "gpu=../x", "gpu=x", "rig=a-b", "core=99999"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="must"):
        parse(text)


@pytest.fixture
def as_on_nfs(monkeypatch):
    flock = fcntl.flock

    def strict(file, kind):
        if not (file.writable() if kind & fcntl.LOCK_EX else file.readable()):
            raise OSError(errno.EBADF, "The file is not open for this kind of lock")
        flock(file, kind)

    monkeypatch.setattr(fcntl, "flock", strict)


def test_each_unit_has_one_holder_and_waiters_go_in_order(tmp_path, as_on_nfs):
    resources, served = Resources(tmp_path, {"rig": ("a", "b")}), []

    def use(number):
        with resources.hold(["rig"]) as held:
            served.append((number, held["rig"]))

    with ThreadPoolExecutor(4) as pool, resources.hold(["rig"]):
        with resources.hold(["rig"]):
            for number in range(4):
                pool.submit(use, number)
                wait_for(lambda n=number: len(list(tmp_path.glob("**/rig/ticket-*"))) > n)
            assert served == []
        wait_for(lambda: len(served) == 4)
    assert served == [(number, "b") for number in range(4)]


def test_a_wait_can_be_cancelled_and_a_missing_resource_is_named(tmp_path):
    resources, cancel = Resources(tmp_path, {"rig": ("a",)}), threading.Event()
    with resources.hold(["rig"]):
        threading.Timer(0.05, cancel.set).start()
        with resources.hold(["rig"], cancel) as held:
            assert held == {}
    with pytest.raises(SandboxError, match='"tpu"'), resources.hold(["tpu"]):
        pass


def test_the_timing_core_is_reserved_once_it_is_used(tmp_path):
    resources = Resources(tmp_path)
    assert resources.reserved_cores() == set()
    with resources.hold(["core"]):
        assert resources.reserved_cores() == {max(os.sched_getaffinity(0))}


@pytest.mark.parametrize(
    ("line", "name"), [("0:", "{}/memory.max"), ("4:memory", "memory/{}/memory.limit_in_bytes")]
)
def test_the_usable_memory_is_the_least_limit_of_any_enclosing_job(tmp_path, line, name):
    assert usable_memory(tmp_path) > 5000
    texts = {f"sys/fs/cgroup/{name.format(group)}": limit for group, limit in LIMITS.items()}
    texts["proc/self/cgroup"] = f"1:cpu:/\n{line}:/job/step"
    place(tmp_path, {path: File(f"{text}\n".encode()) for path, text in texts.items()})
    assert usable_memory(tmp_path) == 5000
