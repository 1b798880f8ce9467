"""`pat doctor` runs a kernel on each GPU, in a sandbox, and checks what it computes."""

import json
import secrets
import shlex
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

from pat_web.config import NO_SANDBOX, Config, SetupError
from sandbox import environments, gpu_trial, gpus, open_sandbox
from sandbox.protocol import GPU, Command

LEASE_PATIENCE_SECONDS = 5.0


def try_gpus(config: Config) -> str:
    """Describe how each GPU did, or raise SetupError or SandboxError if one failed."""
    units = config.resources.units.get(GPU, ())
    if config.sandbox == NO_SANDBOX:
        return "not tried, as this machine starts no sandbox"
    if not units and gpus.inventory():
        return (
            f"none of the {len(gpus.inventory())} here is used. PAT_RESOURCES, "
            "CUDA_VISIBLE_DEVICES or the permissions of /dev/nvidia* leave them out"
        )
    return "; ".join(f"{unit}: {_try_one(config, unit)}" for unit in units) or "none"


def _try_one(config: Config, unit: str) -> str:
    sandbox = open_sandbox(config.sandbox, config.cache_dir)
    environment = environments.prepare(config.cache_dir)
    offset, source = secrets.randbelow(10**6), Path(gpu_trial.__file__).read_text()
    script = f"python -c {shlex.quote(source)} {offset}"
    impatient = threading.Event()
    timer = threading.Timer(LEASE_PATIENCE_SECONDS, impatient.set)
    timer.start()
    with (
        replace(config.resources, named={GPU: (unit,)}).hold([GPU], impatient) as held,
        tempfile.TemporaryDirectory(dir=config.cache_dir) as workspace,
    ):
        timer.cancel()
        if not held:
            return "not tried, as a command holds it"
        trial = Command(script, Path(workspace), environment, 120, held=held, separate_stderr=True)
        outcome = sandbox.run(trial)
    if outcome.exit_code == 0:
        found = json.loads(outcome.output)
        if found["results"] == [thread**2 + offset for thread in range(gpu_trial.THREADS)]:
            return f"{found['name']} ran a kernel in the sandbox"
        cause = "it gave wrong results"
    else:
        cause = outcome.errors.strip().rpartition("\n")[2] or f"it ended by {outcome.ending}"
    raise SetupError(
        f"A kernel does not run on GPU {unit} in the sandbox: {cause}. To see whether it runs "
        f"outside, try `python {gpu_trial.__file__} 0`. PAT_RESOURCES can leave that GPU out."
    )
