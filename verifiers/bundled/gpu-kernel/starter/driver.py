"""Answers inputs until they end. The judge uses its own copy."""

import os
import sys

import torch
from bench import BODIES

to_scorer = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # so that a kernel may print

if __name__ == "__main__":
    from kernel import potential

    # A kernel that can't run fails before any input, so the judge can repeat that and show it.
    potential(torch.rand(BODIES, 4, device="cuda")).cpu()
    bodies = torch.empty(BODIES, 4, pin_memory=True)
    while sys.stdin.buffer.readinto(bodies.numpy()):
        to_scorer.write(potential(bodies.cuda()).float().cpu().numpy().tobytes())
        to_scorer.flush()
