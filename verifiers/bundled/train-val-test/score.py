"""Accuracy on the validation split during the search, and on the test split in confirmation."""

import json
import os
from pathlib import Path

truth = Path(f"private/{os.environ['PAT_PHASE']}.txt").read_bytes().split()
output = Path("/output/labels.txt")
labels = output.read_bytes().split(maxsplit=len(truth)) if output.is_file() else []

if len(labels) == len(truth) and set(labels) <= {b"0", b"1"}:
    correct = sum(ours == theirs for ours, theirs in zip(labels, truth, strict=True))
    print(json.dumps({"score": 100 * correct / len(truth)}))
else:
    print(json.dumps({"valid": False, "feedback": "each row needs one label, 0 or 1"}))
