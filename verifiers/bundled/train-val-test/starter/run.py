"""Runs classifier.py on the rows in /input: the judge's hidden ones, or else a sample."""

import sys
from pathlib import Path

import numpy as np
from classifier import predict

train = np.loadtxt("train.csv", delimiter=",")
rows = np.loadtxt("/input/rows.csv", delimiter=",")
labels = predict(train[:, :-1], train[:, -1].astype(int), rows)
np.savetxt("/output/labels.txt" if Path("/output").is_dir() else sys.stdout, labels, "%d")
