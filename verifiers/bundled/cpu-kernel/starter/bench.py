"""Checks and times kernel.c. The scorer uses its own copy."""

import ctypes
import fcntl
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

PAIRS, LONGEST = 128, 512
WARM_UPS, ROUNDS = 2, 15


def draw(random: np.random.Generator) -> bytes:
    """A struct batch."""
    costs = random.integers((1, 1, 3, 1), (5, 6, 12, 3), endpoint=True)
    lengths = random.integers(LONGEST // 2, LONGEST, 2 * PAIRS, endpoint=True)
    a, b = random.integers(4, size=(2, PAIRS, LONGEST), dtype=np.uint8)
    for pair in random.choice(PAIRS, PAIRS // 2, replace=False):
        steps = random.choice([1, 0, 4], LONGEST, p=[0.96, 0.03, 0.01])
        relative = a[pair, (random.integers(LONGEST) + steps.cumsum()) % LONGEST]
        b[pair] = np.where(random.random(LONGEST) < random.uniform(0, 0.4), b[pair], relative)
    return np.append(costs, lengths).astype(np.int32).tobytes() + a.tobytes() + b.tobytes()


def measure(send: BinaryIO, receive: BinaryIO) -> dict[str, object]:
    """The verdict on the program at the other end of these pipes."""
    source, library = Path(__file__).with_name("reference.c"), "/tmp/reference.so"
    subprocess.run(["gcc", "-O3", "-shared", "-fPIC", "-o", library, source], check=True)
    reference = ctypes.CDLL(library).align
    with suppress(OSError):
        fcntl.fcntl(send, fcntl.F_SETPIPE_SZ, 2**18)
    random, times = np.random.default_rng(), []
    for _ in range(WARM_UPS + ROUNDS):
        batch, expected = draw(random), ctypes.create_string_buffer(4 * PAIRS)
        # CPU time, which a candidate that keeps the core busy can't lengthen.
        began = time.thread_time()
        reference(batch, expected)
        theirs = time.thread_time() - began
        began = time.perf_counter()
        with suppress(BrokenPipeError):
            send.write(batch)
            send.flush()
        answer = receive.read(4 * PAIRS)
        times.append((theirs, time.perf_counter() - began))
        if answer != expected.raw:
            return {"valid": False, "feedback": what_is_wrong(answer, expected.raw)}
    theirs, ours = np.array(times[WARM_UPS:]).T
    metrics = {"reference_ms": 1e3 * np.median(theirs), "kernel_ms": 1e3 * np.median(ours)}
    return {"score": np.median(theirs / ours), "metrics": metrics}


def what_is_wrong(answer: bytes, expected: bytes) -> str:
    if len(answer) < len(expected):
        return "The program ended before it had answered."
    given, right = np.frombuffer(answer, np.int32), np.frombuffer(expected, np.int32)
    pair = np.flatnonzero(given != right)[0]
    return f"Wrong score for pair {pair}: too {'high' if given[pair] > right[pair] else 'low'}."


if __name__ == "__main__":
    subprocess.run(["bash", "build.sh"], check=True)
    with subprocess.Popen("./aligner", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as aligner:
        print(measure(aligner.stdin, aligner.stdout))
