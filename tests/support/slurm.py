"""A real Slurm of one node, with its own key and configuration, that listens only on loopback."""

import getpass
import ipaddress
import os
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from pat_web.local.supervisor import Program, Supervisor
from tests.support.waiting import wait_for

# The node claims more CPUs than it may have, and nothing binds a job or limits its memory.
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
PlugStackConfig={folder}/plugstack.conf
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=2000
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName={host} NodeAddr={address} CPUs=4 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES MaxTime=60 State=UP
EnforcePartLimits=ALL
"""


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}

    def run(self, *command, check=True):
        done = subprocess.run(
            list(map(str, command)), env=os.environ | self.env, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def jobs(self):
        """Return the ids of the jobs that have not ended."""
        return sorted(map(int, self.run("squeue", "--noheader", "--format=%A").split()))

    def all_that_it_keeps(self):
        """Return the bytes of Slurm's own files, which hold each job's script and environment."""
        folders = (self.folder / "state", self.folder / "spool")
        scripts = (path for folder in folders for path in folder.rglob("*"))
        kept = (path for path in scripts if path.name in ("script", "environment", "slurm_script"))
        return b"\n".join(path.read_bytes() for path in kept)


@contextmanager
def cluster():
    with ExitStack() as stack:
        # A socket's path must be short, so the folder is not one of pytest's.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pat-slurm-")))
        found = Cluster(folder)
        host, wrapper = _loopback_name()
        _configure(folder, host)
        daemons = stack.enter_context(Supervisor(folder / "logs"))

        def start(name, *arguments):
            program = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
            assert program, "These tests need Slurm: apt-get install slurm-wlm"
            command = [*wrapper, program, *arguments]
            daemons.start(Program(name, command, re.compile("fatal"), environment=found.env))

        files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed"))
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        daemons.wait_until((folder / "munge.socket").exists, "munged", 60)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", host)
        daemons.wait_until(
            lambda: found.run("sinfo", "--noheader", "--format=%t", check=False) == "idle\n",
            "the node",
            60,
        )
        for pid in daemons.pids().values():
            for each in psutil.Process(pid).net_connections():
                assert ipaddress.ip_address(each.laddr.ip).is_loopback
        try:
            yield found
        finally:
            found.run("scancel", "--partition=main")
            wait_for(lambda: not found.jobs(), every=0.2)


def _loopback_name():
    """Slurm listens on the address of its host's name. Root can give the daemons another name."""
    if os.geteuid() == 0:
        renaming = ["/bin/sh", "-c", 'hostname localhost && exec "$@"', "sh"]
        return "localhost", [shutil.which("unshare"), "--uts", *renaming]
    host = socket.gethostname().partition(".")[0]
    assert ipaddress.ip_address(socket.gethostbyname(host)).is_loopback, (
        f"Slurm would listen on the network. In /etc/hosts, give {host} the address 127.0.1.1."
    )
    return host, []


def _configure(folder, host):
    address = socket.gethostbyname(host)
    with socket.create_server((address, 0)) as one, socket.create_server((address, 0)) as other:
        ports = one.getsockname()[1], other.getsockname()[1]
    text = CONFIGURATION.format(
        host=host, address=address, ports=ports, user=getpass.getuser(), folder=folder
    )
    (folder / "slurm.conf").write_text(text)
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    for name in ("state", "spool"):
        (folder / name).mkdir()
