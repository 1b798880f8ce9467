"""A worker keeps to its job's CPUs, memory and time."""

import math

import pytest

from pat_web.slurm import allocation
from sandbox.resources import Resources


@pytest.mark.parametrize(
    ("allowed", "count", "listed", "expected"),
    [
        (range(8), 3, "CPU_IDs=2-3,6 Mem=1", {2, 3, 6}),
        ({4, 12}, 2, "CPU_IDs=0-1 Mem=1", {4, 12}),  # Slurm has bound the job itself.
        (range(8), 2, "", {0, 1}),
        (range(2), 1, "CPU_IDs=3 Mem=1", {0}),
    ],
)
def test_a_job_takes_only_its_own_cpus(allowed, count, listed, expected):
    assert allocation.own_cpus(allowed, {"SLURM_CPUS_ON_NODE": str(count)}, listed) == expected


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [("1-02:00:00", 26 * 3600 - 310), ("00:02:00", 50), ("UNLIMITED", math.inf)],
)
def test_a_worker_leaves_before_its_limit_but_works_for_half_of_it(limit, seconds):
    times = allocation.times(f"   RunTime=00:00:10 TimeLimit={limit} TimeMin=N/A\n")
    assert times.until_hand_over(300) == seconds


@pytest.mark.parametrize(
    "variables", [{"MEM_PER_NODE": "600"}, {"MEM_PER_CPU": "200", "CPUS_ON_NODE": "3"}]
)
def test_a_worker_offers_only_its_jobs_memory(tmp_path, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert Resources(tmp_path).memory == 600 * 2**20


def test_slots_are_bounded_by_cpus_and_by_memory():
    sizes = [(4, 64 * 10**9), (4, 10**9), (1, 10**8)]
    assert [allocation.agent_slots(*size) for size in sizes] == [40, 5, 1]
