"""Runs solver.py on the judge's graphs, or with `python run.py practice` scores it on others."""

import sys
from pathlib import Path

import numpy as np
from solver import solve

for path in sorted(Path(sys.argv[1] if sys.argv[1:] else "/input").glob("*.npz")):
    graph = np.load(path)
    answer = np.asarray(solve(graph["edges"], graph["features"], graph["labels"]))
    if "truth" in graph:
        print(path, f"{np.mean((answer == graph['truth'])[graph['labels'] < 0]):.1%}")
    elif Path("/output").is_dir():  # only the judge has it
        np.savetxt(f"/output/{path.stem}.txt", answer, "%d")
