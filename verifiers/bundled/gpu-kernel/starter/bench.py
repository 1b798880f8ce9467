"""Checks and times kernel.py. The scorer uses its own copy."""

import fcntl
import subprocess
import time
from contextlib import suppress
from typing import BinaryIO

import numpy as np
import torch

BODIES, TOLERANCE = 2**18, 2e-4
WARM_UPS, ROUNDS = 2, 5


def draw(random: np.random.Generator) -> np.ndarray:
    clump = random.integers(64, size=BODIES)
    centres, sizes = random.random((64, 3)), random.uniform(0.01, 0.2, (64, 1))
    places = (centres[clump] + sizes[clump] * random.normal(size=(BODIES, 3))) % 1
    return np.column_stack([places, random.uniform(0.5, 1.5, BODIES)]).astype(np.float32)


def reference(bodies: torch.Tensor) -> torch.Tensor:
    *axes, mass = bodies.T.contiguous()
    parts = []
    for start in range(0, BODIES, 512):
        squares = sum((axis[start : start + 512, None] - axis) ** 2 for axis in axes)
        parts.append((mass * torch.rsqrt(squares + 1e-4)).sum(dim=1))
    return torch.cat(parts)


def measure(send: BinaryIO, receive: BinaryIO) -> dict[str, object]:
    """The verdict on the program at the other end, which starts once it has read a line."""
    random, cases, theirs, ours = np.random.default_rng(), [], [], []
    for _ in range(WARM_UPS + ROUNDS):
        bodies = draw(random)
        began = time.perf_counter()
        cases.append((bodies.tobytes(), reference(torch.from_numpy(bodies).cuda()).cpu().numpy()))
        theirs.append(time.perf_counter() - began)
    torch.cuda.empty_cache()
    for pipe in (send, receive):
        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)
    send.write(b"\n")
    for bodies, expected in cases:
        began = time.perf_counter()
        with suppress(BrokenPipeError):
            send.write(bodies)
            send.flush()
        answer = receive.read(expected.nbytes)
        ours.append(time.perf_counter() - began)
        if len(answer) < expected.nbytes:
            return {"valid": False, "feedback": "The program ended before it had answered."}
        error = np.max(np.abs(np.frombuffer(answer, np.float32) / expected - 1))
        if not error <= TOLERANCE:
            return {"valid": False, "feedback": f"Wrong by {error:.2g}; the limit is {TOLERANCE}."}
    slow, fast = (1e3 * np.median(times[WARM_UPS:]) for times in (theirs, ours))
    return {"score": slow / fast, "metrics": {"reference_ms": slow, "kernel_ms": fast}}


if __name__ == "__main__":
    command = "read -r; python driver.py"
    with subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as it:
        print(measure(it.stdin, it.stdout))
